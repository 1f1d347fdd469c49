//! Which rows are titles and headers.
//!
//! Only text that no fault of one cell could produce is skipped. Whatever else comes before the
//! numbers is taken for a row of them, so that its fault is reported.

use super::cell::{Kind, counts_from, is_digits, is_year};
use super::frame::{FirstRow, Frame};
use super::row_names::{self, has_integers};
use super::sample::Row;
use crate::{Doubt, Question};

impl Frame<'_> {
    pub fn skip_headings(&mut self) -> Result<(), Question> {
        // A row without a filled cell is a gap if a heading follows, and else a missing number.
        let above = self.body.iter().take_while(|row| row.width() == 0 || self.is_text(row));
        let last = self.body[..above.count()].iter().rposition(|row| row.width() > 0);
        self.skip(last.map_or(0, |last| last + 1));
        let is_header = |row: &Row| row.spans(self.width) || row.spans_all_but_first(self.width);
        let has_header_of_numbers = match self.layout.header {
            Some(true) if self.headings.iter().any(is_header) => {
                self.header().is_none() && self.has_years()
            }
            Some(given) => given,
            None => !self.has_header() && self.has_corner()?,
        };
        self.skip(usize::from(has_header_of_numbers).min(self.body.len()));
        Ok(())
    }

    fn is_text(&self, row: &Row) -> bool {
        let words = row.count(Kind::Word);
        let figures = row.count(Kind::Number) + row.count(Kind::Damaged);
        let name = usize::from(self.has_names && row.starts_with(Kind::Word));
        // `Rows,3` above a wider table is a remark, unless it could be a named row cut short.
        let is_remark = row.width() != self.width && !(self.has_names && row.is_numeric());
        row.kinds.iter().find(|&&kind| kind != Kind::Empty) == Some(&Kind::Word)
            && (figures == 0 || is_remark || words - name > figures)
    }

    /// Whether any heading names the columns. Above two, a single cell is more often a title.
    fn has_header(&self) -> bool {
        let is_from_r =
            |row: &Row| row.spans_all_but_first(self.width) && row.starts_with(Kind::Word);
        self.headings.iter().any(|row| row.spans(self.width) || (self.width > 2 && is_from_r(row)))
    }

    /// Whether the first row is a header of numbers with nothing above the row names: `,0,1,2`
    /// from pandas, `,2019,2020`, or `"1" "2"` from R.
    fn has_corner(&self) -> Result<bool, Question> {
        if self.body.len() < 2 || self.width < 2 {
            return Ok(false);
        }
        let (first, rest) = (&self.body[0], &self.body[1..]);
        let are_names = self.layout.row_names.unwrap_or(row_names::are_evident(rest));
        let index = counts_from(rest.iter().map(Row::first));
        if first.spans_all_but_first(self.width) {
            let is_indexed = counts_from(first.cells()) == Some(0) && index == Some(0);
            let is_proven = self.width > 2 || first.record.text.starts_with(' ');
            return Ok((are_names && !first.starts_with(Kind::Word)) || (is_indexed && is_proven));
        }
        // pandas, after its rows were sorted or picked.
        let is_shuffled = rest.iter().all(|row| is_digits(row.first())) && !has_integers(rest, 1);
        match counts_from(first.cells().skip(1)) {
            _ if !first.spans(self.width) || !row_names::is_corner(first.first()) => Ok(false),
            _ if are_names || (index == Some(0) && rest.len() > 1) => Ok(true),
            labels @ Some(0 | 1) if labels == index => Ok(true),
            Some(0) if is_shuffled => Ok(true),
            Some(0) => Err(first.record.question(Doubt::Header)),
            _ => Ok(false),
        }
    }

    /// A column that has a name is part of the table, even if it has no numbers.
    pub fn fit_header(&mut self) -> Result<(), Question> {
        let Some(header @ Row { record, .. }) = self.headings.last() else { return Ok(()) };
        let (names, cells) = (header.width(), self.width);
        let is_title = names == 1 || self.sample.separator == ' ' || record.text.contains(' ');
        let is_header = !is_title && header.spans(header.length) && header.count(Kind::Number) == 0;
        let fits = names == cells || names + 1 == cells;
        if names > cells && self.body.iter().all(|row| row.length >= names) {
            self.width = names;
        } else if is_header && !fits && self.body[0].record.blanks_before == 0 {
            return Err(record.question(Doubt::HeaderWidth { names, cells, line: record.line }));
        }
        Ok(())
    }

    /// Judges a first row that counts up, as the labels of pandas do, or that has years.
    pub fn settle_first_row(&mut self) {
        let (from, rows, cols) = (usize::from(self.has_names), self.body.len(), self.cols());
        if self.layout.header.is_some() || rows < 2 || !self.body[0].spans(self.width) {
            return;
        }
        let (first, rest) = (&self.body[0], &self.body[1..]);
        let start = counts_from(first.cells().skip(from)).filter(|_| !self.has_header());
        // Labels count from 0, or through years if the rows have names.
        let counts_years = self.has_names && cols > 1 && matches!(start, Some(1900..2100));
        let are_labels = start == Some(0) || counts_years;
        // They stand out above rows without integers, and more so above `4.0`, as from pandas.
        let stands_out = start.is_some() && !has_integers(rest, from);
        let mut cells = rest.iter().flat_map(|row| row.cells().skip(from));
        let has_point_zero = cells.any(|cell| cell.ends_with(".0") || cell.ends_with(",0"));
        // Many a vector starts with 0, and a vector one row too long does not go unnoticed.
        if are_labels && stands_out && (cols > 1 || has_point_zero) {
            let is_square = self.sample.is_whole && rows == cols;
            match (is_square, self.width) {
                _ if has_point_zero || rows == cols + 1 => self.skip(1),
                (false, _) if cols > 2 => self.skip(1),
                (true, 3..) => self.first_row = FirstRow::Open(Doubt::Header),
                _ => self.first_row = FirstRow::NumbersIfSquare,
            }
        } else if self.has_years() {
            let second = self.header().map(|_| Doubt::SecondHeader(first.record.line));
            self.first_row = FirstRow::Open(second.unwrap_or(Doubt::Header));
        } else if (are_labels && cols > 1) || (stands_out && self.width > 2) {
            self.first_row = FirstRow::NumbersIfSquare;
        }
    }

    /// Whether the first row has nothing but years beside its name, unlike most of the others.
    fn has_years(&self) -> bool {
        let from = usize::from(self.has_names);
        let are_years = |row: &&Row| row.width() > from && row.cells().skip(from).all(is_year);
        self.body.split_first().is_some_and(|(first, rest)| {
            are_years(&first) && 2 * rest.iter().filter(are_years).count() < rest.len()
        })
    }
}
