//! Why a tuning run is refused, fails, or ends early.

use tilework_models::{Precision, Routine};

/// Why a tuning run is refused, or fails.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TuneError {
    /// An option has a value that cannot be used.
    #[error("invalid {option}: {cause}")]
    Option {
        /// Which option.
        option: &'static str,
        /// What is wrong with its value.
        cause: String,
    },
    /// A size does not fit in memory.
    #[error(
        "tuning n = {n} in {precision} needs {:.1} GB of memory, and {:.1} GB is available",
        *needed as f64 / 1e9,
        *available as f64 / 1e9
    )]
    Memory {
        /// The order of the matrix.
        n: usize,
        /// Its precision.
        precision: Precision,
        /// The bytes of the matrix and of the routine's workspace.
        needed: u64,
        /// The bytes that can be had.
        available: u64,
    },
    /// The system refused the memory for a matrix.
    #[error(transparent)]
    Allocation(#[from] tilework_dense::AllocationError),
    /// A setting is bad, or a timed call failed.
    #[error(transparent)]
    Call(#[from] tilework_linalg::Error),
    /// The times that were measured make no model.
    #[error("calibration failed: {cause}")]
    Calibration {
        /// Why not.
        cause: String,
    },
    /// A workload cannot be timed.
    #[error("cannot tune `{name}`: {cause}")]
    #[non_exhaustive]
    Workload {
        /// The name of its grain.
        name: String,
        /// Why not.
        cause: String,
    },
    /// The tuning file cannot be written.
    #[error("cannot write {0}")]
    File(#[from] tilework_models::FileError),
    /// The record of a program's calls cannot be read.
    #[error("cannot read {0}")]
    Record(#[source] tilework_models::FileError),
    /// The tuner has no way to time this routine in this precision.
    #[error("{0} in {1} cannot be tuned")]
    Unsupported(Routine, Precision),
}

/// Why a run left sizes untuned.
#[derive(Debug)]
#[non_exhaustive]
pub enum Stop {
    /// They would not fit in the budget.
    OutOfTime,
    /// The caller ended the run.
    Interrupted,
    /// A measurement failed.
    Failed(TuneError),
}

impl From<TuneError> for Stop {
    fn from(error: TuneError) -> Self {
        Self::Failed(error)
    }
}
