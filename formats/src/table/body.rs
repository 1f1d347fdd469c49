//! The rows of numbers, gathered within the memory limit.

use tilework_dense::{Matrix, Scalar, c64};

use super::decimal_mark::DecimalMark;
use super::frame::{FirstRow, Frame};
use super::layout::Decimal;
use super::records::Record;
use super::totals::{self, Totals};
use super::{cell, one_column};
use crate::share::Share;
use crate::{AnyMatrix, Bytes, Cause, Doubt, Error, Note, Reading, excerpt, number};

/// The bytes of row names that are kept under any memory limit.
const NAMES_ALWAYS_KEPT: u64 = 1 << 20;

pub(super) struct Body<'a> {
    frame: &'a Frame<'a>,
    share: Share,
    rows: usize,
    /// The cells of the share, row after row. `im` is empty until one of the table's is complex.
    re: Vec<f64>,
    im: Vec<f64>,
    is_complex: bool,
    /// What is known of it before the end.
    reading: Reading,
    last_line: u64,
    blank_rows: u64,
    mark: DecimalMark,
    totals: Totals,
}

impl<'a> Body<'a> {
    pub fn new(frame: &'a Frame, share: Share) -> Self {
        let (first, separator) = (frame.body[0].record, frame.sample.separator);
        let header = frame.header().into_iter().flat_map(|row| row.cells());
        let reading = Reading {
            notes: frame.notes(),
            column_names: Vec::from_iter(header.skip(frame.has_names.into())).join("\n"),
            may_be_one_column: frame.one_column_doubt().map(|doubt| first.question(doubt)),
            has_semicolons: separator == ';' && first.text.contains(';'),
            ..Reading::default()
        };
        Self {
            frame,
            share,
            rows: 0,
            re: Vec::new(),
            im: Vec::new(),
            is_complex: false,
            reading,
            last_line: 0,
            blank_rows: 0,
            mark: DecimalMark::new(frame.layout.decimal, separator),
            totals: Totals::new(frame.cols()),
        }
    }

    /// Refuses at once a file of `length` bytes whose rows would not fit even if they were twice
    /// as long as the longest of `sample`, and had every digit of an `f64`.
    pub fn check_length(&self, length: u64, sample: &[Record]) -> Result<(), Cause> {
        const FULL_CELL: usize = "-1.234567890123456789e+00,".len();
        let longest = sample.iter().map(|record| record.text.len() + 1).max().unwrap_or(0);
        let (cols, limit) = (self.frame.cols(), self.share.memory_limit);
        let rows = length as usize / (2 * longest).max(FULL_CELL * cols);
        let needed = self.bytes(rows);
        if needed > limit { Err(Cause::LongTable { rows, cols, needed, limit }) } else { Ok(()) }
    }

    /// What the share of so many rows takes. One without columns must come to an end too.
    fn bytes(&self, rows: usize) -> Bytes {
        let parts = self.share.cols.count(self.frame.cols()).max(1) << usize::from(self.is_complex);
        Bytes::of_matrix::<f64>(self.share.rows.count(rows), parts)
    }

    pub fn push(&mut self, record: &Record, cells: &[&str]) -> Result<(), Error> {
        let (margin, cells) = cells.split_at(self.frame.sample.margin.min(cells.len()));
        if !cell::filled(margin).is_empty() {
            let (expected, found) = ("an empty cell first", excerpt(&record.text));
            return Err(Cause::Fields { expected, found }.on_line(record.line));
        }
        self.blank_rows += if self.rows > 0 { record.blanks_before } else { 0 };
        self.reading.may_be_one_column.take_if(|_| !one_column::is_one_number(&record.text));
        (self.rows, self.last_line) = (self.rows + 1, record.line);
        let (name, cells) = cells.split_at(usize::from(self.frame.has_names).min(cells.len()));
        let stored = self.parse(cells).and_then(|values| self.store(name.first(), &values));
        stored.map_err(|cause| cause.on_line(record.line))
    }

    fn parse(&mut self, cells: &[&str]) -> Result<Vec<c64>, Cause> {
        let (row, cols) = (self.rows, self.frame.cols());
        let mut values = Vec::with_capacity(cols);
        for (col, &text) in (1..=cols).zip(cells) {
            let advice = || advice(row, col, text, self.frame);
            let not_a_number = |advice| Cause::Cell { row, col, found: excerpt(text), advice };
            values.push(match cell::value(text) {
                None if text.is_empty() => {
                    return Err(Cause::EmptyCell { row, col, advice: advice() });
                }
                None => return Err(not_a_number(advice())),
                Some(_) if !self.mark.admit(self.last_line, text) => {
                    return Err(not_a_number(" with the table's decimal mark"));
                }
                Some(value) if !value.all_finite() => return Err(Cause::NotFinite { row, col }),
                Some(value) => value,
            });
            self.is_complex |= number::is_complex(text);
        }
        let found = cell::filled(cells).len();
        let advice = match (self.frame.sample.separator, found, cols) {
            (',', 1, 2) | (',', 2, 1) => {
                "; one column with decimal commas needs the layout `decimal-comma`"
            }
            _ => "",
        };
        if found == cols { Ok(values) } else { Err(Cause::Ragged { row, found, cols, advice }) }
    }

