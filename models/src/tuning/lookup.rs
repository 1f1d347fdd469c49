//! The plan for any size, from those of a table's sizes.

use std::fmt;

use super::{Case, Finding, Point, PointRecord, SearchRecord, Table, is_one_tile};
use crate::{Dimensions, Plan};

/// An interpolated tile size is a multiple of this.
const TILE_MULTIPLE: usize = 8;

/// Where a plan comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The tuner measured this size.
    Measured,
    /// The tuner simulated this size.
    Simulated,
    /// The size lies between two tuned sizes.
    Interpolated,
    /// The size lies outside the measured sizes, and has the plan of the nearest.
    Clamped,
    /// No table serves this size, and the plan comes from a formula.
    Default,
    /// A setting or the context's builder gives the tile size.
    Override,
}

impl Source {
    /// The name in the programs' output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Simulated => "simulated",
            Self::Interpolated => "interpolated",
            Self::Clamped => "clamped",
            Self::Default => "default",
            Self::Override => "override",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The plan of a factorisation on at most `cores` cores, unless the table says nothing of it. `untuned`
/// gives the plan that it would have without the table.
///
/// A case comes first. Otherwise the nearest point decides: where it has kept the formula's tile
/// size, so do the sizes around it.
pub fn plan_for(
    table: &Table,
    size: Dimensions,
    cores: usize,
    untuned: impl FnOnce() -> Plan,
) -> Option<(Plan, Source)> {
    if let Some(case) = case_for(table, size) {
        let source = if case.size == size { Source::Measured } else { Source::Clamped };
        return Some((capped(case.plan_for(size, untuned().tile_size), cores), source));
    }
    // Beside GPUs, the formula would leave out what the table knows of them.
    if size.is_oblong() && is_confirmed(table) && table.gpus().is_empty() {
        return None;
    }
    let n = size.order();
    let (mut plan, source) = look_up(table, n, cores)?;
    let nearest = table.points.iter().rev().min_by_key(|point| point.n.abs_diff(n))?;
    if nearest.follows_formula() {
        let untuned = untuned();
        if untuned.gpus.is_empty() == plan.gpus.is_empty() {
            plan.tile_size = untuned.tile_size;
        } else if PointRecord::of(nearest).finding.is_some_and(Finding::is_default) {
            plan = untuned;
        }
    }
    Some((plan, source))
}

/// Whether real runs have confirmed any of its points. They are then known to hold for square matrices alone.
pub fn is_confirmed(table: &Table) -> bool {
    table.points.iter().any(Point::is_confirmed)
}

/// The nearest of the cases that serve a call, and one of a program's before any other.
#[inline]
pub fn case_for(table: &Table, size: Dimensions) -> Option<&Case> {
    let cases = SearchRecord::of(table).cases.iter();
    cases.filter(|case| case.serves() && case.reaches(size)).min_by(|a, b| {
        let nearer = a.size.distance(size).total_cmp(&b.size.distance(size));
        b.is_recorded().cmp(&a.is_recorded()).then(nearer)
    })
}

/// The points' plan for order `n` on at most `cores` cores, unless the table says nothing of that size.
///
/// Between two points the tile size is linear in `n`, rounded to a multiple of 8, and the rest of
/// the plan is the nearer point's. Outside the points, the plan is the nearest one's, up to the
/// table's [`size_limit`].
pub fn look_up(table: &Table, n: usize, cores: usize) -> Option<(Plan, Source)> {
    if size_limit(table).is_some_and(|limit| n > limit) {
        return None;
    }
    let (below, rest) = table.points.split_at(table.points.partition_point(|point| point.n < n));
    let (plan, source) = match (below.last(), rest.first()) {
        (None, None) => return None,
        (_, Some(point)) if point.n == n => {
            let tuned = if point.simulated { Source::Simulated } else { Source::Measured };
            let is_carried = PointRecord::of(point).carried_from.is_some();
            (point.plan.clone(), if is_carried { Source::Clamped } else { tuned })
        }
        (Some(low), Some(high)) => {
            let step = SearchRecord::of(table).tile_step.unwrap_or(TILE_MULTIPLE);
            (interpolate(low, high, n, step), Source::Interpolated)
        }
        (Some(end), None) | (None, Some(end)) => (end.plan.clone(), Source::Clamped),
    };
    Some((capped(plan, cores), source))
}

fn capped(plan: Plan, cores: usize) -> Plan {
    Plan { cores: plan.cores.min(cores.saturating_sub(plan.gpus.len()).max(1)), ..plan }
}

/// A table's last size, if its plan does not suit larger ones: it is one tile, or stops short.
pub fn size_limit(table: &Table) -> Option<usize> {
    let last = table.points.last()?;
    (PointRecord::of(last).stops_short || is_one_tile(last)).then_some(last.n)
}

/// The first of those tuned on the number of cores nearest to `cores`, by ratio. Of two numbers that
/// are equally near it takes the larger, whose plans can be capped.
pub fn nearest_in_cores<'a, T>(
    choices: impl IntoIterator<Item = &'a T>,
    tuned_on: impl Fn(&T) -> usize,
    cores: usize,
) -> Option<&'a T> {
    let ratio = |tuned: usize| tuned.max(cores) as f64 / tuned.min(cores) as f64;
    choices.into_iter().min_by(|a, b| {
        let (a, b) = (tuned_on(a), tuned_on(b));
        ratio(a).total_cmp(&ratio(b)).then(b.cmp(&a))
    })
}

/// No line is drawn to a point of one tile: it would cut a matrix into a tile and a thin rest,
/// which pays for the runtime and has no parallelism.
/// Nor is one drawn to a point that has kept the formula's tile size.
fn interpolate(low: &Point, high: &Point, n: usize, step: usize) -> Plan {
    let (from_low, to_high) = (n - low.n, high.n - n);
    let is_nearer_low = from_low < to_high;
    let (nearer, other) = if is_nearer_low { (low, high) } else { (high, low) };
    let step = if nearer.plan.tile_size % step == 0 { step } else { TILE_MULTIPLE };
    // The best tile size grows about as √n.
    let scaled = |from: &Point| {
        let nb = from.plan.tile_size as f64 * (n as f64 / from.n as f64).sqrt();
        nearest_multiple(nb as usize, 1, step)
    };
    let nb = match (is_one_tile(low), is_one_tile(high)) {
        _ if other.follows_formula() && is_one_tile(nearer) => n.max(nearer.plan.tile_size),
        _ if other.follows_formula() => scaled(nearer),
        (false, false) => nearest_multiple(
            low.plan.tile_size * to_high + high.plan.tile_size * from_low,
            high.n - low.n,
            step,
        ),
        (true, _) if is_nearer_low && n <= low.plan.tile_size => low.plan.tile_size,
        (true, false) => scaled(high),
        (false, true) if is_nearer_low => low.plan.tile_size,
        (_, true) => high.plan.tile_size,
    };
    nearer.plan.with_tile_size(nb)
}

/// The positive multiple of `step` that is nearest to a quotient.
fn nearest_multiple(dividend: usize, divisor: usize, step: usize) -> usize {
    let unit = divisor * step;
    ((dividend + unit / 2) / unit).max(1) * step
}
