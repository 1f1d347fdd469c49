//! Whole runs on made-up machines, whose real runs are simulated.

use tilework_models::Plan;
use tilework_models::platform::{Curve, Sample};
use tilework_models::tuning::{PointRecord, SearchRecord, is_one_tile, look_up, size_limit};
use tilework_runtime::Machine;

use super::*;
use crate::grid::tests::machine;
use crate::{Options, Strategy};

/// A core runs at `gflops` on large tiles, and at half that on tiles of 24.
fn made_up(cores: usize, gflops: f64) -> PlatformModel {
    let mut platform = machine(cores, Some(1 << 20), Some(64 << 30));
    let sample = |nb: usize| Sample(nb, nb, nb, 2.0 * (nb * nb * (nb + 24)) as f64 / gflops / 1e9);
    platform.timings.0.push(Curve::new(
        "gemm",
        Some(Precision::F64),
        [24, 96, 384].map(sample).to_vec(),
    ));
    (platform.overheads.flow, platform.overheads.task) = (3e-4 / gflops * 50.0, 1e-6);
    platform.validated().unwrap()
}

fn shipped(name: &str) -> Options {
    let platform = PlatformModel::read(format!("../models/platforms/{name}.json")).ok();
    Options { platform, precisions: vec![Precision::F32], ..cholesky() }
}

fn cholesky() -> Options {
    Options {
        routines: vec![Routine::Cholesky],
        precisions: vec![Precision::F64],
        ..Options::default()
    }
}

fn emulating(options: Options, cores: usize, gflops: f64) -> Tuner {
    let options = Options { platform: Some(made_up(cores, gflops)), ..options };
    Setup { options, emulates_runs: true, ..Setup::default() }
        .into_tuner(&Machine::detect())
        .unwrap()
}

fn tuner(options: Options) -> Tuner {
    Setup { options, ..Setup::default() }.into_tuner(&Machine::detect()).unwrap()
}

fn tuned(options: &Options) -> Table {
    tuner(options.clone()).run(carry_on).tables.remove(0)
}

fn carry_on(_: Progress) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn sized(strategy: Strategy, sizes: &[usize]) -> Options {
    Options { strategy, sizes: sizes.to_vec(), ..cholesky() }
}

fn within(seconds: u64) -> Option<Duration> {
    Some(Duration::from_secs(seconds))
}

#[test]
fn auto_keeps_its_budget_and_plans_for_all_that_fits_in_memory() {
    for (cores, gflops, timed) in
        [(1, 2.0, 1000..4000), (2, 50.0, 4000..8001), (32, 80.0, 16000..32001)]
    {
        let outcome =
            emulating(Options { budget: within(40), ..cholesky() }, cores, gflops).run(carry_on);
        let [table] = &outcome.tables[..] else { panic!("{outcome:?}") };
        assert!(table.seconds <= 40.0 && table.complete && outcome.stop.is_none());
        let largest_timed = table.points.iter().rfind(|point| !point.simulated).unwrap().n;
        assert!(timed.contains(&largest_timed), "{cores}: {largest_timed}");
        let last = table.points.last().unwrap();
        assert!(
            last.n == 93_000
                && last.simulated
                && last.plan.tile_size >= 384
                && size_limit(table).is_none()
        );
    }
}

#[test]
fn auto_finds_the_size_below_which_the_runtime_is_skipped() {
    let points = emulating(cholesky(), 4, 50.0).run(carry_on).tables.remove(0).points;
    let (whole, tiled) = points.split_at(points.partition_point(is_one_tile));
    assert!(!tiled.iter().any(is_one_tile));
    let (below, above) = (whole.last().unwrap().n, tiled[0].n);
    // The flow's 0.3 ms is most of what one core needs at n = 400.
    assert!(5 * above <= 6 * below && (350..520).contains(&above), "{below} {above}");
}

#[test]
fn a_size_that_the_budget_cannot_run_is_left_out_or_only_simulated() {
    for (strategy, kept) in
        [(Strategy::S2, &[(3000, false)][..]), (Strategy::Auto, &[(3000, false), (30_000, true)])]
    {
        let outcome =
            emulating(Options { budget: within(8), ..sized(strategy, &[3000, 30_000]) }, 2, 50.0)
                .run(carry_on);
        let table = &outcome.tables[0];
        assert!(
            table.seconds <= 8.0
                && !table.complete
                && matches!(outcome.stop, Some(Stop::OutOfTime))
        );
        assert_eq!(
            table.points.iter().map(|point| (point.n, point.simulated)).collect::<Vec<_>>(),
            kept
        );
    }
}

#[test]
fn only_a_large_size_or_the_end_of_the_users_own_grid_serves_larger_ones() {
    let reach =
        |options: Options| size_limit(&emulating(options, 2, 100.0).run(carry_on).tables[0]);
    assert_eq!(reach(sized(Strategy::Auto, &[1000, 2000])), Some(2000));
    assert_eq!(reach(sized(Strategy::S2, &[1000, 2000])), None);
    assert_eq!(
        reach(Options { budget: within(5), ..sized(Strategy::S2, &[2000, 30_000]) }),
        Some(2000)
    );
}

#[test]
fn a_strategy_asked_for_by_name_has_no_budget() {
    let outcome = emulating(Options { strategy: Strategy::S2, ..cholesky() }, 2, 0.5).run(carry_on);
    assert!(outcome.tables[0].seconds > 1000.0 && outcome.stop.is_none());
    assert_eq!(outcome.tables[0].points.last().unwrap().n, 8000);
}

