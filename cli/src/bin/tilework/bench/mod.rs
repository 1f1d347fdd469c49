//! `tilework bench`.

mod workload;

use std::path::Path;

use tilework::{Context, Element, Precision, c32, c64};
use tilework_cli::Failure;
use tilework_cli::bench::Options;
use tilework_cli::memory::{Budget, COPIES_TO_FACTOR};
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;
use tilework_formats::Bytes;
use workload::Workload;

pub fn run(options: &Options) -> Result<Report, Failure> {
    match options.problem.precision {
        Precision::F32 => measure::<f32>(options),
        Precision::F64 => measure::<f64>(options),
        Precision::C32 => measure::<c32>(options),
        Precision::C64 => measure::<c64>(options),
        precision => Err(Failure::usage(format!("there is no benchmark in {precision}"))),
    }
}

fn measure<T: Element>(options: &Options) -> Result<Report, Failure> {
    let Problem { n, routine, precision } = options.problem;
    let blame = |error| options.overrides.blame(error);
    let with_trace = |trace: Option<&Path>| options.overrides.builder(trace).build().map_err(blame);
    let context = with_trace(None)?;
    Budget::available().check_matrix(
        Bytes::of_matrix::<T>(n, n),
        COPIES_TO_FACTOR,
        format_args!("a {n} × {n} matrix"),
    )?;
    let mut workload = Workload::<T>::new(routine, n)?;
    let mut timed = |context: &Context| workload.time(context).map_err(blame);

    // Recording costs time, so it has its own context, whose first run starts its threads.
    if let Some(trace) = &options.trace {
        let recording = with_trace(Some(trace))?;
        timed(&recording)?;
        timed(&recording)?;
    }
    let (times, runtime) = (options.times(|| timed(&context))?, context.runtime());
    let tasks = [runtime.tasks_run(), runtime.tasks_offloaded()];
    options.report(&context.plan(routine, precision, n), times, workload.residual(), tasks)
}
