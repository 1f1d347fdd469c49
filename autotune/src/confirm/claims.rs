//! How each kind of choice is set against its default.

use std::ops::RangeInclusive;

use fastrand::Rng;
use tilework_linalg::OwnGrain;
use tilework_models::record::Job;
use tilework_models::tuning::{Case, Table, plan_for};
use tilework_models::{Dimensions, Granularity, Plan};

use super::evidence::Visit;
use super::visits::Claim;
use crate::TuneError;
use crate::budget::{Activity, Step};
use crate::grains::OwnWorkload;
use crate::measure::{Host, Sample, Testbed, Work, real_cost};
use crate::search::Search;

/// A visit is one pair of calls if they take this long, and else two, in opposite orders.
const LONG_CALL: f64 = 0.03;

/// About what a visit costs, if a call takes `seconds`.
pub(super) fn visit_cost(seconds: f64) -> f64 {
    real_cost(seconds) * if seconds < LONG_CALL { 4.5 } else { 2.5 }
}

/// The plans that `table` gives to some orders.
pub(super) fn of_point<'a>(
    (search, testbed): (&'a Search, &'a dyn Testbed),
    table: std::rc::Rc<Table>,
    orders: RangeInclusive<usize>,
    step: Step,
    cost: f64,
) -> Claim<'a> {
    // The plan is least sure at the ends, so those come first.
    let mut ends = [(*orders.start(), false), (*orders.end(), true)].into_iter();
    let visit = move |rng: &mut Rng| {
        let (n, is_large) = ends.next().unwrap_or_else(|| draw(rng, &orders));
        let (size, untuned) = (Dimensions::square(n), search.default_plan(Dimensions::square(n)));
        let tuned = plan_for(&table, size, search.space.cores, || untuned.clone());
        let plans = [&untuned, tuned.as_ref().map_or(&untuned, |tuned| &tuned.0)];
        compare(testbed, search.job(size), plans, [is_large, false, false], rng)
    };
    Claim { step, cost, visit: Box::new(visit) }
}

/// The plans that `case` gives to the calls that it reaches. Those of a program are taken as they are.
pub(super) fn of_case<'a>(
    (search, testbed): (&'a Search, &'a dyn Testbed),
    case: Case,
) -> Claim<'a> {
    let step = search.step(Activity::Confirming, case.size.order(), case.plan.tile_size);
    let visit = move |rng: &mut Rng| {
        let Dimensions { rows, cols, vectors } = case.size;
        let drawn = [rows, cols, vectors].map(|centre| draw(rng, &case.around(centre)));
        let [(rows, _), (cols, _), (vectors, _)] = drawn;
        let cols = if case.size.rows == case.size.cols { rows } else { cols };
        let size = Some(Dimensions { rows, cols, vectors }).filter(|&size| case.reaches(size));
        let (size, is_large) = (size.unwrap_or(case.size), drawn.map(|size| size.1));
        let untuned = search.default_plan(size);
        let plans = [&untuned, &case.plan_for(size, untuned.tile_size)];
        compare(testbed, search.job(size), plans, is_large, rng)
    };
    Claim { step, cost: 0.0, visit: Box::new(visit) }
}

/// One of our own grains, on operands of many sizes.
pub(super) fn of_grain<'a>(
    (search, host): (&'a Search, &'a Host),
    own: OwnGrain,
    tuned: Granularity,
) -> Claim<'a> {
    let step = search.step(Activity::Confirming, 0, 0);
    let visit = move |rng: &mut Rng| {
        let (start, (percent, is_large)) = (std::time::Instant::now(), draw(rng, &(30..=100)));
        let mut workload = OwnWorkload::new(own, host, search, percent)?;
        let grains = [own.untuned(), tuned.clone()].map(tilework_grains::in_flow);
        workload.run(&grains[rng.usize(..2)])?;
        let time =
            |side: usize| Ok(Sample { seconds: workload.run(&grains[side])?, ..Sample::default() });
        let (visit, _) = in_turn(time, rng)?;
        let untuned = visit.untuned / workload.part();
        Ok((
            Visit { untuned, is_large: [is_large, false, false], ..visit },
            start.elapsed().as_secs_f64(),
        ))
    };
    Claim { step, cost: 0.0, visit: Box::new(visit) }
}

/// A value whose logarithm is uniform, and whether it is in the upper half.
fn draw(rng: &mut Rng, range: &RangeInclusive<usize>) -> (usize, bool) {
    let (part, [least, most]) = (rng.f64(), [*range.start(), *range.end()]);
    if least >= most {
        return (least, false);
    }
    ((least as f64 * (most as f64 / least as f64).powf(part)).round() as usize, part > 0.5)
}

/// The default is the first of the `plans`.
fn compare(
    testbed: &dyn Testbed,
    job: Job,
    plans: [&Plan; 2],
    is_large: [bool; 3],
    rng: &mut Rng,
) -> Result<(Visit, f64), TuneError> {
    let mut stopwatch = testbed.stopwatch(Work::Call(job))?;
    let (visit, cost) = in_turn(|side| stopwatch(plans[side]), rng)?;
    Ok((Visit { untuned: visit.untuned / job.flops(), is_large, ..visit }, cost))
}

/// Times side 0, the default, and side 1. Either may be the first, which may be the colder.
fn in_turn(
    mut time: impl FnMut(usize) -> Result<Sample, TuneError>,
    rng: &mut Rng,
) -> Result<(Visit, f64), TuneError> {
    let (first, mut pairs, mut cost) = (rng.usize(..2), Vec::new(), 0.0);
    for order in [[first, 1 - first], [1 - first, first]] {
        let mut logs = [0.0; 2];
        for side in order {
            let sample = time(side)?;
            (logs[side], cost) = (sample.seconds.ln(), cost + sample.cost);
        }
        pairs.push(logs);
        if logs[0].exp() > LONG_CALL {
            break;
        }
    }
    let ([a, b], [c, d]) = (pairs[0], pairs[pairs.len() - 1]);
    let visit = Visit {
        lead: (a - b + c - d) / 2.0,
        noise: (a - b - c + d).abs() / 2.0,
        pairs: pairs.len(),
        untuned: ((a + c) / 2.0).exp(),
        ..Visit::default()
    };
    Ok((visit, cost))
}
