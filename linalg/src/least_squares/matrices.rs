//! The plain steps that a fit takes on its own matrices.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real, Scalar};

use crate::{Element, Engine, Error, blas};

/// [`Matrix::from_fn`], for which a lack of memory is an error.
pub(super) fn filled<T: Scalar>(
    [rows, cols]: [usize; 2],
    entry: impl Fn(usize, usize) -> T,
) -> Result<Matrix<T>, Error> {
    let mut a = Matrix::try_zeros(rows, cols)?;
    for (j, column) in a.as_mut_slice().chunks_mut(rows.max(1)).enumerate() {
        column.iter_mut().enumerate().for_each(|(i, x)| *x = entry(i, j));
    }
    Ok(a)
}

/// These rows of A, in this order.
pub(super) fn rows_of<T: Scalar>(a: MatrixRef<'_, T>, rows: &[usize]) -> Result<Matrix<T>, Error> {
    filled([rows.len(), a.cols()], |i, j| a[(rows[i], j)])
}

pub(super) fn scale_rows<T: Scalar>(a: &mut Matrix<T>, scale: impl Fn(usize) -> f64) {
    let rows = a.rows();
    for column in a.as_mut_slice().chunks_mut(rows.max(1)) {
        column.iter_mut().enumerate().for_each(|(i, x)| *x = x.scaled(Real::narrow(scale(i))));
    }
}

/// X ← X + Y.
pub(super) fn add<T: Scalar>(x: &mut Matrix<T>, y: &Matrix<T>) {
    x.as_mut_slice().iter_mut().zip(y.as_slice()).for_each(|(x, &y)| *x += y);
}

/// C ← C + α·A·B.
pub(super) fn add_product<T: Element>(
    engine: &Engine,
    alpha: T,
    ab: [MatrixRef<'_, T>; 2],
    c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    blas::gemm(engine, [alpha, T::one()], ab.map(|it| (it, Op::NONE)), c)
}

/// The Euclidean length of each column.
pub(super) fn lengths<T: Element>(engine: &Engine, a: MatrixRef<'_, T>) -> Vec<f64> {
    // The kernel takes longer to call than a short column to sum.
    let least = T::Real::min_positive_value() / T::Real::epsilon().powi(2);
    let quickly = |j| {
        let sum = (0..a.rows()).map(|i| a[(i, j)].modulus_squared()).sum::<T::Real>();
        (sum >= least && sum.is_finite()).then(|| sum.sqrt())
    };
    let length = |j| match a.column(j) {
        Some(entries) => engine.kernels().norm(entries),
        None => engine.kernels().norm(a.block(0..a.rows(), j..j + 1).to_matrix().as_slice()),
    };
    let is_short = a.rows() <= 32 || a.row_stride() != 1 && a.rows() <= 256;
    (0..a.cols())
        .map(|j| is_short.then(|| quickly(j)).flatten().unwrap_or_else(|| length(j)).widen())
        .collect()
}

/// The lengths of vectors, from those of two orthogonal parts of each.
pub(super) fn joined(first: &[f64], second: &[f64]) -> Vec<f64> {
    first.iter().zip(second).map(|(first, &second)| first.hypot(second)).collect()
}

/// Σ ‖aᵢ‖·|xᵢ| for column `j` of X, given the lengths ‖aᵢ‖. The rounding error of A·x is ε of that.
pub(super) fn terms<T: Scalar>(lengths: &[f64], x: &Matrix<T>, j: usize) -> f64 {
    lengths.iter().enumerate().map(|(i, length)| length * x[(i, j)].modulus().widen()).sum()
}
