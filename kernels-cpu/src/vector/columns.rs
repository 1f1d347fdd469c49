//! Addresses in a matrix whose columns are contiguous.

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use crate::strides::has_contiguous_columns;

/// It borrows nothing and checks no index, so whoever follows an address answers for it.
#[derive(Clone, Copy)]
pub struct Columns<T> {
    pub first: *mut T,
    pub stride: isize,
    pub rows: usize,
}

impl<T: Scalar> Columns<T> {
    #[inline(always)]
    pub fn of(a: MatrixRef<'_, T>) -> Self {
        assert!(has_contiguous_columns(a), "the columns are not contiguous");
        Self { first: a.as_ptr().cast_mut(), stride: a.col_stride(), rows: a.rows() }
    }

    #[inline(always)]
    pub fn of_mut(a: &mut MatrixMut<'_, T>) -> Self {
        Self { first: a.as_mut_ptr(), ..Self::of(a.view()) }
    }

    /// What lies below and to the right of entry `(i, j)`, which becomes the first.
    #[inline(always)]
    pub fn block(self, i: usize, j: usize) -> Self {
        Self { first: self.at(i, j), rows: self.rows.wrapping_sub(i), ..self }
    }

    #[inline(always)]
    pub fn at(self, i: usize, j: usize) -> *mut T {
        self.first.wrapping_offset(j as isize * self.stride).wrapping_add(i)
    }
}
