//! The routines with LAPACK's manners, for the bindings.
//!
//! They work in place, on factors that are bare matrices, and NaN, infinity and zero pivots go
//! through the arithmetic. Shapes are checked.

mod cholesky;
mod factors;
mod least_squares;
mod passes;
mod qr;

pub use cholesky::potrf;
pub use factors::Factors;
pub use least_squares::{Fit, fit, gels};
pub use passes::{all_finite, clear_outside, copy, has_nan, norm_1};
pub use qr::{Reflectors, geqrf};
use tilework_dense::{MatrixMut, MatrixRef, c64};

use crate::checks::{self, NonFinite, shape};
use crate::{Determinant, Element, Engine, Error, lu};

/// Replaces A with L and U, and gives the swaps. A zero pivot is no failure.
pub fn getrf<T: Element>(engine: &Engine, a: MatrixMut<'_, T>) -> Result<Vec<usize>, Error> {
    let mut swaps = vec![0; a.rows().min(a.cols())];
    lu::factor_in_place(engine, a, &mut swaps, NonFinite::Passes).map(|()| swaps)
}

/// Fails at the first zero on the diagonal.
pub fn check_pivots<T: Element>(factors: MatrixRef<'_, T>) -> Result<(), Error> {
    checks::nonzero_diagonal(factors, 0)
}

/// That of a square matrix, from what [`getrf`] leaves, in double precision.
pub fn determinant<T: Element>(
    factors: MatrixRef<'_, T>,
    swaps: &[usize],
) -> Result<Determinant<c64>, Error> {
    checks::size("the pivots", swaps.len(), checks::square(shape(factors))?)?;
    Ok(Determinant::of_lu(factors, swaps))
}
