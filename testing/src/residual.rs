//! The ratios by which LAPACK's test suite judges a result.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Real, Scalar, Triangle, c64};

use crate::random;

/// LAPACK's tests pass a scaled residual below this.
pub const RESIDUAL_BOUND: f64 = 30.0;

/// LAPACK's ε, the unit roundoff.
pub(crate) fn roundoff<T: Scalar>() -> f64 {
    T::Real::epsilon().widen() / 2.0
}

/// The largest value, or NaN if there is one, which `f64::max` would hide.
pub(crate) fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, |most, value| if value > most || value.is_nan() { value } else { most })
}

/// A quotient in which no error is no error, whatever the scale.
pub(crate) fn relative(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / scale }
}

fn column_norm<T: Scalar>(a: MatrixRef<'_, T>, j: usize) -> f64 {
    (0..a.rows()).map(|i| a[(i, j)].modulus().widen()).sum()
}

/// The largest sum of moduli in a column.
pub fn norm_1<T: Scalar>(a: MatrixRef<'_, T>) -> f64 {
    largest((0..a.cols()).map(|j| column_norm(a, j)))
}

/// A·B, by the definition.
pub fn product<T: Scalar>(a: MatrixRef<'_, T>, b: MatrixRef<'_, T>) -> Matrix<T> {
    assert_eq!(a.cols(), b.rows(), "shapes differ");
    let mut c = Matrix::zeros(a.rows(), b.cols());
    for (j, sums) in c.as_mut_slice().chunks_exact_mut(a.rows().max(1)).enumerate() {
        for k in 0..a.cols() {
            let factor = b[(k, j)];
            sums.iter_mut().enumerate().for_each(|(i, sum)| *sum += a[(i, k)] * factor);
        }
    }
    c
}

/// Aᴴ.
pub fn adjoint<T: Scalar>(a: MatrixRef<'_, T>) -> Matrix<T> {
    Matrix::from_fn(a.cols(), a.rows(), |i, j| a[(j, i)].conjugate())
}

/// ‖A − B‖₁.
pub(crate) fn distance<T: Scalar>(a: MatrixRef<'_, T>, mut b: Matrix<T>) -> f64 {
    b.view_mut().update(|i, j, entry| a[(i, j)] - entry);
    norm_1(b.view())
}

/// Whether two matrices have the same shape and bit patterns.
pub fn same_bits<T: Scalar>(a: MatrixRef<'_, T>, b: MatrixRef<'_, T>) -> bool {
    let bits = |x: T| (x.re().widen().to_bits(), x.im().widen().to_bits());
    (a.rows(), a.cols()) == (b.rows(), b.cols())
        && (0..a.cols()).all(|j| (0..a.rows()).all(|i| bits(a[(i, j)]) == bits(b[(i, j)])))
}

/// ‖L·Lᴴ − A‖₁ / (n·‖A‖₁·ε), as in `xPOT01`. `a` is whole; `factor` is read in `triangle` only.
pub fn cholesky_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    factor: MatrixRef<'_, T>,
    triangle: Triangle,
) -> f64 {
    let n = a.rows();
    let l = Matrix::from_fn(n, n, |i, j| match triangle {
        _ if i < j => T::zero(),
        Triangle::Lower => factor[(i, j)],
        Triangle::Upper => factor[(j, i)].conjugate(),
    });
    let error = distance(a, product(l.view(), adjoint(l.view()).view()));
    relative(error, norm_1(a)) / n.max(1) as f64 / roundoff::<T>()
}

