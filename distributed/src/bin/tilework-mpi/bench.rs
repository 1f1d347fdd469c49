//! `tilework-mpi bench`.

use std::time::Instant;

use tilework::{Element, Precision, Routine, c32, c64, internal};
use tilework_cli::Failure;
use tilework_cli::bench::Options;
use tilework_cli::memory::Budget;
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;
use tilework_distributed::{DistributedMatrix, Error, Grid, World, factor};
use tilework_formats::Bytes;
use tilework_linalg::Description;
use tilework_testing::{probe_of_solution, random, residual_from_probe};

use crate::plain;

/// The share, which is made afresh for the residual, and other ranks' tiles.
const COPIES: f64 = 1.3;

pub fn run(world: &World, grid: Option<Grid>, options: &Options) -> Result<Report, Failure> {
    match options.problem.precision {
        Precision::F32 => measure::<f32>(world, grid, options),
        Precision::F64 => measure::<f64>(world, grid, options),
        Precision::C32 => measure::<c32>(world, grid, options),
        Precision::C64 => measure::<c64>(world, grid, options),
        precision => Err(Failure::usage(format!("there is no benchmark in {precision}"))),
    }
}

fn measure<T: Element>(
    world: &World,
    grid: Option<Grid>,
    options: &Options,
) -> Result<Report, Failure> {
    let Problem { n, routine, precision } = options.problem;
    let (distribution, source) =
        crate::choose(world, grid, (routine, precision, [n, n])).map_err(|error| match error {
            Error::Argument { name, cause, .. } => {
                options.overrides.blame(tilework::Error::Setting { name, cause })
            }
            error => error.into(),
        })?;
    let [rows, cols] = world.share(distribution).map(|share| share.count(n));
    let (share, budget) = (Bytes::of_matrix::<T>(rows, cols), Budget::available());
    let what = format_args!("a rank's share of a {n} × {n} matrix");
    budget.shared_by(world.ranks_on_node()).check_matrix(share, COPIES, what)?;

    // Recording costs time, so it has its own world, whose first run starts its threads.
    if let Some(trace) = &options.trace {
        let builder = options.overrides.builder(Some(trace));
        let own = internal::for_rank(builder.clone(), world.rank(), 1);
        internal::trace_file(own).map_err(|error| options.overrides.blame(error))?;
        world.meet("a trace")?;
        let recording = World::start_with(builder)?;
        let mut a = DistributedMatrix::from_fn(&recording, distribution, n, n, |_, _| T::zero())?;
        time(&recording, routine, &mut a)?;
        time(&recording, routine, &mut a)?;
    }
    let mut a = DistributedMatrix::from_fn(world, distribution, n, n, |_, _| T::zero())?;
    let times = options.times(|| Ok(time(world, routine, &mut a)?))?;
    let runtime = world.context().runtime();
    let mut tasks = [runtime.tasks_run(), runtime.tasks_offloaded()].map(|count| count as f64);
    let residual = residual(world, routine, &mut a)?;
    world.add_up(&mut tasks)?;

    let mut choice = world.context().plan(routine, precision, n);
    choice.source = source;
    let mut report = options.report(&choice, times, residual, tasks.map(|count| count as u64))?;
    report.distribution(distribution);
    let mut ratios = vec![0.0; world.ranks()];
    ratios[world.rank()] =
        peak_memory().filter(|_| share.0 > 0).map_or(0.0, |peak| peak / share.0 as f64);
    world.add_up(&mut ratios)?;
    report.figure("memory_ratio", ratios.into_iter().fold(0.0, f64::max));
    Ok(report)
}

/// The most bytes that this process has had resident, where Linux tells.
fn peak_memory() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().ok()?)
}

fn refill<T: Element>(routine: Routine, a: &mut DistributedMatrix<'_, T>) {
    let (description, n) = (Description::of(routine), a.rows());
    a.update(|i, j, _| description.test_entry(n, i, j));
}

/// The seconds of one factorisation, from when all ranks are ready.
fn time<T: Element>(
    world: &World,
    routine: Routine,
    a: &mut DistributedMatrix<'_, T>,
) -> Result<f64, Error> {
    refill(routine, a);
    world.meet("a timed run")?;
    let start = Instant::now();
    factor(routine, a)?;
    let mut seconds = [start.elapsed().as_secs_f64() / world.ranks() as f64];
    world.add_up(&mut seconds).map(|()| seconds[0])
}

/// LAPACK's scaled residual of one more factorisation, as a solve shows it.
fn residual<T: Element>(
    world: &World,
    routine: Routine,
    a: &mut DistributedMatrix<'_, T>,
) -> Result<f64, Error> {
    let n = a.rows();
    refill(routine, a);
    let b = plain::times(world, a, random::<T>(n, 1, 1).view())?;
    let mut x = DistributedMatrix::from_fn(world, a.distribution(), n, 1, |i, _| b[(i, 0)])?;
    factor(routine, a)?.solve_in_place(&mut x)?;
    refill(routine, a);
    let x = x.gather()?;
    let (product, norm) = (plain::times(world, a, x.view())?, plain::norm_1(world, a)?);
    Ok(residual_from_probe(probe_of_solution(product, norm, x.view(), b.view()), n))
}
