//! What a routine accepts as a matrix.

use crate::{Matrix, MatrixMut, MatrixRef, Scalar};

/// Anything that can be read as a matrix: a [`Matrix`], a view, a reference to one of those, or a
/// slice, array or vector, which is one column. With the features of their names, so are the
/// matrices and vectors of `ndarray`, `nalgebra` and `faer`.
pub trait AsMatrix {
    /// The type of the entries.
    type Entry: Scalar;
    /// The entries. Every call gives the same shape.
    fn as_matrix(&self) -> MatrixRef<'_, Self::Entry>;
}

/// Anything that can be written as a matrix.
pub trait AsMatrixMut: AsMatrix {
    /// The entries that [`AsMatrix::as_matrix`] gives.
    fn as_matrix_mut(&mut self) -> MatrixMut<'_, Self::Entry>;
}

/// Implements [`AsMatrix`] by the first expression and [`AsMatrixMut`] by the second.
macro_rules! storage {
    ([$($generics:tt)*] $holder:ty, $entry:ty, |$this:ident| $read:expr) => {
        impl<$($generics)*> $crate::AsMatrix for $holder {
            type Entry = $entry;
            #[inline]
            fn as_matrix(&self) -> MatrixRef<'_, $entry> {
                let $this = self;
                $read
            }
        }
    };
    ([$($generics:tt)*] $holder:ty, $entry:ty, |$this:ident| $read:expr, $write:expr) => {
        storage!([$($generics)*] $holder, $entry, |$this| $read);
        storage!(mut [$($generics)*] $holder, |$this| $write);
    };
    (mut [$($generics:tt)*] $holder:ty, |$this:ident| $write:expr) => {
        impl<$($generics)*> $crate::AsMatrixMut for $holder {
            #[inline]
            fn as_matrix_mut(&mut self) -> MatrixMut<'_, Self::Entry> {
                let $this = self;
                $write
            }
        }
    };
}

#[cfg(any(feature = "faer", feature = "ndarray"))]
pub(crate) use storage;

storage!([T: Scalar] Matrix<T>, T, |a| a.view(), a.view_mut());
storage!([T: Scalar] MatrixMut<'_, T>, T, |a| a.view(), a.view_mut());
storage!([T: Scalar] MatrixRef<'_, T>, T, |a| *a);
storage!([T: Scalar] [T], T, |x| MatrixRef::from_column(x), MatrixMut::from_column(x));
storage!([T: Scalar] Vec<T>, T, |x| MatrixRef::from_column(x), MatrixMut::from_column(x));
storage!([T: Scalar, const N: usize] [T; N], T, |x| x[..].as_matrix(), x[..].as_matrix_mut());
storage!([M: AsMatrix + ?Sized] &M, M::Entry, |a| (**a).as_matrix());
storage!([M: AsMatrix + ?Sized] &mut M, M::Entry, |a| (**a).as_matrix());
storage!(mut [M: AsMatrixMut + ?Sized] &mut M, |a| (**a).as_matrix_mut());

macro_rules! borrowed {
    ($([$bound:path] $holder:ty: $read:expr, $write:expr;)+) => {$(
        impl<'a, T: $bound> From<&'a $holder> for MatrixRef<'a, T> {
            fn from(holder: &'a $holder) -> Self {
                $read(holder)
            }
        }

        impl<'a, T: $bound> From<&'a mut $holder> for MatrixMut<'a, T> {
            fn from(holder: &'a mut $holder) -> Self {
                $write(holder)
            }
        }
    )+};
}

borrowed! {
    [Scalar] Matrix<T>: Matrix::view, Matrix::view_mut;
    [Copy] [T]: MatrixRef::from_column, MatrixMut::from_column;
    [Copy] Vec<T>: MatrixRef::from_column, MatrixMut::from_column;
}
