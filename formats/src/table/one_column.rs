//! Rows such as `1,5`, `1,234.5` and `1 050`, whose separator may be part of one number.

use std::collections::HashSet;

use super::cell::{self, is_grouped};
use super::frame::Frame;
use super::sample::Row;
use crate::{Doubt, Question};

const THOUSANDS_SEPARATORS: [char; 3] = [',', '.', ' '];

pub(super) fn is_one_number(text: &str) -> bool {
    cell::value(text.trim()).is_some()
        || THOUSANDS_SEPARATORS.iter().any(|&mark| is_grouped(text.trim(), mark))
}

impl Frame<'_> {
    /// Present if each row of the sample has several numbers and may be one. Only another file can
    /// tell.
    pub fn one_column_doubt(&self) -> Option<Doubt> {
        // A header of several names settles it, but spaces cut any title into cells.
        let separator = self.sample.separator;
        let may_join = separator == ' ' || (separator == ',' && self.header().is_none());
        if !may_join || self.layout.decimal.is_some() || self.width == 1 || self.has_names {
            return None;
        }
        if separator == ',' && self.texts().all(|text| cell::value(text).is_some()) {
            return Some(Doubt::OneOrTwo);
        }
        // `10 200` and other plain integers are far more often several.
        let is_telling = |cell: &str| cell.contains(['.', ',']) || has_leading_zero(cell);
        let are_grouped = |mark| self.texts().all(|text| is_grouped(text, mark));
        let is_likely = self.body.iter().flat_map(Row::cells).any(is_telling);
        (is_likely && THOUSANDS_SEPARATORS.into_iter().any(are_grouped)).then_some(Doubt::Grouped)
    }

    /// Refuses two columns between commas that are too likely to be one with decimal commas: under
    /// a header of one name, with a leading zero as in `1,05`, or after names as in `a 1,5`.
    pub fn check_one_column(&self) -> Result<(), Question> {
        let (body, is_pair) = (self.body, (self.sample.separator, self.width) == (',', 2));
        if !is_pair || self.layout.decimal.is_some() || self.header().is_some() {
            return Ok(());
        }
        // `a 1,5` above `b 2,25`, but not `Site 1,5` above `Site 2,25`.
        let names = self.texts().map_while(|text| {
            let (name, number) = text.rsplit_once(' ')?;
            (number.contains(',') && cell::value(number).is_some()).then_some(name)
        });
        let are_named = body.len() > 1 && HashSet::<&str>::from_iter(names).len() == body.len();
        let are_numbers = self.texts().all(|text| cell::value(text).is_some());
        let has_one_name = body[0].record.blanks_before == 0
            && self
                .headings
                .last()
                .is_some_and(|row| row.length == 1 && !row.first().contains(' '));
        let has_zero = body.iter().any(|row| row.cells().nth(1).is_some_and(has_leading_zero));
        let is_likely = are_named || (are_numbers && (has_one_name || has_zero));
        let pair = body.iter().find(|row| is_likely && row.width() == 2);
        pair.map_or(Ok(()), |row| Err(row.record.question(Doubt::OneOrTwo)))
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.body.iter().map(|row| row.record.text.trim())
    }
}

fn has_leading_zero(cell: &str) -> bool {
    cell.strip_prefix('0').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}
