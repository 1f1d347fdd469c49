//! Whether the last row or column of a table is the sum of the others.

use tilework_dense::c64;

use crate::{Cause, excerpt};

/// A spreadsheet saves its cells as they are displayed.
const ROUNDING: f64 = 1e-3;

/// Of real parts, in all rows and columns whatever the share.
pub(super) struct Totals {
    /// For each column, the sum of the rows so far.
    columns: Vec<Sum>,
    pub last_row_is_sum: bool,
    pub last_column_is_sum: bool,
}

impl Totals {
    pub fn new(cols: usize) -> Self {
        let columns = vec![Sum::default(); cols];
        Self { columns, last_row_is_sum: false, last_column_is_sum: true }
    }

    pub fn add(&mut self, row: &[c64]) {
        let (last, others) = row.split_last().expect("a table has columns");
        self.last_column_is_sum =
            self.last_column_is_sum && others.iter().fold(Sum::default(), Sum::plus).is(last);
        self.last_row_is_sum = self.columns.iter().zip(row).all(|(sum, cell)| sum.is(cell));
        self.columns.iter_mut().zip(row).for_each(|(sum, cell)| *sum = sum.plus(cell));
    }
}

/// Refuses a sum if the last of `names` calls it one. A name alone may be that of an equation.
pub(super) fn check_name(what: &'static str, names: &str) -> Result<(), Cause> {
    let name = names.lines().next_back().unwrap_or_default();
    let is_total = |word: &str| ["total", "totals", "sum", "all"].contains(&&*word.to_lowercase());
    let is_called_total = name.split(|c: char| !c.is_alphabetic()).any(is_total);
    if is_called_total { Err(Cause::Totals { what, name: excerpt(name) }) } else { Ok(()) }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    /// The sum of the terms' sizes.
    scale: f64,
}

impl Sum {
    fn plus(self, term: &c64) -> Self {
        Self { value: self.value + term.re, scale: self.scale + term.re.abs() }
    }

    fn is(self, cell: &c64) -> bool {
        (cell.re - self.value).abs() <= ROUNDING * self.scale
    }
}
