//! Rows such as `1,5`, `1,234.5` and `1.234,5`, whose separator may be part of one number.

use super::cell::{self, is_grouped};
use super::frame::Frame;
use super::{Doubt, Layout};
use crate::error::excerpt;

/// The ways in which each row so far is also a single number.
pub(super) struct OneColumn {
    separator: char,
    with_decimal_comma: bool,
    /// The marks that may stand between its thousands.
    with_thousands: Vec<char>,
    /// Whether a row has a fraction or a leading zero, unlike `10 200` and other plain integers.
    suggests_thousands: bool,
}

impl OneColumn {
    pub fn new(frame: &Frame, layout: Layout) -> Self {
        let is_open = layout.decimal.is_none() && frame.width > 1 && !frame.has_names;
        // Spaces cut any title into cells.
        let is_open = is_open && !(frame.has_header && frame.separator == ',');
        Self {
            separator: frame.separator,
            with_decimal_comma: is_open && frame.separator == ',',
            with_thousands: match frame.separator {
                ',' if is_open => vec![',', '.'],
                ' ' if is_open => vec![' '],
                _ => Vec::new(),
            },
            suggests_thousands: false,
        }
    }

    pub fn add(&mut self, row: &str) {
        let row = row.trim();
        self.with_decimal_comma = self.with_decimal_comma && cell::value(row).is_some();
        self.with_thousands.retain(|&mark| is_grouped(row, mark));
        if !self.with_thousands.is_empty() {
            let mut cells = row.split(self.separator);
            self.suggests_thousands |= cells.clone().any(|cell| cell.contains(['.', ',']))
                || cells.any(|cell| cell.len() > 1 && cell.starts_with('0'));
        }
    }

    pub fn doubt(self, row: &str) -> Option<Doubt> {
        let text = excerpt(row);
        match (self.with_decimal_comma, self.suggests_thousands && !self.with_thousands.is_empty())
        {
            (true, _) => Some(Doubt::OneOrTwo { text }),
            (false, true) => Some(Doubt::Grouped { text }),
            (false, false) => None,
        }
    }
}
