//! What A and B together say of tables that have two meanings on their own.

use std::path::Path;

use tilework_formats::{AnyMatrix, Decimal, Doubt, Error, Layout, Note, Question, Reading};

use crate::Failure;

/// A file, and what the command line says of it.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub path: &'a Path,
    pub layout: Option<Layout>,
    /// The option that gives `layout`.
    pub flag: &'static str,
}

impl Input<'_> {
    /// A fault of this file, with the option for any layout that it names.
    pub(super) fn failure(self, error: Error) -> Failure {
        if !error.cause.names_layout() {
            return Failure::data(error);
        }
        Failure::data(error).help(format!("a layout is given as {} WORD[,WORD…]", self.flag))
    }

    pub(super) fn with_header(self) -> Self {
        let mut layout = self.layout.unwrap_or_default();
        layout.header = Some(true);
        Self { layout: Some(layout), ..self }
    }
}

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

    /// Whether it is a column that begins with `0`, as from pandas. Only B is whole on every rank.
    fn may_have_pandas_header(self) -> bool {
        let AnyMatrix::Real(column) = &self.reading.matrix else { return false };
        let is_unsaid = self.input.layout.is_none_or(|layout| layout.header.is_none());
        let has_header = self.reading.notes.iter().any(|note| matches!(note, Note::Heading { .. }));
        is_unsaid && !has_header && column.cols() == 1 && column.as_slice().first() == Some(&0.0)
    }

    /// Whether it has only zeros and ones, as an identity does. Only B is whole on every rank.
    pub fn is_binary(self) -> bool {
        let is_bit = |&x: &f64| x == 0.0 || x == 1.0;
        matches!(&self.reading.matrix, AnyMatrix::Real(a) if a.as_slice().iter().all(is_bit))
    }
}

/// Whether the first row of `one` is a header, since `other` has no row for it.
pub fn has_header(one: Table, other: Table) -> Result<bool, Failure> {
    let Some(question) = &one.reading.may_have_header else { return Ok(false) };
    let is_first_header = matches!(question.doubt, Doubt::Header);
    match one.rows().checked_sub(other.rows()) {
        // The file is then read again, which a pipe cannot be.
        Some(1) if one.input.path.is_file() && is_first_header => Ok(true),
        Some(1) => Err(one.ask(question)),
        _ => Ok(false),
    }
}

/// Refuses what is still open in an A and a B of as many rows.
pub fn check(a: Table, b: Table) -> Result<(), Failure> {
    let are_from_pandas =
        a.reading.first_column.first() == Some(&0.0) && b.may_have_pandas_header();
    for (one, other) in [(a, b), (b, a)] {
        let Some(question) = &one.reading.may_have_header else { continue };
        if other.reading.may_have_header.is_some() || are_from_pandas {
            return Err(one.ask(question));
        }
        // A column may well begin with 2000.
        if one.reading.shape.1 > 1 {
            let (path, other, line) = (one.input.path, other.input.path, question.line);
            crate::note(format_args!(
                "{}: read line {line} as numbers, since {} has a row for it",
                path.display(),
                other.display()
            ));
        }
    }
    // One right-hand side is as usual as two, but an A of one column is rare.
    let is_b_open = a.shows_decimal_commas() || !b.is_binary();
    let is_a_open = b.shows_decimal_commas() && !a.is_square();
    for (table, is_open) in [(b, is_b_open), (a, is_a_open)] {
        if let Some(question) = table.reading.may_be_one_column.as_ref().filter(|_| is_open) {
            return Err(table.ask(question));
        }
    }
    Ok(())
}
