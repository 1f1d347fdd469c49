//! nalgebra's matrices and vectors, of static or dynamic size.

use nalgebra::{DMatrix, Dim, Storage, StorageMut};

use crate::{AsMatrix, AsMatrixMut, Layout, Matrix, MatrixMut, MatrixRef, Scalar};

fn layout<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>>(
    a: &nalgebra::Matrix<T, R, C, S>,
) -> Layout {
    let (down, across) = a.strides();
    Layout::strided(a.nrows(), a.ncols(), down as isize, across as isize)
}

impl<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>> AsMatrix for nalgebra::Matrix<T, R, C, S> {
    type Entry = T;
    fn as_matrix(&self) -> MatrixRef<'_, T> {
        // SAFETY: the same entries, for as long as `self` is borrowed.
        unsafe { MatrixRef::from_raw_parts(self.as_ptr(), layout(self)) }
    }
}

impl<T: Scalar, R: Dim, C: Dim, S: StorageMut<T, R, C>> AsMatrixMut
    for nalgebra::Matrix<T, R, C, S>
{
    fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
        let layout = layout(self);
        // SAFETY: as above, and the borrow is exclusive.
        unsafe { MatrixMut::from_raw_parts(self.as_mut_ptr(), layout) }
    }
}

impl<T: Scalar> From<Matrix<T>> for DMatrix<T> {
    fn from(a: Matrix<T>) -> Self {
        Self::from_vec(a.rows(), a.cols(), a.into_vec())
    }
}
