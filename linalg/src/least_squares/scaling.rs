//! Columns of one length, and the rounding errors that QR leaves in them.

use std::f64::consts::SQRT_2;
use std::sync::Mutex;

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real, Scalar};
use tilework_kernels_cpu::Kernels;

use crate::panel::{column, for_strips};
use crate::verdict::weight;
use crate::{Element, Engine, Error, Factors, Short};

/// Sums are taken in blocks, so their rounding errors stop growing at about this many terms.
const LONGEST_SUM: usize = 4096;

/// A generous bound on the rounding error in the R of so many rows and columns of length 1.
pub(super) fn noise<T: Element>(rows: usize, cols: usize) -> f64 {
    let terms = rows.min(LONGEST_SUM).max(cols).max(64);
    8.0 * T::Real::epsilon().widen() * (terms as f64).sqrt()
}

/// Whether the columns of a triangle, which have length 1 and this `rcond`, are independent beyond the
/// `tolerance`, or else beyond their `noise`.
pub(super) fn is_surely_full<T: Element>(
    triangle: Factors<'_, T>,
    rcond: f64,
    (tolerance, noise): (Option<f64>, f64),
) -> Result<bool, Error> {
    /// Dependent columns have a singular value far below the noise, which so many rounds bring out.
    const ROUNDS: usize = 3;
    // The estimate is of the 1-norm and may be too high, hence the margin.
    let (n, is_clear) = (triangle.matrix.rows(), rcond > 10.0 * tolerance.unwrap_or(noise));
    // It may also be below the least singular value by a factor of the order.
    if is_clear || tolerance.is_some() || rcond * (n as f64) < noise {
        return Ok(is_clear);
    }
    let mut x = Vec::from_iter((0..n).map(|i| T::from_f64(weight(0, i, 0))));
    let kernels = triangle.engine.kernels();
    for op in [Op::ADJOINT, Op::NONE].repeat(ROUNDS) {
        kernels.scale(T::from_real(kernels.norm(&x).recip()), &mut x);
        triangle.solve(op, MatrixMut::from_column(&mut x))?;
    }
    Ok(noise * kernels.norm(&x).widen() < 1.0)
}

/// Multiplies each column by the power of two, which it gives, that brings its length nearest 1. One
/// that is shorter than its entry in `least`, if it has one, is taken to be that long.
pub(super) fn equilibrate<T: Element>(
    engine: &Engine,
    a: &mut Matrix<T>,
    least: &[f64],
) -> Vec<f64> {
    let (kernels, mut a) = (engine.kernels(), a.view_mut());
    (0..a.cols()).map(|j| scale_column(kernels, column(&mut a, j), least.get(j))).collect()
}

fn scale_column<T: Element>(kernels: &dyn Kernels<T>, x: &mut [T], least: Option<&f64>) -> f64 {
    let length = kernels.norm(x).widen().max(least.copied().unwrap_or(0.0));
    let scale = if length > 0.0 { power_of_two::<T>(-exponent(length * SQRT_2)) } else { 1.0 };
    x.iter_mut().for_each(|x| *x = x.scaled(Real::narrow(scale)));
    scale
}

/// Equilibrates the upper triangle of a square, which is first copied from any `source`. Gives its scales, and
/// its `rcond`. It takes one pass, but for the solves.
pub(super) fn equilibrate_triangle<T: Element>(
    engine: &Engine,
    (source, mut r): (Option<MatrixRef<'_, T>>, MatrixMut<'_, T>),
    least: &[f64],
) -> Result<(Vec<f64>, f64), Error> {
    let (n, kernels) = (r.cols(), engine.kernels());
    let found = Mutex::new((vec![0.0; n], 0.0_f64));
    let scale = |strip: MatrixMut<'_, T>, first: usize| {
        let (mut strip, mut scales, mut norm) = (strip.transposed(), Short::new(), 0.0_f64);
        for j in first..first + strip.cols() {
            let x = &mut column(&mut strip, j - first)[..=j];
            source.inspect(|source| {
                MatrixMut::from_column(x).copy_from(source.block(0..j + 1, j..j + 1))
            });
            scales.push(scale_column(kernels, x, least.get(j)));
            norm = norm.max(sum_of_moduli(x));
        }
        let mut found = found.lock().expect("nothing unwinds while it is locked");
        found.0[first..][..scales.len()].copy_from_slice(&scales);
        found.1 = found.1.max(norm);
    };
    engine.sharing::<T, _>(8 * n * n, || for_strips(r.view_mut().transposed(), 0, 64, &scale))?;
    let (scales, norm) = found.into_inner().expect("nothing unwinds while it is locked");
    Ok((scales, Factors::upper(engine, r.view()).rcond(Some(norm))?))
}

/// For entries that are no larger than about 1.
fn sum_of_moduli<T: Scalar>(x: &[T]) -> f64 {
    let modulus = |x: &T| if T::IS_COMPLEX { x.modulus_squared().sqrt() } else { x.re().abs() };
    let ((chunks, rest), mut sums) = (x.as_chunks::<8>(), [T::Real::zero(); 8]);
    for chunk in chunks {
        sums.iter_mut().zip(chunk).for_each(|(sum, x)| *sum += modulus(x));
    }
    rest.iter().map(modulus).chain(sums).sum::<T::Real>().widen()
}

/// The least of some scales over the greatest.
pub(super) fn evenness(scales: impl Iterator<Item = f64> + Clone) -> f64 {
    (scales.clone().fold(f64::MAX, f64::min) / scales.fold(0.0, f64::max)).min(1.0)
}

/// The whole part of the logarithm, and −∞ for 0.
pub(super) fn exponent(size: f64) -> f64 {
    if size > 0.0 { f64::from((size.to_bits() >> 52) as i32 - 1023) } else { f64::NEG_INFINITY }
}

/// The nearest one that `T` can both hold and divide by.
pub(super) fn power_of_two<T: Element>(exponent: f64) -> f64 {
    let most = -self::exponent(T::Real::min_positive_value().widen());
    f64::from_bits(((exponent.round().clamp(-most, most) as i64 + 1023) as u64) << 52)
}
