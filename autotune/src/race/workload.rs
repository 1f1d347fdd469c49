//! From the record of a program's calls to the few that are worth tuning.

use std::collections::HashMap;

use tilework_models::Dimensions;
use tilework_models::record::Job;

use super::Wanted;
use crate::Stop;
use crate::budget::{Activity, Budget};
use crate::measure::{Testbed, Work};
use crate::search::Search;

/// Calls within this factor of a heavier one share its plan.
const NEAR: f64 = 1.25;
/// Only the heaviest are timed, and of those only the ones with this share of the time are tuned.
const MOST_CASES: usize = 32;
const LEAST_SHARE: f64 = 0.01;
/// A longer call is not timed for its share, but estimated from a smaller one.
const MOST_FLOPS: f64 = 2e9;

/// The calls to tune, each with the index of its search, from the heaviest down. A weight is the
/// seconds that the program spends on that call.
pub(crate) fn weigh(
    calls: &[(Job, u64)],
    searches: &[Search],
    testbed: &dyn Testbed,
    budget: &Budget<'_>,
) -> Result<Vec<(usize, Wanted, f64)>, Stop> {
    let mut cases = Vec::new();
    for (index, mut wanted, work) in clusters(calls, searches) {
        let (search, flops) = (&searches[index], searches[index].job(wanted.size).flops());
        let factor =
            (MOST_FLOPS / search.job(Dimensions::of(wanted.size.shape())).flops()).cbrt().min(1.0);
        let shape = wanted.size.shape().map(|side| (side as f64 * factor).ceil() as usize);
        let pilot = Dimensions { vectors: wanted.size.vectors.min(1024), ..Dimensions::of(shape) };
        budget.announce(search.step(Activity::TuningCases, pilot.order(), 0))?;
        let sample =
            testbed.stopwatch(Work::Call(search.job(pilot)))?(&search.default_plan(pilot))?;
        budget.charge(sample.cost);
        let per_flop = sample.seconds / search.job(pilot).flops();
        wanted.weight = work * per_flop;
        cases.push((index, wanted, flops * per_flop));
    }
    let total: f64 = cases.iter().map(|case| case.1.weight).sum();
    cases.retain(|case| case.1.weight >= LEAST_SHARE * total);
    cases.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
    Ok(cases)
}

/// Each has the operations of all the calls that it stands for, and reaches the furthest.
fn clusters(calls: &[(Job, u64)], searches: &[Search]) -> Vec<(usize, Wanted, f64)> {
    let index_of = HashMap::<_, _>::from_iter(
        searches.iter().enumerate().map(|(index, it)| ((it.routine, it.precision), index)),
    );
    // Reading the factors takes a solve as long as a few more vectors would.
    let effort = |&(job, count): &(Job, u64)| {
        let padding = if job.size.is_solve() { 1.0 + 8.0 / job.size.vectors as f64 } else { 1.0 };
        job.flops() * count as f64 * padding
    };
    let mut calls = calls.to_vec();
    calls.sort_by(|a, b| effort(b).total_cmp(&effort(a)));
    let mut clusters = Vec::<(usize, Wanted, f64)>::new();
    for (job, count) in calls {
        let index = index_of.get(&(job.routine, job.precision)).copied();
        let Some(index) = index.filter(|&index| searches[index].has_choices(job.size)) else {
            continue;
        };
        let work = job.flops() * count as f64;
        let is_near =
            |it: &&mut (usize, Wanted, f64)| it.0 == index && it.1.size.distance(job.size) <= NEAR;
        let has_room = clusters.len() < MOST_CASES;
        match clusters.iter_mut().find(is_near) {
            Some((_, wanted, all)) => {
                (wanted.reach, *all) =
                    (wanted.reach.max(wanted.size.distance(job.size)), *all + work);
            }
            None if has_room => {
                clusters.push((index, Wanted { size: job.size, reach: 1.0, weight: 0.0 }, work))
            }
            None => {}
        }
    }
    clusters
}
