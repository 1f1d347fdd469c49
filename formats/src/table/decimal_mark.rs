//! Which decimal mark a table uses. All its cells must agree.

use super::cell::may_group;
use super::layout::Decimal;
use crate::error::excerpt;
use crate::{Doubt, Question};

pub(super) struct DecimalMark {
    pub known: Option<Decimal>,
    /// Semicolons go with decimal commas, and other separators with points.
    usual: Decimal,
    /// Set while the mark is not the usual one, and could separate thousands in every cell.
    pub unproven: Option<Question>,
}

impl DecimalMark {
    pub fn new(given: Option<Decimal>, separator: char) -> Self {
        let usual = if separator == ';' { Decimal::Comma } else { Decimal::Point };
        Self { known: given, usual, unproven: None }
    }

    /// Whether a number on `line` has the table's mark, or none.
    pub fn admit(&mut self, line: u64, cell: &str) -> bool {
        let (decimal, mark, word) = match cell.bytes().find(|byte| matches!(byte, b'.' | b',')) {
            Some(b'.') => (Decimal::Point, '.', "decimal-point"),
            Some(_) => (Decimal::Comma, ',', "decimal-comma"),
            None => return true,
        };
        if self.known.is_none() && decimal != self.usual {
            let doubt = Doubt::Thousands { word };
            self.unproven = Some(Question { line, text: excerpt(cell), doubt });
        }
        self.unproven.take_if(|_| !may_group(cell, mark));
        *self.known.get_or_insert(decimal) == decimal
    }
}
