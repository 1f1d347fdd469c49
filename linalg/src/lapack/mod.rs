//! The routines with LAPACK's manners, for the bindings.
//!
//! They work in place, on factors that are bare matrices, and NaN, infinity and zero pivots go
//! through the arithmetic. Shapes are checked.

mod cholesky;
mod factors;
mod least_squares;
mod passes;
mod qr;
mod solver;
mod structure;
mod workspace;

pub use cholesky::potrf;
pub use factors::Factors;
pub use least_squares::{Fit, fit, gels};
use passes::norm_1;
pub use passes::{all_finite, clear_outside, copy, has_nan};
pub use qr::{Reflectors, geqrf};
pub(crate) use solver::solve_stably;
pub use solver::{Engines, Solver, determinant};
pub use structure::Structure;
use tilework_dense::{MatrixMut, MatrixRef};

use crate::checks::{self, NonFinite};
pub use crate::verdict::{Refusal, Trust};
use crate::{Element, Engine, Error, lu};

/// Replaces A with L and U, and gives the swaps. A zero pivot is no failure.
pub fn getrf<T: Element>(engine: &Engine, a: MatrixMut<'_, T>) -> Result<Vec<usize>, Error> {
    let mut swaps = vec![0; a.rows().min(a.cols())];
    lu::factor_in_place(engine, a, &mut swaps, NonFinite::Passes).map(|()| swaps)
}

/// The error for a pivot, counted from 1, that is only rounding error.
pub fn lost_pivot(index: usize) -> Error {
    Error::Singular { index, is_zero: false }
}

/// Fails at the first zero on the diagonal.
pub fn check_pivots<T: Element>(factors: MatrixRef<'_, T>) -> Result<(), Error> {
    checks::nonzero_diagonal(factors, 0)
}
