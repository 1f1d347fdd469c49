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
use tilework_linalg::{Description, Factorisation};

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
    let description = Description::of(routine);
    let (a, mut latest) = (description.test_matrix::<T>(n)?, None);
    // Each factorisation takes the matrix of the one before. The refill is not counted.
    let mut timed = |context: &Context| -> Result<f64, Failure> {
        let storage = latest.take().map(Factorisation::into_inner);
        let mut copy = storage.map_or_else(|| Matrix::try_zeros(n, n), Ok)?;
        copy.as_mut_slice().copy_from_slice(a.as_slice());
        let start = Instant::now();
        latest = Some(internal::factor(context, description.form(), copy).map_err(blame)?);
        Ok(start.elapsed().as_secs_f64())
    };

    // Recording costs time, so it has its own context, whose first run starts its threads.
    if let Some(trace) = &options.trace {
        let recording = with_trace(Some(trace))?;
        timed(&recording)?;
        timed(&recording)?;
    }
    let (times, runtime) = (options.times(|| timed(&context))?, context.runtime());
    let tasks = [runtime.tasks_run(), runtime.tasks_offloaded()];
    let residual = latest.map_or(f64::NAN, |latest| latest.factors().residual(a.view()));
    options.report(&context.plan(routine, precision, n), times, residual, tasks)
}
