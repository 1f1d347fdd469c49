//! More tuned sizes, where interpolation loses most.

use tilework_models::tuning::{Point, PointRecord, is_one_tile, look_up};

use super::Auto;
use crate::Stop;

const MOST_ADDED: usize = 12;
/// Sizes this near each other have nothing worth tuning between them.
const NARROWEST: f64 = 1.2;
/// But one tile may win by far until near its last size. A plan that serves beyond that is dropped whole.
const NARROWEST_AT_ONE_TILE: f64 = 1.1;
const LEAST_LOSS: f64 = 0.01;
/// Up to this order a matrix has so few tiles that the best size goes in steps, and trials are cheap.
/// There, sizes are at most this far apart.
const FEW_TILES: (usize, f64) = (1000, 1.5);

impl Auto<'_> {
    pub(super) fn fill_gaps(&mut self) -> Result<(), Stop> {
        let reserve = self.budget.left() / 2.0;
        for _ in (0..MOST_ADDED).filter(|_| self.search.grid.is_default) {
            let Some(n) = self.worst_gap(reserve)? else { break };
            let place = self.shortlist(n)?;
            self.sizes[place].is_tuned = true;
            self.first_trial(place, self.budget.left() / 4.0)?;
        }
        Ok(())
    }

    /// The middle of the gap where the interpolated plan loses most. It looks at no more gaps once
    /// only `reserve` seconds are left.
    fn worst_gap(&mut self, reserve: f64) -> Result<Option<usize>, Stop> {
        let mut table = self.search.table();
        table.points = self.points();
        let largest = self.search.grid.largest_size();
        let gaps = table.points.iter().zip(table.points.iter().skip(1));
        let middle = |(low, high): (&Point, &Point)| (low.n * high.n).isqrt().next_multiple_of(10);
        let wider_than = |ratio: f64| {
            gaps.clone().filter(move |&(low, high)| {
                high.n as f64 > ratio * low.n as f64 && high.n <= largest
            })
        };
        // The size below which the runtime is skipped is found by bisection.
        let ends_one_tile = |&(low, high): &(&Point, &Point)| {
            is_one_tile(low) && !is_one_tile(high) && middle((low, high)) < high.n
        };
        if let Some(gap) = wider_than(NARROWEST_AT_ONE_TILE).find(ends_one_tile) {
            return Ok(Some(middle(gap)));
        }
        // The simulator's jags are not this machine's, so only real runs can show a gap's loss.
        if self.search.tunes_blocking && self.search.space.gpus.is_empty() {
            let gap = wider_than(NARROWEST).find(|&(low, high)| is_worth_trials([low, high]));
            return Ok(gap.filter(|_| self.budget.left() >= reserve).map(middle));
        }
        let mut worst = (LEAST_LOSS, None);
        for n in wider_than(NARROWEST).map(middle) {
            let Some((plan, _)) = look_up(&table, n, self.search.space.cores) else { continue };
            if self.budget.left() < reserve {
                break;
            }
            let (place, interpolated) = (self.shortlist(n)?, self.candidate(n, &plan)?);
            let loss = self.model.log_ratio([interpolated, self.incumbent(&self.sizes[place])]);
            worst = if loss > worst.0 { (loss, Some(n)) } else { worst };
        }
        Ok(worst.1)
    }
}

/// A gain at one end may not last through the gap, and its confirmation would then drop it.
fn is_worth_trials(ends @ [low, high]: [&Point; 2]) -> bool {
    let is_off_the_formula = |point: &Point| {
        let usual = PointRecord::of(point).untuned.map(|untuned| untuned.nb.min(point.n));
        usual != Some(point.plan.tile_size.min(point.n))
    };
    let is_wide = high.n as f64 > FEW_TILES.1 * low.n as f64 && !is_one_tile(high);
    high.n <= FEW_TILES.0 && (is_wide || ends.into_iter().any(is_off_the_formula))
}

#[cfg(test)]
mod tests {
    use tilework_models::tuning::{Baseline, new_point};

    use super::*;
    use crate::Strategy;
    use crate::search::tests::search;

    #[test]
    fn small_sizes_are_added_in_wide_gaps_and_beside_a_gain() {
        let search = search(Strategy::Auto, &[100], &[48], 1);
        let is_added = |ends: [[usize; 3]; 2]| {
            let [low, high] = ends.map(|[n, nb, usual]| {
                let untuned = Some(Baseline { nb: usual, gflops: 1.0 });
                let trial = search.trial(n, &search.space.on(&[], nb), 1.0);
                new_point(trial, PointRecord { untuned, ..PointRecord::default() })
            });
            is_worth_trials([&low, &high])
        };
        assert!(is_added([[250, 48, 48], [500, 72, 72]]));
        assert!(is_added([[250, 72, 48], [360, 48, 48]]));
        assert!(!is_added([[250, 48, 48], [360, 48, 48]]));
        assert!(!is_added([[125, 144, 128], [250, 288, 256]]));
        assert!(!is_added([[1000, 96, 120], [2000, 144, 168]]));
    }
}
