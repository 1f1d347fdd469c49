//! More tuned sizes, where interpolation loses most.

use tilework_models::tuning::{Point, is_one_tile, look_up};

use super::Auto;
use crate::Stop;

const MOST_ADDED: usize = 12;
/// Sizes this near each other have nothing worth tuning between them.
const NARROWEST: f64 = 1.2;
const LEAST_LOSS: f64 = 0.01;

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
        let gaps = gaps
            .filter(|(low, high)| high.n as f64 > NARROWEST * low.n as f64 && high.n <= largest);
        let middle = |(low, high): (&Point, &Point)| (low.n * high.n).isqrt().next_multiple_of(10);
        // The size below which the runtime is skipped is found by bisection.
        if let Some(gap) = gaps.clone().find(|(low, high)| is_one_tile(low) && !is_one_tile(high)) {
            return Ok(Some(middle(gap)));
        }
        // The simulator's jags are not this machine's, and its plans are smooth between the sizes.
        if self.search.tunes_blocking && self.search.space.gpus.is_empty() {
            return Ok(None);
        }
        let mut worst = (LEAST_LOSS, None);
        for n in gaps.map(middle) {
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
