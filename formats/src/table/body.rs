//! The rows of numbers, gathered within the memory limit.

use tilework_dense::{Matrix, Scalar, c64};

use super::cell::{self, Value};
use super::extras::is_sum;
use super::frame::Frame;
use super::marks::Marks;
use super::records::Record;
use crate::error::excerpt;
use crate::memory::Wanted;
use crate::{AnyMatrix, Bytes, Cause};

pub(super) struct Body {
    pub rows: usize,
    pub cols: usize,
    /// Whether the last cell of each row is the sum of the others, in their real parts.
    pub rows_end_in_sums: bool,
    /// The real parts of the first column, in every row, if there are several columns.
    pub first_column: Vec<f64>,
    /// The cells that are kept, row after row. `im` ends with the last that is complex.
    re: Vec<f64>,
    im: Vec<f64>,
    is_complex: bool,
    wanted: Wanted,
    /// Of real parts, in rows and columns that need not be kept.
    tallies: Vec<Tally>,
    /// What only the advice in errors depends on.
    has_headings: bool,
    separator: char,
}

/// What it takes to tell whether a column ends with its total.
#[derive(Clone, Default)]
struct Tally {
    first: f64,
    last: f64,
    /// The sum of the cells between those, and that of their sizes.
    between: [f64; 2],
}

impl Body {
    pub fn new(frame: &Frame, separator: char, wanted: Wanted) -> Self {
        let (cols, has_headings) = (frame.width - usize::from(frame.has_names), frame.top > 0);
        Self {
            rows: 0,
            cols,
            rows_end_in_sums: true,
            first_column: Vec::new(),
            re: Vec::new(),
            im: Vec::new(),
            is_complex: false,
            wanted,
            tallies: vec![Tally::default(); cols],
            has_headings,
            separator,
        }
    }

    /// Refuses at once a file of `length` bytes whose rows would not fit even if they were twice
    /// as long as the longest of `sample`, and had every digit of an `f64`.
    pub fn check_length(&self, length: u64, sample: &[Record]) -> Result<(), Cause> {
        const FULL_CELL: usize = "-1.234567890123456789e+00,".len();
        let longest = sample.iter().map(|record| record.text.len() + 1).max().unwrap_or(0);
        let (cols, limit) = (self.cols, self.wanted.limit);
        let rows = length as usize / (2 * longest).max(FULL_CELL * cols);
        let needed = self.bytes(rows);
        if needed > limit { Err(Cause::LongTable { rows, cols, needed, limit }) } else { Ok(()) }
    }

    /// What the share of so many rows takes. One without columns must come to an end too.
    fn bytes(&self, rows: usize) -> Bytes {
        let of_matrix =
            if self.is_complex { Bytes::of_matrix::<c64> } else { Bytes::of_matrix::<f64> };
        of_matrix(self.wanted.share[0].count(rows), self.wanted.share[1].count(self.cols).max(1))
    }

    /// Whether the first row is a header is known only at the end, so rows are kept for either case.
    fn keeps(&self, row: usize) -> bool {
        [row, row.saturating_sub(1)].iter().any(|&row| self.wanted.share[0].local(row).is_some())
    }

    /// The sum of a column from row `first` to the last but one, that of the sizes, and the last.
    pub fn above_last(&self, col: usize, first: usize) -> ([f64; 2], f64) {
        let Tally { first: top, last, between: [sum, scale] } = self.tallies[col];
        let top = if first == 0 { top } else { 0.0 };
        ([sum + top, scale + top.abs()], last)
    }

    /// Whether the first column counts from 0 or from 1, in the rows from `first` on.
    pub fn counts_rows(&self, first: usize) -> bool {
        let counts_from = |start| {
            self.first_column[first..].iter().zip(start..).all(|(&x, k): (_, u64)| x == k as f64)
        };
        counts_from(0) || counts_from(1)
    }

