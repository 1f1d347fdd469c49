//! `tilework simulate`.

use std::path::PathBuf;
use std::time::Duration;

use tilework::cluster::{Distribution, Grid};
use tilework::tuning::{Choice, Source};
use tilework::{Error, PlatformModel, SimulatedContext};
use tilework_cli::Failure;
use tilework_cli::files::read_platform;
use tilework_cli::overrides::Overrides;
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;

const MADE_UP: &str = "the platform is made up";
const IDLE_GPUS: &str =
    "no task ran on a GPU: the cores are quicker, or its memory_bytes is too small";

#[derive(clap::Args)]
pub struct Options {
    /// The machine: a file from `tilework calibrate`, or one in models/platforms
    #[arg(long, value_name = "FILE")]
    platform: PathBuf,
    #[command(flatten)]
    problem: Problem,
    #[command(flatten)]
    overrides: Overrides,
    /// On a cluster, the rows and columns of ranks, such as 2x4 [default: tuned, on all the nodes]
    #[arg(long, value_name = "PxQ")]
    grid: Option<Grid>,
    /// Record the run, for Perfetto, or as a graph if the name ends in .dot
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub fn run(options @ Options { problem, overrides, .. }: &Options) -> Result<Report, Failure> {
    let Problem { n, routine, precision } = *problem;
    let (platform, blame) = (read_platform(&options.platform)?, |error| overrides.blame(error));
    let context =
        overrides.builder(options.trace.as_deref()).build_for(&platform).map_err(blame)?;
    if platform.cluster.is_some() {
        return on_cluster(options, &platform, &context);
    } else if options.grid.is_some() {
        return Err(Failure::usage("--grid needs a platform that has a `cluster`"));
    }
    let run = context.simulate(routine, precision, n).map_err(blame)?;

    let Choice { plan, source, mut notes, .. } = context.plan(routine, precision, n);
    let cores = platform.cores;
    if plan.cores + plan.gpus.len() > cores.max(1 + plan.gpus.len()) {
        notes.push(format!("the platform has {cores} cores; the others are taken to be as fast"));
    }
    if let Some(timed) = platform.kernels.as_ref().filter(|timed| **timed != plan.kernels) {
        notes.push(format!("the times are those of the kernel set `{timed}`"));
    }
    notes.extend((run.tasks_on_gpus == 0 && !plan.gpus.is_empty()).then(|| IDLE_GPUS.into()));
    notes.extend(platform.made_up.then(|| MADE_UP.into()));
    let mut report = problem.report();
    report.plan(&plan);
    report.field("source", source.name());
    add_times(&mut report, *problem, run.time, run.bound());
    report.tasks(run.tasks_on_cores, run.tasks_on_gpus);
    report.field("bytes_copied", run.bytes_copied);
    add_kernels(&mut report, "estimated", &run.estimated);
    add_kernels(&mut report, "extrapolated", &run.extrapolated);
    report.list("notes", &notes);
    Ok(report)
}

fn on_cluster(
    Options { problem, overrides, grid, trace, .. }: &Options,
    platform: &PlatformModel,
    context: &SimulatedContext,
) -> Result<Report, Failure> {
    if trace.is_some() || overrides.sets_scheduling() {
        let why = "a cluster is simulated without --trace, --policy, --gpus or --cores 0";
        return Err(Failure::usage(why));
    }
    let (Problem { n, routine, precision }, mut report) = (*problem, problem.report());
    let (usual, source) = context.distribution(routine, precision, n);
    let distribution = Distribution::new(grid.unwrap_or(usual.grid), usual.tile_size);
    let run = context.simulate_cluster(routine, precision, n, distribution);
    let run = run.map_err(|error| match error {
        Error::Setting { name: "tile size", .. } => {
            overrides.blame(error).help("give a larger --nb")
        }
        error => overrides.blame(error),
    })?;
    report.distribution(distribution);
    report.field("source", if grid.is_some() { Source::Override } else { source }.name());
    add_times(&mut report, *problem, run.time, run.bound);
    report.tasks(run.tasks, 0);
    report.field("bytes_sent", run.bytes_sent);
    add_kernels(&mut report, "estimated", &run.estimated);
    let mut notes = Vec::from_iter(platform.made_up.then(|| MADE_UP.into()));
    notes.extend(platform.gpus.first().map(|_| "the nodes' GPUs are not simulated".into()));
    report.list("notes", &notes);
    Ok(report)
}

fn add_times(report: &mut Report, problem: Problem, time: Duration, bound: Duration) {
    let flops = problem.routine.flops(problem.precision, problem.n);
    report.figure("seconds", time.as_secs_f64());
    report.figure("gflops", flops / 1e9 / time.as_secs_f64().max(1e-9));
    report.figure("bound_seconds", bound.as_secs_f64());
}

fn add_kernels(report: &mut Report, name: &str, kernels: &[&str]) {
    let text = if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") };
    report.field_as(name, kernels, text);
}
