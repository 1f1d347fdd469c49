//! `tilework query`.

use std::path::PathBuf;

use tilework::Context;
use tilework_cli::Failure;
use tilework_cli::files::read_platform;
use tilework_cli::problem::Problem;
use tilework_cli::report::Report;
use tilework_linalg::Description;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    problem: Problem,
    /// Show the plan for the machine of this platform file
    #[arg(long, value_name = "FILE")]
    platform: Option<PathBuf>,
}

pub fn run(Options { problem, platform }: &Options) -> Result<Report, Failure> {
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
        None => Context::builder().build()?.plan(routine, precision, n),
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
