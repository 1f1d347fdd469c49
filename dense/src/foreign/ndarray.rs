//! ndarray's arrays of two dimensions, and those of one as columns.

use ndarray::{
    Array2, ArrayBase, ArrayRef, ArrayView2, ArrayViewMut2, Axis, Data, DataMut, Ix1, Ix2,
    ShapeBuilder,
};

use crate::storage::storage;
use crate::{Layout, Matrix, MatrixMut, MatrixRef, Scalar};

fn layout<T>(a: &ArrayRef<T, Ix2>) -> Layout {
    Layout::strided(a.nrows(), a.ncols(), a.strides()[0], a.strides()[1])
}

impl<'a, T: Scalar> From<ArrayView2<'a, T>> for MatrixRef<'a, T> {
    fn from(a: ArrayView2<'a, T>) -> Self {
        // SAFETY: the same entries, under the same borrow.
        unsafe { Self::from_raw_parts(a.as_ptr(), layout(&a)) }
    }
}

impl<'a, T: Scalar> From<ArrayViewMut2<'a, T>> for MatrixMut<'a, T> {
    fn from(mut a: ArrayViewMut2<'a, T>) -> Self {
        // SAFETY: the same entries, under the same borrow.
        unsafe { Self::from_raw_parts(a.as_mut_ptr(), layout(&a)) }
    }
}

storage!([T: Scalar] ArrayRef<T, Ix2>, T, |a| a.view().into(), a.view_mut().into());
storage!([T: Scalar] ArrayRef<T, Ix1>, T,
    |x| x.view().insert_axis(Axis(1)).into(), x.view_mut().insert_axis(Axis(1)).into());
storage!([T: Scalar, S: Data<Elem = T>] ArrayBase<S, Ix2>, T, |a| (**a).as_matrix());
storage!([T: Scalar, S: Data<Elem = T>] ArrayBase<S, Ix1>, T, |x| (**x).as_matrix());
storage!(mut [T: Scalar, S: DataMut<Elem = T>] ArrayBase<S, Ix2>, |a| (**a).as_matrix_mut());
storage!(mut [T: Scalar, S: DataMut<Elem = T>] ArrayBase<S, Ix1>, |x| (**x).as_matrix_mut());

impl<T: Scalar> From<Matrix<T>> for Array2<T> {
    fn from(a: Matrix<T>) -> Self {
        Self::from_shape_vec((a.rows(), a.cols()).f(), a.into_vec())
            .expect("a matrix holds rows × cols entries")
    }
}
