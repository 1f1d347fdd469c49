//! What one cell holds.

use tilework_dense::c64;

use crate::number;

/// The number in a cell, with either decimal mark.
pub(super) fn value(cell: &str) -> Option<c64> {
    if !cell.contains(',') {
        return number::any(cell);
    }
    let digit = |c: char| c.is_ascii_digit();
    let between_digits =
        |(at, _): (usize, &str)| cell[..at].ends_with(digit) && cell[at + 1..].starts_with(digit);
    let is_decimal = !cell.contains('.') && cell.match_indices(',').all(between_digits);
    is_decimal.then(|| number::any(&cell.replace(',', ".")))?
}

/// Whether `mark` stands where a thousands separator would, as in `12,345`.
pub(super) fn may_group(cell: &str, mark: char) -> bool {
    cell.matches(['.', ',']).count() == 1 && cell.contains(mark) && is_grouped(cell, mark)
}

/// Whether `text` is a number with `mark` between its thousands, as `1,234,567.5` is.
pub(super) fn is_grouped(text: &str, mark: char) -> bool {
    let point = |c| c != mark && matches!(c, '.' | ',');
    let (whole, fraction) = text.split_once(point).unwrap_or((text, "0"));
    let mut groups = whole.trim_start_matches(['-', '+', '−']).split(mark);
    let is_high = |high: &str| is_digits(high) && high.len() <= 3;
    groups.next().is_some_and(|high| is_high(high) && !(high.starts_with('0') && high != whole))
        && groups.all(|group| is_digits(group) && group.len() == 3)
        && is_digits(fraction)
}

/// Whether a cell may be a year, a month or a day: `2019`, `201901` or `20190131`.
pub(super) fn is_year(cell: &str) -> bool {
    let is_in = |at: usize, length: usize, range: std::ops::RangeInclusive<u32>| {
        cell.get(at..at + length).is_none_or(|part| part.parse().is_ok_and(|k| range.contains(&k)))
    };
    is_digits(cell)
        && matches!(cell.len(), 4 | 6 | 8)
        && is_in(0, 4, 1800..=2100)
        && is_in(4, 2, 1..=12)
        && is_in(6, 2, 1..=31)
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The first of some cells, if they are whole numbers that count up by one.
pub(super) fn counts_from<'a>(cells: impl Iterator<Item = &'a str>) -> Option<u64> {
    let mut numbers = cells.map(|cell| cell.parse::<u32>().ok().map(u64::from));
    let start = numbers.next()??;
    numbers.zip(start + 1..).all(|(number, k)| number == Some(k)).then_some(start)
}

/// The cells up to the last one that is filled.
pub(super) fn filled<'a>(cells: &'a [&'a str]) -> &'a [&'a str] {
    &cells[..cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Empty,
    Number,
    /// Stands where a number should, and so is never taken for a name: `1.5x`, `(3)`, `NA`.
    Damaged,
    Word,
}

pub(super) fn kind(cell: &str) -> Kind {
    const STAND_INS: [&str; 10] =
        ["na", "n/a", "<na>", "null", "none", "true", "false", "-", ".", "?"];
    if cell.is_empty() {
        return Kind::Empty;
    }
    if value(cell).is_some() {
        return Kind::Number;
    }
    let count = |of: fn(char) -> bool| cell.chars().filter(|&c| of(c)).count();
    let starts_as_number = cell.chars().find(|c| c.is_alphanumeric()).is_some_and(char::is_numeric)
        && count(char::is_numeric) >= count(char::is_alphabetic)
        && !cell.starts_with('[');
    let stands_in = STAND_INS.iter().any(|word| word.eq_ignore_ascii_case(cell));
    if (starts_as_number && !is_moment(cell)) || stands_in || is_spreadsheet_error(cell) {
        Kind::Damaged
    } else {
        Kind::Word
    }
}

/// A date or a time, such as `2024-01-31`, `31/01/2024` or `12:30`.
fn is_moment(cell: &str) -> bool {
    let first = cell.split([' ', 'T']).next().unwrap_or(cell);
    let parts = |mark| first.split(mark).all(is_digits).then(|| first.split(mark).count());
    parts('-') == Some(3) || parts('/') == Some(3) || parts(':') >= Some(2)
}

/// `#DIV/0!`, `#N/A`, `#NAME?` and their translations.
pub(super) fn is_spreadsheet_error(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|name| {
        let is_marked = name.ends_with(['!', '?']) || name.contains('/') || name == "NV";
        is_marked && name.starts_with(char::is_uppercase) && !name.contains(char::is_lowercase)
    })
}
