//! The Matrix Market exchange format.

mod entries;
mod header;
mod writer;

use crate::error::excerpt;
use crate::lines::Lines;
use crate::memory::Wanted;
use crate::{AnyMatrix, Cause, Reading};
use header::{Field, Header};

pub(crate) use header::is_banner;
pub(crate) use writer::write;

const COMMENT: Option<char> = Some('%');

pub(crate) fn read(lines: &mut Lines, wanted: Wanted) -> Result<Reading, Cause> {
    let header = Header::read(lines)?;
    let matrix = match header.field {
        Field::Complex => AnyMatrix::Complex(entries::read(lines, &header, wanted)?),
        _ => AnyMatrix::Real(entries::read(lines, &header, wanted)?),
    };
    Ok(Reading::of(matrix, (header.rows, header.cols)))
}

/// The words of a line that must have exactly `count`, followed by empty ones.
fn words<'a>(line: &'a str, count: usize, expected: &'static str) -> Result<[&'a str; 5], Cause> {
    let mut rest = line.split_whitespace();
    let mut words = [""; 5];
    words[..count].fill_with(|| rest.next().unwrap_or(""));
    if words[count - 1].is_empty() || rest.next().is_some() {
        return Err(Cause::Fields { expected, found: excerpt(line) });
    }
    Ok(words)
}
