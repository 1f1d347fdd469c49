//! Where the numbers are: below the titles and headers, and right of the row names.
//!
//! Only text that no fault of one cell could produce is skipped. Whatever else comes before the
//! numbers is taken for a row of them, so that its fault is reported.

use std::collections::HashSet;

use super::cell::{self, Kind, is_digits, is_year};
use super::sample::{Row, Sample};
use super::{Doubt, Fault, Layout};
use crate::Cause;
use crate::error::excerpt;

pub(super) struct Frame {
    /// How many records of the sample come before the numbers.
    pub top: usize,
    /// The cells of a row, its name included.
    pub width: usize,
    pub has_names: bool,
    /// Whether the record above the numbers has a cell for each column.
    pub has_header: bool,
    /// Set if the first row of numbers may be the columns' labels.
    pub labels: Option<Labels>,
    pub separator: char,
}

/// How strongly the other rows suggest that a first row such as `0,1,2` holds labels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Labels {
    /// They write whole numbers as `4.0`, as pandas does.
    Certain,
    /// They have no whole numbers.
    Likely,
    /// They look the same.
    Possible,
    /// It has years, and most of them do not.
    Years,
}

impl Frame {
    pub fn new(sample: &Sample, layout: Layout) -> Result<Self, Fault> {
        let rows = &sample.rows[..];
        let no_numbers = || {
            let found = excerpt(&rows[0].record.text);
            (Some(rows[0].record.line), Cause::NoNumbers { found })
        };
        let width = usual_width(rows).ok_or_else(no_numbers)?;
        let last = rows.iter().rfind(|row| row.is_numeric() && row.width() == width);
        let is_named =
            layout.row_names.unwrap_or(last.is_some_and(|row| row.first_kind() == Kind::Word));
        // A row without a filled cell is a gap if a heading follows, and else a missing number.
        let above =
            rows.iter().take_while(|row| row.width() == 0 || is_heading(row, width, is_named));
        let mut top =
            above.zip(1..).filter(|(row, _)| row.width() > 0).last().map_or(0, |(_, k)| k);
        let has_header = rows[..top]
            .iter()
            .any(|row| spans(row, width) || (width > 2 && names_all_but_first(row, width)));
        let is_open = layout.header.is_none() && !has_header;
        top += usize::from(match layout.header {
            Some(true) => {
                let is_header = |row| spans(row, width) || names_all_but_first(row, width);
                !rows[..top].iter().any(is_header)
                    || (has_years(&rows[top..], is_named) && !spans(&rows[top - 1], width))
            }
            Some(false) => false,
            None => is_open && has_corner(&rows[top..], width, layout)?,
        });
        let (headings, body) =
            rows.split_at_checked(top).filter(|_| top < rows.len()).ok_or_else(no_numbers)?;

        let separator = sample.splitter.separator;
        let may_be_one = layout.decimal.is_none() && (separator, width) == (',', 2);
        if may_be_one && !headings.last().is_some_and(|row| spans(row, 2)) {
            check_one_column(headings.last(), body)?;
        }
        let has_names = match layout.row_names {
            Some(given) => given,
            None => width > 1 && has_names(headings, body, width, separator)?,
        };
        let width = match headings.last() {
            Some(header) => width_under(header, body, width, separator)?,
            None => width,
        };
        let is_open = is_open && !headings.last().is_some_and(|row| spans(row, width) && width > 1);
        let labels = match if is_open { labels(body, has_names) } else { None } {
            None | Some(Labels::Possible)
                if layout.header.is_none() && has_years(body, has_names) =>
            {
                Some(Labels::Years)
            }
            labels => labels,
        };
        let has_header = headings.last().is_some_and(|row| spans(row, width));
        Ok(Self { top, width, has_names, has_header, labels, separator })
    }
}

/// The most common width of the rows of numbers, or else of rows that have any. Of equals it is
/// the greatest, since cells go missing more often than they appear.
fn usual_width(rows: &[Row]) -> Option<usize> {
    let among = |is_counted: fn(&Row) -> bool| {
        let widths: Vec<_> = rows.iter().filter(|row| is_counted(row)).map(Row::width).collect();
        let frequency = |width| widths.iter().filter(|&&other| other == width).count();
        widths.iter().copied().max_by_key(|&width| (frequency(width), width))
    };
    among(|row| row.is_numeric()).or_else(|| among(|row| row.count(Kind::Number) > 0))
}

