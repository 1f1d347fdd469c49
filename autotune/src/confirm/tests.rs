//! Confirmations on a made-up machine, where the truth is known.

use tilework_models::Plan;
use tilework_models::tuning::{PointRecord, new_point};

use super::*;
use crate::Strategy;
use crate::grid::tests::desktop;
use crate::measure::Work;
use crate::measure::made_up::{MadeUp, unwatched};
use crate::search::tests::search;

/// No default has this tile size.
const CHOSEN: usize = 40;

/// Confirms tiles of [`CHOSEN`] at some sizes, which the search saw at twice the default's rate.
fn confirmed(sizes: &[usize], testbed: &dyn Testbed, is_check: bool) -> Table {
    confirmed_after(States::default(), sizes, testbed, is_check)
}

fn confirmed_after(
    states: States,
    sizes: &[usize],
    testbed: &dyn Testbed,
    is_check: bool,
) -> Table {
    confirmed_in(&search(Strategy::S1, sizes, &[CHOSEN], 3), states, testbed, is_check)
}

fn confirmed_in(search: &Search, states: States, testbed: &dyn Testbed, is_check: bool) -> Table {
    let mut table = search.table();
    let point = |&n| {
        new_point(search.trial(n, &search.space.on(&[], CHOSEN), 1.5e-3), PointRecord::default())
    };
    table.points = search.grid.sizes.iter().map(point).collect();
    let (host, mut all) =
        (&Host::new(&desktop(), vec![], None), [Choices { search, table, is_spoilt: false }]);
    let confirmation = Confirmation {
        testbed,
        states,
        host,
        models: None,
        own_policy: None,
        is_check,
        is_stopped: false,
    };
    confirmation.run(&mut all, &mut [], &unwatched(20.0)).1.unwrap();
    let [Choices { table, .. }] = all;
    table
}

fn findings(table: &Table) -> Vec<Option<Finding>> {
    table.points.iter().map(points::finding).collect()
}

/// The chosen plan takes these parts of the default's time, in the usual state and in the slow one.
fn machine(seed: u64, parts: [f64; 2]) -> MadeUp<impl Fn(Work, &Plan, bool) -> f64> {
    MadeUp::new(
        seed,
        0.2,
        move |_, plan: &Plan, is_slow| {
            if plan.tile_size == CHOSEN { parts[usize::from(is_slow)] } else { 1.0 }
        },
    )
}

#[test]
fn a_lucky_choice_gives_way_to_the_default() {
    for seed in 0..100 {
        let table = confirmed(&[600], &machine(seed, [1.01; 2]), false);
        let point = &table.points[0];
        assert_eq!(findings(&table), [Some(Finding::Default)], "seed {seed}");
        let untuned = PointRecord::of(point).untuned.unwrap();
        assert!(
            point.plan.tile_size != CHOSEN
                && (point.plan.tile_size, point.gflops) == (untuned.nb, untuned.gflops)
        );
    }
}

#[test]
fn a_real_gain_is_kept_and_lies_within_its_uncertainty() {
    for seed in 0..100 {
        let table = confirmed(&[600], &machine(seed, [1.0 / 1.08; 2]), false);
        let Some(Finding::Faster(Gain { gain, uncertainty, .. })) = findings(&table)[0] else {
            panic!("seed {seed}: {table:?}")
        };
        assert!(
            (gain - 0.08).abs() < uncertainty && uncertainty < 0.07,
            "seed {seed}: {gain} ± {uncertainty}"
        );
        assert_eq!(table.points[0].plan.tile_size, CHOSEN);
    }
}

#[test]
fn a_plan_that_wins_on_average_but_loses_in_one_state_is_dropped() {
    for seed in 0..50 {
        assert_eq!(
            findings(&confirmed(&[600], &machine(seed, [0.7, 1.1]), false)),
            [Some(Finding::Default)]
        );
    }
}

