//! `tilework query`.

use std::path::PathBuf;

use tilework::Context;
use tilework::internal::{Dimensions, plan_for};
use tilework_cli::Failure;
use tilework_cli::files::read_platform;
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;
use tilework_linalg::Description;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    problem: Problem,
    /// The columns of the matrix, if it is not square; --n then gives its rows
    #[arg(long, conflicts_with = "platform")]
    cols: Option<usize>,
    /// Show the plan of a solve for so many right-hand sides
    #[arg(long, conflicts_with = "platform")]
    vectors: Option<usize>,
    /// Show the plan for the machine of this platform file
    #[arg(long, value_name = "FILE")]
    platform: Option<PathBuf>,
}

pub fn run(Options { problem, cols, vectors, platform }: &Options) -> Result<Report, Failure> {
    let Problem { n, routine, precision } = *problem;
    let (mut distributed, mut report) = (None, problem.report());
    let mut choice = match platform.as_ref().map(read_platform).transpose()? {
        Some(platform) => {
            let context = Context::builder().build_for(&platform)?;
            let mut choice = context.plan(routine, precision, n);
            match platform.cluster.map(|_| Description::of(routine).check_distributed()) {
                Some(Ok(())) => distributed = Some(context.distribution(routine, precision, n)),
                Some(Err(error)) => choice.notes.push(error.to_string()),
                None => {}
            }
            choice
        }
        None => {
            let size =
                Dimensions { rows: n, cols: cols.unwrap_or(n), vectors: vectors.unwrap_or(0) };
            cols.inspect(|&cols| report.field("cols", cols));
            vectors.inspect(|&vectors| report.field("vectors", vectors));
            plan_for(&Context::builder().build()?, routine, precision, size)
        }
    };
    report.plan(&choice.plan);
    if let Some((distribution, source)) = distributed {
        report.distribution(distribution);
        choice.source = source;
    }
    report.field("source", choice.source.name());
    report.list("notes", &choice.notes);
    Ok(report)
}
