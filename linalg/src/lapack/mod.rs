//! What the bindings need beyond a [`Factorisation`](crate::Factorisation): LAPACK's ways with odd
//! input, and solvers that keep their matrix.
//!
//! These work in place, and NaN, infinity and zero pivots go through the arithmetic. Shapes are
//! checked.

mod least_squares;
mod passes;
mod qr;
mod solver;
mod structure;
mod workspace;

pub use least_squares::{Fit, fit, gels};
use passes::norm_1;
pub use passes::{all_finite, clear_outside, copy, has_nan};
pub use qr::Reflectors;
pub use solver::{Engines, Solver, determinant};
pub use structure::Structure;

use crate::Error;

/// The error for a pivot, counted from 1, that is only rounding error.
pub fn lost_pivot(index: usize) -> Error {
    Error::Singular { index, is_zero: false }
}
