//! Rows such as `1,5` and `1,234.5`, whose separator may be part of one number.

use super::cell::{self, is_grouped};
use super::frame::Frame;
use super::{Doubt, Layout};
use crate::error::excerpt;

/// The ways in which each row so far is also a single number.
pub(super) struct OneColumn {
    separator: char,
    with_decimal_comma: bool,
    with_thousands: bool,
}

impl OneColumn {
    pub fn new(frame: &Frame, layout: Layout) -> Self {
        let is_open = layout.decimal.is_none() && frame.width > 1 && !frame.has_names;
        // Spaces cut any title into cells.
        let is_open = is_open && !(frame.has_header && frame.separator == ',');
        Self {
            separator: frame.separator,
            with_decimal_comma: is_open && frame.separator == ',',
            with_thousands: is_open && matches!(frame.separator, ',' | ' '),
        }
    }

    pub fn add(&mut self, row: &str) {
        self.with_decimal_comma = self.with_decimal_comma && cell::value(row.trim()).is_some();
        self.with_thousands = self.with_thousands && is_grouped(row.trim(), self.separator);
    }

    pub fn doubt(self, row: &str) -> Option<Doubt> {
        let text = excerpt(row);
        match (self.with_decimal_comma, self.with_thousands) {
            (true, _) => Some(Doubt::OneOrTwo { text }),
            (false, true) => Some(Doubt::Grouped { text }),
            (false, false) => None,
        }
    }
}
