//! The search for the plan of one call: an oblong matrix, a solve, or a call of a program's.

use tilework_linalg::{Description, Input};
use tilework_models::tuning::{Case, Finding, case_for, plan_for};
use tilework_models::{Dimensions, Plan, Routine};

use super::{Race, with_each};
use crate::budget::{Activity, Budget};
use crate::formula::tile_step;
use crate::measure::{Testbed, Work};
use crate::search::Search;
use crate::{Stop, default_tile_size, gpu_tile_size};

const TALL: [[usize; 2]; 5] = [[2000, 40], [16_000, 64], [2000, 160], [1200, 240], [5000, 400]];
const WIDE: [[usize; 2]; 2] = [[64, 4000], [256, 2500]];
/// The orders and the numbers of vectors of the usual solves.
const SOLVES: ([usize; 2], [usize; 3]) = ([300, 1200], [1, 16, 128]);
/// The values of `least_shared` that share any work, and none.
const SHARING: [usize; 2] = [1 << 15, 1 << 40];

/// A call that is to have a plan of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Wanted {
    pub size: Dimensions,
    pub reach: f64,
    /// Its share of the time for cases goes by this.
    pub weight: f64,
}

/// Those of a routine, where no program says what it calls.
pub(crate) fn usual_cases(routine: Routine) -> Vec<Wanted> {
    let &Description { input, forms, .. } = Description::of(routine);
    // Without a form, it takes several times as long as a factorisation, and has no solves.
    if forms.is_empty() {
        return Vec::new();
    }
    let oblong =
        TALL.into_iter().chain(WIDE).map(Dimensions::of).filter(|_| input >= Input::Square);
    let solves =
        SOLVES.0.into_iter().flat_map(|n| SOLVES.1.map(|count| Dimensions::solve(n, count)));
    // QR is for fits, which solve once.
    let sizes = oblong.chain(solves.filter(|_| input < Input::Any));
    // A sample takes some milliseconds, however short the call.
    let weight =
        |size: Dimensions| 1.0 + size.flops(routine, tilework_models::Precision::F64) / 3e8;
    sizes.map(|size| Wanted { size, reach: Case::USUAL_REACH, weight: weight(size) }).collect()
}

/// Searches for about `seconds`, from the plan that the call has now. A choice that is not the default
/// has yet to be confirmed.
pub(crate) fn tune_case(
    search: &Search,
    Wanted { size, reach, .. }: Wanted,
    testbed: &dyn Testbed,
    (budget, seconds): (&Budget<'_>, f64),
) -> (Case, Result<(), Stop>) {
    let (untuned, step) =
        (search.default_plan(size), search.step(Activity::TuningCases, size.order(), 0));
    let best =
        Race::new(testbed, &[Work::Call(search.job(size))], budget, step).and_then(|mut race| {
            let rivals =
                |plan: &Plan| [vec![untuned.clone()], variants(search, size, plan)].concat();
            race.descend(installed(search, size).unwrap_or(untuned.clone()), rivals, seconds)
        });
    let (plan, finding, outcome) = match best {
        Ok(plan) if plan == untuned => (plan, Some(Finding::Default), Ok(())),
        Ok(plan) => (plan, None, Ok(())),
        Err(stop) => (untuned.clone(), Some(Finding::Untested), Err(stop)),
    };
    let untuned_nb = untuned.tile_size;
    (Case { size, reach, plan, untuned_nb, finding, unknown: Default::default() }, outcome)
}

/// The plan that the stored tables give to a call, if they give one that can run.
fn installed(search: &Search, size: Dimensions) -> Option<Plan> {
    let tables =
        search.installed.iter().filter(|it| !size.is_solve() || case_for(it, size).is_some());
    let plans = tables
        .filter_map(|it| plan_for(it, size, search.space.cores, || search.default_plan(size)));
    plans.map(|(plan, _)| plan).next().filter(|plan| {
        search.space.can_run(plan) && size.long() / plan.tile_size < crate::grid::MAX_TILES_A_SIDE
    })
}

/// The plans that differ from this one in one respect that bears on the call.
fn variants(search: &Search, size: Dimensions, plan: &Plan) -> Vec<Plan> {
    let (space, is_tiled) = (&search.space, !size.is_solve() && plan.tile_size < size.long());
    let mut plans = Vec::new();
    if plan.blocking == space.untuned_blocking {
        plans.push(plan.with(|plan| plan.blocking = space.blocking));
    }
    let counts = space.with_each_core_count(plan).into_iter();
    let is_next = |other: &Plan| other.cores == plan.cores / 2 || other.cores / 2 == plan.cores;
    plans.extend(counts.filter(is_next).filter(|other| is_tiled || other.cores > 1));
    if is_tiled {
        plans.extend(with_each(plan, |it| &mut it.streams, &[false, true]));
        let is_tall = size.rows > 1000 && Description::of(search.routine).input >= Input::Square;
        plans.extend(with_each(
            plan,
            |it| &mut it.task_rows,
            if is_tall { &[576, 2304] } else { &[] },
        ));
        plans.extend(space.with_other_batches(plan, size.order()));
    } else if plan.cores > 1 {
        plans.extend(with_each(plan, |it| &mut it.least_shared, &SHARING));
    }
    if size.vectors != 1 {
        plans.extend(with_each(plan, |it| &mut it.unpacked_rows, &[48, 1024]));
    }
    if !size.is_solve() {
        plans.extend(tile_sizes(search, size, plan).into_iter().map(|nb| plan.with_tile_size(nb)));
        let on_gpus = gpu_tile_size(search.routine, size.order()).filter(|_| size.order() >= 1000);
        for count in [plan.gpus.len().wrapping_sub(1), plan.gpus.len() + 1] {
            let on_cores =
                default_tile_size(search.routine, search.precision, size.order(), space.cores);
            let nb = if count == 0 { Some(on_cores) } else { on_gpus };
            plans.extend(space.gpus.get(..count).zip(nb).map(|(gpus, nb)| space.on(gpus, nb)));
        }
    }
    plans
}

/// From one tile, some that cut the shorter side. From any other, its neighbours and one tile.
fn tile_sizes(search: &Search, size: Dimensions, plan: &Plan) -> Vec<usize> {
    /// A matrix whose shorter side is longer than this never gains by being one tile.
    const WIDEST_WHOLE: usize = 600;
    let (nb, short, step) = (plan.tile_size, size.rows.min(size.cols), tile_step(search.precision));
    let mut sizes = if nb >= size.long() {
        Vec::from_iter([24, 48, 96].into_iter().filter(|&nb| nb < short && 12 * nb > short))
    } else {
        let far = (nb / 3).next_multiple_of(step);
        vec![nb.saturating_sub(far), nb.saturating_sub(step), nb + step, nb + far + step]
    };
    sizes.retain(|&nb| {
        nb >= 24 && nb < size.long() && size.long() / nb < crate::grid::MAX_TILES_A_SIDE
    });
    sizes.extend((short <= WIDEST_WHOLE && nb < size.long()).then_some(size.long()));
    sizes
}
