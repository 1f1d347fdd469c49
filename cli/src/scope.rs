//! The options that tuning and calibrating share.

use std::num::ParseIntError;
use std::time::Duration;

use tilework::tuning::{Options, TuneError};
use tilework::{Precision, Routine};

use crate::problem::routines;
use crate::{Failure, GpuList};

/// What is timed, where, and for how long.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Scope {
    #[arg(help = routines("The routines", " [default: all]"))]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    routine: Vec<Routine>,
    /// The precisions: f32, f64, c32, c64 [default: all; f64 to tune given sizes or by a fixed search]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    precision: Vec<Precision>,
    /// The cores, those that drive GPUs included [default: all that this process may use]
    #[arg(long, value_name = "C", value_parser = count)]
    cores: Option<usize>,
    /// The GPUs, by number, or `none` [default: all]
    #[arg(long, value_name = "LIST")]
    gpus: Option<GpuList>,
    /// The time that the run may take [default: 25 to calibrate; 90 to tune, or 300 with GPUs]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    budget: Option<Duration>,
}

impl Scope {
    /// The tuner's options, with the rest left at their defaults.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.routines = self.routine.clone();
        options.precisions = self.precision.clone();
        options.cores = self.cores;
        options.gpus = self.gpus.clone().map(|list| list.0);
        options.budget = self.budget;
        options
    }
}

/// The failure of a run that the tuner will not start.
pub fn refusal(error: TuneError) -> Failure {
    match error {
        TuneError::Option { .. } => Failure::usage(error),
        TuneError::Memory { .. } => Failure::data(error).help("give smaller --sizes"),
        _ => error.into(),
    }
}

/// A whole number, with any spaces around it.
pub fn count(text: &str) -> Result<usize, ParseIntError> {
    text.trim().parse()
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|&seconds: &f64| seconds >= 0.0);
    let seconds = seconds.ok_or("expected a positive number of seconds")?;
    Duration::try_from_secs_f64(seconds).map_err(|_| "too many seconds; the most is 1e19")
}
