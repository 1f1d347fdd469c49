//! The first records of a table, cut by the separator that makes most sense of them.

use super::cell::{Kind, is_year, kind};
use super::records::{Record, Records, SEPARATORS, Splitter};
use super::{Decimal, Layout};
use crate::Cause;

const MOST_RECORDS: usize = 200;
/// Long records end the sample at this size, but not before a header and a few rows are in.
const ENOUGH_BYTES: usize = 1 << 20;
const FEWEST_RECORDS: usize = 4;

pub(super) fn take(records: &mut Records) -> Result<Vec<Record>, Cause> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < FEWEST_RECORDS || (sample.len() < MOST_RECORDS && bytes < ENOUGH_BYTES) {
        let Some(record) = records.next()? else { break };
        bytes += record.text.len();
        sample.push(record);
    }
    Ok(sample)
}

/// A record of the sample, as far as the table's shape depends on it.
pub(super) struct Row<'a> {
    pub record: &'a Record,
    /// Of the cells from the first column in use, up to the last one that is filled.
    pub kinds: Vec<Kind>,
    /// How many cells there are from that column on, with the empty ones at the end.
    pub length: usize,
    pub first: String,
    /// Where the cells after the first start, if they are whole numbers that count up by one.
    pub counts_from: Option<u64>,
    /// Whether a cell after the first is written like `4`, and whether one is like `4.0`.
    pub has_bare_integer: bool,
    pub has_point_zero: bool,
    /// Whether all the cells after the first are years.
    pub has_years: bool,
}

impl<'a> Row<'a> {
    pub fn new(record: &'a Record, cells: &[&str]) -> Self {
        let filled = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        let rest = cells.get(1..filled).unwrap_or_default();
        let start = rest.first().and_then(|cell| cell.parse::<u32>().ok()).map(u64::from);
        let counts =
            |&start: &u64| rest.iter().zip(start..).all(|(cell, k)| *cell == k.to_string());
        Self {
            record,
            kinds: cells[..filled].iter().map(|cell| kind(cell)).collect(),
            length: cells.len(),
            first: cells.first().map_or_else(String::new, |&cell| cell.to_owned()),
            counts_from: start.filter(counts),
            has_bare_integer: rest.iter().any(|cell| cell.parse::<i64>().is_ok()),
            has_point_zero: rest.iter().any(|cell| cell.ends_with(".0") || cell.ends_with(",0")),
            has_years: rest.iter().all(|cell| is_year(cell)),
        }
    }

    pub fn width(&self) -> usize {
        self.kinds.len()
    }

    pub fn first_kind(&self) -> Kind {
        self.kinds.first().copied().unwrap_or(Kind::Empty)
    }

    /// Whether there are numbers, and after the first cell no text.
    pub fn is_numeric(&self) -> bool {
        self.kinds.contains(&Kind::Number)
            && self.kinds[1..].iter().all(|kind| matches!(kind, Kind::Number | Kind::Empty))
    }

    pub fn count(&self, of: Kind) -> usize {
        self.kinds.iter().filter(|&&kind| kind == of).count()
    }
}

pub(super) struct Sample<'a> {
    pub splitter: Splitter,
    /// How many columns at the left are empty throughout.
    pub margin: usize,
    pub rows: Vec<Row<'a>>,
}

impl<'a> Sample<'a> {
    pub fn new(records: &'a [Record], layout: Layout) -> Result<Self, Cause> {
        let mut best = Self::cut(records, SEPARATORS[0])?;
        for &separator in &SEPARATORS[1..] {
            let other = Self::cut(records, separator)?;
            if other.merit(layout) > best.merit(layout) {
                best = other;
            }
        }
        Ok(best)
    }

    fn cut(records: &'a [Record], separator: char) -> Result<Self, Cause> {
        let (mut splitter, mut rows) = (Splitter::new(separator), Vec::new());
        let mut margin = None;
        for record in records {
            let first = splitter.cells(&record.text)?.iter().position(|cell| !cell.is_empty());
            margin = margin.into_iter().chain(first).min();
        }
        let margin = margin.unwrap_or(0);
        for record in records {
            let cells = splitter.cells(&record.text)?;
            rows.push(Row::new(record, cells.get(margin..).unwrap_or_default()));
        }
        Ok(Self { splitter, margin, rows })
    }

    /// Rows of numbers count most, then those with a name. Without either, single numbers count,
    /// so that the error is about a cell.
    fn merit(&self, layout: Layout) -> (usize, usize) {
        let of_row = |row: &Row| {
            let text = row.record.text.trim();
            // Unless it is known or quoted, `4,1` is two numbers.
            let hides_separator = row.length + self.margin == 1
                && text.contains(',')
                && !text.starts_with('"')
                && layout.decimal != Some(Decimal::Comma);
            // In `"a" 1,5`, what follows the closing quote is the separator.
            let after_name = text.strip_prefix('"').and_then(|rest| rest.split_once("\" "));
            let cuts_late = self.splitter.separator != ' '
                && after_name.is_some_and(|(name, rest)| {
                    !name.contains('"') && !rest.trim_start().starts_with(SEPARATORS)
                });
            match row.first_kind() {
                _ if !row.is_numeric() || hides_separator || cuts_late => 0,
                Kind::Number | Kind::Empty => 3,
                // With decimal commas, `a 1,5` is named `a`, not `a 1`.
                Kind::Word
                    if (self.splitter.separator, layout.decimal) == (',', Some(Decimal::Comma)) =>
                {
                    1
                }
                Kind::Word => 2,
                Kind::Damaged => 1,
            }
        };
        // `a;1.500,5` has a faulty number, not the name `a;1.500`.
        let is_miscut = |row: &Row| {
            let after_name = row.first.rsplit_once([';', '\t']).map_or("", |(_, rest)| rest);
            !row.record.text.starts_with('"')
                && matches!(kind(after_name), Kind::Number | Kind::Damaged)
        };
        let rows = self.rows.iter().filter(|row| !is_miscut(row));
        match rows.clone().map(of_row).sum() {
            0 => (0, rows.map(|row| row.count(Kind::Number)).sum()),
            merit => (merit, 0),
        }
    }
}
