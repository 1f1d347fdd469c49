//! Columns of one length, and the rounding errors that QR leaves in them.

use num_traits::Float;
use tilework_dense::{Matrix, Real};

use super::matrices::lengths;
use crate::{Element, Engine};

/// Sums are taken in blocks, so their rounding errors stop growing at about this many terms.
const LONGEST_SUM: usize = 4096;

/// A generous bound on the rounding error in the R of so many rows and columns of length 1.
pub(super) fn noise<T: Element>(rows: usize, cols: usize) -> f64 {
    let terms = rows.min(LONGEST_SUM).max(cols).max(64);
    8.0 * T::Real::epsilon().widen() * (terms as f64).sqrt()
}

/// The estimate is of the 1-norm and may be too high, hence the margin.
pub(super) fn is_surely_full(rcond: f64, tolerance: f64) -> bool {
    rcond > 10.0 * tolerance
}

/// Multiplies each column by the power of two, which it gives, that brings its length nearest 1. One
/// that is shorter than its entry in `least`, if it has one, is taken to be that long.
pub(super) fn equilibrate<T: Element>(
    engine: &Engine,
    a: &mut Matrix<T>,
    least: &[f64],
) -> Vec<f64> {
    let most = -T::Real::min_positive_value().widen().log2();
    let scale = |length: f64| (-length.log2().round()).clamp(-most, most).exp2();
    let mut lengths = lengths(engine, a.view());
    lengths.iter_mut().zip(least).for_each(|(length, &least)| *length = length.max(least));
    let scales: Vec<f64> =
        lengths.into_iter().map(|length| if length > 0.0 { scale(length) } else { 1.0 }).collect();
    a.view_mut().update(|_, j, x| x.scaled(Real::narrow(scales[j])));
    scales
}

/// The least of some scales over the greatest.
pub(super) fn evenness(scales: impl Iterator<Item = f64> + Clone) -> f64 {
    (scales.clone().fold(f64::MAX, f64::min) / scales.fold(0.0, f64::max)).min(1.0)
}
