//! This machine's kernel times on many cores and many nodes, in `f64`, each on the plan that the
//! tuner chooses.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use tilework::internal::{Machine, Setup, tune_distribution};
use tilework::tuning::{Options, Strategy};
use tilework::{PlatformModel, Precision, Routine};
use tilework_autotune::default_distribution;
use tilework_linalg::{Call, Description};
use tilework_models::platform::{Cluster, HostMemory, Link, Specification};

use crate::Outcome;
use crate::support::calls::factorisations;
use crate::support::report::{OURS, Report, print_table};

pub const N: usize = 20_000;
pub const CORES: [usize; 2] = [16, 64];
const NODES: [usize; 4] = [1, 4, 16, 64];
const NETWORK: Link = Link { bytes_per_second: 1.2e10, latency: 2e-6 };

/// The machine's speed drifts, so each routine has a calibration of its own to be set against.
pub fn calibrated(routine: Routine, seconds: u64) -> Outcome<(Options, PlatformModel)> {
    let mut options = Options::default();
    (options.routines, options.precisions) = (vec![routine], vec![Precision::F64]);
    (options.gpus, options.budget) = (Some(Vec::new()), Some(Duration::from_secs(seconds)));
    let found = Setup { options: options.clone(), ..Setup::default() }
        .into_tuner(&Machine::detect())?
        .calibrate(|_| ControlFlow::Continue(()));
    Ok((options, found.platform.ok_or("calibration failed")?))
}

/// Those of a platform file, or else of a calibration.
pub fn kernel_times(routine: Routine, file: Option<&Path>) -> Outcome<PlatformModel> {
    file.map_or_else(|| Ok(calibrated(routine, 8)?.1), |file| Ok(PlatformModel::read(file)?))
}

/// Each core has 5 GB/s of the memory and 4 MiB of the last cache, as in a server.
pub fn larger(here: &PlatformModel, cores: usize) -> Specification {
    let mut larger = Specification::clone(here);
    let memory =
        HostMemory { bytes_per_second: 5e9 * cores as f64, cache_bytes: (cores as u64) << 22 };
    (larger.cores, larger.memory, larger.made_up) = (cores, Some(memory), true);
    larger
}

pub fn cores(report: &mut Report) -> Outcome {
    let heading = ["simulated", "nb", "GF/s", "gemm, GF/s a core", "of cores × gemm"];
    let (machine, mut lines) = (Machine::detect(), vec![heading.map(str::to_owned).to_vec()]);
    let go_on = |_| ControlFlow::Continue(());
    for routine in factorisations() {
        let (mut options, here) = calibrated(routine, 8)?;
        let product = here.timings.rate(Some(Precision::F64)).ok_or("gemm was not timed")? / 1e9;
        (options.strategy, options.budget) = (Strategy::S3, None);
        (options.sizes, options.tile_sizes) = (vec![N], vec![96, 144, 192, 240, 288, 384]);
        for cores in CORES {
            options.platform = Some(larger(&here, cores).validated()?);
            let tables = Setup { options: options.clone(), ..Setup::default() }
                .into_tuner(&machine)?
                .run(go_on)
                .tables;
            let point = &tables.first().ok_or("the search failed")?.points[0];
            let (case, rate) = (format!("{routine} {N} on {cores} cores"), point.gflops);
            let percent = format!("{:.1}%", 100.0 * rate / product / cores as f64);
            lines.push(vec![
                case.clone(),
                point.plan.tile_size.to_string(),
                format!("{rate:.0}"),
                format!("{product:.1}"),
                percent,
            ]);
            report.add(case, None, [(OURS, routine.flops(Precision::F64, N) / rate / 1e9)]);
        }
    }
    print_table(&lines);
    println!();
    Ok(())
}

/// Weak scaling: every node has as much of the matrix as one node has of order `N`. Only that one is tuned.
pub fn nodes(file: Option<&Path>, report: &mut Report) -> Outcome {
    let heading = ["simulated", "distribution", "GF/s", "a node, of one alone"];
    let mut lines = vec![heading.map(str::to_owned).to_vec()];
    for &routine in Routine::ALL {
        if Description::of(routine).check_distributed().is_err() {
            continue;
        }
        let (here, mut alone) = (kernel_times(routine, file)?, None);
        for nodes in NODES {
            let (mut larger, n) = (larger(&here, CORES[0]), N * nodes.isqrt());
            larger.cluster = Some(Cluster::new(nodes, NETWORK));
            let (problem, platform) = ((routine, Precision::F64, n), larger.validated()?);
            let distribution = match nodes {
                1 => tune_distribution(&platform, problem, (CORES[0], &[]), false)?.distribution,
                _ => default_distribution(problem, nodes, CORES[0]),
            };
            let call = Call::square(routine, Precision::F64, n);
            let time = call.simulate_cluster((&platform, CORES[0]), distribution)?.time;
            let rate = routine.flops(Precision::F64, n) / time.as_secs_f64() / 1e9;
            let case = format!("{routine} {n} on {nodes} nodes");
            lines.push(vec![
                case.clone(),
                distribution.to_string(),
                format!("{rate:.0}"),
                format!("{:.1}%", 100.0 * rate / nodes as f64 / *alone.get_or_insert(rate)),
            ]);
            report.add(case, None, [(OURS, routine.flops(Precision::F64, n) / rate / 1e9)]);
        }
    }
    print_table(&lines);
    println!();
    Ok(())
}
