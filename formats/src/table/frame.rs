//! Where the numbers are: below the titles and headers, and right of the row names.

use super::cell::Kind;
use super::layout::Layout;
use super::sample::{Row, Sample};
use crate::{Cause, Doubt, Error, Note, excerpt};

/// How many of the lines above the numbers are quoted in notes.
const MOST_HEADINGS_SHOWN: usize = 5;

pub(super) struct Frame<'a> {
    pub sample: &'a Sample<'a>,
    pub layout: Layout,
    /// The rows of the sample above the numbers, and the others.
    pub headings: &'a [Row<'a>],
    pub body: &'a [Row<'a>],
    /// The cells of a row, its name included.
    pub width: usize,
    pub has_names: bool,
    pub first_row: FirstRow,
}

/// What the first row of the body is.
pub(super) enum FirstRow {
    Numbers,
    /// Numbers if that makes the matrix square, and else ambiguous.
    NumbersIfSquare,
    /// Numbers or a header: the other file of a system may tell.
    Open(Doubt),
}

impl<'a> Frame<'a> {
    pub fn new(sample: &'a Sample, layout: Layout) -> Result<Self, Error> {
        let rows = &sample.rows[..];
        let no_numbers = || {
            let record = rows[0].record;
            Cause::NoNumbers { found: excerpt(&record.text) }.on_line(record.line)
        };
        let width = usual_width(rows).ok_or_else(no_numbers)?;
        // A first guess at the names, which is enough to tell the headings.
        let last = rows.iter().rfind(|row| row.is_numeric() && row.width() == width);
        let has_names =
            layout.row_names.unwrap_or(last.is_some_and(|row| row.starts_with(Kind::Word)));
        let first_row = FirstRow::Numbers;
        let mut frame =
            Self { sample, layout, headings: &[], body: rows, width, has_names, first_row };
        frame.skip_headings()?;
        if frame.body.is_empty() {
            return Err(no_numbers());
        }
        frame.check_one_column()?;
        frame.has_names = layout.row_names.map_or_else(|| frame.finds_names(), Ok)?;
        frame.fit_header()?;
        if frame.cols() == 0 {
            return Err(no_numbers());
        }
        frame.settle_first_row();
        Ok(frame)
    }

    /// Makes headings of the first rows of the body.
    pub fn skip(&mut self, rows: usize) {
        (self.headings, self.body) = self.sample.rows.split_at(self.headings.len() + rows);
    }

    /// The columns of the matrix.
    pub fn cols(&self) -> usize {
        self.width - usize::from(self.has_names)
    }

    /// The row above the numbers, if it has a cell for each column.
    pub fn header(&self) -> Option<&'a Row<'a>> {
        self.headings.last().filter(|row| row.spans(self.width))
    }

    /// Notes on what is left out.
    pub fn notes(&self) -> Vec<Note> {
        // The last are shown, since a row of numbers taken for a heading would be among them.
        let hidden = self.headings.len().saturating_sub(MOST_HEADINGS_SHOWN);
        let mut notes = Vec::new();
        for Row { record, .. } in &self.headings[hidden..] {
            notes.push(Note::Heading { line: record.line, text: excerpt(&record.text) });
        }
        notes.extend((hidden > 0).then_some(Note::MoreHeadings { count: hidden }));
        let first = excerpt(self.body[0].first());
        notes.extend(self.has_names.then_some(Note::RowNames { first }));
        let count = self.sample.margin + self.body[0].length.saturating_sub(self.width);
        notes.extend((count > 0).then_some(Note::EmptyColumns { count }));
        notes
    }
}

/// The most common width of the rows of numbers, or else of rows that have any. Of equals it is
/// the greatest, since cells go missing more often than they appear.
fn usual_width(rows: &[Row]) -> Option<usize> {
    let among = |is_counted: fn(&Row) -> bool| {
        let widths: Vec<_> = rows.iter().filter(|row| is_counted(row)).map(Row::width).collect();
        let frequency = |width| widths.iter().filter(|&&other| other == width).count();
        widths.iter().copied().max_by_key(|&width| (frequency(width), width))
    };
    among(|row| row.is_numeric()).or_else(|| among(|row| row.count(Kind::Number) > 0))
}
