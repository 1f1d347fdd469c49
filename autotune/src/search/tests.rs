//! The searches on tables of rates.

use std::collections::HashMap;
use std::ops::ControlFlow;

use tilework_models::tuning::Point;

use super::*;
use crate::budget::Budget;
use crate::grid::tests::desktop;
use crate::measure::Sample;
use crate::{Activity, Options, default_tile_size};

const PAPER_SIZES: [usize; 8] = [2000, 4000, 8000, 12000, 16000, 20000, 24000, 28000];
const PAPER_TILES: [usize; 8] = [208, 256, 288, 320, 384, 448, 512, 576];

pub fn search(strategy: Strategy, sizes: &[usize], tile_sizes: &[usize], repeats: usize) -> Search {
    let (routine, precision) = (Routine::Cholesky, Precision::F64);
    let options = Options { sizes: sizes.to_vec(), tile_sizes: vec![1000], ..Options::default() };
    Search {
        routine,
        precision,
        strategy,
        tunes_blocking: false,
        cases: Vec::new(),
        grid: SearchGrid {
            tile_sizes: tile_sizes.to_vec(),
            ..SearchGrid::new(&options, routine, precision, &desktop()).unwrap()
        },
        space: Space {
            has_batches: false,
            blocking: Default::default(),
            untuned_blocking: Default::default(),
            cores: 2,
            gpus: vec![],
            policy: None,
            kernel_sets: vec!["faer".into()],
        },
        conditions: Conditions::default(),
        repeats,
        is_simulated: false,
        is_elsewhere: false,
        refines: false,
        tries_subsets: false,
        earlier: None,
        installed: Vec::new(),
        sufficient_size: sizes[sizes.len() - 1],
    }
}

/// Searches rates in GF/s, given by size, tile size and how often that pair has been timed.
fn run(search: &Search, mut rate: impl FnMut(usize, usize, usize) -> f64) -> Table {
    let mut counts = HashMap::new();
    let measure = |n, plan: &Plan| {
        let count = counts.entry((n, plan.tile_size)).or_insert(0);
        let seconds =
            search.routine.flops(search.precision, n) / 1e9 / rate(n, plan.tile_size, *count);
        *count += 1;
        Ok(Sample { seconds, cost: seconds, growing: seconds })
    };
    let (budget, mut table) =
        (Budget::new(f64::INFINITY, &|_, _| ControlFlow::Continue(())), search.table());
    search
        .fill(&mut table, &mut Sampler::new(Box::new(measure), Activity::Running, &budget))
        .unwrap();
    table.seconds = budget.spent();
    table
}

/// A rate that peaks at `best`, and is 5% lower at half or twice that.
fn hill(nb: usize, best: f64) -> f64 {
    80.0 / (1.0 + 0.11 * (nb as f64 / best).ln().powi(2))
}

fn choices(table: &Table) -> Vec<usize> {
    table.points.iter().map(|point| point.plan.tile_size).collect()
}

fn tried(table: &Table, n: usize) -> Vec<usize> {
    SearchRecord::of(table)
        .trials
        .iter()
        .filter(|trial| trial.n == n)
        .map(|trial| trial.plan.tile_size)
        .collect()
}

/// The paper gives its choices and not its rates, so these peak off the grid, near its choices.
fn paper_rate(n: usize, nb: usize, _: usize) -> f64 {
    let peaks = [180.0, 250.0, 440.0, 600.0, 672.0, 780.0, 896.0, 896.0];
    hill(nb, peaks[PAPER_SIZES.binary_search(&n).unwrap()])
}

#[test]
fn both_searches_give_the_papers_two_tables() {
    for strategy in [Strategy::S1, Strategy::S2] {
        let table = run(&search(strategy, &PAPER_SIZES, &PAPER_TILES, 3), paper_rate);
        assert_eq!(choices(&table), [208, 256, 448, 576, 576, 576, 576, 576]);
        let between =
            [3000, 6000, 10000, 14000, 26000].map(|n| look_up(&table, n, 2).unwrap().0.tile_size);
        assert_eq!(between, [232, 352, 512, 576, 576]);
    }
}

