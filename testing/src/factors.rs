//! LAPACK's ratios for LU, QR and least squares.
//!
//! A *residual* multiplies the factors out, in O(n³). A *probe* sees the same error through one
//! random vector, in O(n²), and is about √n times stricter.

use std::convert::Infallible;

use tilework_dense::{Matrix, MatrixRef, Scalar, Triangle};

use crate::residual::{distance, relative, roundoff};
use crate::{adjoint, norm_1, product, random, residual_from_probe};

/// Above this order, multiplying the factors out in plain loops takes too long.
const LARGEST_FULL_RESIDUAL: usize = 512;

/// ‖F − A‖₁ / (n·‖A‖₁·ε) for factors F, of which `times` gives the product with a vector. For a large
/// matrix it is estimated with a probe.
pub fn factor_residual<T: Scalar>(a: MatrixRef<'_, T>, times: impl Fn(&[T]) -> Vec<T>) -> f64 {
    if a.cols() <= LARGEST_FULL_RESIDUAL {
        ratio(a, &Matrix::identity(a.cols()), times)
    } else {
        residual_from_probe(ratio(a, &random(a.cols(), 1, 1), times), a.cols())
    }
}

/// ‖P·L·U − A‖₁ / (n·‖A‖₁·ε), as in `xGET01`. Row `i` of L·U is row `permutation[i]` of A.
pub fn lu_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    factors: MatrixRef<'_, T>,
    permutation: &[usize],
) -> f64 {
    ratio(a, &Matrix::identity(a.cols()), |x| lu_times(factors, permutation, x))
}

/// The probe of [`lu_residual`].
pub fn lu_probe<T: Scalar>(
    a: MatrixRef<'_, T>,
    factors: MatrixRef<'_, T>,
    permutation: &[usize],
) -> f64 {
    ratio(a, &random(a.cols(), 1, 1), |x| lu_times(factors, permutation, x))
}

/// ‖Q·R − A‖₁ / (m·‖A‖₁·ε), as in `xQRT01`, for the output of `geqrf`.
pub fn qr_residual<T: Scalar>(a: MatrixRef<'_, T>, factors: MatrixRef<'_, T>, tau: &[T]) -> f64 {
    ratio(a, &Matrix::identity(a.cols()), |x| qr_times(factors, tau, x))
}

/// The probe of [`qr_residual`].
pub fn qr_probe<T: Scalar>(a: MatrixRef<'_, T>, factors: MatrixRef<'_, T>, tau: &[T]) -> f64 {
    ratio(a, &random(a.cols(), 1, 1), |x| qr_times(factors, tau, x))
}

/// ‖Qᴴ·Q − I‖₁ / (m·ε), as in `xQRT01`.
pub fn orthogonality<T: Scalar>(q: MatrixRef<'_, T>) -> f64 {
    let error = distance(Matrix::identity(q.cols()).view(), product(adjoint(q).view(), q));
    error / q.rows().max(1) as f64 / roundoff::<T>()
}

