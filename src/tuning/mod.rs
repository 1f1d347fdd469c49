//! Which plan a call gets and why, and the tuning of your own tasks.

pub(crate) mod environment;
mod grains;
pub(crate) mod places;
mod planner;
mod tables;

use std::fmt;

pub(crate) use environment::check_file;
pub use environment::tuner;
pub(crate) use grains::Tuned;
pub use grains::{grain, tune};
pub use places::user_file;
pub(crate) use planner::{Card, Cards, Planner};
pub(crate) use tables::Tables;
pub use tilework_autotune::{Options, Outcome, Progress, Stop, Strategy, TuneError, Tuner};
pub use tilework_models::tuning::{Point, Table, TunedGrain};
pub use tilework_models::{FileError, FileProblem};
use tilework_models::{Plan, Precision, Routine};

use crate::Context;

/// The tile size that a call of `routine` uses on an `f64` matrix of order `n`.
///
/// [`Context::plan`] tells the whole plan, in any precision, and where it comes from.
///
/// ```
/// let nb = tilework::tuning::tile_size(tilework::Routine::Cholesky, 3000);
/// assert!(nb >= 1);
/// ```
pub fn tile_size(routine: Routine, n: usize) -> usize {
    let tile_size = |context: &Context| context.plan(routine, Precision::F64, n).plan.tile_size;
    // A bad setting is reported by the calls that would use the answer.
    Context::shared().map_or_else(|_| tile_size(&Context::new(Default::default())), tile_size)
}

/// The plan for one call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// How the call runs.
    pub plan: Plan,
    /// Where that comes from.
    pub source: Source,
    /// Why a file, a table or a part of a plan was not used.
    pub notes: Vec<String>,
}

/// Where a plan comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// The tuner measured this size.
    Measured,
    /// The tuner simulated this size.
    Simulated,
    /// The size lies between two tuned sizes.
    Interpolated,
    /// The size lies outside the measured sizes, and has the plan of the nearest.
    Clamped,
    /// No table serves this size, and the plan comes from a formula.
    Default,
    /// A setting or the context's builder gives the tile size.
    Override,
}

impl Source {
    /// The name in the programs' output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Simulated => "simulated",
            Self::Interpolated => "interpolated",
            Self::Clamped => "clamped",
            Self::Default => "default",
            Self::Override => "override",
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
