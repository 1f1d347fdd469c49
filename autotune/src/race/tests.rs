//! Races on a made-up machine, where the truth is known.

use tilework_models::record::Job;
use tilework_models::tuning::Finding;
use tilework_models::{Dimensions, Precision, Routine};

use super::*;
use crate::Strategy;
use crate::measure::made_up::{MadeUp, unwatched};
use crate::search::Search;
use crate::search::tests::search;

fn lu() -> Search {
    Search { routine: Routine::Lu, ..search(Strategy::Auto, &[1000], &[96], 3) }
}

#[test]
fn the_processors_parameters_are_found_through_noise() {
    let slowdown = |_, plan: &Plan, _| {
        let Blocking { depth, streams, .. } = plan.blocking;
        (if depth == Some(192) { 0.85 } else { 1.0 })
            * if streams == Some(false) { 0.85 } else { 1.0 }
    };
    for seed in 0..20 {
        let mut found = Blocking::default();
        tune_blocking(&lu(), &MadeUp::new(seed, 0.05, slowdown), &unwatched(5.0), &mut found)
            .unwrap();
        assert_eq!((found.depth, found.streams), (Some(192), Some(false)), "seed {seed}");
    }
}

#[test]
fn a_case_stops_early_where_nothing_gains_and_otherwise_combines_its_gains() {
    let wanted = Wanted { size: Dimensions::of([8000, 160]), reach: 2.0, weight: 1.0 };
    let (flat, budget) = (MadeUp::new(1, 0.01, |_, _: &Plan, _| 1.0), unwatched(60.0));
    let (case, outcome) = tune_case(&lu(), wanted, &flat, (&budget, 60.0));
    assert!(outcome.is_ok() && case.finding == Some(Finding::Default) && budget.spent() < 0.5);
    assert_eq!(case.plan.tile_size, 8000);

    let sloped =
        MadeUp::new(1, 0.01, |_, plan: &Plan, _| match (plan.tile_size, plan.blocking.task_rows) {
            (48, Some(2304)) => 0.7,
            (48, _) => 0.8,
            _ => 1.0,
        });
    let (case, _) = tune_case(&lu(), wanted, &sloped, (&unwatched(60.0), 60.0));
    assert_eq!(
        (case.plan.tile_size, case.plan.blocking.task_rows, case.finding),
        (48, Some(2304), None)
    );
}

#[test]
fn a_programs_calls_are_weighed_by_their_share_of_the_time() {
    let job = |size| Job { routine: Routine::Lu, precision: Precision::F64, size };
    let calls = [
        (job(Dimensions::square(900)), 3),
        (job(Dimensions::square(20)), 1_000_000),
        (job(Dimensions::square(300)), 200),
        (job(Dimensions::square(330)), 100),
        (job(Dimensions::solve(300, 1)), 100),
        (Job { routine: Routine::Qr, ..job(Dimensions::square(2000)) }, 50),
    ];
    // Every call takes the same time here.
    let machine = MadeUp::new(1, 0.0, |_, _: &Plan, _| 1.0);
    let cases = weigh(&calls, &[lu()], &machine, &unwatched(1.0)).unwrap();
    let found = Vec::from_iter(cases.iter().map(|(_, wanted, _)| (wanted.size, wanted.reach)));
    assert_eq!(found, [(Dimensions::square(300), 1.1), (Dimensions::solve(300, 1), 1.0)]);
}
