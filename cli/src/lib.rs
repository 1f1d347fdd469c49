//! What the programs share: exit codes, messages, output, and the commands that `tilework-mpi` has
//! too. It is no part of the public surface.

#![allow(missing_docs, reason = "only our own programs use it")]

pub mod bench;
pub mod files;
pub mod findings;
pub mod memory;
pub mod overrides;
pub mod problem;
pub mod progress;
pub mod report;
pub mod scope;
pub mod solve;
pub mod spectrum;

use std::fmt::Display;
use std::io::{self, Write};
use std::num::ParseIntError;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_SILENT: AtomicBool = AtomicBool::new(false);

/// Why a program stops, and what its user can do about it.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    message: String,
    help: Option<String>,
    code: u8,
}

impl Failure {
    /// Bad data or a numerical failure: exit code 1. `?` turns any error into this kind.
    pub fn data(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None, code: 1 }
    }

    /// A command line that cannot be obeyed: exit code 2.
    pub fn usage(message: impl Display) -> Self {
        Self { code: 2, ..Self::data(message) }
    }

    /// Adds what to do next.
    #[must_use]
    pub fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::data(error)
    }
}

/// Reports a failure on standard error, and gives the code that `main` returns.
pub fn finish(outcome: Result<(), Failure>) -> ExitCode {
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    tell("error", failure.message);
    if let Some(help) = failure.help {
        tell("help", help);
    }
    ExitCode::from(failure.code)
}

/// Writes a `warning:` line on standard error.
pub fn warn(message: impl Display) {
    tell("warning", message);
}

/// Writes a `note:` line on standard error.
pub fn note(message: impl Display) {
    tell("note", message);
}

/// Drops all later messages, for a rank whose first says the same.
pub fn silence() {
    IS_SILENT.store(true, Relaxed);
}

fn tell(label: &str, message: impl Display) {
    if !IS_SILENT.load(Relaxed) {
        // With standard error closed there is nowhere left to complain.
        let _ = writeln!(io::stderr(), "{label}: {message}");
    }
}

/// Writes `text` and a newline on standard output. A reader that has left, as `head` does, is
/// no failure.
pub fn print(text: impl Display) -> Result<(), Failure> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::data(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes the one object of `--json` on standard output.
pub fn print_json(object: &impl serde::Serialize) -> Result<(), Failure> {
    print(serde_json::to_string_pretty(object)?)
}

/// The value of `--gpus`: numbers, or `none`.
#[derive(Clone, Debug)]
pub struct GpuList(pub Vec<usize>);

impl FromStr for GpuList {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let numbers = text.split(',').filter(|_| !text.trim().eq_ignore_ascii_case("none"));
        numbers.map(scope::count).collect::<Result<_, _>>().map(Self)
    }
}

/// Says "lu f64 on 9 cores".
pub fn table_name(table: &tilework::tuning::Table) -> String {
    let gpus = Vec::from_iter(table.gpus().into_iter().map(str::to_owned));
    format!("{} {} on {}", table.routine, table.precision, devices(table.cores(), &gpus))
}

/// Says "9 cores + 3 × model".
pub fn devices(cores: usize, gpus: &[String]) -> String {
    let cores = (cores > 0).then(|| format!("{cores} core{}", if cores == 1 { "" } else { "s" }));
    let gpus = gpus.chunk_by(PartialEq::eq).map(|alike| format!("{} × {}", alike.len(), alike[0]));
    cores.into_iter().chain(gpus).collect::<Vec<_>>().join(" + ")
}