#[test]
fn the_exhaustive_search_times_every_pair_in_turn() {
    let mut order = Vec::new();
    let table = run(&search(Strategy::S1, &[100, 2000], &[40, 200, 400], 2), |n, nb, _| {
        order.extend([(n, nb)].into_iter().filter(|_| [40, 200, 400].contains(&nb)));
        hill(nb, 400.0)
    });
    let rounds = |n| [40, 200, 400, 40, 200, 400].map(|nb| (n, nb));
    assert_eq!(order, [rounds(100), rounds(2000)].concat());
    assert_eq!((SearchRecord::of(&table).trials.len(), choices(&table)), (6, vec![200, 400]));
}

#[test]
fn the_pruned_search_climbs_from_the_last_choice_and_stops_at_the_largest() {
    let mut largest_timed = 0;
    let table = run(&search(Strategy::S2, &PAPER_SIZES, &PAPER_TILES, 3), |n, nb, count| {
        largest_timed = n;
        paper_rate(n, nb, count)
    });
    assert_eq!(tried(&table, 2000), [208, 256]);
    assert_eq!(tried(&table, 4000), [208, 256, 288]);
    assert_eq!(tried(&table, 8000), [256, 288, 320, 384, 448, 512]);
    assert_eq!(tried(&table, 12000), [448, 512, 576]);
    assert_eq!(largest_timed, 12000);
    assert!(
        table.points[4..].iter().all(|point| PointRecord::of(point).carried_from == Some(12000))
    );
}

#[test]
fn freak_times_slow_or_fast_do_not_decide() {
    for strategy in [Strategy::S1, Strategy::S2] {
        let table = run(&search(strategy, &[1000], &[128, 256], 5), |_, nb, count| match nb {
            128 => 1.0 / [10.0, 10.0, 11.0, 10.0, 900.0][count],
            _ => 1.0 / [14.0, 14.0, 15.0, 14.0, 1.0][count],
        });
        assert_eq!(choices(&table), [128]);
    }
}

#[test]
fn one_slow_sample_anywhere_does_not_end_a_climb() {
    for repeats in 1..=3 {
        for slow_nb in [208, 256, 288, 320, 384, 448] {
            for slow_count in 0..repeats {
                let search = search(Strategy::S2, &[8000], &PAPER_TILES, repeats);
                let table = run(&search, |_, nb, count| {
                    let slowdown = if (nb, count) == (slow_nb, slow_count) { 5.0 } else { 1.0 };
                    hill(nb, 448.0) / slowdown
                });
                assert_eq!(choices(&table), [448], "{repeats}: {slow_nb} at {slow_count}");
            }
        }
    }
}

#[test]
fn a_climb_passes_the_tile_size_that_the_untuned_default_has_timed() {
    let default = default_tile_size(Routine::Cholesky, Precision::F64, 8000, 2);
    let tile_sizes = [default - 40, default - 32, default - 24, default - 16, default, 2 * default];
    for repeats in 1..=3 {
        let table = run(&search(Strategy::S2, &[8000], &tile_sizes, repeats), |_, nb, _| nb as f64);
        assert_eq!(choices(&table), [2 * default], "{repeats}");
    }
}

#[test]
fn a_tie_picks_no_extreme() {
    let mut rng = fastrand::Rng::with_seed(1);
    for strategy in [Strategy::S1, Strategy::S2] {
        let flat = run(&search(strategy, &PAPER_SIZES, &PAPER_TILES, 3), |_, _, _| 80.0);
        assert!(choices(&flat).iter().all(|nb| (256..=512).contains(nb)), "{:?}", choices(&flat));
    }
    // The ends lead by a hair, in noise that is ten times as large.
    let table = run(&search(Strategy::S1, &PAPER_SIZES, &PAPER_TILES, 3), |_, nb, count| {
        let lead = if nb == 208 || nb == 576 { 0.2 } else { 0.1 * rng.f64() };
        80.0 + lead + [-2.0, 0.0, 2.0][count]
    });
    assert_eq!(choices(&table), [320; 8]);
}

