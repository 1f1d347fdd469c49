//! Local searches along the grid's tile sizes, at one order.

use tilework_models::Plan;

use super::Comparison;
use crate::Stop;

/// Rates are jagged in the tile size, so a line search ends only after this many steps with no gain.
const PATIENCE: usize = 2;
/// A plan that takes up to this many times the best one's time is tried at other tile sizes.
const NEAR: f64 = 1.1;

impl Comparison<'_, '_> {
    /// The fastest of `challengers` if it gains more than the noise, and else the `incumbent`.
    pub fn best(&mut self, incumbent: &Plan, challengers: &[Plan]) -> Result<Plan, Stop> {
        self.run([incumbent].into_iter().chain(challengers))?;
        let fastest = if challengers.is_empty() { incumbent } else { self.fastest(challengers) };
        Ok(if self.beats(fastest, incumbent) { fastest } else { incumbent }.clone())
    }

    /// The same, with each challenger at every tile size.
    pub fn best_of_all(&mut self, incumbent: &Plan, challengers: &[Plan]) -> Result<Plan, Stop> {
        let resized = |plan| self.tile_sizes.iter().map(move |&nb| Plan::with_tile_size(plan, nb));
        self.best(incumbent, &challengers.iter().flat_map(resized).collect::<Vec<_>>())
    }

    /// The same, but only the challengers that come near at their own tile size try others.
    pub fn best_of_near(&mut self, incumbent: &Plan, challengers: &[Plan]) -> Result<Plan, Stop> {
        let mut best = self.best(incumbent, challengers)?;
        for plan in challengers {
            if self.tile_sizes.len() > 1 && self.seconds(plan) < NEAR * self.seconds(&best) {
                let resized = self.line_search(plan)?;
                best = self.best(&best, &[resized])?;
            }
        }
        Ok(best)
    }

    /// The plan with its best tile size, looking both ways from its own.
    pub fn line_search(&mut self, from: &Plan) -> Result<Plan, Stop> {
        let sizes = self.tile_sizes;
        let start = sizes.partition_point(|&nb| nb < from.tile_size).min(sizes.len() - 1);
        let mut best = self.best(&from.with_tile_size(sizes[start]), &[])?;
        let down = sizes[..start].iter().rev().copied().collect();
        for direction in [sizes[start + 1..].to_vec(), down] {
            let mut failures = 0;
            for nb in direction {
                best = self.best(&best, &[from.with_tile_size(nb)])?;
                failures = if best.tile_size == nb { 0 } else { failures + 1 };
                if failures == PATIENCE {
                    break;
                }
            }
        }
        Ok(best)
    }

    /// The pruned search: goes through `plans` until the rate stops improving, and tells how many
    /// it has tried.
    ///
    /// A plan joins as soon as those before it suggest a gain, not when their repeats are over, so
    /// that it is timed in turn with them.
    pub(super) fn hill_climb(&mut self, plans: &[Plan]) -> Result<usize, Stop> {
        let mut count = plans.len().min(2);
        plans[..count].iter().for_each(|plan| self.request(plan, self.repeats));
        loop {
            self.run_round()?;
            let (tried, rest) = plans.split_at(count);
            self.eliminate_slower_than(tried);
            if !rest.is_empty() && self.sampler.affords(self.n, self.pending() + 2 * self.repeats) {
                if self.is_rising(tried) {
                    self.request(&rest[0], self.repeats);
                    count += 1;
                    // The new plan is judged even if it has had all its samples already.
                    continue;
                }
                // Even with one repeat, one slow sample does not end the climb.
                self.request(&tried[count - 1], 2);
            }
            if self.pending() == 0 {
                return Ok(count);
            }
        }
    }

    /// Whether the last plan is the fastest, or ties with a fastest just before it. One level step
    /// may be noise on a slope; two are a plateau.
    fn is_rising(&self, tried: &[Plan]) -> bool {
        let (last_two, fastest) = (&tried[tried.len() - 2..], self.fastest(tried));
        last_two.contains(fastest) && !self.beats(fastest, &last_two[1])
    }
}
