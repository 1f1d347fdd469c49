//! faer's matrices and columns.

use faer::{Col, ColMut, ColRef, Mat, MatMut, MatRef};

use crate::storage::storage;
use crate::{Layout, Matrix, MatrixMut, MatrixRef, Scalar};

fn layout<T>(a: MatRef<'_, T>) -> Layout {
    Layout::strided(a.nrows(), a.ncols(), a.row_stride(), a.col_stride())
}

impl<'a, T: Scalar> From<MatRef<'a, T>> for MatrixRef<'a, T> {
    fn from(a: MatRef<'a, T>) -> Self {
        // SAFETY: the same entries, under the same borrow.
        unsafe { Self::from_raw_parts(a.as_ptr(), layout(a)) }
    }
}

impl<'a, T: Scalar> From<MatMut<'a, T>> for MatrixMut<'a, T> {
    fn from(a: MatMut<'a, T>) -> Self {
        // SAFETY: the same entries, under the same borrow.
        unsafe { Self::from_raw_parts(a.as_ptr_mut(), layout(a.as_ref())) }
    }
}

storage!([T: Scalar] Mat<T>, T, |a| a.as_ref().into(), a.as_mut().into());
storage!([T: Scalar] MatMut<'_, T>, T, |a| a.as_ref().into(), a.as_mut().into());
storage!([T: Scalar] MatRef<'_, T>, T, |a| (*a).into());
storage!([T: Scalar] Col<T>, T, |x| x.as_mat().into(), x.as_mat_mut().into());
storage!([T: Scalar] ColMut<'_, T>, T, |x| x.as_ref().as_mat().into(), x.as_mut().as_mat_mut().into());
storage!([T: Scalar] ColRef<'_, T>, T, |x| x.as_mat().into());

/// A copy, since faer pads its columns.
impl<T: Scalar> From<Matrix<T>> for Mat<T> {
    fn from(a: Matrix<T>) -> Self {
        Self::from_fn(a.rows(), a.cols(), |i, j| a[(i, j)])
    }
}
