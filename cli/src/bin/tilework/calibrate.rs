//! `tilework calibrate`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use tilework::PlatformModel;
use tilework::internal::{check_platform_writable, tuned_machine};
use tilework::tuning::{self, Stop};
use tilework_cli::files::LEFT_AS_IT_IS;
use tilework_cli::progress::ProgressLine;
use tilework_cli::report::Report;
use tilework_cli::scope::{Scope, refusal};
use tilework_cli::{Failure, warn};

#[derive(clap::Args)]
pub struct Options {
    /// The platform file to write
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(Options { output, scope }: &Options) -> Result<Report, Failure> {
    let tuner = tuning::tuner(scope.options()).map_err(refusal)?;
    let unwritable = |error| {
        Failure::data(format_args!("cannot write {error}")).help("name another file with --output")
    };
    check_platform_writable(output).map_err(unwritable)?;
    let is_another = |old: &PlatformModel| {
        old.fingerprint != *tuned_machine(&tuner) || old.made_up || old.cluster.is_some()
    };
    if let Some(old) = PlatformModel::read(output).ok().filter(is_another) {
        let (path, machine) = (output.display(), &old.fingerprint);
        let message = format!(
            "invalid --output: {path} would replace a file that is not a calibration of this \
             machine alone: it describes {machine}"
        );
        return Err(Failure::usage(message).help(LEFT_AS_IT_IS));
    }

    let start = Instant::now();
    let mut line =
        ProgressLine::start(format_args!("calibrating {}", tuned_machine(&tuner)), false);
    let outcome = tuner.calibrate(|progress| {
        line.show(progress);
        ControlFlow::Continue(())
    });
    line.finish();
    if let Some(Stop::Failed(error)) = outcome.stop {
        return Err(error.into());
    }
    let too_short = Failure::data("no kernel can be timed within the budget");
    let platform = outcome.platform.ok_or(too_short.help("give a larger --budget"))?;
    if outcome.stop.is_some() {
        warn("some routines did not fit in the budget; their times will be estimated");
    }
    platform.save(output).map_err(unwritable)?;

    let of_gpus = platform.gpu_models.iter().flat_map(|model| &model.timings.0);
    let samples = platform.timings.0.iter().chain(of_gpus).map(|curve| curve.samples().len());
    let mut report = Report::default();
    report.field("output", output.display().to_string());
    report.field("cores", platform.cores);
    report.list("gpus", &Vec::from_iter(platform.gpus.iter().map(|gpu| gpu.model.clone())));
    report.field("samples", samples.sum::<usize>());
    report.figure("seconds", start.elapsed().as_secs_f64());
    Ok(report)
}
