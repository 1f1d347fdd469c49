//! `tilework simulate`.

use std::path::PathBuf;

use tilework::cluster::{Distribution, Grid};
use tilework::tuning::Source;
use tilework::{Error, PlatformModel, SimulatedContext};
use tilework_cli::Failure;
use tilework_cli::files::read_platform;

use tilework_cli::overrides::Overrides;
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;

const MADE_UP: &str = "the platform is made up";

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

pub fn run(options: &Options) -> Result<Report, Failure> {
    let Options { platform, problem, overrides, trace, .. } = options;
    let (platform, Problem { n, routine, precision }) = (read_platform(platform)?, *problem);
    let context = overrides
        .builder(trace.as_deref())
        .build_for(&platform)
        .map_err(|error| overrides.blame(error))?;
    if platform.cluster.is_some() {
        return on_cluster(options, &platform, &context);
    } else if options.grid.is_some() {
        return Err(Failure::usage("--grid needs a platform that has a `cluster`"));
    }
    let run = context.simulate(routine, precision, n).map_err(|error| overrides.blame(error))?;

    let (mut choice, mut report) = (context.plan(routine, precision, n), problem.report());
    if choice.plan.cores + choice.plan.gpus.len() > platform.cores.max(1 + choice.plan.gpus.len()) {
        choice.notes.push(format!(
            "the platform has {} cores; the others are taken to be as fast",
            platform.cores
        ));
    }
    if let Some(timed) = platform.kernels.as_ref().filter(|timed| **timed != choice.plan.kernels) {
        choice.notes.push(format!("the times are those of the kernel set `{timed}`"));
    }
    if run.tasks_on_gpus == 0 && !choice.plan.gpus.is_empty() {
        choice.notes.push(
            "no task ran on a GPU: the cores are quicker, or its memory_bytes is too small"
                .to_owned(),
        );
    }
    if platform.made_up {
        choice.notes.push(MADE_UP.to_owned());
    }
    report.plan(&choice.plan);
    report.field("source", choice.source.name());
    let seconds = run.time.as_secs_f64();
    report.figure("seconds", seconds);
    report.figure("gflops", routine.flops(precision, n) / 1e9 / seconds.max(1e-9));
    report.figure("bound_seconds", run.bound().as_secs_f64());
    report.tasks(run.tasks_on_cores, run.tasks_on_gpus);
    report.field("bytes_copied", run.bytes_copied);
    name_kernels(&mut report, "estimated", &run.estimated);
    name_kernels(&mut report, "extrapolated", &run.extrapolated);
    report.list("notes", &choice.notes);
    Ok(report)
}

fn on_cluster(
    options: &Options,
    platform: &PlatformModel,
    context: &SimulatedContext,
) -> Result<Report, Failure> {
    let Options {
        problem: problem @ Problem { n, routine, precision },
        overrides,
        grid,
        trace,
        ..
    } = options;
    if trace.is_some() || overrides.sets_scheduling() {
        return Err(Failure::usage(
            "a cluster is simulated without --trace, --policy, --gpus or --cores 0",
        ));
    }
    let (usual, source) = context.distribution(*routine, *precision, *n);
    let distribution = Distribution::new(grid.unwrap_or(usual.grid), usual.tile_size);
    let run = context.simulate_cluster(*routine, *precision, *n, distribution);
    let run = run.map_err(|error| match error {
        Error::Setting { name: "grid", cause } => {
            Failure::usage(format!("invalid --grid: {cause}"))
        }
        error => overrides.blame(error).help("give a larger --nb"),
    })?;
    let (mut report, seconds) = (problem.report(), run.time.as_secs_f64());
    report.distribution(distribution);
    report.field("source", if grid.is_some() { Source::Override } else { source }.name());
    report.figure("seconds", seconds);
    report.figure("gflops", routine.flops(*precision, *n) / 1e9 / seconds.max(1e-9));
    report.figure("bound_seconds", run.bound.as_secs_f64());
    report.tasks(run.tasks, 0);
    report.field("bytes_sent", run.bytes_sent);
    name_kernels(&mut report, "estimated", &run.estimated);
    let notes = [
        (platform.made_up, MADE_UP),
        (!platform.gpus.is_empty(), "the nodes' GPUs are not simulated"),
    ];
    let notes = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_owned());
    report.list("notes", &Vec::from_iter(notes));
    Ok(report)
}

fn name_kernels(report: &mut Report, name: &str, kernels: &[&str]) {
    report.field_as(
        name,
        kernels,
        if kernels.is_empty() { "none".to_owned() } else { kernels.join(", ") },
    );
}
