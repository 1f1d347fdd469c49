//! How a routine ends.

use tilework::Error;

use crate::Int;

pub type Outcome = Result<(), Stop>;

/// Why a routine ends early. The numbers are positions in the Fortran routine's list.
pub enum Stop {
    Argument(Int),
    /// LAPACKE checks a row-major leading dimension itself.
    RowStride(Int),
    Nan(Int),
    /// A positive `info`, such as the row of a zero pivot.
    Info(usize),
    /// The matrix has NaN or infinity, or a result overflows. The outputs get NaN, and `info` is this.
    NotFinite(Int),
    Failed(Error),
}

impl Stop {
    /// For a routine whose positive `info` says that its iteration has failed.
    pub fn unconverged(error: Error) -> Self {
        match error {
            Error::NotFinite { .. } | Error::NoConvergence { .. } => Self::NotFinite(1),
            error => error.into(),
        }
    }

    /// For one that has no such `info`, and in LAPACK lets NaN through.
    pub fn passing_nan(error: Error) -> Self {
        if matches!(error, Error::NotFinite { .. }) { Self::NotFinite(0) } else { error.into() }
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<tilework::AllocationError> for Stop {
    fn from(error: tilework::AllocationError) -> Self {
        Self::Failed(error.into())
    }
}
