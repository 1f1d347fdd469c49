//! The owned matrix.

use std::fmt;
use std::ops::{Index, IndexMut};

use crate::{AllocationError, Layout, LayoutError, MatrixMut, MatrixRef, Scalar};

/// A matrix that owns its entries, stored column after column.
///
/// ```
/// # use tilework_dense::Matrix;
/// let a = Matrix::from_rows(&[[1.0, 2.0], [3.0, 4.0]]);
/// assert_eq!(a[(0, 1)], 2.0);
/// assert_eq!(a.as_slice(), [1.0, 3.0, 2.0, 4.0]);
/// ```
#[derive(PartialEq)]
pub struct Matrix<T> {
    entries: Vec<T>,
    rows: usize,
    cols: usize,
}

impl<T: Scalar> Matrix<T> {
    /// A matrix of zeros, or an error if its memory cannot be had.
    pub fn try_zeros(rows: usize, cols: usize) -> Result<Self, AllocationError> {
        let entries = crate::memory::entries(rows, cols)?;
        crate::pages::prefer_huge(&entries);
        Ok(Self { entries, rows, cols })
    }

    /// A copy of a view, or an error if its memory cannot be had.
    pub fn try_from_view(view: MatrixRef<'_, T>) -> Result<Self, AllocationError> {
        let mut copy = Self::try_zeros(view.rows(), view.cols())?;
        copy.view_mut().copy_from(view);
        Ok(copy)
    }

    /// A matrix of zeros.
    ///
    /// # Panics
    /// If its memory cannot be had; see [`Matrix::try_zeros`].
    pub fn zeros(rows: usize, cols: usize) -> Self {
        Self::try_zeros(rows, cols).unwrap_or_else(|error| panic!("{error}"))
    }

    /// The identity matrix of order `n`.
    pub fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| if i == j { T::one() } else { T::zero() })
    }

    /// The matrix whose entry `(i, j)` is `entry(i, j)`, evaluated column after column.
    pub fn from_fn(rows: usize, cols: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut matrix = Self::zeros(rows, cols);
        for (j, column) in matrix.entries.chunks_exact_mut(rows.max(1)).enumerate() {
            for (i, value) in column.iter_mut().enumerate() {
                *value = entry(i, j);
            }
        }
        matrix
    }

    /// The matrix with these rows.
    pub fn from_rows<const COLS: usize>(rows: &[[T; COLS]]) -> Self {
        Self::from_fn(rows.len(), COLS, |i, j| rows[i][j])
    }

    /// Takes over exactly `rows * cols` entries, given column after column.
    pub fn from_vec(rows: usize, cols: usize, entries: Vec<T>) -> Result<Self, LayoutError> {
        if rows.checked_mul(cols) != Some(entries.len()) {
            return Err(LayoutError::Length { rows, cols, len: entries.len() });
        }
        Ok(Self { entries, rows, cols })
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// The entries, column after column.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        &self.entries
    }

    /// The entries, column after column.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.entries
    }

    /// The entries, column after column.
    pub fn into_vec(self) -> Vec<T> {
        self.entries
    }

    /// Lends the matrix for reading.
    #[inline]
    pub fn view(&self) -> MatrixRef<'_, T> {
        MatrixRef::new(&self.entries, Layout::column_major(self.rows, self.cols))
            .expect("a matrix holds rows × cols entries")
    }

    /// Lends the matrix for writing.
    #[inline]
    pub fn view_mut(&mut self) -> MatrixMut<'_, T> {
        MatrixMut::new(&mut self.entries, Layout::column_major(self.rows, self.cols))
            .expect("a matrix holds rows × cols entries")
    }

    #[inline(always)]
    #[track_caller]
    fn position(&self, i: usize, j: usize) -> usize {
        let Self { rows, cols, .. } = *self;
        assert!(i < rows && j < cols, "({i}, {j}) is outside a {rows} × {cols} matrix");
        i + j * rows
    }
}

impl<T: Scalar> MatrixRef<'_, T> {
    /// A column-major copy.
    pub fn to_matrix(self) -> Matrix<T> {
        Matrix::from_fn(self.rows(), self.cols(), |i, j| self[(i, j)])
    }
}

impl<T: Clone> Clone for Matrix<T> {
    fn clone(&self) -> Self {
        let mut entries = Vec::with_capacity(self.entries.len());
        crate::pages::prefer_huge(entries.spare_capacity_mut());
        entries.extend_from_slice(&self.entries);
        Self { entries, ..*self }
    }
}

impl<T: Scalar> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        &self.entries[self.position(i, j)]
    }
}

impl<T: Scalar> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        let position = self.position(i, j);
        &mut self.entries[position]
    }
}

impl<T: Scalar> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.view().fmt(f)
    }
}
