//! A table's points, before and after their confirmation.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use tilework_models::tuning::{
    Baseline, Finding, Point, PointRecord, SearchRecord, Table, is_one_tile,
};
use tilework_models::{Dimensions, Plan, rounded};

use crate::is_small;
use crate::search::Search;

pub(super) fn finding(point: &Point) -> Option<Finding> {
    PointRecord::of(point).finding
}

fn default_plan(search: &Search, point: &Point) -> Plan {
    search.default_plan(Dimensions::square(point.n))
}

/// Whether a point's call is any other than the default's.
pub(super) fn is_changed(search: &Search, point: &Point) -> bool {
    differs(search, point.n, &point.plan)
}

/// The same for any order. Of a plan of one tile, little counts.
fn differs(search: &Search, n: usize, plan: &Plan) -> bool {
    let untuned = search.default_plan(Dimensions::square(n));
    if plan.tile_size.min(untuned.tile_size) < n {
        return *plan != untuned;
    }
    plan.kernels != untuned.kernels || plan.blocking != untuned.blocking && !is_small(n)
}

/// Whether two points depart from their defaults in the same way.
pub(super) fn are_alike(search: &Search, [a, b]: [&Point; 2]) -> bool {
    let tiles = |point: &Point| -> Ordering {
        point.plan.tile_size.cmp(&default_plan(search, point).tile_size)
    };
    tiles(a) == tiles(b) && a.plan.with_tile_size(b.plan.tile_size) == b.plan
}

/// The orders whose nearest point this is, as far as they are within a factor of 1.5. One that is halfway
/// has the larger point. Those that are one tile with it or without would only dilute its gain.
pub(super) fn served(search: &Search, points: &[Point], index: usize) -> RangeInclusive<usize> {
    let point @ &Point { n, ref plan, .. } = &points[index];
    let middle = |other: Option<&Point>| other.map_or(n, |other| (n + other.n).div_ceil(2));
    let [below, above] = [index.wrapping_sub(1), index + 1].map(|other| middle(points.get(other)));
    let mut smaller = below.clamp((2 * n).div_ceil(3), n)..n;
    let least = smaller.find(|&order| !is_one_tile(point) || differs(search, order, plan));
    least.unwrap_or(n)..=above.saturating_sub(1).clamp(n, 3 * n / 2)
}

/// What a table will give if all its choices are confirmed.
pub(super) fn as_confirmed(search: &Search, table: &Table) -> Table {
    let mut table = table.clone();
    SearchRecord::of_mut(&mut table).cases.clear();
    for point in &mut table.points {
        let finding = if is_changed(search, point) { Finding::Inherited } else { Finding::Default };
        settle(search, point, finding, None);
    }
    table
}

/// Gives a point its finding, and the default plan unless that is a gain. `untuned` is the default's
/// rate, if it has been found afresh.
pub(super) fn settle(search: &Search, point: &mut Point, finding: Finding, untuned: Option<f64>) {
    let (plan, known) = (default_plan(search, point), PointRecord::of(point).untuned);
    let gflops = untuned.map(rounded).or(known.map(|known| known.gflops)).unwrap_or(point.gflops);
    let baseline = Baseline { nb: plan.tile_size, gflops };
    if finding.is_default() {
        point.plan = plan;
    }
    point.gflops = rounded(gflops * (1.0 + finding.gain().map_or(0.0, |gain| gain.gain)));
    let is_predicted = matches!(finding, Finding::Predicted(_));
    let record = PointRecord::of_mut(point);
    (record.finding, record.untuned) = (Some(finding), Some(baseline));
    record.every_device = record.every_device.filter(|_| is_predicted);
    record.carried_from = record.carried_from.filter(|_| untuned.is_none());
}

/// A raw choice that is the default needs no run.
pub(super) fn settle_unchanged(search: &Search, table: &mut Table) {
    for point in &mut table.points {
        if finding(point).is_none() && !is_changed(search, point) {
            settle(search, point, Finding::Default, None);
        }
    }
}

/// Gives the sizes that were not timed the blocking of the last that was.
pub(super) fn join(search: &Search, table: &mut Table) {
    let is_timed = |point: &Point| !point.simulated && finding(point) != Some(Finding::Untested);
    let Some(last) = table.points.iter().rposition(is_timed) else { return };
    let blocking = table.points[last].plan.blocking;
    for point in &mut table.points[last + 1..] {
        point.plan.blocking = blocking;
        let new = match finding(point) {
            None | Some(Finding::Predicted(_) | Finding::Faster(_)) => continue,
            _ if is_changed(search, point) => Finding::Inherited,
            Some(Finding::Untested) => Finding::Untested,
            _ => Finding::Default,
        };
        settle(search, point, new, None);
    }
}
