//! The ways in which a table can have two meanings.

/// Two meanings of a row or a cell. Each message follows its text, and names the words of a
/// [`Layout`](crate::Layout) that settle it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Doubt {
    #[error("may name the columns or be the first row; give the layout `header` or `no-header`")]
    Header,
    #[error("may be a second header or the first row; give the layout `skip={0}` or `no-header`")]
    SecondHeader(u64),
    #[error("gives the first column no name, so {NAMES_OR_NUMBERS}")]
    RowNames,
    #[error("begins with what looks like an index, so {NAMES_OR_NUMBERS}")]
    Index,
    #[error(
        "does not fit: the header has {names} names, but the rows have {cells} cells; \
         if it is only a title, give the layout `skip={line}`"
    )]
    HeaderWidth { names: usize, cells: usize, line: u64 },
    #[error("may be a comment or a row; delete it, or put its name in quotes")]
    Comment,
    #[error(
        "may be one number or two; \
         give the layout `decimal-comma` for one or `decimal-point` for two"
    )]
    OneOrTwo,
    #[error(
        "may be several numbers or one with thousands separators; for several give the \
         layout `decimal-point` or `decimal-comma`, and otherwise save it without the separators"
    )]
    Grouped,
    #[error(
        "has a mark that may separate decimals or thousands; for decimals give the layout \
         `{word}`, and otherwise save the numbers without thousands separators"
    )]
    Thousands { word: &'static str },
}

const NAMES_OR_NUMBERS: &str = "that column may name the rows or hold numbers; \
    give the layout `row-names` or `no-row-names`";