#[test]
fn an_interrupted_run_keeps_its_finished_sizes() {
    let (precisions, mut done) = (vec![Precision::F64, Precision::F32], Vec::new());
    let outcome = emulating(Options { strategy: Strategy::S2, precisions, ..cholesky() }, 2, 40.0)
        .run(|at| {
            done.push(at.done);
            if (at.precision, at.n) == (Precision::F32, 1000) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    assert!(matches!(outcome.stop, Some(Stop::Interrupted)));
    let reached: Vec<_> = outcome
        .tables
        .iter()
        .map(|table| (table.points.last().unwrap().n, table.complete))
        .collect();
    assert_eq!(reached, [(8000, true), (500, false)]);
    assert!(done.is_sorted() && (0.3..0.7).contains(done.last().unwrap()));
}

#[test]
fn the_guided_subset_search_comes_near_the_exhaustive_one() {
    let [guided, exhaustive] = [Strategy::S4, Strategy::S3].map(|strategy| {
        let (sizes, tile_sizes) = (vec![600, 4000], vec![96, 192, 288, 384, 576, 768]);
        tuned(&Options { strategy, sizes, tile_sizes, subsets: true, ..shipped("mixed") })
    });
    for (ours, best) in guided.points.iter().zip(&exhaustive.points) {
        assert!(
            ours.gflops >= 0.98 * best.gflops
                && Some(ours.gflops) > PointRecord::of(best).every_device,
            "{ours:?} {best:?}"
        );
    }
    let gpus: Vec<_> = guided.points.iter().map(|point| &point.plan.gpus[..]).collect();
    assert!(gpus[0].is_empty() && gpus[1][..2] == ["fast GPU"; 2] && gpus[1].len() < 6, "{gpus:?}");
    let subsets: std::collections::HashSet<_> =
        SearchRecord::of(&exhaustive).trials.iter().map(|trial| &trial.plan.gpus).collect();
    assert_eq!(subsets.len(), 3 * 5);
}

#[test]
fn refining_a_stored_table_starts_from_its_interpolated_plan() {
    let coarse = tuned(&Options {
        tile_sizes: vec![320, 640],
        sizes: vec![4000, 8000],
        strategy: Strategy::S3,
        ..shipped("mirage")
    });
    let start: Plan = look_up(&coarse, 6000, 12).unwrap().0;
    let mut tuner = tuner(Options { sizes: vec![6000], refine: true, ..shipped("mirage") });
    warm_start(&mut tuner, &[coarse]);
    let refined = tuner.run(carry_on).tables.remove(0);
    let tried: Vec<usize> =
        SearchRecord::of(&refined).trials.iter().map(|trial| trial.plan.tile_size).collect();
    assert!((0..7).all(|steps| tried.contains(&(start.tile_size - 48 + 16 * steps))), "{tried:?}");
    assert!(
        SearchRecord::of(&refined)
            .trials
            .iter()
            .all(|trial| trial.plan.with_tile_size(start.tile_size) == start)
    );
}

#[test]
fn stored_tile_sizes_beyond_the_grid_are_refined_at_every_size() {
    let sizes = vec![6000, 9000];
    let options = Options { sizes, platform: Some(made_up(2, 50.0)), ..cholesky() };
    let stored =
        tuned(&Options { strategy: Strategy::S3, tile_sizes: vec![1000], ..options.clone() });
    let mut tuner = tuner(Options { refine: true, ..options });
    warm_start(&mut tuner, &[stored]);
    assert_eq!(tuner.run(carry_on).tables[0].points.len(), 2);
}

#[test]
fn real_calls_of_every_routine_are_timed_and_calibrated_in_every_precision() {
    let (sizes, tile_sizes, precisions) = (vec![1, 70], vec![24], Precision::ALL.to_vec());
    let options = Options { sizes, tile_sizes, precisions, repeats: Some(1), ..Options::default() };
    // Other tests keep the machine busy, which would spoil the calibration.
    let options = Options { raw: true, ..options };
    let outcome = tuner(options).run(carry_on);
    assert!(
        outcome.stop.is_none() && outcome.tables.len() == 4 * Routine::ALL.len(),
        "{outcome:?}"
    );
    let curves = &outcome.platform.as_ref().unwrap().timings.0;
    for table in &outcome.tables {
        assert_eq!(table.points.len(), 2);
        assert!(
            table
                .points
                .iter()
                .all(|point| point.gflops > 0.0 && point.gflops.is_finite() && !point.simulated)
        );
        let own = curves.iter().filter(|curve| {
            (curve.routine, curve.precision) == (Some(table.routine), Some(table.precision))
        });
        // A routine of several stages has the kernels of each.
        let has_stages = [Routine::QrPivoted, Routine::Eigh, Routine::Svd].contains(&table.routine);
        let expected = if has_stages { 5..=20 } else { 4..=4 };
        let kernels: Vec<_> = own.map(|curve| &curve.kernel).collect();
        assert!(expected.contains(&kernels.len()), "{} {kernels:?}", table.routine);
    }
}

#[test]
fn a_pruned_search_beside_gpus_does_not_stop_on_the_cores_hill() {
    let sizes = vec![500, 1000, 2000, 4000];
    let options = Options {
        strategy: Strategy::S4,
        sizes,
        precisions: vec![Precision::F64],
        ..shipped("mirage")
    };
    for point in tuned(&options).points {
        assert!(point.gflops > 0.95 * PointRecord::of(&point).untuned.unwrap().gflops, "{point:?}");
    }
}
