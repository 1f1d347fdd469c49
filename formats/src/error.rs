//! What can be wrong with a file, and where.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use tilework_dense::AllocationError;

use crate::bytes::Bytes;
use crate::doubt::Doubt;

/// A file that cannot be read or written.
#[derive(Debug)]
#[non_exhaustive]
pub struct Error {
    /// The file, as the caller named it.
    pub path: PathBuf,
    /// The line at fault, counted from 1, if there is one.
    pub line: Option<u64>,
    /// What is wrong.
    pub cause: Cause,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(line) = self.line {
            write!(f, ", line {line}")?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Error {}

impl Error {
    /// The readers of the formats leave the path empty, since they see only bytes.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        Self { path: path.to_owned(), ..self }
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self { path: PathBuf::new(), line: None, cause }
    }
}

/// A part of a table that has two meanings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// Its line.
    pub line: u64,
    /// The start of the row or cell.
    pub text: String,
    /// The two meanings.
    pub doubt: Doubt,
}

impl Question {
    /// The error for the table at `path`, if nothing outside it gives the answer.
    pub fn error(&self, path: &Path) -> Error {
        Error::from(self.clone()).in_file(path)
    }
}

impl From<Question> for Error {
    fn from(Question { line, text, doubt }: Question) -> Self {
        Cause::Ambiguous { text, doubt }.on_line(line)
    }
}

/// The cause of an [`Error`]. Rows and columns count from 1, as files do.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Cause {
    #[error("cannot read the file: {0}")]
    Read(io::Error),
    #[error("cannot write the file: {0}")]
    Write(io::Error),
    #[error("the compressed data is damaged or cut short: {0}")]
    Gzip(io::Error),
    #[error("a .{extension} file cannot be written; use .mtx, .npy, .csv or .tsv")]
    OtherFormat { extension: String },
    #[error("this is a zip archive, as .npz and .xlsx files are; save the matrix as .npy or CSV")]
    Archive,
    #[error("a layout is given, but it is for tables, and this is a {format} file")]
    NotATable { format: &'static str },

    #[error("the line is longer than the limit of {limit}")]
    LongLine { limit: Bytes },
    #[error("the row has more than the limit of {limit} cells")]
    ManyCells { limit: usize },
    #[error("there is more than the limit of {limit} of comments and blank lines in a row")]
    LongGap { limit: Bytes },
    #[error("a {rows} × {cols} matrix takes {needed} of memory, and the limit is {limit}")]
    TooLarge { rows: usize, cols: usize, needed: Bytes, limit: Bytes },
    #[error(
        "by its length, the table has {rows} or more rows of {cols} columns, which take {needed} \
         of memory, and the limit is {limit}"
    )]
    LongTable { rows: usize, cols: usize, needed: Bytes, limit: Bytes },
    #[error("the names of the rows take more memory than the limit of {limit}")]
    LongNames { limit: Bytes },
    #[error("the system has no memory for row {row} of the table")]
    NoRoom { row: usize },
    #[error(transparent)]
    Allocation(#[from] AllocationError),

    #[error("the file ends before its {what}")]
    Missing { what: &'static str },
    #[error(
        "a Matrix Market file is UTF-8 text that begins with a banner such as \
         `%%MatrixMarket matrix array real general`, but this one begins with `{found}`"
    )]
    Banner { found: String },
    #[error("unknown {what} `{found}` in the banner; the choices are {}", choices.join(", "))]
    UnknownWord { what: &'static str, found: String, choices: Vec<&'static str> },
    #[error("a `pattern` file has no values, so it cannot be `{word}`")]
    PatternWith { word: &'static str },
    #[error("a {symmetry} matrix must be square, but the size is {rows} × {cols}")]
    NotSquare { symmetry: &'static str, rows: usize, cols: usize },
    #[error("expected {expected}, but the line is `{found}`")]
    Fields { expected: &'static str, found: String },

    #[error("`{found}` is not {expected}")]
    Word { found: String, expected: &'static str },
    #[error("the entry in row {row}, column {col} is NaN, infinite or too large for an f64")]
    NotFinite { row: usize, col: usize },
    #[error("{what} `{found}` is not between 1 and {last}")]
    Index { what: &'static str, found: String, last: usize },
    #[error("the diagonal of a {symmetry} matrix must be {rule}, but in row {row} it is not")]
    Diagonal { symmetry: &'static str, rule: &'static str, row: usize },
    #[error(
        "both ({row}, {col}) and ({col}, {row}) are given, but a {symmetry} file holds one of \
         each pair; if the whole matrix is listed, the banner should say `general`"
    )]
    BothTriangles { symmetry: &'static str, row: usize, col: usize },
    #[error("the file ends after {found} of the {declared} entries that its header calls for")]
    TooFew { declared: u64, found: u64 },
    #[error("there are more entries than the {declared} that the header calls for")]
    TooMany { declared: u64 },

    #[error("the .npy header is not valid: {why}")]
    NpyHeader { why: String },
    #[error("the array's type is {found}; convert it with `astype(float)` or `astype(complex)`")]
    NpyType { found: String },
    #[error("the array has {} dimensions, {shape:?}, and a matrix has at most two", shape.len())]
    NpyShape { shape: Vec<usize> },
    #[error("the header calls for {declared} bytes of data, but the file has {found}")]
    NpyLength { declared: u64, found: u64 },

    #[error(
        "there is no row of numbers near the start; a table is UTF-8 text with commas, \
         semicolons, tabs or spaces between its cells, and this one begins with `{found}`"
    )]
    NoNumbers { found: String },
    #[error("the quote that opens on line {line} is never closed")]
    OpenQuote { line: u64 },
    #[error("the cell in row {row}, column {col} is empty{advice}")]
    EmptyCell { row: usize, col: usize, advice: &'static str },
    #[error("`{found}` in row {row}, column {col} is not a number{advice}")]
    Cell { row: usize, col: usize, found: String, advice: &'static str },
    #[error("row {row} ends at column {found}, but the table ends at column {cols}{advice}")]
    Ragged { row: usize, found: usize, cols: usize, advice: &'static str },
    #[error("the last {what}, `{name}`, is the sum of the others; delete it or rename it")]
    Totals { what: &'static str, name: String },
    #[error("the table is ambiguous: `{text}` {doubt}")]
    Ambiguous { text: String, doubt: Doubt },
    #[error("a table cannot hold a {rows} × {cols} matrix; use .mtx or .npy")]
    EmptyTable { rows: usize, cols: usize },
}

impl Cause {
    /// Whether the message offers a word of a [`Layout`](crate::Layout) as a cure.
    pub fn names_layout(&self) -> bool {
        self.to_string().contains("the layout `")
    }

    pub(crate) fn on_line(self, line: u64) -> Error {
        Error { line: Some(line), ..self.into() }
    }
}

impl From<io::Error> for Cause {
    /// Of all that reads a file, only the decompressor has errors that are not the system's.
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() { Self::Read(error) } else { Self::Gzip(error) }
    }
}

/// The start of some text from a file, short and safe enough to print on a terminal.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut characters = text.chars();
    let mut shown = String::new();
    for character in characters.by_ref().take(LONGEST) {
        match character {
            '\t' => shown.push(' '),
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown.extend(characters.next().map(|_| '…'));
    shown
}
