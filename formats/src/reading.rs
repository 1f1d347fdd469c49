//! What comes of reading a file.

use tilework_dense::{Matrix, c64};

use crate::error::Question;

/// A matrix, and what its reader should be told about how the file was understood.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// The matrix, or the share of it that was asked for.
    pub matrix: AnyMatrix,
    /// The rows and columns of the whole.
    pub shape: (usize, usize),
    /// The parts of a table that are not in the matrix, and the choices made.
    pub notes: Vec<Note>,
    /// The names of all a table's rows, one a line, if it has any.
    pub row_names: String,
    /// The same for its columns.
    pub column_names: String,
    /// The real parts of the first of a table's several columns, in all rows whatever the share.
    pub first_column: Vec<f64>,
    /// Set if each row of a table, such as `4,1`, was read as several numbers and may be one. Only
    /// something outside the file can tell.
    pub may_be_one_column: Option<Question>,
    /// Set likewise if the first row, such as `2019,2020`, was read as numbers and may be a header.
    /// Only [`read_share`](crate::read_share) leaves that to its caller.
    pub may_have_header: Option<Question>,
    /// Whether a table's cells are separated by semicolons, as where commas are decimal marks.
    pub has_semicolons: bool,
    /// `One` for a one-dimensional `.npy` array, which is read as a column.
    pub dimensions: Dimensions,
}

/// How a `.npy` file holds a single column. NumPy broadcasts the two against each other without a
/// word, so a solution should have the form of its right-hand side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dimensions {
    /// The shape `(n,)`.
    One,
    /// The shape `(n, 1)`, as in every other format.
    #[default]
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

impl Default for AnyMatrix {
    fn default() -> Self {
        Self::Real(Matrix::zeros(0, 0))
    }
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

/// A part of a table that is not in the matrix, or a choice that its user should know of.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Note {
    #[error("skipped line {line} as a title or header: `{text}`")]
    Heading { line: u64, text: String },
    #[error("skipped {count} more of the lines above the numbers")]
    MoreHeadings { count: usize },
    #[error("skipped the comments that begin with # or %, {count} in all")]
    Comments { count: u64 },
    #[error("skipped the blank rows between rows of numbers, {count} in all")]
    BlankRows { count: u64 },
    #[error("skipped the first column as row names: `{first}`, …")]
    RowNames { first: String },
    #[error("the first column counts the rows, and is read as numbers; `row-names` skips it")]
    Counter,
    #[error("skipped the empty columns at the edges, {count} in all")]
    EmptyColumns { count: usize },
    #[error("read commas as decimal marks")]
    DecimalCommas,
    #[error("read line {line} as numbers, since that makes the matrix square: `{text}`")]
    NotAHeader { line: u64, text: String },
}
