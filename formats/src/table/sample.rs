//! The first records of a table, cut by the separator that makes most sense of them.

use std::cmp::Reverse;

use super::cell::{self, Kind};
use super::layout::{Decimal, Layout};
use super::records::{Record, Records, SEPARATORS, Splitter};
use crate::{Cause, Error};

const MOST_RECORDS: usize = 200;
/// Long records end the sample at this size, but not before a header and a few rows are in.
const ENOUGH_BYTES: usize = 1 << 20;
const FEWEST_RECORDS: usize = 4;

pub(super) fn take(records: &mut Records) -> Result<Vec<Record>, Error> {
    let mut sample = Vec::new();
    while has_room(&sample)
        && let Some(record) = records.next()?
    {
        sample.push(record);
    }
    if sample.is_empty() {
        return Err(Cause::Missing { what: "first row of numbers" }.into());
    }
    Ok(sample)
}

fn has_room(sample: &[Record]) -> bool {
    let bytes: usize = sample.iter().map(|record| record.text.len()).sum();
    sample.len() < FEWEST_RECORDS || (sample.len() < MOST_RECORDS && bytes < ENOUGH_BYTES)
}

/// The cells of a record, from the first column in use up to the last one that is filled.
pub(super) struct Row<'a> {
    pub record: &'a Record,
    /// One a line, since a string for each would take many times the memory.
    cells: String,
    pub kinds: Vec<Kind>,
    /// How many cells there are with the empty ones at the end.
    pub length: usize,
}

impl<'a> Row<'a> {
    pub fn new(record: &'a Record, cells: &[&str]) -> Self {
        let filled = cell::filled(cells);
        let kinds = filled.iter().map(|text| cell::kind(text)).collect();
        Self { record, cells: filled.join("\n"), kinds, length: cells.len() }
    }

    pub fn cells(&self) -> std::str::Lines<'_> {
        self.cells.lines()
    }

    pub fn first(&self) -> &str {
        self.cells().next().unwrap_or_default()
    }

    pub fn width(&self) -> usize {
        self.kinds.len()
    }

    pub fn starts_with(&self, kind: Kind) -> bool {
        self.kinds.first() == Some(&kind)
    }

    pub fn count(&self, of: Kind) -> usize {
        self.kinds.iter().filter(|&&kind| kind == of).count()
    }

    /// Whether there are numbers, and after the first cell no text.
    pub fn is_numeric(&self) -> bool {
        self.kinds.contains(&Kind::Number)
            && self.kinds[1..].iter().all(|kind| matches!(kind, Kind::Number | Kind::Empty))
    }

    /// Whether it has `width` cells, all filled but perhaps the first.
    pub fn spans(&self, width: usize) -> bool {
        width > 0 && self.width() == width && !self.kinds[1..].contains(&Kind::Empty)
    }

    /// Whether it could be the header of R's `write.table`, which has no cell above the row names.
    pub fn spans_all_but_first(&self, width: usize) -> bool {
        self.spans(width - 1) && self.length == width - 1 && !self.starts_with(Kind::Empty)
    }
}

pub(super) struct Sample<'a> {
    pub separator: char,
    /// How many columns at the left are empty throughout.
    pub margin: usize,
    pub rows: Vec<Row<'a>>,
    /// Whether the table has no more records.
    pub is_whole: bool,
}

impl<'a> Sample<'a> {
    pub fn new(records: &'a [Record], layout: Layout) -> Result<Self, Error> {
        let cuts = SEPARATORS.iter().map(|&separator| Self::cut(records, separator));
        let cuts = cuts.collect::<Result<Vec<_>, _>>()?.into_iter();
        Ok(cuts.min_by_key(|cut| Reverse(cut.score(layout))).expect("there are separators"))
    }

    fn cut(records: &'a [Record], separator: char) -> Result<Self, Error> {
        let (mut splitter, mut rows, mut margin) = (Splitter::new(separator), Vec::new(), None);
        for record in records {
            let first = splitter.cells(record)?.iter().position(|cell| !cell.is_empty());
            margin = margin.into_iter().chain(first).min();
        }
        let margin = margin.unwrap_or(0);
        for record in records {
            rows.push(Row::new(record, splitter.cells(record)?.get(margin..).unwrap_or_default()));
        }
        Ok(Self { separator, margin, rows, is_whole: has_room(records) })
    }

    /// Rows of numbers count most, then those with a name. Without either, single numbers count,
    /// so that the error is about a cell.
    fn score(&self, layout: Layout) -> (usize, usize) {
        // `a;1.500,5` has a faulty number, not the name `a;1.500`.
        let is_miscut = |row: &Row| {
            let after_name = row.first().rsplit_once([';', '\t']).map_or("", |(_, rest)| rest);
            !row.record.text.starts_with('"')
                && matches!(cell::kind(after_name), Kind::Number | Kind::Damaged)
        };
        let rows = self.rows.iter().filter(|row| !is_miscut(row));
        match rows.clone().map(|row| self.row_score(row, layout)).sum() {
            0 => (0, rows.map(|row| row.count(Kind::Number)).sum()),
            score => (score, 0),
        }
    }

    fn row_score(&self, row: &Row, layout: Layout) -> usize {
        let text = row.record.text.trim();
        let has_decimal_commas = layout.decimal == Some(Decimal::Comma);
        // Unless it is known or quoted, `4,1` is two numbers.
        let is_one_cell = row.length + self.margin == 1 && !text.starts_with('"');
        let hides_separator = is_one_cell && text.contains(',') && !has_decimal_commas;
        // In `"a" 1,5`, what follows the closing quote is the separator.
        let after_name = text.strip_prefix('"').and_then(|rest| rest.split_once("\" "));
        let has_spaces = after_name.is_some_and(|(name, rest)| {
            !name.contains('"') && !rest.trim_start().starts_with(SEPARATORS)
        });
        if !row.is_numeric() || hides_separator || (has_spaces && self.separator != ' ') {
            return 0;
        }
        match row.kinds[0] {
            Kind::Number | Kind::Empty => 3,
            // With decimal commas, `a 1,5` is named `a`, not `a 1`.
            Kind::Word if self.separator == ',' && has_decimal_commas => 1,
            Kind::Word => 2,
            Kind::Damaged => 1,
        }
    }
}
