//! Numbers that may not belong to the matrix: a column that counts the rows, and a row of totals.

use super::body::Body;
use super::cell::is_digits;
use super::frame::Frame;
use super::sample::Sample;
use super::{Doubt, Note};
use crate::Cause;
use crate::error::excerpt;

/// A first column of `0`, `1`, … or `1`, `2`, … that nothing marks as row names.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    /// Its header calls it an index.
    is_named_so: bool,
    /// Nothing but its values sets it apart: there is no header, and other cells are integers too.
    blends_in: bool,
}

impl Counter {
    /// Present if the first column is written as counts are. Its values are checked later.
    pub fn suspect(sample: &Sample, frame: &Frame) -> Option<Self> {
        let (headings, rows) = sample.rows.split_at(frame.top);
        let header = headings.last().filter(|row| row.width() == frame.width);
        let is_index = |name: &str| ["id", "index", "idx", "row"].contains(&&*name.to_lowercase());
        let is_possible = !frame.has_names && frame.width > 1;
        (is_possible && rows.iter().all(|row| is_digits(&row.first))).then(|| Self {
            is_named_so: header.is_some_and(|row| is_index(&row.first)),
            blends_in: header.is_none() && rows.iter().any(|row| row.has_bare_integer),
        })
    }

    /// A model may well have such a column, so it stops the reading only if its name, or a square
    /// matrix beside it, speaks against it.
    pub fn judge(self, body: &Body, first: usize) -> Result<Option<Note>, Doubt> {
        let rows = body.rows - first;
        // Two integers count up by chance, as in `1,2,3` above `2,5,1`.
        let fewest = if self.blends_in { 3 } else { 2 };
        if rows < fewest || !body.counts_rows(first) {
            Ok(None)
        } else if self.is_named_so || body.cols == rows + 1 {
            Err(Doubt::Counter)
        } else {
            Ok(Some(Note::Counter))
        }
    }
}

/// Refuses a last row that is called a total and is one. The name alone may be an equation's.
pub(super) fn check_totals(body: &Body, first: usize, last_name: &str) -> Result<(), Cause> {
    /// A spreadsheet saves its cells as they are displayed.
    const ROUNDING: f64 = 1e-3;
    let is_label = |word: &str| ["total", "totals", "sum", "all"].contains(&&*word.to_lowercase());
    let terms = (body.rows - first).saturating_sub(1);
    let adds_up = |col| {
        let ([sum, scale], last) = body.above_last(col, first);
        (last - sum).abs() <= ROUNDING * scale
    };
    let is_called_so = last_name.split(|c: char| !c.is_alphabetic()).any(is_label);
    if is_called_so && terms > 1 && (0..body.cols).all(adds_up) {
        return Err(Cause::Totals { name: excerpt(last_name) });
    }
    Ok(())
}
