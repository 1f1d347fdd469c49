//! Matrix files for tilework: Matrix Market, `.npy` and tables (CSV, TSV), plain or gzipped.
//!
//! ```
//! use tilework_dense::Matrix;
//! use tilework_formats::{AnyMatrix, Bytes};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("a.csv.gz");
//! let a = Matrix::from_rows(&[[4.0, 0.1], [0.1, 3.0]]);
//! tilework_formats::write(&path, a.view())?;
//! assert_eq!(tilework_formats::read(&path, Bytes(1 << 20))?, AnyMatrix::Real(a));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod input;
mod lines;
mod market;
mod memory;
mod name;
mod npy;
mod number;
mod output;
mod table;

use tilework_dense::{Matrix, c64};

pub use error::{Cause, Error, excerpt};
pub use input::{Reading, holds_only_a_matrix, probable_shape, read, read_share, read_with};
pub use memory::Bytes;
pub use output::{check_writable, write, write_with};
pub use table::{Decimal, Doubt, Layout, LayoutError, Note, Question};

/// How a `.npy` file holds a single column. NumPy broadcasts the two against each other without a
/// word, so a solution should have the form of its right-hand side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimensions {
    /// The shape `(n,)`.
    One,
    /// The shape `(n, 1)`, as in every other format.
    Two,
}

/// A matrix whose kind of number the file decides.
#[derive(Clone, Debug, PartialEq)]
pub enum AnyMatrix {
    /// From a file of real numbers, of integers, or of positions alone.
    Real(Matrix<f64>),
    /// From a file of complex numbers.
    Complex(Matrix<c64>),
}

impl AnyMatrix {
    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Real(a) => (a.rows(), a.cols()),
            Self::Complex(a) => (a.rows(), a.cols()),
        }
    }

    /// The same values as complex numbers.
    pub fn into_complex(self) -> Matrix<c64> {
        match self {
            Self::Real(a) => Matrix::from_fn(a.rows(), a.cols(), |i, j| a[(i, j)].into()),
            Self::Complex(a) => a,
        }
    }
}