    fn store(&mut self, name: Option<&&str>, values: &[c64]) -> Result<(), Cause> {
        let (rows, cols, limit) = (self.rows, values.len(), self.share.memory_limit);
        let (needed, no_room) = (self.bytes(rows), |_| Cause::NoRoom { row: rows });
        if needed > limit {
            return Err(Cause::TooLarge { rows, cols, needed, limit });
        }
        let Reading { row_names, first_column, .. } = &mut self.reading;
        if row_names.len() as u64 > limit.0.max(NAMES_ALWAYS_KEPT) {
            return Err(Cause::LongNames { limit });
        }
        if let Some(name) = name {
            row_names.try_reserve(name.len() + 1).map_err(no_room)?;
            row_names.extend([name, "\n"]);
        }
        if cols > 1 {
            first_column.try_reserve(1).map_err(no_room)?;
            first_column.push(values[0].re);
        }
        self.totals.add(values);
        let is_kept = self.share.rows.local(rows - 1).is_some();
        let kept = (0..cols).filter(|&j| is_kept && self.share.cols.local(j).is_some());
        if self.is_complex {
            self.im.try_reserve(self.re.len() + cols - self.im.len()).map_err(no_room)?;
            self.im.resize(self.re.len(), 0.0);
            self.im.extend(kept.clone().map(|j| values[j].im));
        }
        self.re.try_reserve(cols).map_err(no_room)?;
        self.re.extend(kept.map(|j| values[j].re));
        Ok(())
    }

    /// Judges what only the whole table shows.
    pub fn finish(mut self) -> Result<Reading, Error> {
        let (frame, rows, cols) = (self.frame, self.rows, self.frame.cols());
        let (first, mut reading) = (frame.body[0].record, std::mem::take(&mut self.reading));
        let Reading { notes, row_names, column_names, first_column, may_have_header, .. } =
            &mut reading;
        match &frame.first_row {
            FirstRow::Numbers => {}
            FirstRow::NumbersIfSquare if rows == cols => {
                notes.push(Note::NotAHeader { line: first.line, text: excerpt(&first.text) });
            }
            FirstRow::NumbersIfSquare => return Err(first.question(Doubt::Header).into()),
            FirstRow::Open(doubt) => *may_have_header = Some(first.question(doubt.clone())),
        }
        if frame.has_index()? && first_column.is_sorted_by(|x, next| x + 1.0 == *next) {
            if cols == rows + 1 {
                return Err(first.question(Doubt::Index).into());
            }
            notes.push(Note::Counter);
        }
        if rows > 2 && self.totals.last_row_is_sum {
            totals::check_name("row", row_names).map_err(|cause| cause.on_line(self.last_line))?;
        }
        if cols > 2 && self.totals.last_column_is_sum {
            totals::check_name("column", column_names)
                .map_err(|cause| cause.on_line(first.line))?;
        }
        self.mark.unproven.take().map_or(Ok(()), Err)?;
        notes.extend((self.mark.known == Some(Decimal::Comma)).then_some(Note::DecimalCommas));
        notes.extend((self.blank_rows > 0).then_some(Note::BlankRows { count: self.blank_rows }));
        let matrix = match self.is_complex {
            true => AnyMatrix::Complex(self.matrix()?),
            false => AnyMatrix::Real(self.matrix()?),
        };
        Ok(Reading { matrix, shape: (rows, cols), ..reading })
    }

    fn matrix<T: Scalar<Real = f64>>(&self) -> Result<Matrix<T>, Cause> {
        // A few rows at a time, so that both sides use the whole of each cache line.
        const STRIP: usize = 32;
        let mut a = self.share.zeros(self.rows, self.frame.cols())?;
        let (rows, cols) = (a.rows(), a.cols());
        for top in (0..rows).step_by(STRIP) {
            for j in 0..cols {
                for i in top..rows.min(top + STRIP) {
                    let im = if T::IS_COMPLEX { self.im[i * cols + j] } else { 0.0 };
                    a[(i, j)] = T::from_parts(self.re[i * cols + j], im);
                }
            }
        }
        Ok(a)
    }
}

/// The likely cure for a cell that is no number.
fn advice(row: usize, col: usize, text: &str, frame: &Frame) -> &'static str {
    let digits = text.replace([',', '.', '-', '\'', ' ', '\u{a0}', '\u{202f}'], "");
    let has_headings = !frame.headings.is_empty();
    match (row, col) {
        // That is also what stands above row names.
        (1, 1) if text.is_empty() => "; if that row labels the columns, give the layout `header`",
        _ if text.is_empty() => "",
        _ if cell::is_digits(&digits) && !text.ends_with('-') => {
            "; save the numbers without thousands separators"
        }
        (1, 1) if has_headings => {
            "; if it is a name or a unit, give the layout `row-names` or `skip=N`"
        }
        (1, _) if has_headings => "; below the header, only the first column may hold text",
        (1, 1) => "; if it is a name or a title, give the layout `header`, `row-names` or `skip=N`",
        (1, _) => "; if the row is a header or a title, give the layout `header` or `skip=N`",
        _ => "",
    }
}
