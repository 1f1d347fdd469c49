//! Amounts of memory, and allocation within a limit.

use std::fmt;

use tilework_dense::{Cyclic, Matrix, Scalar};

use crate::Cause;

/// An amount of memory. It is displayed in binary units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bytes(pub u64);

impl Bytes {
    /// What a matrix of `T` takes, or `u64::MAX` if that is less.
    pub fn of_matrix<T: Scalar>(rows: usize, cols: usize) -> Self {
        Self((rows as u64).saturating_mul(cols as u64).saturating_mul(size_of::<T>() as u64))
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
        match self.0 {
            bytes @ ..1024 => write!(f, "{bytes} bytes"),
            u64::MAX => write!(f, "at least 16 EiB"),
            bytes => {
                let power = bytes.ilog(1024);
                let amount = bytes as f64 / 1024u64.pow(power) as f64;
                write!(f, "{amount:.1} {}", UNITS[power as usize - 1])
            }
        }
    }
}

/// Which rows and columns of a file's matrix are kept, and the most memory that they may take.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub share: [Cyclic; 2],
    pub limit: Bytes,
}

impl Wanted {
    pub fn zeros<T: Scalar>(self, rows: usize, cols: usize) -> Result<Matrix<T>, Cause> {
        zeros(self.share[0].count(rows), self.share[1].count(cols), self.limit)
    }

    /// Where an entry is kept, if it is.
    #[inline]
    pub fn place(self, (i, j): (usize, usize)) -> Option<(usize, usize)> {
        Some((self.share[0].local(i)?, self.share[1].local(j)?))
    }
}

/// A matrix of zeros. The system maps its pages on first use, so a header that promises more than
/// its file holds costs next to nothing.
fn zeros<T: Scalar>(rows: usize, cols: usize, limit: Bytes) -> Result<Matrix<T>, Cause> {
    // A matrix without rows takes no memory, but whoever uses it still visits every column.
    let needed = match rows.max(cols) {
        0 => Bytes(0),
        _ => Bytes::of_matrix::<T>(rows.max(1), cols.max(1)),
    };
    if needed > limit {
        return Err(Cause::TooLarge { rows, cols, needed, limit });
    }
    Ok(Matrix::try_zeros(rows, cols)?)
}
