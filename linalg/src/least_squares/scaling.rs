//! The lengths of columns, and conditioning that does not depend on them.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Real};

use crate::Factors;
use crate::{Element, Engine, Error};

pub(super) fn lengths<T: Element>(engine: &Engine, a: &Matrix<T>) -> Vec<f64> {
    let column = |j| &a.as_slice()[j * a.rows()..][..a.rows()];
    (0..a.cols()).map(|j| engine.kernels().norm(column(j)).widen()).collect()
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
    let mut lengths = lengths(engine, a);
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

pub(super) fn triangle_rcond<T: Element>(
    engine: &Engine,
    r: MatrixRef<'_, T>,
) -> Result<f64, Error> {
    Factors::upper(engine, r).rcond(None)
}