#[test]
fn a_single_tile_is_found_and_does_not_raise_the_next_start() {
    let search = search(Strategy::S2, &[125, 500], &[24, 48, 72, 96, 144], 3);
    let table = run(&search, |n, nb, _| if nb >= n { 90.0 } else { hill(nb, 48.0) });
    assert_eq!(tried(&table, 125), [24, 48, 72, 144]);
    assert_eq!(choices(&table), [144, 48]);
    let table = run(&search, |n, nb, _| hill(nb, if n == 125 { 96.0 } else { 24.0 }));
    assert_eq!(choices(&table), [96, 24]);
}

#[test]
fn a_tile_size_too_fine_for_a_size_is_passed_over() {
    for strategy in [Strategy::S1, Strategy::S2] {
        let table =
            run(&search(strategy, &[1000, 32_000], &[24, 48], 1), |_, nb, _| hill(nb, 24.0));
        assert_eq!((choices(&table), tried(&table, 32_000)), (vec![24, 48], vec![48]));
    }
}

#[test]
fn the_untuned_default_is_timed_and_not_chosen() {
    let default = default_tile_size(Routine::Cholesky, Precision::F64, 2000, 2);
    let search = search(Strategy::S2, &[2000], &[7, 11], 3);
    let rate = |_, nb, _| if nb == default { 80.0 } else { nb as f64 };
    let table = run(&search, rate);
    assert_eq!((choices(&table), tried(&table, 2000)), (vec![11], vec![7, 11]));
    assert_eq!(
        PointRecord::of(&table.points[0]).untuned,
        Some(Baseline { nb: default, gflops: 80.0 })
    );
}

#[test]
fn refinement_tries_three_neighbours_each_way_in_the_papers_steps() {
    let search =
        Search { refines: true, ..search(Strategy::S1, &[5000, 9000, 10_000], &[96, 320, 960], 1) };
    let table = run(&search, |_, nb, _| hill(nb, 320.0));
    for (n, step) in [(5000, 8), (9000, 16), (10_000, 32)] {
        let around: Vec<_> = (0..7).map(|steps| 320 - 3 * step + steps * step).collect();
        assert_eq!(tried(&table, n), [&[96], &around[..], &[960]].concat());
    }
}

#[test]
fn refinement_finds_an_optimum_outside_the_grid_through_noise() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (strategy, best) in [(Strategy::S1, 896.0), (Strategy::S2, 896.0), (Strategy::S2, 64.0)] {
        let search = Search { refines: true, ..search(strategy, &[4000, 20_000], &[192, 256], 3) };
        assert_eq!(choices(&run(&search, |_, nb, _| hill(nb, best))), [best as usize; 2]);
        let noisy = run(&search, |_, nb, _| hill(nb, best) * (1.0 + 0.01 * rng.f64()));
        assert!(
            choices(&noisy).iter().all(|&nb| hill(nb, best) > 0.99 * 80.0),
            "{:?}",
            choices(&noisy)
        );
    }
}

#[test]
fn on_noisy_rates_pruning_halves_the_time_and_loses_little() {
    let grid = SearchGrid::new(&Options::default(), Routine::Cholesky, Precision::F64, &desktop())
        .unwrap();
    let truth = |n: usize, nb: usize| hill(nb.min(n), 3.2 * (n as f64).sqrt());
    let (mut ratios, mut losses) = (Vec::new(), Vec::new());
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // Every sample is up to 5% slow, and one in thirty takes twice as long.
        let mut noisy =
            |n, nb, _| truth(n, nb) / (1.0 + 0.05 * rng.f64() + f64::from(rng.u8(..30) == 0));
        let [full, pruned] = [Strategy::S1, Strategy::S2]
            .map(|strategy| run(&search(strategy, &grid.sizes, &grid.tile_sizes, 3), &mut noisy));
        ratios.push(pruned.seconds / full.seconds);
        let rate = |point: &Point| truth(point.n, point.plan.tile_size);
        losses.extend(full.points.iter().zip(&pruned.points).map(|(a, b)| 1.0 - rate(b) / rate(a)));
    }
    let share = |values: &[f64], most| {
        values.iter().filter(|&&value| value <= most).count() as f64 / values.len() as f64
    };
    assert!(share(&ratios, 0.5) >= 0.95 && share(&losses, 0.05) >= 0.99);
}
