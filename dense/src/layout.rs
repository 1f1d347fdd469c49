//! Where the entries of a matrix lie in a slice.

/// A shape and two strides: entry `(i, j)` lies `i * row_stride + j * col_stride` elements after
/// entry `(0, 0)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) row_stride: isize,
    pub(crate) col_stride: isize,
}

/// A [`Layout`] that does not fit its slice.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// Some entries would lie beyond the slice.
    #[error("a {layout} does not fit in a slice of {len} elements")]
    OutOfBounds {
        /// The layout that was asked for.
        layout: Layout,
        /// The length of the slice.
        len: usize,
    },
    /// A vector does not hold one element for each entry.
    #[error("{len} elements do not make a {rows} × {cols} matrix")]
    Length {
        /// The rows that were asked for.
        rows: usize,
        /// The columns that were asked for.
        cols: usize,
        /// The length of the vector.
        len: usize,
    },
    /// The strides are too short to keep the rows, or the columns, of a mutable view apart.
    #[error("the rows or columns of a {layout} overlap, so it cannot be written")]
    Overlap {
        /// The layout that was asked for.
        layout: Layout,
    },
}

impl Layout {
    /// Columns one after the other, as in Fortran and LAPACK.
    #[inline]
    pub fn column_major(rows: usize, cols: usize) -> Self {
        Self::strided(rows, cols, 1, isize::try_from(rows).unwrap_or(isize::MAX))
    }

    /// Rows one after the other, as in C and NumPy.
    #[inline]
    pub fn row_major(rows: usize, cols: usize) -> Self {
        Self::column_major(cols, rows).transposed()
    }

    /// Any strides, in elements. LAPACK's leading dimension is `strided(m, n, 1, lda)`. Along a
    /// negative stride the last entry lies first in the slice.
    #[inline]
    pub fn strided(rows: usize, cols: usize, row_stride: isize, col_stride: isize) -> Self {
        Self { rows, cols, row_stride, col_stride }
    }

    #[inline(always)]
    pub(crate) fn transposed(self) -> Self {
        Self {
            rows: self.cols,
            cols: self.rows,
            row_stride: self.col_stride,
            col_stride: self.row_stride,
        }
    }

    /// The distance from entry `(0, 0)` to entry `(i, j)`. It may wrap just outside the matrix,
    /// where only empty views start.
    #[inline(always)]
    pub(crate) fn offset(self, i: usize, j: usize) -> isize {
        let down = (i as isize).wrapping_mul(self.row_stride);
        down.wrapping_add((j as isize).wrapping_mul(self.col_stride))
    }

    /// The index of entry `(0, 0)` in a slice of `len` elements that holds every entry.
    #[inline]
    pub(crate) fn origin(self, len: usize) -> Result<usize, LayoutError> {
        if self.rows == 0 || self.cols == 0 {
            return Ok(0);
        }
        let down = self.row_stride.unsigned_abs().saturating_mul(self.rows - 1);
        let across = self.col_stride.unsigned_abs().saturating_mul(self.cols - 1);
        if down.saturating_add(across) >= len {
            return Err(LayoutError::OutOfBounds { layout: self, len });
        }
        let backwards = |stride: isize, reach: usize| if stride < 0 { reach } else { 0 };
        Ok(backwards(self.row_stride, down) + backwards(self.col_stride, across))
    }

    /// For a matrix that is written, in `len` elements that are not the host's: the index of entry
    /// `(0, 0)`, the shape and the strides.
    #[doc(hidden)]
    pub fn of_exclusive(self, len: usize) -> Result<(usize, [usize; 2], [isize; 2]), LayoutError> {
        self.check_distinct()?;
        Ok((self.origin(len)?, [self.rows, self.cols], [self.row_stride, self.col_stride]))
    }

    /// Checks that no two entries share an element.
    #[inline]
    pub(crate) fn check_distinct(self) -> Result<(), LayoutError> {
        let keeps_columns_apart = |l: Self| {
            let (step, stride) = (l.row_stride.unsigned_abs(), l.col_stride.unsigned_abs());
            (l.rows == 1 || step > 0) && (l.cols == 1 || stride > step.saturating_mul(l.rows - 1))
        };
        let empty = self.rows == 0 || self.cols == 0;
        if empty || keeps_columns_apart(self) || keeps_columns_apart(self.transposed()) {
            Ok(())
        } else {
            Err(LayoutError::Overlap { layout: self })
        }
    }
}

impl std::fmt::Display for Layout {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { rows, cols, row_stride, col_stride } = self;
        write!(f, "{rows} × {cols} matrix with strides {row_stride} and {col_stride}")
    }
}