#[test]
fn a_plan_has_to_meet_the_states_that_the_search_saw() {
    for (slow_pace, is_met) in [(1.6e-3, true), (3e-3, false)] {
        let states = States { seconds: 10.0, paces: [1.1e-3, slow_pace].repeat(5) };
        let found = findings(&confirmed_after(states, &[600], &machine(1, [0.8; 2]), false))[0];
        assert_eq!(
            (found.unwrap().gain().is_some(), found == Some(Finding::Untested)),
            (is_met, !is_met)
        );
    }
}

#[test]
fn neighbours_do_not_carry_a_size_that_loses() {
    let slowdown = |work, plan: &Plan, _| match work {
        Work::Call(job) if plan.tile_size == CHOSEN => {
            [0.8, 1.03][usize::from(job.size.rows == 700)]
        }
        _ => 1.0,
    };
    for seed in 0..50 {
        let found =
            findings(&confirmed(&[600, 700, 800], &MadeUp::new(seed, 0.2, slowdown), false));
        assert!(matches!(
            found[..],
            [Some(Finding::Faster(_)), Some(Finding::Default), Some(Finding::Faster(_))]
        ));
    }
}

#[test]
fn a_plan_that_loses_at_the_one_size_halfway_to_the_next_point_is_dropped() {
    let mut search = search(Strategy::S1, &[600, 700], &[CHOSEN], 3);
    search.grid.is_default = true;
    let slowdown = |work, plan: &Plan, _| match work {
        Work::Call(job) if plan.tile_size == CHOSEN => {
            [0.8, 1.08][usize::from(job.size.rows == 650)]
        }
        _ => 1.0,
    };
    for seed in 0..20 {
        let machine = MadeUp::new(seed, 0.03, slowdown);
        let found = findings(&confirmed_in(&search, States::default(), &machine, false));
        assert!(matches!(found[..], [Some(Finding::Faster(_)), Some(Finding::Default)]), "{seed}");
    }
}

#[test]
fn a_lead_in_too_few_visits_is_left_untested() {
    let judged = |leads: &[f64]| {
        let visits = Vec::from_iter(leads.iter().map(|&lead| Visit { lead, ..Visit::default() }));
        evidence::judge(&visits, &visits)
    };
    assert_eq!(judged(&[0.04, 0.08, 0.12]), Finding::Untested);
    assert_eq!(judged(&[-0.04, 0.0, 0.04]), Finding::Default);
    assert_eq!(judged(&[-0.08, 0.03, 0.12].repeat(3)), Finding::Default);
}

#[test]
fn a_busy_machine_confirms_nothing_and_a_check_on_one_drops_nothing() {
    for busy in [0.0..1e9, 0.3..1e9] {
        let mut machine = machine(1, [0.5; 2]);
        machine.busy = busy.clone();
        let table = confirmed(&[600], &machine, false);
        assert!(
            findings(&table) == [Some(Finding::Untested)]
                && table.points[0].plan.tile_size != CHOSEN
        );

        let mut machine = self::machine(1, [2.0; 2]);
        machine.busy = busy;
        assert_eq!(confirmed(&[600], &machine, true).points[0].plan.tile_size, CHOSEN);
    }
    let table = confirmed(&[600], &machine(1, [2.0; 2]), true);
    assert!(
        findings(&table) == [Some(Finding::Default)] && table.points[0].plan.tile_size != CHOSEN
    );
}

#[test]
fn a_prediction_must_hold_on_every_model() {
    let judged = |nb: usize, speed_ups: [f64; 5]| {
        prediction::judge(0.0, [96, nb], |model| Ok::<_, ()>(speed_ups[model])).unwrap()
    };
    assert_eq!(judged(96, [1.2, 1.3, 1.2, 0.99, 1.2]), Finding::Default);
    let gain = judged(96, [1.2, 1.3, 1.2, 1.05, 1.2]).gain().unwrap();
    assert_eq!([gain.gain, gain.uncertainty], [0.2, 0.15]);
    assert_eq!([24, 96, 384].map(|nb| judged(nb, [1.04; 5]).is_default()), [true, false, true]);
}
