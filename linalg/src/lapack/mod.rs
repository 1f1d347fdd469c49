//! What the bindings need beyond a [`Factorisation`](crate::Factorisation): LAPACK's ways with odd
//! input, and solvers that keep their matrix.
//!
//! These work in place, and NaN, infinity and zero pivots go through the arithmetic. Shapes are
//! checked.

mod leading_rank;
mod least_squares;
mod minimum_norm;
mod passes;
mod qr;
mod solver;
mod structure;
pub mod tiny;
mod workspace;

pub use least_squares::{Fit, fit, gels};
pub use minimum_norm::{gelsd, gelsy};
pub use passes::{all_finite, clear_outside, copy, has_nan, rows_of};
pub use qr::{Reflectors, orgqr};
pub use solver::{ELIMINATIONS, Engines, Solver, determinant, usual_forms};
pub use structure::Structure;

use crate::Error;

/// The error for a pivot, counted from 1, that is only rounding error.
pub fn lost_pivot(index: usize) -> Error {
    Error::Singular { index, is_zero: false }
}