fn is_heading(row: &Row, width: usize, is_named: bool) -> bool {
    let (words, figures) =
        (row.count(Kind::Word), row.count(Kind::Number) + row.count(Kind::Damaged));
    let starts_with_word = row.kinds.iter().find(|&&kind| kind != Kind::Empty) == Some(&Kind::Word);
    if figures == 0 {
        // In a table of one column, an empty row is a missing number.
        return words > 0;
    }
    let name = usize::from(is_named && row.first_kind() == Kind::Word);
    // `Rows,3` above a wider table is a remark, unless it could be a named row cut short.
    let is_remark = row.width() != width && !(is_named && row.is_numeric());
    starts_with_word && (is_remark || words - name > figures)
}

/// Whether a row has `width` cells, all filled but perhaps the first.
fn spans(row: &Row, width: usize) -> bool {
    width > 0 && row.width() == width && !row.kinds[1..].contains(&Kind::Empty)
}

/// Whether a row could be the header of R's `write.table`, which has no cell above the row names.
fn names_all_but_first(row: &Row, width: usize) -> bool {
    spans(row, width - 1) && row.length == width - 1 && row.first_kind() != Kind::Empty
}

/// Whether the first row holds labels that are numbers, with nothing above the row names:
/// `,0,1,2` from pandas, `,2019,2020`, or `"1" "2"` from R.
fn has_corner(rows: &[Row], width: usize, layout: Layout) -> Result<bool, Fault> {
    let [first, body @ ..] = rows else { return Ok(false) };
    if body.is_empty() || width < 2 {
        return Ok(false);
    }
    let are_names = layout.row_names.unwrap_or(are_words(body) || are_quoted(body));
    let counts_from = |start: u64| {
        first.first == start.to_string() && (width == 2 || first.counts_from == Some(start + 1))
    };
    if names_all_but_first(first, width) {
        let is_all_labels = first.first_kind() != Kind::Word;
        let is_indexed = counts_from(0) && count_from(body, 0);
        let is_proven = width > 2 || first.record.text.starts_with(' ');
        return Ok((are_names && is_all_labels) || (is_indexed && is_proven));
    }
    if !spans(first, width) || !is_corner(&first.first) {
        return Ok(false);
    }
    match first.counts_from {
        _ if are_names => Ok(true),
        Some(start @ (0 | 1)) if count_from(body, start) => Ok(true),
        _ if count_from(body, 0) && body.len() > 1 => Ok(true),
        // pandas, after its rows were sorted or picked.
        Some(0) if body.iter().all(|row| is_digits(&row.first) && !row.has_bare_integer) => {
            Ok(true)
        }
        Some(0) => Err(doubt(first, Doubt::Header { text: excerpt(&first.record.text) })),
        _ => Ok(false),
    }
}

/// What stands above row names in files from R, pandas and spreadsheets.
fn is_corner(cell: &str) -> bool {
    matches!(cell, "" | "#" | "Unnamed: 0")
}

fn has_names(headings: &[Row], body: &[Row], width: usize, separator: char) -> Result<bool, Fault> {
    if are_words(body) || are_quoted(body) {
        return Ok(true);
    }
    let are_counted = body.len() > 1 && (count_from(body, 1) || count_from(body, 0));
    let headers: Vec<_> = headings.iter().filter(|row| spans(row, width)).collect();
    if let Some(header) = headers.last() {
        // Below a header that names the column, an empty cell may be in a row of units.
        let is_unnamed = headers.iter().all(|row| is_corner(&row.first));
        if !is_corner(&header.first) || !(is_unnamed || are_counted) {
            return Ok(false);
        }
        // Numbers with fractions are rarely names.
        let is_clear = is_unnamed
            && body.iter().all(|row| row.first_kind() != Kind::Number || is_digits(&row.first));
        return if is_clear { Ok(true) } else { Err(doubt(header, Doubt::RowNames)) };
    }
    let Some(header) = headings.last().filter(|row| names_all_but_first(row, width)) else {
        return Ok(false);
    };
    // Spaces cut any title into cells, and a title is one cell, so neither proves a header.
    let is_header = (separator != ' ' && width > 2 && !header.record.text.contains(' '))
        || header.record.text.starts_with('"') && width > 2
        || matches!(&header.first[..], "V1" | "X1" | "x" | "0");
    match (is_header, are_counted) {
        _ if body[0].record.blanks_before > 0 => Ok(false),
        (true, true) => Ok(true),
        (_, false) if !is_header || width == 2 => Ok(false),
        _ => Err(doubt(header, Doubt::RowNames)),
    }
}

fn are_words(body: &[Row]) -> bool {
    body.iter().any(|row| row.first_kind() == Kind::Word)
        && body.iter().all(|row| row.first_kind() != Kind::Number)
}

