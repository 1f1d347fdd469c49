//! Factorisations in plain loops, which share no code with the kernels.

use num_traits::Float;
use tilework_dense::{Matrix, Scalar};

/// The factors, and the row that is swapped with each. A zero pivot leaves its column as it is.
pub fn lu<T: Scalar>(mut a: Matrix<T>) -> (Matrix<T>, Vec<usize>) {
    let (m, n, mut swaps) = (a.rows(), a.cols(), Vec::new());
    for j in 0..n {
        let size = |i: usize| a[(i, j)].re().abs() + a[(i, j)].im().abs();
        let row = (j..m).fold(j, |best, i| if size(i) > size(best) { i } else { best });
        swaps.push(row);
        a.as_mut_slice().chunks_mut(m).for_each(|column| column.swap(j, row));
        for i in j + 1..m {
            if !a[(j, j)].is_zero() {
                a[(i, j)] = a[(i, j)].divided(a[(j, j)]);
            }
            for p in j + 1..n {
                a[(i, p)] = a[(i, p)] - a[(i, j)] * a[(j, p)];
            }
        }
    }
    (a, swaps)
}

/// Replaces the lower triangle with the factor.
pub fn cholesky<T: Scalar>(mut a: Matrix<T>) -> Matrix<T> {
    for j in 0..a.cols() {
        for i in j..a.rows() {
            let rest = a[(i, j)] - (0..j).map(|p| a[(i, p)] * a[(j, p)].conjugate()).sum::<T>();
            a[(i, j)] =
                if i == j { T::from_real(rest.re().sqrt()) } else { rest.divided(a[(j, j)]) };
        }
    }
    a
}
