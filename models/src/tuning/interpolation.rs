//! The plan for any size, from those of a table's sizes.

use super::{Point, Table};
use crate::Plan;

/// An interpolated tile size is a multiple of this.
const TILE_MULTIPLE: usize = 8;

/// Where a size lies among a table's tuned sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// On one of them.
    Exact,
    /// On one whose plan the simulator chose.
    Simulated,
    /// Between two.
    Between,
    /// Beyond the first or the last.
    Outside,
}

impl Table {
    /// The plan for order `n` on at most `cores` cores, unless the table says nothing of that size.
    ///
    /// Between two points the tile size is linear in `n`, rounded to a multiple of 8, and the
    /// rest of the plan is the nearer point's. Outside the points, the plan is the nearest one's,
    /// up to the table's [reach](Table::reach).
    #[doc(hidden)]
    pub fn plan(&self, n: usize, cores: usize) -> Option<(Plan, Fit)> {
        if self.reach().is_some_and(|reach| n > reach) {
            return None;
        }
        let (below, rest) = self.points.split_at(self.points.partition_point(|point| point.n < n));
        let (mut plan, fit) = match (below.last(), rest.first()) {
            (None, None) => return None,
            (_, Some(point)) if point.n == n => {
                let tuned = if point.simulated { Fit::Simulated } else { Fit::Exact };
                (point.plan.clone(), point.carried_from.map_or(tuned, |_| Fit::Outside))
            }
            (Some(low), Some(high)) => (interpolate(low, high, n), Fit::Between),
            (Some(end), None) | (None, Some(end)) => (end.plan.clone(), Fit::Outside),
        };
        plan.cores = plan.cores.min(cores.saturating_sub(plan.gpus.len()).max(1));
        Some((plan, fit))
    }

    /// The last size, if its plan does not suit larger ones: it is one tile, or stops short.
    #[doc(hidden)]
    pub fn reach(&self) -> Option<usize> {
        self.points.last().filter(|last| last.stops_short || last.is_one_tile()).map(|last| last.n)
    }
}

/// No line is drawn to a point of one tile: it would cut a matrix into a tile and a sliver, which
/// pays for the runtime and has no parallelism.
fn interpolate(low: &Point, high: &Point, n: usize) -> Plan {
    let (from_low, to_high) = (n - low.n, high.n - n);
    let is_nearer_low = from_low < to_high;
    let nb = match (low.is_one_tile(), high.is_one_tile()) {
        (false, false) => {
            rounded(low.plan.tile_size * to_high + high.plan.tile_size * from_low, high.n - low.n)
        }
        (true, _) if is_nearer_low && n <= low.plan.tile_size => low.plan.tile_size,
        // The best tile size grows about as √n.
        (true, false) => {
            rounded((high.plan.tile_size as f64 * (n as f64 / high.n as f64).sqrt()) as usize, 1)
        }
        (false, true) if is_nearer_low => low.plan.tile_size,
        (_, true) => high.plan.tile_size,
    };
    Plan { tile_size: nb, ..if is_nearer_low { low } else { high }.plan.clone() }
}

/// The positive multiple of 8 that is nearest to a quotient.
fn rounded(dividend: usize, divisor: usize) -> usize {
    let unit = divisor * TILE_MULTIPLE;
    ((dividend + unit / 2) / unit).max(1) * TILE_MULTIPLE
}