/// R quotes the names of rows, even if they are numbers, and no other cell of a row.
fn are_quoted(body: &[Row]) -> bool {
    body.iter().all(|row| {
        let text = &row.record.text;
        // A decimal comma is another reason for quotes.
        text.starts_with('"') && text.matches('"').count() == 2 && !row.first.contains(',')
    })
}

fn count_from(body: &[Row], start: u64) -> bool {
    body.iter().zip(start..).all(|(row, k)| row.first == k.to_string())
}

/// One column with decimal commas looks like two of integers. A header of one name, or a
/// leading zero as in `1,05`, makes that too likely to pass.
fn check_one_column(heading: Option<&Row>, body: &[Row]) -> Result<(), Fault> {
    // `a 1,5` above `b 2,25`, but not `Site 1,5` above `Site 2,25`.
    let names = body.iter().map_while(|row| {
        let (name, number) = row.record.text.trim().rsplit_once(' ')?;
        (number.contains(',') && cell::value(number).is_some()).then_some(name)
    });
    if body.len() > 1 && HashSet::<&str>::from_iter(names).len() == body.len() {
        return Err(doubt(&body[0], Doubt::OneOrTwo { text: excerpt(&body[0].record.text) }));
    }
    if !body.iter().all(|row| cell::value(row.record.text.trim()).is_some()) {
        return Ok(());
    }
    let has_one_name = body[0].record.blanks_before == 0
        && heading.is_some_and(|row| row.length == 1 && !row.first.contains(' '));
    let has_leading_zero = body.iter().any(|row| {
        let after_zero = row.record.text.split_once(",0");
        after_zero.is_some_and(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
    });
    match body.iter().find(|row| row.width() == 2) {
        Some(row) if has_one_name || has_leading_zero => {
            Err(doubt(row, Doubt::OneOrTwo { text: excerpt(&row.record.text) }))
        }
        _ => Ok(()),
    }
}

/// Whether the first row has nothing but years beside its name, unlike most of the others.
fn has_years(body: &[Row], has_names: bool) -> bool {
    let are_years =
        |row: &&Row| row.has_years && if has_names { row.width() > 1 } else { is_year(&row.first) };
    body.split_first().is_some_and(|(first, rest)| {
        are_years(&first) && 2 * rest.iter().filter(are_years).count() < rest.len()
    })
}

/// A column that has a name is part of the table, even if it has no numbers.
fn width_under(header: &Row, body: &[Row], width: usize, separator: char) -> Result<usize, Fault> {
    let names = header.width();
    if names > width && body.iter().all(|row| row.length >= names) {
        return Ok(names);
    }
    let is_header = separator != ' '
        && names > 1
        && spans(header, names)
        && header.count(Kind::Number) == 0
        && header.length == names
        && !header.record.text.contains(' ')
        && body[0].record.blanks_before == 0;
    if is_header && names != width && names + 1 != width {
        let line = header.record.line;
        return Err(doubt(header, Doubt::HeaderWidth { names, cells: width, line }));
    }
    Ok(width)
}

/// Whether the first row counts from 0, as pandas labels columns, or through years beside names.
fn labels(body: &[Row], has_names: bool) -> Option<Labels> {
    let (first, rest) = body.split_first().filter(|(_, rest)| !rest.is_empty())?;
    let is_whole = |row: &Row| !has_names && row.first.parse::<i64>().is_ok();
    let has_point_zero =
        |row: &Row| row.has_point_zero || (!has_names && row.first.ends_with(".0"));
    let counts = match first.counts_from {
        Some(start) if has_names => {
            start == 0 || ((1900..2100).contains(&start) && first.width() > 2)
        }
        start => first.first == "0" && (start == Some(1) || first.width() == 1),
    };
    let strength = if rest.iter().any(|row| row.has_bare_integer || is_whole(row)) {
        Labels::Possible
    } else if rest.iter().any(has_point_zero) {
        Labels::Certain
    } else {
        Labels::Likely
    };
    // Many a vector starts with 0, and a vector one row too long does not go unnoticed.
    let is_vector = first.width() == 1 + usize::from(has_names);
    if !counts && strength != Labels::Possible && first.width() > 2 {
        // `1,2,3` or `2019,2020,2021`, above rows that have no integers.
        let start = first.counts_from?.checked_sub(1)?;
        return (has_names || first.first == start.to_string()).then_some(Labels::Possible);
    }
    (counts && (!is_vector || strength == Labels::Certain)).then_some(strength)
}

fn doubt(row: &Row, doubt: Doubt) -> Fault {
    (Some(row.record.line), doubt.into())
}
