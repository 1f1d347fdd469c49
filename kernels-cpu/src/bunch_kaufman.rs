//! The pivots of order 1 and 2 that Bunch and Kaufman (1977) choose for LDLᵀ.

use num_traits::Float;
use tilework_dense::{Real, Scalar};

use crate::kernels::reciprocal;

/// (1 + √17) / 8, for which two pivots of order 1 allow as much growth as one of order 2.
pub const ALPHA: f64 = 0.640_388_203_202_207_6;

/// Which of the row swaps each column of L has.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    /// All of them.
    Permuted,
    /// Those up to its own, as in LAPACK.
    Interleaved,
}

/// A column of an [interleaved](Storage::Interleaved) L.
#[derive(Clone, Copy)]
pub struct Step {
    /// The first row below its pivot.
    pub top: usize,
    /// The row that is swapped with the one above `top`, before the column is used.
    pub source: usize,
}

/// The |re| + |im| by which LAPACK compares entries.
#[inline(always)]
pub fn size<T: Scalar>(x: T) -> f64 {
    x.re().widen().abs() + x.im().widen().abs()
}

/// The determinant of a pivot of order 2 over the product of its entries off the diagonal. Nothing in it
/// leaves the range unless the pivot's inverse does.
#[inline]
pub fn excess<T: Scalar>([[a, b], [c, d]]: [[T; 2]; 2]) -> T {
    if a.is_zero() || d.is_zero() { -T::one() } else { a.divided(b) * d.divided(c) - T::one() }
}

/// Whether multiplying by its reciprocal is as good as dividing by it.
#[inline(always)]
pub fn is_moderate<T: Scalar>(x: T) -> bool {
    let least = (T::Real::min_positive_value() / T::Real::epsilon()).widen();
    (least..=least.recip()).contains(&size(x))
}

/// The inverse of a pivot of order 2, unless that is near an end of the range. Both are by rows.
#[inline(always)]
pub fn pair_inverse<T: Scalar>([[a, above], [below, d]]: [[T; 2]; 2]) -> Option<[[T; 2]; 2]> {
    let (over_above, over_below) = (reciprocal(above)?, reciprocal(below)?);
    let (a, d) = (a * over_above, d * over_below);
    let excess = a * d - T::one();
    let over_excess = reciprocal(excess)?;
    let (left, right) = (over_above * over_excess, over_below * over_excess);
    let (first, last) = (d * left, a * right);
    let is_sound = is_moderate(below * excess) && (first + last + left + right).all_finite();
    is_sound.then_some([[first, -right], [-left, last]])
}