/// ‖Aᴴ·(B − A·X)‖₁ / (max(m, n)·‖A‖₁·(‖A‖₁·‖X‖₁ + ‖B‖₁)·ε), after `xQRT17`.
pub fn least_squares_residual<T: Scalar>(
    a: MatrixRef<'_, T>,
    x: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> f64 {
    let times = |r: MatrixRef<'_, T>| Ok::<_, Infallible>(product(r, a));
    let Ok(ratio) = least_squares_residual_given(product(a, x), norm_1(a), [x, b], times);
    ratio
}

/// The same from A·X, ‖A‖₁, and a function that multiplies by A on the right.
pub fn least_squares_residual_given<T: Scalar, E>(
    mut residual: Matrix<T>,
    norm: f64,
    [x, b]: [MatrixRef<'_, T>; 2],
    times_a: impl FnOnce(MatrixRef<'_, T>) -> Result<Matrix<T>, E>,
) -> Result<f64, E> {
    let scale = T::from_f64(norm * norm_1(x) + norm_1(b));
    // Scaled first, since its product with A may leave the floating-point range.
    let scaled = |entry: T| if entry.is_zero() { entry } else { entry.divided(scale) };
    residual.view_mut().update(|i, j, entry| scaled(b[(i, j)] - entry).conjugate());
    let gradient = times_a(residual.view().transposed())?;
    let error = relative(norm_1(gradient.view().transposed()), norm);
    Ok(error / b.rows().max(x.rows()).max(1) as f64 / roundoff::<T>())
}

/// ‖A − B‖₁ / (max(m, n)·‖A‖₁·ε).
pub fn difference<T: Scalar>(a: MatrixRef<'_, T>, b: MatrixRef<'_, T>) -> f64 {
    assert_eq!((a.rows(), a.cols()), (b.rows(), b.cols()), "shapes differ");
    scaled(a, distance(a, b.to_matrix()))
}

fn scaled<T: Scalar>(a: MatrixRef<'_, T>, error: f64) -> f64 {
    relative(error, norm_1(a)) / a.rows().max(a.cols()).max(1) as f64 / roundoff::<T>()
}

fn ratio<T: Scalar>(a: MatrixRef<'_, T>, x: &Matrix<T>, times: impl Fn(&[T]) -> Vec<T>) -> f64 {
    let columns = x.as_slice().chunks(x.rows().max(1)).flat_map(times).collect();
    let found = Matrix::from_vec(a.rows(), x.as_slice().len() / x.rows().max(1), columns)
        .expect("each column has A's rows");
    scaled(a, distance(found.view(), product(a, x.view().block(0..x.rows(), 0..found.cols()))))
}

/// L·Lᴴ·x, or Uᴴ·U·x.
pub fn cholesky_times<T: Scalar>(factor: MatrixRef<'_, T>, triangle: Triangle, x: &[T]) -> Vec<T> {
    let l = |i, j| {
        if triangle == Triangle::Lower { factor[(i, j)] } else { factor[(j, i)].conjugate() }
    };
    let mut y = vec![T::zero(); x.len()];
    for j in 0..x.len() {
        let sum: T = (j..x.len()).map(|i| l(i, j).conjugate() * x[i]).sum();
        (j..x.len()).for_each(|i| y[i] += l(i, j) * sum);
    }
    y
}

/// The upper trapezoid times x.
fn upper_times<T: Scalar>(factors: MatrixRef<'_, T>, x: &[T]) -> Vec<T> {
    let mut y = vec![T::zero(); factors.rows()];
    for (j, &x) in x.iter().enumerate() {
        y.iter_mut().take(j + 1).enumerate().for_each(|(i, y)| *y += factors[(i, j)] * x);
    }
    y
}

/// P·L·U·x.
pub fn lu_times<T: Scalar>(factors: MatrixRef<'_, T>, permutation: &[usize], x: &[T]) -> Vec<T> {
    let (mut y, m) = (upper_times(factors, x), factors.rows());
    for j in (0..m.min(x.len())).rev() {
        let above = y[j];
        (j + 1..m).for_each(|i| y[i] += factors[(i, j)] * above);
    }
    let mut unpermuted = vec![T::from_f64(f64::NAN); m];
    permutation.iter().zip(y).for_each(|(&row, y)| unpermuted[row] = y);
    unpermuted
}

/// Q·R·x.
pub fn qr_times<T: Scalar>(factors: MatrixRef<'_, T>, tau: &[T], x: &[T]) -> Vec<T> {
    let (mut y, m) = (upper_times(factors, x), factors.rows());
    for (j, &tau) in tau.iter().enumerate().rev() {
        let v = |i| if i == j { T::one() } else { factors[(i, j)] };
        let amount = tau * (j..m).map(|i| v(i).conjugate() * y[i]).sum::<T>();
        (j..m).for_each(|i| y[i] -= v(i) * amount);
    }
    y
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RESIDUAL_BOUND;

    #[test]
    fn a_right_fit_passes_at_any_scale() {
        for s in [1e-170, 1e170] {
            let [a, b] = [[3.0 * s, 4.0 * s], [s, 2.0 * s]];
            let [a, x, b] = [&a[..], &[0.44], &b[..]].map(MatrixRef::from_column);
            assert!(least_squares_residual(a, x, b) < 3.0);
        }
    }

    #[test]
    fn a_small_fault_or_a_nan_fails_every_ratio() {
        let a = Matrix::from_rows(&[[3.0, 1.0], [4.0, 2.0]]);
        let ratios = |fault: f64| {
            let lu = Matrix::from_rows(&[[4.0, 2.0], [0.75 * fault, -0.5]]);
            let qr = Matrix::from_rows(&[[-5.0, -2.2], [0.5 * fault, 0.4]]);
            let q = Matrix::from_rows(&[[0.6 * fault], [0.8]]);
            let (x, b) = (Matrix::from_rows(&[[0.44 * fault]]), a.view().block(0..2, 1..2));
            [
                lu_residual(a.view(), lu.view(), &[1, 0]),
                lu_probe(a.view(), lu.view(), &[1, 0]),
                qr_residual(a.view(), qr.view(), &[1.6, 0.0]),
                qr_probe(a.view(), qr.view(), &[1.6, 0.0]),
                orthogonality(q.view()),
                least_squares_residual(a.view().block(0..2, 0..1), x.view(), b),
                difference(Matrix::from_rows(&[[0.44]]).view(), x.view()),
            ]
        };
        assert!(ratios(1.0).iter().all(|&ratio| ratio < 3.0), "{:?}", ratios(1.0));
        for fault in [1.0 + 1e-11, f64::NAN] {
            assert!(!ratios(fault).iter().any(|&ratio| ratio < RESIDUAL_BOUND), "{fault}");
        }
    }
}
