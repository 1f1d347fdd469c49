//! The `tilework-mpi` program: `tilework`'s `solve` and `bench`, on all the ranks of a job.

mod bench;
mod plain;
mod solve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tilework::tuning::Source;
use tilework::{Context, ContextBuilder, Precision, Routine, internal};
use tilework_cli::{Failure, finish};
use tilework_distributed::mpi::traits::Communicator;
use tilework_distributed::{Distribution, Error, Grid, World, mpi};
use tilework_models::square_order;

const EXAMPLES: &str = "Examples:
  mpirun -n 4 tilework-mpi solve a.mtx b.mtx --output x.mtx
  mpirun -n 6 tilework-mpi bench --n 20000 --routine lu --grid 2x3";

/// Dense matrix factorisations over MPI
#[derive(Parser)]
#[command(name = "tilework-mpi", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The rows and columns of ranks, such as 2x3 [default: tuned]
    #[arg(long, global = true, value_name = "PxQ", display_order = 99)]
    grid: Option<Grid>,
    /// Print one JSON object instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Solve A·X = B, from Matrix Market, .npy or CSV files that every rank can read
    Solve(tilework_cli::solve::Options),
    /// Time a factorisation of a generated matrix, and check its result
    Bench(tilework_cli::bench::Options),
}

fn main() -> ExitCode {
    let started = mpi::initialize_with_threading(mpi::Threading::Funneled);
    let (universe, _) = started.expect("nothing else starts MPI");
    let is_first = universe.world().rank() == 0;
    if !is_first {
        tilework_cli::silence();
    }
    let arguments = Arguments::try_parse();
    let options = arguments.as_ref().map_or(Ok(Context::builder()), options);
    // Even a rank that has failed by now joins the others, to tell them.
    let joining = options.as_ref().map_or(Context::builder(), Clone::clone);
    let world = match World::on(&universe.world(), joining) {
        Ok(world) => world,
        Err(error) => return finish(Err(error.into())),
    };
    let outcome = match &arguments {
        Ok(arguments) => options.and_then(|_| run(&world, arguments)),
        Err(error) if error.use_stderr() => {
            Err(Failure::usage(error.to_string().trim_start_matches("error: ").trim_end()))
        }
        Err(help) if is_first => tilework_cli::print(help),
        Err(_) => Ok(()),
    };
    let words = outcome.err().map(|failure| serde_json::json!(failure).to_string());
    finish(match world.last_words(words.as_deref()) {
        Ok(None) => Ok(()),
        Ok(Some(words)) => Err(serde_json::from_str(&words).unwrap_or_else(Failure::from)),
        Err(error) => Err(error.into()),
    })
}

fn options(arguments: &Arguments) -> Result<ContextBuilder, Failure> {
    let Command::Bench(bench) = &arguments.command else { return Ok(Context::builder()) };
    let builder = bench.overrides.builder(None);
    builder.clone().build().map_err(|error| bench.overrides.blame(error))?;
    Ok(builder)
}

fn run(world: &World, Arguments { command, grid, json }: &Arguments) -> Result<(), Failure> {
    if let Some(grid) = grid.filter(|grid| grid.ranks() != world.ranks()) {
        let (needed, ranks) = (grid.ranks(), world.ranks());
        return Err(Failure::usage(format!(
            "--grid {grid} needs {needed} ranks, and there are {ranks}"
        )));
    }
    let report = match command {
        Command::Solve(options) => {
            options.check_output(internal::for_rank(Context::builder(), world.rank(), 1))?;
            solve::run(world, *grid, options)
        }
        Command::Bench(options) => bench::run(world, *grid, options),
    }?;
    if world.rank() == 0 { report.print(*json) } else { Ok(()) }
}

/// The tuned distribution and its source, on `grid` if that is given.
fn choose(
    world: &World,
    grid: Option<Grid>,
    (routine, precision, shape): (Routine, Precision, [usize; 2]),
) -> Result<(Distribution, Source), Error> {
    // A tall matrix's wide tiles are for one column of ranks.
    let shares_columns = grid.is_some_and(|grid| grid.cols() > 1);
    let shape = if shares_columns { [square_order(shape); 2] } else { shape };
    let (mut distribution, mut source) = world.choice((routine, precision, shape))?;
    if let Some(grid) = grid {
        (distribution.grid, source) = (grid, Source::Override);
    }
    world.check(distribution).map(|()| (distribution, source))
}
