//! Tuning for a platform of several nodes: the tile size and the grid, by simulation.

use tilework::internal::{TunedDistribution, TuningFile, simulated_cores, tune_distribution};
use tilework::tuning::{Options, Strategy};
use tilework::{Context, PlatformModel, Precision, Routine};
use tilework_cli::scope::refusal;
use tilework_cli::{Failure, note, print, print_json};
use tilework_linalg::Description;

use crate::destinations::Destinations;

/// By default, the matrices that give each node as much as one of these orders.
const ORDERS_A_NODE: [usize; 3] = [4000, 8000, 16000];

const OPTIONS: &str = "for a cluster the options are --routine, --precision, --sizes, --tile-sizes, --cores and --raw";

/// Each choice is saved as it is found, so an interrupt loses only the one in progress.
pub fn run(
    options: &Options,
    platform: &PlatformModel,
    mut destinations: Destinations,
    as_json: bool,
) -> Result<(), Failure> {
    let others = [
        ("--strategy", options.strategy != Strategy::Auto),
        ("--policy", options.policy.is_some()),
        ("--refine", options.refine),
        ("--subsets", options.subsets),
        ("--repeats", options.repeats.is_some()),
        ("--gpus", options.gpus.as_ref().is_some_and(|gpus| !gpus.is_empty())),
        ("--budget", options.budget.is_some()),
    ];
    if let Some((option, _)) = others.into_iter().find(|&(_, is_given)| is_given) {
        let why = format!("{option} does not apply to a platform that has a `cluster`");
        return Err(Failure::usage(why).help(OPTIONS));
    }
    let builder =
        options.cores.into_iter().fold(Context::builder(), |builder, cores| builder.threads(cores));
    let cores = simulated_cores(&builder.build_for(platform)?);
    let root = (platform.cluster.map_or(1, |cluster| cluster.nodes) as f64).sqrt();
    let sizes =
        or(&options.sizes, &ORDERS_A_NODE.map(|n| 1000 * (n as f64 * root / 1000.0) as usize));
    let mut distributed = Routine::ALL.to_vec();
    distributed.retain(|&routine| Description::of(routine).check_distributed().is_ok());
    let (machine, routines) = (&platform.fingerprint, or(&options.routines, &distributed));
    for precision in or(&options.precisions, &[Precision::F64]) {
        for (routine, &n) in routines.iter().flat_map(|&it| sizes.iter().map(move |n| (it, n))) {
            let tuned = tune_distribution(
                platform,
                (routine, precision, n),
                (cores, &options.tile_sizes),
                options.raw,
            );
            let tuned = tuned.map_err(refusal)?;
            destinations.save(|path| TuningFile::save_distribution(path, machine, &tuned));
            let TunedDistribution { distribution, gflops, .. } = tuned;
            let line = format!(
                "{routine} {precision}, n = {n}: {distribution}, {gflops:.0} GF/s predicted"
            );
            if as_json {
                note(line)
            } else {
                print(line)?
            }
            if destinations.content().is_none() {
                return destinations.result();
            }
        }
    }
    destinations.announce();
    destinations.content().filter(|_| as_json).map_or(Ok(()), print_json)?;
    destinations.result()
}

fn or<T: Clone>(given: &[T], default: &[T]) -> Vec<T> {
    if given.is_empty() { default } else { given }.to_vec()
}
