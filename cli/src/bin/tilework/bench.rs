//! `tilework bench`.

use std::path::Path;
use std::time::Instant;

use tilework::{Context, Element, Matrix, Precision, c32, c64, internal};
use tilework_cli::Failure;
use tilework_cli::bench::Options;
use tilework_cli::memory::{Budget, COPIES_TO_FACTOR};
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;
use tilework_formats::Bytes;
use tilework_linalg::Description;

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
        COPIES_TO_FACTOR + (Description::of(routine).matrices - 1.0),
        format_args!("a {n} × {n} matrix"),
    )?;
    let (a, mut copy) = (Description::of(routine).test_matrix::<T>(n)?, Matrix::try_zeros(n, n)?);
    // The refill is not counted. Every run gives the same result, so the first is checked.
    let mut residual = None;
    let mut timed = |context: &Context| -> Result<f64, Failure> {
        copy.as_mut_slice().copy_from_slice(a.as_slice());
        let start = Instant::now();
        let result = internal::decompose(context, routine, copy.view_mut()).map_err(blame)?;
        let seconds = start.elapsed().as_secs_f64();
        residual.get_or_insert_with(|| result.residual(a.view()));
        Ok(seconds)
    };
    // Recording costs time, so it has its own context, whose first run starts its threads.
    if let Some(trace) = &options.trace {
        let recording = with_trace(Some(trace))?;
        timed(&recording)?;
        timed(&recording)?;
    }
    let (times, runtime) = (options.times(|| timed(&context))?, context.runtime());
    let tasks = [runtime.tasks_run(), runtime.tasks_offloaded()];
    let residual = residual.unwrap_or(f64::NAN);
    options.report(&context.plan(routine, precision, n), times, residual, tasks)
}
