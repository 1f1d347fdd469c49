//! Copies of matrices whose strides a kernel cannot take.

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use crate::band::Band;
use crate::scratch::with_matrix;

#[inline]
pub fn has_contiguous_columns<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    a.row_stride() == 1 || a.rows() <= 1
}

#[inline]
pub fn has_contiguous_rows<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    has_contiguous_columns(a.transposed())
}

#[inline]
pub fn has_lines<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    has_contiguous_columns(a) || has_contiguous_rows(a)
}

/// Column `j` of a matrix whose columns are contiguous.
///
/// # Panics
/// If they are not.
#[inline(always)]
pub fn column<'a, T: Scalar>(a: &'a mut MatrixMut<'_, T>, j: usize) -> &'a mut [T] {
    a.column_mut(j).expect("the columns are contiguous")
}

/// Lends `work` a column-major copy of the entries of `a` in `band`, and writes them back.
pub fn in_copy<T: Scalar, R>(
    mut a: MatrixMut<'_, T>,
    band: Band,
    work: impl FnOnce(MatrixMut<'_, T>) -> R,
) -> R {
    let (m, n) = (a.rows(), a.cols());
    with_matrix(m, n, |mut copy| {
        band.entries(m, n).for_each(|at| copy[at] = a[at]);
        let result = work(copy.view_mut());
        band.entries(m, n).for_each(|at| a[at] = copy[at]);
        result
    })
}

/// Lends `work` a matrix with contiguous columns, in a copy if need be.
pub fn with_columns<T: Scalar, R>(a: MatrixMut<T>, work: impl FnOnce(MatrixMut<T>) -> R) -> R {
    if has_contiguous_columns(a.view()) { work(a) } else { in_copy(a, Band::ALL, work) }
}
