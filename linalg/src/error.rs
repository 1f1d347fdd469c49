//! Why a call fails.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use tilework_dense::AllocationError;
use tilework_kernels_cpu::Breakdown;
use tilework_kernels_gpu::{Failure, GpuError};
use tilework_runtime::FlowError;
use tilework_runtime::device::NoRoom;

/// Why a call fails. Rows, columns and minors are counted from 1 here, as in LAPACK's `info`.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Cholesky met a pivot that is zero or negative.
    #[error("the matrix is not positive definite: its leading minor of order {minor} fails")]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The order of the first leading block that is not positive definite.
        minor: usize,
    },
    /// Pivoted Cholesky left a remainder that no semidefinite matrix would.
    #[error(
        "the matrix is not positive semidefinite: after {rank} pivots, too much remains {place}"
    )]
    #[non_exhaustive]
    NotSemidefinite {
        /// The number of pivots that were positive.
        rank: usize,
        /// The entry of the matrix with the largest remainder.
        place: Place,
    },
    /// A solve or an inverse would divide by zero, or by a pivot that is only rounding error.
    #[error(
        "the matrix is singular: pivot {index} {}",
        if *is_zero { "is zero" } else { "cannot be told from its rounding error" }
    )]
    #[non_exhaustive]
    Singular {
        /// The first zero on the diagonal of the triangular factor, or else that pivot.
        index: usize,
        /// Whether it is exactly zero.
        is_zero: bool,
    },
    /// LU has made a column so much larger than it was in the matrix that a solve would be wrong,
    /// however well conditioned that is. QR has no such growth.
    #[error(
        "pivot growth has spoilt the LU factors: column {column} {}; solve by QR instead",
        if growth.is_finite() { format!("grew by {growth:.1e}") } else { "grew until it overflowed".into() }
    )]
    #[non_exhaustive]
    PivotGrowth {
        /// The column.
        column: usize,
        /// About its largest entry in U over its largest in the matrix; infinite after an overflow.
        /// Over MPI it may be its largest in L.
        growth: f64,
    },
    /// LU or QR has added entries to a row that are so much larger than its own that the solution is
    /// wrong. `least_squares` does not.
    #[error(
        "far larger entries have drowned row {row} in the factors; least_squares solves such systems"
    )]
    #[non_exhaustive]
    DrownedRow {
        /// The first such row.
        row: usize,
    },
    /// A fit has no standard errors.
    #[error(
        "standard errors need independent columns and more rows: the matrix is {rows} × {cols}, of rank {rank}"
    )]
    #[non_exhaustive]
    Underdetermined {
        /// The observations.
        rows: usize,
        /// The unknowns.
        cols: usize,
        /// How many of those are independent.
        rank: usize,
    },
    /// An argument holds NaN or infinity, or a result overflows.
    #[error("{what} has NaN, infinity or an overflow {place}")]
    #[non_exhaustive]
    NotFinite {
        /// The argument or the result.
        what: &'static str,
        /// Where it was found first.
        place: Place,
    },
    /// An iteration for eigenvalues or singular values has reached its limit. No matrix is known to do that.
    #[error("the iteration for the eigenvalues or singular values does not converge")]
    #[non_exhaustive]
    NoConvergence,
    /// The routine needs a square matrix.
    #[error("the matrix is not square: it is {rows} × {cols}")]
    #[non_exhaustive]
    NotSquare {
        /// Its rows.
        rows: usize,
        /// Its columns.
        cols: usize,
    },
    /// An argument's size does not suit the others.
    #[error("{what}: there are {found}, and there must be {expected}")]
    #[non_exhaustive]
    Shape {
        /// Which size of which argument.
        what: &'static str,
        /// What it is.
        found: usize,
        /// What it must be.
        expected: usize,
    },
    /// A setting, or an option of a context, has a value that cannot be used.
    #[error("invalid {name}: {cause}")]
    Setting {
        /// The environment variable or the option.
        name: &'static str,
        /// What is wrong with its value.
        cause: String,
    },
    /// The routine ran, but its trace could not be written.
    #[error("cannot write the trace {}: {source}", path.display())]
    Trace {
        /// The file.
        path: PathBuf,
        /// Why not.
        source: Arc<std::io::Error>,
    },
    /// A GPU that was asked for is not there, or one has failed during the call. Later calls do
    /// without one that has failed.
    #[error("cannot use GPU {number}: {source}")]
    #[non_exhaustive]
    Gpu {
        /// Which GPU.
        number: usize,
        /// What is wrong.
        source: GpuError,
    },
    /// The system refused the memory for a result, or for the work.
    #[error(transparent)]
    Allocation(#[from] AllocationError),
    /// A task panicked, or a policy failed.
    #[error(transparent)]
    Flow(Arc<FlowError>),
}

/// The error of a GPU that cannot be used.
pub fn gpu_error(number: usize, source: GpuError) -> Error {
    Error::Gpu { number, source }
}

/// The error of Cholesky in a block that starts at row `start`.
pub(crate) fn breakdown(at: Breakdown, start: usize) -> Error {
    let minor = start + at.column + 1;
    if at.is_finite {
        Error::NotPositiveDefinite { minor }
    } else {
        Error::NotFinite { what: "the matrix", place: Place::Minor(minor) }
    }
}

pub(crate) fn not_finite(column: usize) -> Error {
    Error::NotFinite { what: "the matrix", place: Place::Column(column + 1) }
}

impl Error {
    pub(crate) fn zero_pivot(index: usize) -> Self {
        Self::Singular { index, is_zero: true }
    }

    /// The same failure of Cholesky, in a block that follows a leading one of this order.
    pub(crate) fn after_minor(self, order: usize) -> Self {
        match self {
            Self::NotPositiveDefinite { minor } => {
                Self::NotPositiveDefinite { minor: order + minor }
            }
            Self::NotFinite { what, place: Place::Minor(minor) } => {
                Self::NotFinite { what, place: Place::Minor(order + minor) }
            }
            other => other,
        }
    }
}

/// A place in a matrix, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// One entry.
    Entry {
        /// Its row.
        row: usize,
        /// Its column.
        col: usize,
    },
    /// The last row and column of the leading block of this order.
    Minor(usize),
    /// Somewhere in this column.
    Column(usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entry { row, col } => write!(f, "in row {row}, column {col}"),
            Self::Minor(order) => write!(f, "in its leading minor of order {order}"),
            Self::Column(col) => write!(f, "in column {col}"),
        }
    }
}

impl From<FlowError> for Error {
    /// Takes our own tasks' errors back out.
    fn from(error: FlowError) -> Self {
        let own = match &error {
            FlowError::Task { source, .. } => match source.downcast_ref() {
                Some(&Failure::Breakdown { column, is_finite }) => {
                    Some(breakdown(Breakdown { column, is_finite }, 0))
                }
                Some(&Failure::NotFinite { column }) => Some(not_finite(column)),
                None => (source.downcast_ref().cloned().map(Self::Allocation))
                    .or_else(|| source.downcast_ref::<Self>().cloned()),
            },
            &FlowError::Device { number, ref source, .. } => {
                let full = source.is::<NoRoom>().then_some(GpuError::Full);
                source.downcast_ref().cloned().or(full).map(|source| Self::Gpu { number, source })
            }
            _ => None,
        };
        own.unwrap_or_else(|| Self::Flow(error.into()))
    }
}
