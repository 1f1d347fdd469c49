//! ndarray's arrays of two dimensions, and those of one as columns.

use ndarray::{
    Array2, ArrayBase, ArrayRef, ArrayView2, ArrayViewMut2, Axis, Data, DataMut, Ix1, Ix2,
    ShapeBuilder,
};

use crate::{AsMatrix, AsMatrixMut, Layout, Matrix, MatrixMut, MatrixRef, Scalar};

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

macro_rules! arrays {
    ($dimension:ty $(, $as_column:ident($axis:expr))?) => {
        impl<T: Scalar> AsMatrix for ArrayRef<T, $dimension> {
            type Entry = T;
            fn as_matrix(&self) -> MatrixRef<'_, T> {
                self.view()$(.$as_column($axis))?.into()
            }
        }

        impl<T: Scalar> AsMatrixMut for ArrayRef<T, $dimension> {
            fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
                self.view_mut()$(.$as_column($axis))?.into()
            }
        }

        impl<T: Scalar, S: Data<Elem = T>> AsMatrix for ArrayBase<S, $dimension> {
            type Entry = T;
            fn as_matrix(&self) -> MatrixRef<'_, T> {
                (**self).as_matrix()
            }
        }

        impl<T: Scalar, S: DataMut<Elem = T>> AsMatrixMut for ArrayBase<S, $dimension> {
            fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
                (**self).as_matrix_mut()
            }
        }
    };
}
arrays!(Ix2);
arrays!(Ix1, insert_axis(Axis(1)));

impl<T: Scalar> From<Matrix<T>> for Array2<T> {
    fn from(a: Matrix<T>) -> Self {
        Self::from_shape_vec((a.rows(), a.cols()).f(), a.into_vec())
            .expect("a matrix holds rows × cols entries")
    }
}
