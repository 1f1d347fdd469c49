//! The part of a file's matrix that one process keeps.

use tilework_dense::{Cyclic, Matrix, Scalar};

use crate::{Bytes, Cause};

#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub rows: Cyclic,
    pub cols: Cyclic,
    pub memory_limit: Bytes,
}

impl Share {
    /// This share of a matrix of zeros. The system maps its pages on first use, so a header that
    /// promises more than its file holds costs next to nothing.
    pub fn zeros<T: Scalar>(self, rows: usize, cols: usize) -> Result<Matrix<T>, Cause> {
        let (rows, cols, limit) = (self.rows.count(rows), self.cols.count(cols), self.memory_limit);
        // A matrix without rows takes no memory, but whoever uses it still visits every column.
        let needed = Bytes::of_matrix::<T>(rows.max(1), cols.max(1));
        if needed > limit && rows.max(cols) > 0 {
            return Err(Cause::TooLarge { rows, cols, needed, limit });
        }
        Ok(Matrix::try_zeros(rows, cols)?)
    }

    /// Where an entry is kept, if it is.
    #[inline]
    pub fn place(self, (i, j): (usize, usize)) -> Option<(usize, usize)> {
        Some((self.rows.local(i)?, self.cols.local(j)?))
    }
}
