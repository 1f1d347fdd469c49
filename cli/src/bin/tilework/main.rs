//! The `tilework` program: solves systems and finds spectra from files, times or simulates a routine, and shows its plan.

mod bench;
mod calibrate;
mod devices;
mod page;
mod query;
mod simulate;
mod solve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

const EXAMPLES: &str = "Examples:
  tilework solve a.csv b.csv --output x.csv
  tilework query --n 5000
  tilework bench --n 1000 --routine lu

`tilework help COMMAND` has more.";

/// Dense matrix factorisations as graphs of tile tasks, tuned at install time
#[derive(Parser)]
#[command(name = "tilework", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object instead of text
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show the plan that a call would get, and where it comes from
    #[command(after_help = "Examples:
  tilework query --n 5000
  tilework query --n 5000 --routine lu --precision f32 --json")]
    Query(query::Options),
    /// Solve A·X = B, from Matrix Market, .npy or CSV files, or fit one column of a table to the others
    #[command(after_help = "Examples:
  tilework solve a.mtx
  tilework solve a.csv b.csv --output x.csv
  tilework solve a.npy b.npy --method qr --json
  tilework solve data.csv --response price")]
    Solve(solve::Arguments),
    /// Find the eigenvalues of a symmetric or Hermitian matrix, and its eigenvectors
    #[command(after_help = "Examples:
  tilework eigh a.mtx
  tilework eigh a.csv --largest 3 --vectors v.csv")]
    Eigh(tilework_cli::spectrum::EighOptions),
    /// Find a matrix's singular values, rank and condition number, and its singular vectors
    #[command(after_help = "Examples:
  tilework svd a.mtx
  tilework svd a.csv --values s.csv --left u.csv --right v.csv")]
    Svd(tilework_cli::spectrum::SvdOptions),
    /// Time a factorisation of a generated matrix, and check its result
    #[command(after_help = "Examples:
  tilework bench --n 1000
  tilework bench --n 500 --routine qr --nb 96 --trace trace.json")]
    Bench(tilework_cli::bench::Options),
    /// Tell how long a factorisation would take on the machine of a platform file
    #[command(after_help = "Examples:
  tilework simulate --platform here.json --n 4000
  tilework simulate --platform here.json --n 4000 --nb 240 --policy dmda")]
    Simulate(simulate::Options),
    /// Time this machine's kernels and links, and write its platform file
    #[command(after_help = "Examples:
  tilework calibrate --output here.json
  tilework calibrate --output here.json --routine cholesky --budget 5")]
    Calibrate(calibrate::Options),
    /// Write a tuning's rates, plans and costs as one HTML page
    #[command(after_help = "Examples:
  tilework report --output report.html
  tilework report --tuning install-tuning.json --output report.html")]
    Report(page::Options),
    /// Show the processor and the GPUs, or why there are none
    #[command(after_help = "Examples:
  tilework devices --json")]
    Devices,
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let report = match command {
        Command::Query(options) => query::run(&options),
        Command::Solve(arguments) => solve::run(&arguments),
        Command::Eigh(options) => options.run(),
        Command::Svd(options) => options.run(),
        Command::Bench(options) => bench::run(&options),
        Command::Simulate(options) => simulate::run(&options),
        Command::Calibrate(options) => calibrate::run(&options),
        Command::Report(options) => page::run(&options),
        Command::Devices => devices::run(),
    };
    tilework_cli::finish(report.and_then(|report| report.print(json)))
}