    /// Adds the row on `line`, from its cells after the name.
    pub fn push(&mut self, line: u64, cells: &[&str], marks: &mut Marks) -> Result<(), Cause> {
        let (row, cols) = (self.rows + 1, self.cols);
        let is_kept = self.keeps(self.rows);
        self.re.try_reserve(cols).map_err(|_| Cause::NoRoom { row })?;
        self.first_column.try_reserve(1).map_err(|_| Cause::NoRoom { row })?;
        for (col, &text) in (1..=cols).zip(cells) {
            let not_a_number = |advice| Cause::Cell { row, col, found: excerpt(text), advice };
            let value = match cell::value(text) {
                _ if text.is_empty() => return Err(Cause::EmptyCell { row, col }),
                None => return Err(not_a_number(advice(row, col, text, self.has_headings))),
                Some(_) if !marks.admit(line, text) => {
                    return Err(not_a_number(" with the table's decimal mark"));
                }
                Some(Value::Real(x)) => c64::from(x),
                Some(Value::Complex(z)) => {
                    self.is_complex = true;
                    z
                }
            };
            if !value.all_finite() {
                return Err(Cause::NotFinite { row, col });
            }
            self.note(col - 1, value.re);
            if !is_kept || self.wanted.share[1].local(col - 1).is_none() {
                continue;
            }
            if value.im.to_bits() != 0 {
                let more = self.re.len() + 1 - self.im.len();
                self.im.try_reserve(more).map_err(|_| Cause::NoRoom { row })?;
                self.im.resize(self.re.len(), 0.0);
                self.im.push(value.im);
            }
            self.re.push(value.re);
        }
        let found = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        if found != cols {
            let advice = match (self.separator, found, cols) {
                (',', 1, 2) | (',', 2, 1) => {
                    "; one column with decimal commas needs the layout `decimal-comma`"
                }
                _ => "",
            };
            return Err(Cause::Ragged { row, found, cols, advice });
        }
        self.rows_end_in_sums = self.rows_end_in_sums && self.ends_in_sum();
        self.rows = row;
        let (needed, limit) = (self.bytes(row), self.wanted.limit);
        if needed > limit {
            return Err(Cause::TooLarge { rows: row, cols, needed, limit });
        }
        Ok(())
    }

    /// Whether the latest row does.
    fn ends_in_sum(&self) -> bool {
        self.tallies.split_last().is_some_and(|(total, terms)| {
            let add =
                |[sum, scale]: [f64; 2], term: &Tally| [sum + term.last, scale + term.last.abs()];
            is_sum(terms.iter().fold([0.0; 2], add), total.last)
        })
    }

    fn note(&mut self, col: usize, x: f64) {
        let Tally { first, last, between } = &mut self.tallies[col];
        match self.rows {
            0 => *first = x,
            1 => {}
            _ => *between = [between[0] + *last, between[1] + last.abs()],
        }
        *last = x;
        if col == 0 && self.cols > 1 {
            self.first_column.push(x);
        }
    }

    /// The matrix of the rows from `first` on.
    pub fn into_matrix(self, first: usize) -> Result<AnyMatrix, Cause> {
        if self.is_complex {
            self.transposed(first).map(AnyMatrix::Complex)
        } else {
            self.transposed(first).map(AnyMatrix::Real)
        }
    }

    fn transposed<T: Scalar<Real = f64>>(&self, first: usize) -> Result<Matrix<T>, Cause> {
        // A few rows at a time, so that both sides use the whole of each cache line.
        const STRIP: usize = 32;
        let mut a = self.wanted.zeros(self.rows - first, self.cols)?;
        let (kept, cols) = ((0..self.rows).filter(|&row| self.keeps(row)).enumerate(), a.cols());
        let place = |(stored, row): (usize, usize)| {
            Some((stored, self.wanted.share[0].local(row.checked_sub(first)?)?))
        };
        let mut places = kept.filter_map(place).peekable();
        while places.peek().is_some() {
            let strip = Vec::from_iter(places.by_ref().take(STRIP));
            for j in 0..cols {
                for &(stored, i) in &strip {
                    let at = stored * cols + j;
                    a[(i, j)] = T::from_parts(self.re[at], self.im.get(at).copied().unwrap_or(0.0));
                }
            }
        }
        Ok(a)
    }
}

/// The likely cure for a cell that is no number.
fn advice(row: usize, col: usize, text: &str, has_headings: bool) -> &'static str {
    let is_grouped =
        cell::is_digits(&text.replace([',', '.', '-', '\'', ' ', '\u{a0}', '\u{202f}'], ""))
            && !text.ends_with('-');
    match (row, col) {
        _ if is_grouped => "; save the numbers without thousands separators",
        (1, 1) if has_headings => {
            "; if it is a name or a unit, give the layout `row-names` or `skip=N`"
        }
        (1, _) if has_headings => "; below the header, only the first column may hold text",
        (1, 1) => "; if it is a name or a title, give the layout `header`, `row-names` or `skip=N`",
        (1, _) => "; if the row is a header or a title, give the layout `header` or `skip=N`",
        _ => "",
    }
}
