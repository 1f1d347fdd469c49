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

mod bytes;
mod doubt;
mod error;
mod input;
mod lines;
mod market;
mod name;
mod npy;
mod number;
mod output;
mod reading;
mod share;
mod table;

pub use bytes::Bytes;
pub use doubt::Doubt;
pub use error::{Cause, Error, Question, excerpt};
pub use input::{holds_only_a_matrix, probable_shape, read, read_share, read_with};
pub use output::{check_writable, write, write_with};
pub use reading::{AnyMatrix, Dimensions, Note, Reading};
pub use table::{Decimal, Layout, LayoutError};
