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
    /// Its row, counted from 1.
    ZeroPivot(usize),
    Failed(Error),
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
