//! `tilework calibrate`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Instant;

use tilework::PlatformModel;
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
    PlatformModel::check_writable(output).map_err(unwritable)?;
    let is_another = |old: &PlatformModel| {
        old.fingerprint != *tuner.machine() || old.made_up || old.cluster.is_some()
    };
    if let Some(old) = PlatformModel::read(output).ok().filter(is_another) {
        return Err(Failure::usage(format_args!(
            "invalid --output: {} would replace a file that is not a calibration of this machine \
             alone: it describes {}",
            output.display(),
            old.fingerprint
        ))
        .help(LEFT_AS_IT_IS));
    }

    let (start, mut line) =
        (Instant::now(), ProgressLine::start(format_args!("calibrating {}", tuner.machine())));
    let outcome = tuner.calibrate(|progress| {
        line.show(progress);
        ControlFlow::Continue(())
    });
    line.finish();
    let platform = match (outcome.platform, outcome.stop) {
        (_, Some(Stop::Failed(error))) => return Err(error.into()),
        (None, _) => {
            return Err(Failure::data("no kernel can be timed within the budget")
                .help("give a larger --budget"));
        }
        (Some(platform), stop) => {
            stop.inspect(|_| {
                warn("some routines did not fit in the budget; their times will be estimated")
            });
            platform
        }
    };
    platform.save(output).map_err(unwritable)?;

    let timings = [&platform.timings]
        .into_iter()
        .chain(platform.gpu_models.iter().map(|model| &model.timings));
    let mut report = Report::default();
    report.field("output", output.display().to_string());
    report.field("cores", platform.cores);
    report.list("gpus", &platform.gpus.iter().map(|gpu| gpu.model.clone()).collect::<Vec<_>>());
    report.field(
        "samples",
        timings.flat_map(|timings| &timings.0).map(|curve| curve.samples().len()).sum::<usize>(),
    );
    report.figure("seconds", start.elapsed().as_secs_f64());
    Ok(report)
}