/// The ratio of [`cholesky_residual`] for a lower factor, seen through one random vector x:
/// ‖L·Lᴴ·x − A·x‖₁ / (n·‖A‖₁·‖x‖∞·ε). It takes O(n²), for matrices too large to multiply out.
pub fn cholesky_probe<T: Scalar>(a: MatrixRef<'_, T>, factor: MatrixRef<'_, T>) -> f64 {
    let n = a.rows();
    let x = random::<T>(n, 1, 1);
    let mut error = vec![c64::default(); n];
    for j in 0..n {
        let below = (j..n).map(|i| (i, factor[(i, j)].cast::<c64>()));
        let y: c64 = below.clone().map(|(i, l)| l.conj() * x[(i, 0)].cast::<c64>()).sum();
        below.for_each(|(i, l)| error[i] += l * y);
        (0..n).for_each(|i| error[i] -= a[(i, j)].cast::<c64>() * x[(j, 0)].cast::<c64>());
    }
    let error = norm_1(MatrixRef::from_column(&error));
    relative(error, norm_1(a)) / n.max(1) as f64 / roundoff::<T>()
}

/// The same probe of any factorisation, from A·x and ‖A‖₁, for the x that solves A·x = b with it.
pub fn probe_of_solution<T: Scalar>(
    product: Matrix<T>,
    norm: f64,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    let error = relative(relative(distance(b, product), norm), norm_1(x.transposed()));
    error / x.rows().max(1) as f64 / roundoff::<T>()
}

/// The ratio of LAPACK's that a probe of order `n` estimates. A probe sees the error times its
/// vector, which is ‖x‖₂ times the size of one of the error's columns.
pub fn residual_from_probe(probe: f64, n: usize) -> f64 {
    probe / (n as f64 / 3.0).sqrt().max(1.0)
}

/// The largest ‖b − A·x‖₁ / (‖A‖₁·‖x‖₁) over the columns: the relative change to A that would
/// make x exact.
pub fn backward_error<T: Scalar>(
    a: MatrixRef<'_, T>,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    backward_error_given(product(a, x), norm_1(a), x, b)
}

/// The same from A·X and ‖A‖₁.
pub fn backward_error_given<T: Scalar>(
    mut residual: Matrix<T>,
    norm: f64,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    residual.view_mut().update(|i, j, entry| b[(i, j)] - entry);
    let of = |j| {
        let (error, size) = (column_norm(residual.view(), j), column_norm(x, j));
        // Either order of operations can leave the floating-point range, but not both.
        if (norm * size).is_normal() {
            error / (norm * size)
        } else {
            relative(relative(error, norm), size)
        }
    };
    largest((0..x.cols()).map(of))
}

/// [`backward_error`] over ε, as in `xPOT02` and `xGET02`.
pub fn solve_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    backward_error(a, x, b) / roundoff::<T>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::min_index;

    #[test]
    fn a_probe_estimates_the_full_ratio() {
        let (a, mut factor) = (min_index::<f64>(150), random::<f64>(150, 150, 2));
        factor.view_mut().update(|_, _, noise| 1.0 + 1e-10 * noise);
        let full = cholesky_residual(a.view(), factor.view(), Triangle::Lower);
        let estimate = residual_from_probe(cholesky_probe(a.view(), factor.view()), 150);
        assert!((0.25..4.0).contains(&(estimate / full)), "{estimate} for {full}");
    }

    #[test]
    fn a_small_fault_or_a_nan_fails_every_ratio() {
        let a = min_index::<f64>(40);
        let ones = Matrix::from_fn(40, 40, |_, _| 1.0);
        let x = ones.view().block(0..40, 0..1);
        let b = product(a.view(), x);
        let ratios = |wrong: &Matrix<f64>| {
            [
                cholesky_residual(a.view(), wrong.view(), Triangle::Lower),
                cholesky_probe(a.view(), wrong.view()),
                solve_residual(a.view(), wrong.view().block(0..40, 0..1), b.view()),
            ]
        };
        assert!(ratios(&ones).iter().all(|&ratio| ratio < 1.0));
        for fault in [1.0 + 1e-8, f64::NAN] {
            let mut wrong = ones.clone();
            wrong[(30, 0)] = fault;
            assert!(!ratios(&wrong).iter().any(|&ratio| ratio < RESIDUAL_BOUND), "{fault}");
        }
    }
}
