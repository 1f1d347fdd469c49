//! Whether the first column names the rows.

use super::cell::{Kind, counts_from, is_digits};
use super::frame::Frame;
use super::sample::Row;
use crate::{Doubt, Question};

/// What stands above row names in files from R, pandas and spreadsheets.
pub(super) fn is_corner(cell: &str) -> bool {
    matches!(cell, "" | "#" | "Unnamed: 0")
}

/// Whether the first cells are names whatever stands above them: words, or quoted as R quotes the
/// names of rows, even if they are numbers, and no other cell.
pub(super) fn are_evident(body: &[Row]) -> bool {
    let has = |kind| body.iter().any(|row| row.starts_with(kind));
    // A decimal comma is another reason for quotes.
    let is_quoted = |row: &Row| {
        let text = &row.record.text;
        text.starts_with('"') && text.matches('"').count() == 2 && !row.first().contains(',')
    };
    (has(Kind::Word) && !has(Kind::Number)) || body.iter().all(is_quoted)
}

/// Whether any cell from column `from` on is written like `4`.
pub(super) fn has_integers(rows: &[Row], from: usize) -> bool {
    rows.iter().flat_map(|row| row.cells().skip(from)).any(|cell| cell.parse::<i64>().is_ok())
}

impl Frame<'_> {
    /// Whether the first cells are evidently names, or the header leaves their column without one.
    pub fn finds_names(&self) -> Result<bool, Question> {
        let Self { headings, body, width, .. } = *self;
        if width == 1 || are_evident(body) {
            return Ok(width > 1);
        }
        let mut headers = headings.iter().filter(|row| row.spans(width));
        if let Some(header) = headers.next_back() {
            // Below a header that names the column, an empty cell may be in a row of units.
            let is_unnamed = headers.all(|row| is_corner(row.first()));
            if !is_corner(header.first()) || !(is_unnamed || self.counts_rows()) {
                return Ok(false);
            }
            // Numbers with fractions are rarely names.
            let is_name = |row: &Row| !row.starts_with(Kind::Number) || is_digits(row.first());
            let is_clear = is_unnamed && body.iter().all(is_name);
            return if is_clear { Ok(true) } else { Err(header.record.question(Doubt::RowNames)) };
        }
        let header = headings.last().filter(|row| row.spans_all_but_first(width));
        let Some(header) = header.filter(|_| body[0].record.blanks_before == 0) else {
            return Ok(false);
        };
        // Spaces cut any title into cells, and a title is one cell, so neither proves a header.
        let text = &header.record.text;
        let is_cut = text.starts_with('"') || (self.sample.separator != ' ' && !text.contains(' '));
        let is_header = (width > 2 && is_cut) || matches!(header.first(), "V1" | "X1" | "x" | "0");
        match (is_header, self.counts_rows()) {
            (true, true) => Ok(true),
            (_, false) if !is_header || width == 2 => Ok(false),
            _ => Err(header.record.question(Doubt::RowNames)),
        }
    }

    /// Refuses a first column that is headed as an index, and tells whether one counts the rows. A
    /// model may well have such a column.
    pub fn has_index(&self) -> Result<bool, Question> {
        let is_open = self.layout.row_names.is_none() && !self.has_names && self.width > 1;
        if !is_open || !self.body.iter().all(|row| is_digits(row.first())) {
            return Ok(false);
        }
        let header = self.headings.last().filter(|row| row.width() == self.width);
        let name = header.map_or("", Row::first).to_lowercase().replace(' ', "_");
        if ["id", "index", "idx", "row"].contains(&name.as_str()) || name.ends_with("_id") {
            return Err(self.body[0].record.question(Doubt::Index));
        }
        // Two integers count up by chance, as in `1,2,3` above `2,5,1`.
        let blends_in = header.is_none() && has_integers(self.body, 1);
        Ok(self.counts_rows() && (self.body.len() > 2 || !blends_in))
    }

    fn counts_rows(&self) -> bool {
        self.body.len() > 1 && matches!(counts_from(self.body.iter().map(Row::first)), Some(0 | 1))
    }
}
