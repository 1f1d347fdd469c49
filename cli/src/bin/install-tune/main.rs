//! `install-tune`: finds the best plans for this machine, and installs them.

mod arguments;
mod cluster;
mod summary;

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tilework::runtime::Machine;
use tilework::tuning::{self, FileError, FileProblem, Fingerprint, Stop, TuningFile};
use tilework_cli::progress::ProgressLine;
use tilework_cli::scope::refusal;
use tilework_cli::{Failure, finish, note, print, print_json, warn};

use crate::arguments::Arguments;

fn main() -> ExitCode {
    finish(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (options, machine) = (arguments.options()?, Machine::detect());
    let here = Fingerprint::new(machine.cpu(), machine.cores());
    let is_what_if = options
        .platform
        .as_ref()
        .is_some_and(|platform| platform.made_up && platform.fingerprint == here);
    let cluster = options.platform.as_ref().filter(|platform| platform.cluster.is_some());
    let tuner =
        cluster.is_none().then(|| tuning::tuner(options.clone())).transpose().map_err(refusal)?;
    let paths = match &arguments.output {
        Some(path) => vec![path.clone()],
        // Installed, it would serve this machine's real calls.
        None if is_what_if => vec![tuning::FILE_NAME.into()],
        None => default_destinations()?,
    };
    paths.iter().try_for_each(|path| TuningFile::check_writable(path)).map_err(unwritable)?;
    let Some(tuner) = tuner else {
        return cluster
            .map_or(Ok(()), |platform| cluster::run(&options, platform, &paths, arguments.json));
    };
    // The last file is the one that the library reads.
    let earlier = paths.last().and_then(|path| TuningFile::read(path).ok()).unwrap_or_default();
    let earlier = earlier.tables(tuner.machine());
    let tuner = tuner.after(&earlier);

    if !tuner.conditions().is_empty() {
        warn(format_args!("this tuning will serve only under {}", tuner.conditions()));
    }

    let interrupted = catch_interrupts()?;
    let limit = tuner.budget().map(|budget| format!(", for at most {} s", budget.as_secs_f64()));
    let mut line = ProgressLine::start(format_args!(
        "tuning {}{}",
        tuner.machine(),
        limit.unwrap_or_default()
    ));
    let outcome = tuner.run(|progress| {
        if interrupted.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        line.show(progress);
        ControlFlow::Continue(())
    });
    line.finish();
    let tables = &outcome.tables;
    if tables.is_empty() {
        return Err(nothing_tuned(outcome.stop));
    }

    // Every file is tried before anything is printed, so that no failure costs the others.
    let saved: Vec<_> = paths.iter().map(|path| outcome.save(path, tuner.machine())).collect();
    if !arguments.json {
        print(summary::of(tables, &outcome.grains))?;
    }
    for (path, _) in paths.iter().zip(&saved).filter(|(_, saved)| saved.is_ok()) {
        note(format_args!("wrote {}", path.display()));
    }
    let files = saved.into_iter().collect::<Result<Vec<_>, _>>().map_err(unwritable)?;
    if arguments.json {
        print_json(&files[0])?;
    }
    let stored = files[files.len() - 1].tables(tuner.machine());
    summary::remarks(tables, &stored).into_iter().for_each(note);
    match outcome.stop {
        None => {}
        Some(Stop::Failed(error)) => return Err(error.into()),
        Some(Stop::OutOfTime) => warn(
            "the larger sizes could not be timed within the budget; a larger --budget reaches them",
        ),
        Some(_) => warn("interrupted; the finished sizes are kept"),
    }
    Ok(())
}

/// The file in this folder, then the installed copy.
fn default_destinations() -> Result<Vec<PathBuf>, Failure> {
    let help = "--output FILE writes the tuning elsewhere, and TILEWORK_TUNING=FILE uses it";
    let installed = tuning::user_file().ok_or_else(|| {
        Failure::data("there is no configuration folder: set HOME or XDG_CONFIG_HOME").help(help)
    })?;
    if let Some(folder) = installed.parent() {
        fs::create_dir_all(folder).map_err(|error| {
            Failure::data(format_args!("cannot create {}: {error}", folder.display())).help(help)
        })?;
    }
    Ok(vec![tuning::FILE_NAME.into(), installed])
}

/// The first signal asks the run to stop after its sample; a second ends the program at once.
fn catch_interrupts() -> Result<Arc<AtomicBool>, Failure> {
    let interrupted = Arc::new(AtomicBool::new(false));
    flag::register_conditional_default(SIGINT, interrupted.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, interrupted.clone())?;
    }
    Ok(interrupted)
}

fn unwritable(error: FileError) -> Failure {
    let help = match error.problem {
        FileProblem::Io(_) | FileProblem::NotAFile => {
            "name a file that can be written with --output"
        }
        _ => "it is left as it is: mend it, move it away, or name another file with --output",
    };
    Failure::data(format_args!("cannot write {error}")).help(help)
}

fn nothing_tuned(stop: Option<Stop>) -> Failure {
    match stop {
        Some(Stop::Failed(error)) => error.into(),
        Some(Stop::Interrupted) => Failure::data("interrupted before any size was tuned"),
        _ => Failure::data("no size can be tuned within the budget")
            .help("give a larger --budget, or smaller --sizes"),
    }
}
