//! `install-tune`: finds the best plans for this machine, and installs them.

mod arguments;
mod choices;
mod cluster;
mod destinations;
mod summary;

use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use clap::Parser;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tilework::internal::{
    Fingerprint, Machine, TuningFile, check_tuning, dropped, installed_files, tuned_conditions,
    tuned_machine, tuner_with_notes, warm_start, was_busy,
};
use tilework::tuning::{self, Options, Outcome, Stop, Table};
use tilework_cli::progress::ProgressLine;
use tilework_cli::scope::refusal;
use tilework_cli::{Failure, finish, note, print, print_json, warn};

use crate::arguments::Arguments;
use crate::destinations::Destinations;
use crate::summary::Run;

fn main() -> ExitCode {
    finish(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<(), Failure> {
    let options = arguments.options()?;
    if let Some(platform) = options.platform.as_ref().filter(|it| it.cluster.is_some()) {
        return cluster::run(
            &options,
            platform,
            destinations(arguments, &options)?,
            arguments.json,
        );
    }
    let mut notes = Vec::new();
    let mut tuner = tuner_with_notes(options.clone(), &mut notes).map_err(refusal)?;
    notes.into_iter().for_each(warn);
    let mut destinations = destinations(arguments, &options)?;
    let machine = tuned_machine(&tuner).clone();
    let (mut stored, stored_grains) =
        (destinations.tables(&machine), destinations.grains(&machine));
    if arguments.output.is_none() {
        let others =
            installed_files().into_iter().filter(|path| Some(path) != tuning::user_file().as_ref());
        stored.extend(
            others.flat_map(|path| TuningFile::read(&path)).flat_map(|file| file.tables(&machine)),
        );
    }
    warm_start(&mut tuner, &stored);
    if !tuned_conditions(&tuner).is_empty() && !arguments.check {
        warn(format_args!("this tuning will serve only under {}", tuned_conditions(&tuner)));
    }

    let (interrupted, start) = (catch_interrupts()?, Instant::now());
    let limit = tuner.budget().map(|budget| format!(", for at most {} s", budget.as_secs_f64()));
    let heading = match arguments.check {
        true => format!("checking the tuning of {machine}"),
        false => format!("tuning {machine}{}", limit.unwrap_or_default()),
    };
    let mut line = ProgressLine::start(heading, arguments.verbose);
    let watch = |progress| {
        if interrupted.load(Ordering::Relaxed) {
            return ControlFlow::Break(());
        }
        line.show(progress);
        ControlFlow::Continue(())
    };
    let outcome = match arguments.check {
        true => check_tuning(&tuner, (&stored, &stored_grains), watch),
        false => tuner.run(watch),
    };
    line.finish();
    let Outcome { tables, grains, .. } = &outcome;
    if tables.is_empty() {
        return Err(nothing_tuned(arguments.check.then_some(&stored), &options, outcome.stop));
    }

    // Saving comes first, since printing may fail or block.
    destinations.save(|path| outcome.save(path).and_then(|()| TuningFile::read(path)));
    let run = Run {
        tables,
        grains,
        checked: arguments.check.then_some((&stored, &stored_grains)),
        seconds: start.elapsed().as_secs_f64(),
        dropped: dropped(&outcome),
        was_busy: was_busy(&outcome),
        paths: destinations.paths().collect(),
        is_installed: arguments.output.is_none()
            && options.platform.as_ref().is_none_or(|it| !it.made_up && it.fingerprint == here()),
    };
    // If no file has taken the choices, they are at least on the terminal.
    let has_details = arguments.verbose || destinations.content().is_none();
    let details = has_details.then(|| choices::of(tables, grains) + "\n\n");
    let summary = details.unwrap_or_default() + &run.to_string();
    match (arguments.json, destinations.content()) {
        (false, _) => print(summary)?,
        (true, Some(file)) => print_json(file).map(|()| destinations.announce())?,
        (true, None) => note(summary),
    }
    if outcome.platform.is_some() {
        for path in destinations.without_models(&machine) {
            warn(format_args!(
                "{}: this version cannot read its `platform`, and leaves it as it is; \
                 remove that field for a run to store its kernel models",
                path.display()
            ));
        }
    }
    if !arguments.check && options.workload.is_none() {
        choices::remarks(tables, &destinations.tables(&machine))
            .into_iter()
            .take(if arguments.verbose { usize::MAX } else { 3 })
            .for_each(note);
    }
    match outcome.stop {
        None => {}
        Some(Stop::Failed(error)) => return Err(error.into()),
        Some(Stop::OutOfTime) => warn(
            "the longer calls could not be timed within the budget; a larger --budget reaches them",
        ),
        Some(_) if destinations.content().is_none() => warn("interrupted"),
        Some(_) if options.raw => warn("interrupted; the finished sizes are kept"),
        Some(_) => warn("interrupted; only what had been confirmed replaces a plan"),
    }
    destinations.result()
}

fn here() -> Fingerprint {
    let machine = Machine::detect();
    Fingerprint::new(machine.cpu(), machine.cores())
}

fn destinations(arguments: &Arguments, options: &Options) -> Result<Destinations, Failure> {
    let is_what_if =
        options.platform.as_ref().is_some_and(|it| it.made_up && it.fingerprint == here());
    match &arguments.output {
        Some(path) => Destinations::only(path),
        // Installed, it would serve this machine's real calls.
        None if is_what_if => Destinations::only(tilework::internal::TUNING_FILE_NAME.as_ref()),
        None => Destinations::usual(),
    }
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

/// `checked` are the stored tables, if the run was a check.
fn nothing_tuned(checked: Option<&[Table]>, options: &Options, stop: Option<Stop>) -> Failure {
    match stop {
        Some(Stop::Failed(error)) => error.into(),
        Some(Stop::Interrupted) => Failure::data("interrupted before any size was tuned"),
        _ if checked.is_some() => {
            let help = match checked.and_then(<[_]>::first) {
                Some(table) => format!(
                    "name the same ones as when you tuned, such as --routine {} --precision {} --cores {}",
                    table.routine,
                    table.precision,
                    table.cores()
                ),
                None => "run install-tune first, or name its file with --output".to_owned(),
            };
            Failure::data("there is no tuning for these routines and devices to check").help(help)
        }
        _ if options.workload.is_some() => Failure::data("no call can be tuned within the budget")
            .help("give a --budget of at least 70 times what the call takes"),
        _ => Failure::data("no size can be tuned within the budget")
            .help("give a larger --budget, or smaller --sizes"),
    }
}
