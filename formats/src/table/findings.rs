//! What the reader of a table tells its user: the choices it made, and those it cannot make.

use std::path::Path;

use crate::Error;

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

/// A doubt that something outside the table may settle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    /// The line that raises it.
    pub line: u64,
    /// The two meanings.
    pub doubt: Doubt,
}

impl Question {
    /// The error for the table at `path`, if nothing does.
    pub fn error(&self, path: &Path) -> Error {
        Error::new(path, Some(self.line), self.doubt.clone())
    }
}

/// A table with two meanings. Each message names the [`Layout`](crate::Layout) words that
/// settle it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Doubt {
    #[error(
        "`{text}` may name the columns or be the first row; \
         give the layout `header` or `no-header`"
    )]
    Header { text: String },
    #[error(
        "`{text}` may be a second header or the first row; \
         give the layout `skip={line}` or `no-header`"
    )]
    SecondHeader { text: String, line: u64 },
    #[error(
        "the header gives the first column no name, so it may name the rows or hold numbers; \
         give the layout `row-names` or `no-row-names`"
    )]
    RowNames,
    #[error(
        "the first column looks like an index, so it may name the rows or hold numbers; \
         give the layout `row-names` or `no-row-names`"
    )]
    Counter,
    #[error(
        "the header has {names} names, but the rows have {cells} cells; \
         if it is only a title, give the layout `skip={line}`"
    )]
    HeaderWidth { names: usize, cells: usize, line: u64 },
    #[error(
        "`{text}` may be one number or two; \
         give the layout `decimal-comma` for one or `decimal-point` for two"
    )]
    OneOrTwo { text: String },
    #[error(
        "`{text}` may be several numbers or one with thousands separators; for several give the \
         layout `decimal-point` or `decimal-comma`, and otherwise save it without the separators"
    )]
    Grouped { text: String },
    #[error(
        "the mark in `{text}` may separate decimals or thousands; for decimals give the layout \
         `{word}`, and otherwise save the numbers without thousands separators"
    )]
    Thousands { text: String, word: &'static str },
}
