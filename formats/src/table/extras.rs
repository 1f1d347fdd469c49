//! Numbers that may not belong to the matrix: an index, and totals.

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
        let is_index =
            |name: &str| ["id", "index", "idx", "row"].contains(&name) || name.ends_with("_id");
        let is_possible = !frame.has_names && frame.width > 1;
        (is_possible && rows.iter().all(|row| is_digits(&row.first))).then(|| Self {
            is_named_so: header
                .is_some_and(|row| is_index(&row.first.to_lowercase().replace(' ', "_"))),
            blends_in: header.is_none() && rows.iter().any(|row| row.has_bare_integer),
        })
    }

    /// A model may well have such a column, so it stops the reading only if its name, or a square
    /// matrix beside it, speaks against it.
    pub fn judge(self, body: &Body, first: usize) -> Result<Option<Note>, Doubt> {
        let rows = body.rows - first;
        // Two integers count up by chance, as in `1,2,3` above `2,5,1`.
        let fewest = if self.blends_in { 3 } else { 2 };
        let counts = rows >= fewest && body.counts_rows(first);
        if self.is_named_so || (counts && body.cols == rows + 1) {
            return Err(Doubt::Counter);
        }
        Ok(counts.then_some(Note::Counter))
    }
}

/// Refuses a last row that is called a total and is one. The name alone may be an equation's.
pub(super) fn check_last_row(body: &Body, first: usize, name: &str) -> Result<(), Cause> {
    let terms = (body.rows - first).saturating_sub(1);
    let adds_up = |col| {
        let (above, last) = body.above_last(col, first);
        is_sum(above, last)
    };
    if is_total(name) && terms > 1 && (0..body.cols).all(adds_up) {
        return Err(Cause::Totals { what: "row", name: excerpt(name) });
    }
    Ok(())
}

/// The same for the last column.
pub(super) fn check_last_column(body: &Body, name: &str) -> Result<(), Cause> {
    if is_total(name) && body.cols > 2 && body.rows_end_in_sums {
        return Err(Cause::Totals { what: "column", name: excerpt(name) });
    }
    Ok(())
}

fn is_total(name: &str) -> bool {
    let is_label = |word: &str| ["total", "totals", "sum", "all"].contains(&&*word.to_lowercase());
    name.split(|c: char| !c.is_alphabetic()).any(is_label)
}

/// Whether `cell` is a sum, given that and the sum of its terms' sizes.
pub(super) fn is_sum([sum, scale]: [f64; 2], cell: f64) -> bool {
    /// A spreadsheet saves its cells as they are displayed.
    const ROUNDING: f64 = 1e-3;
    (cell - sum).abs() <= ROUNDING * scale
}
