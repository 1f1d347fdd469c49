//! What A and B together say of tables that have two meanings on their own.

use tilework::c64;
use tilework_formats::{AnyMatrix, Decimal, Doubt, Note, Question, Reading};

use super::Input;
use crate::Failure;

/// A file, and what was read from it.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub input: Input<'a>,
    pub reading: &'a Reading,
}

impl Table<'_> {
    pub fn ask(self, question: &Question) -> Failure {
        self.input.failure(question.error(self.input.path))
    }

    fn rows(self) -> usize {
        self.reading.shape.0
    }

    fn is_square(self) -> bool {
        self.rows() == self.reading.shape.1
    }

    fn shows_decimal_commas(self) -> bool {
        self.reading.has_semicolons
            || self.reading.notes.contains(&Note::DecimalCommas)
            || self.input.layout.is_some_and(|layout| layout.decimal == Some(Decimal::Comma))
    }

    /// Whether it is a column that begins with `0`, as one from pandas does.
    fn may_have_pandas_header(self) -> bool {
        let is_unsaid = self.input.layout.is_none_or(|layout| layout.header.is_none());
        let has_header = self.reading.notes.iter().any(|note| matches!(note, Note::Heading { .. }));
        let is_column = self.rows() > 0 && self.reading.shape.1 == 1;
        is_unsaid && !has_header && is_column && entry(&self.reading.matrix, 0) == c64::from(0.0)
    }
}

/// An entry of the first column.
pub fn entry(matrix: &AnyMatrix, row: usize) -> c64 {
    match matrix {
        AnyMatrix::Real(a) => a[(row, 0)].into(),
        AnyMatrix::Complex(a) => a[(row, 0)],
    }
}

/// Whether the first row of `one` is a header, since `other` has no row for it.
pub fn has_header(one: Table, other: Table) -> Result<bool, Failure> {
    let Some(question) = &one.reading.may_have_header else { return Ok(false) };
    match one.rows().checked_sub(other.rows()) {
        // The file is then read again, which a pipe cannot be.
        Some(1) if one.input.path.is_file() && is_first_header(question) => Ok(true),
        Some(1) => Err(one.ask(question)),
        _ => Ok(false),
    }
}

fn is_first_header(question: &Question) -> bool {
    matches!(question.doubt, Doubt::Header { .. })
}

/// Refuses what is still open in an A and a B of as many rows.
pub fn check(a: Table, b: Table) -> Result<(), Failure> {
    for (one, other) in [(a, b), (b, a)] {
        let Some(question) = &one.reading.may_have_header else { continue };
        let is_column = one.reading.shape.1 == 1;
        let may_both = other.reading.may_have_header.is_some() || other.may_have_pandas_header();
        // A column may well begin with 2000. A whole row of years needs more to speak for it.
        let is_plausible = is_column || a.is_square() || !is_first_header(question);
        if may_both || !is_plausible {
            return Err(one.ask(question));
        }
        if !is_column {
            let (path, other, line) = (one.input.path, other.input.path, question.line);
            crate::note(format_args!(
                "{}: read line {line} as numbers, since {} has a row for it",
                path.display(),
                other.display()
            ));
        }
    }
    // One right-hand side is as usual as two, but an A of one column is rare.
    if let Some(question) = &b.reading.may_be_one_column {
        return Err(b.ask(question));
    }
    let is_a_open = b.shows_decimal_commas() && !a.is_square();
    if let Some(question) = a.reading.may_be_one_column.as_ref().filter(|_| is_a_open) {
        return Err(a.ask(question));
    }
    // What lets A keep such a column, its shape or a variable's name, does not hold for B.
    match b.reading.notes.iter().find(|note| matches!(note, Note::Counter { .. })) {
        Some(&Note::Counter { line }) => Err(b.ask(&Question { line, doubt: Doubt::Counter })),
        _ => Ok(()),
    }
}
