//! The lines of a table that have something in them, and their cells.

use std::io::{Cursor, SeekFrom};

use csv::{Position, StringRecord};

use super::cell::is_spreadsheet_error;
use crate::lines::{LONGEST_LINE, Lines};
use crate::{Cause, Doubt, Error, Question, excerpt};

/// In the order that breaks a tie: a cell may hold a later one, as `1,5` and `row 1` do.
pub(super) const SEPARATORS: [char; 4] = [';', '\t', ',', ' '];
/// A line of 4 MiB could have four times as many, and each takes tens of bytes to look at.
const MOST_CELLS: usize = 1 << 20;
/// Bounds the memory that comments take.
const MOST_COMMENTS_KEPT: usize = 8;

/// A line, or several if a quoted cell spans them.
pub(super) struct Record {
    pub line: u64,
    pub text: String,
    /// How many blank rows come just before it.
    pub blanks_before: u64,
}

impl Record {
    pub fn question(&self, doubt: Doubt) -> Question {
        Question { line: self.line, text: excerpt(&self.text), doubt }
    }
}

pub(super) struct Records {
    lines: Lines,
    /// The number of the last line to pass over unread.
    skip: u64,
    pub comments: u64,
    /// The first comments that begin as a row's name may.
    pub named_comments: Vec<Record>,
}

impl Records {
    pub fn new(lines: Lines, skip: u64) -> Self {
        Self { lines, skip, comments: 0, named_comments: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Record>, Error> {
        self.read().map_err(|cause| self.lines.fault(cause))
    }

    fn read(&mut self) -> Result<Option<Record>, Cause> {
        let (mut line, mut blanks_before) = (self.lines.number, 0);
        let is_record = |text: &str| {
            line += 1;
            match text {
                _ if line <= self.skip => {}
                _ if is_blank(text) => blanks_before += 1,
                _ if !is_comment(text) => return true,
                _ => {
                    self.comments += 1;
                    if self.named_comments.len() < MOST_COMMENTS_KEPT && may_be_named(text) {
                        self.named_comments.push(Record { line, text: text.into(), blanks_before });
                    }
                }
            }
            false
        };
        let Some(mut text) = self.lines.find(is_record)?.map(str::to_owned) else {
            return Ok(None);
        };
        let mut is_open = ends_in_quotes(&text);
        while is_open {
            let has_room = text.len() as u64 <= LONGEST_LINE.0;
            let more = self.lines.find(|_| true)?.filter(|_| has_room);
            let more = more.ok_or(Cause::OpenQuote { line })?;
            is_open = more.matches('"').count().is_multiple_of(2);
            // A character that no number has, so that two lines never join into one number.
            text.extend(["↵", more]);
        }
        Ok(Some(Record { line, text, blanks_before }))
    }
}

/// `""` alone is no blank row: it is how a table of one column shows an empty cell.
fn is_blank(line: &str) -> bool {
    line != "\"\"" && line.chars().all(|c| c.is_whitespace() || matches!(c, ',' | ';' | '"'))
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    let first_cell = || line.split(SEPARATORS).next().unwrap_or(line);
    // A lone `#` before a separator heads a column of row numbers.
    let is_header = line.starts_with("#,") || line.starts_with("#;");
    line.starts_with(['#', '%']) && !is_header && !is_spreadsheet_error(first_cell())
}

/// Whether a comment begins with what may be a name: `% fat`, `#3` or `# of cars`.
fn may_be_named(line: &str) -> bool {
    let is_name = |rest: &str| rest.starts_with(char::is_numeric) || rest.starts_with(" of ");
    line.trim_end().ends_with(char::is_numeric)
        && line.trim_start().strip_prefix('#').is_none_or(is_name)
}

/// A quote in the middle of a cell, as in `5" pipe`, opens nothing.
fn ends_in_quotes(line: &str) -> bool {
    let starts_cell = |at: usize| at == 0 || line[..at].ends_with(SEPARATORS);
    line.rfind('"').is_some_and(starts_cell) && !line.matches('"').count().is_multiple_of(2)
}

/// Cuts records into cells. A space as the separator stands for any run of white space.
pub(super) struct Splitter {
    separator: char,
    /// Building a reader costs more than reading a line, so one serves every record.
    reader: csv::Reader<Cursor<Vec<u8>>>,
    fields: StringRecord,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator as u8).has_headers(false).flexible(true);
        let reader = builder.from_reader(Cursor::default());
        Self { separator, reader, fields: StringRecord::new() }
    }

    /// The cells, without their quotes and the white space around them.
    pub fn cells(&mut self, record: &Record) -> Result<Vec<&str>, Error> {
        let by_spaces = self.separator == ' ';
        let unreadable = |error: csv::Error| Cause::Read(error.into()).on_line(record.line);
        self.reader.seek_raw(SeekFrom::Start(0), Position::new()).map_err(unreadable)?;
        let input = self.reader.get_mut().get_mut();
        input.clear();
        let untabbed = |byte| if by_spaces && byte == b'\t' { b' ' } else { byte };
        input.extend(record.text.bytes().map(untabbed));
        self.reader.read_record(&mut self.fields).map_err(unreadable)?;
        let cells = self.fields.iter().map(|field| unquoted(field.trim()).trim());
        let mut cells = cells.filter(|cell| !(by_spaces && cell.is_empty()));
        let most = cells.by_ref().take(MOST_CELLS).collect();
        let too_many = |_| Err(Cause::ManyCells { limit: MOST_CELLS }.on_line(record.line));
        cells.next().map_or(Ok(most), too_many)
    }
}

/// The `csv` crate keeps the quotes of a cell that has a space before them.
fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}
