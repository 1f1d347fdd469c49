//! The ratios by which eigenvalues, singular values and pivoted QR are judged. Those of a large matrix are
//! estimated with a probe.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Real, Scalar};

use crate::residual::{largest, roundoff};
use crate::{factor_residual, qr_times};

fn times<T: Scalar>(a: MatrixRef<'_, T>, x: &[T]) -> Vec<T> {
    let mut y = vec![T::zero(); a.rows()];
    for (j, &x) in x.iter().enumerate().filter(|(_, x)| !x.is_zero()) {
        y.iter_mut().enumerate().for_each(|(i, y)| *y += a[(i, j)] * x);
    }
    y
}

fn adjoint_times<T: Scalar>(a: MatrixRef<'_, T>, x: &[T]) -> Vec<T> {
    let dot = |j: usize| x.iter().enumerate().map(|(i, &x)| a[(i, j)].conjugate() * x).sum();
    (0..a.cols()).map(dot).collect()
}

/// ‖Qᴴ·Q − I‖₁ / (m·ε).
fn orthogonality<T: Scalar>(q: MatrixRef<'_, T>) -> f64 {
    let ratio =
        factor_residual(Matrix::identity(q.cols()).view(), |x| adjoint_times(q, &times(q, x)));
    ratio * q.cols() as f64 / q.rows().max(1) as f64
}

/// Zero, or else the ratio of a result that is simply wrong.
fn unless<T: Scalar>(is_right: bool) -> f64 {
    if is_right { 0.0 } else { roundoff::<T>().recip() }
}

/// The larger of ‖U·Σ·Vᴴ − A‖₁ / (n·‖A‖₁·ε) and the orthogonality of each side.
fn of_product<T: Scalar>(
    a: MatrixRef<'_, T>,
    values: &[T::Real],
    [u, v]: [MatrixRef<'_, T>; 2],
) -> f64 {
    let residual = factor_residual(a, |x| {
        times(
            u,
            &Vec::from_iter(
                adjoint_times(v, x).iter().zip(values).map(|(x, &value)| x.scaled(value)),
            ),
        )
    });
    largest([residual, orthogonality(u), orthogonality(v)].into_iter())
}

/// As in `xSYT21`, for all the eigenvalues of the whole matrix `a`. They must rise.
pub fn eigh_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    values: &[T::Real],
    vectors: MatrixRef<'_, T>,
) -> f64 {
    let is_in_order = values.len() == a.rows() && values.is_sorted();
    of_product(a, values, [vectors; 2]) + unless::<T>(is_in_order)
}

/// The larger of ‖A·V − V·Λ‖₁ / (n·‖A‖₁·ε) and the orthogonality, as in `xSYT22`, for any of the eigenvalues.
pub fn eigenpairs_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    values: &[T::Real],
    vectors: MatrixRef<'_, T>,
) -> f64 {
    let residual = factor_residual(a, |x| {
        // A with its action on the vectors replaced by that of the values.
        let along = adjoint_times(vectors, x);
        let rest = Vec::from_iter(x.iter().zip(times(vectors, &along)).map(|(&x, part)| x - part));
        let scaled = Vec::from_iter(along.iter().zip(values).map(|(x, &value)| x.scaled(value)));
        times(a, &rest)
            .into_iter()
            .zip(times(vectors, &scaled))
            .map(|(rest, own)| rest + own)
            .collect()
    });
    largest([residual, orthogonality(vectors)].into_iter()) + unless::<T>(values.is_sorted())
}

/// As in `xBDT01` and `xORT01`, for thin or full vectors. The values must fall, and not below zero.
pub fn svd_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    values: &[T::Real],
    u_v: [MatrixRef<'_, T>; 2],
) -> f64 {
    let is_in_order =
        values.iter().rev().is_sorted() && values.iter().all(|value| value.widen() >= 0.0);
    of_product(a, values, u_v) + unless::<T>(is_in_order && values.len() == a.rows().min(a.cols()))
}

/// As in `xQPT01`, for the output of `geqp3`. Each step must have taken the longest column, to within a few
/// times √ε, as LAPACK's do.
pub fn pivoted_qr_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    (factors, tau): (MatrixRef<'_, T>, &[T]),
    order: &[usize],
) -> f64 {
    let residual = factor_residual(a, |x| {
        qr_times(factors, tau, &Vec::from_iter(order.iter().map(|&j| x[j])))
    });
    let margin = 1.0 + 8.0 * roundoff::<T>().sqrt();
    let least = T::Real::min_positive_value().widen();
    let is_greedy = (0..a.cols()).all(|j| {
        let mut left = 0.0_f64;
        (0..tau.len().min(j + 1)).rev().all(|i| {
            left = left.hypot(factors[(i, j)].modulus().widen());
            left <= margin * factors[(i, i)].modulus().widen() + least
        })
    });
    residual + unless::<T>(is_greedy)
}
