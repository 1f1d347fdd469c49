//! Tables, as spreadsheets, R, pandas and NumPy save them.
//!
//! A sample of the first records decides the separator and the frame around the numbers. The
//! rest is read in one pass, and must fit that frame.

mod body;
mod cell;
mod extras;
mod findings;
mod frame;
mod layout;
mod marks;
mod one_column;
mod records;
mod sample;
mod writer;

use crate::error::excerpt;
use crate::lines::Lines;
use crate::memory::Wanted;
use crate::{Cause, Reading};
use body::Body;
use extras::Counter;
use frame::{Frame, Labels};
use marks::Marks;
use one_column::OneColumn;
use records::{Record, Records, Splitter};
use sample::{Row, Sample};

pub use findings::{Doubt, Note, Question};
pub use layout::{Decimal, Layout, LayoutError};
pub(crate) use writer::write;

/// How many of the lines above the numbers are quoted in notes.
const MOST_HEADINGS_SHOWN: usize = 5;
/// The bytes of row names that are kept under any memory limit.
const NAMES_ALWAYS_KEPT: u64 = 1 << 20;

/// A cause and its line.
type Fault = (Option<u64>, Cause);

/// `length` is that of the file, if it is known.
pub(crate) fn read(
    lines: Lines,
    length: Option<u64>,
    layout: Layout,
    wanted: Wanted,
) -> Result<Reading, Fault> {
    let mut records = Records::new(lines, layout.skip);
    let head = sample::take(&mut records).map_err(|cause| (records.line(), cause))?;
    if head.is_empty() {
        return Err((None, Cause::Missing { what: "first row of numbers" }));
    }
    let sample = Sample::new(&head, layout).map_err(|cause| (None, cause))?;
    let frame = Frame::new(&sample, layout)?;
    let mut notes = outside(&sample, &frame);
    let counter = Counter::suspect(&sample, &frame).filter(|_| layout.row_names.is_none());

    let Sample { mut splitter, margin, .. } = sample;
    let names = usize::from(frame.has_names);
    if frame.width == names {
        return Err((None, Cause::NoNumbers { found: excerpt(&head[frame.top].text) }));
    }
    let mut body = Body::new(&frame, splitter.separator, wanted);
    body.check_length(length.unwrap_or(0), &head).map_err(|cause| (None, cause))?;
    let (mut marks, mut blanks) = (Marks::new(layout.decimal), 0);
    let (mut last_line, mut row_names) = (0, String::new());
    let mut one_column = OneColumn::new(&frame, layout);
    let mut add = |record: &Record| {
        blanks += if body.rows > 0 { record.blanks_before } else { 0 };
        let cells = splitter.cells(&record.text)?;
        if cells.iter().take(margin).any(|cell| !cell.is_empty()) {
            return Err(Cause::Fields {
                expected: "an empty cell first",
                found: excerpt(&record.text),
            });
        }
        one_column.add(&record.text);
        body.push(record.line, cells.get(margin + names..).unwrap_or_default(), &mut marks)?;
        if let Some(&name) = cells.get(margin).filter(|_| frame.has_names) {
            if row_names.len() as u64 > wanted.limit.0.max(NAMES_ALWAYS_KEPT) {
                return Err(Cause::LongNames { limit: wanted.limit });
            }
            row_names.try_reserve(name.len() + 1).map_err(|_| Cause::NoRoom { row: body.rows })?;
            row_names.extend([name, "\n"]);
            last_line = record.line;
        }
        Ok(())
    };
    for record in &head[frame.top..] {
        add(record).map_err(|cause| (Some(record.line), cause))?;
    }
    while let Some(record) = records.next().map_err(|cause| (records.line(), cause))? {
        add(&record).map_err(|cause| (Some(record.line), cause))?;
    }

    if frame.has_names {
        check_comments(&records.like_rows, &mut splitter, frame.width)?;
    }
    let top = &head[frame.top];
    let (first, header_doubt) = match frame.labels {
        Some(labels) => first_row(top, labels, (&frame, &body), &mut notes)?,
        None => (0, None),
    };
    if let Some(counter) = counter {
        let note = counter.judge(&body, first);
        notes.extend(note.map_err(|doubt| (Some(top.line), doubt.into()))?);
    }
    let last_name = row_names.lines().next_back().unwrap_or_default();
    extras::check_last_row(&body, first, last_name).map_err(|cause| (Some(last_line), cause))?;
    row_names.drain(..row_names.split_inclusive('\n').take(first).map(str::len).sum::<usize>());
    let mut column_names = String::new();
    if frame.has_header {
        let cells = splitter.cells(&head[frame.top - 1].text).map_err(|cause| (None, cause))?;
        column_names = cells[margin + names..margin + frame.width].join("\n");
    }
    let last_name = column_names.lines().next_back().unwrap_or_default();
    extras::check_last_column(&body, last_name).map_err(|cause| (Some(top.line), cause))?;
    if layout.ignores_names {
        (row_names, column_names) = Default::default();
    }
    let decimal = marks.finish(splitter.separator)?;
    notes.extend((decimal == Some(Decimal::Comma)).then_some(Note::DecimalCommas));
    notes.extend((records.comments > 0).then_some(Note::Comments { count: records.comments }));
    notes.extend((blanks > 0).then_some(Note::BlankRows { count: blanks }));
    let shape = (body.rows - first, body.cols);
    let mut first_column = std::mem::take(&mut body.first_column);
    first_column.drain(..first.min(first_column.len()));
    let matrix = body.into_matrix(first).map_err(|cause| (None, cause))?;
    let question = |doubt| Question { line: top.line, doubt };
    Ok(Reading {
        notes,
        row_names,
        column_names,
        first_column,
        may_be_one_column: one_column.doubt(&top.text).filter(|_| first == 0).map(question),
        may_have_header: header_doubt.map(question),
        has_semicolons: frame.separator == ';' && top.text.contains(';'),
        ..Reading::of(matrix, shape)
    })
}

/// Notes on what the frame leaves out.
fn outside(sample: &Sample, frame: &Frame) -> Vec<Note> {
    let (headings, first) = (&sample.rows[..frame.top], &sample.rows[frame.top]);
    // The last are shown, since a row of numbers taken for a heading would be among them.
    let hidden = headings.len().saturating_sub(MOST_HEADINGS_SHOWN);
    let mut notes: Vec<_> = headings[hidden..].iter().map(|row| heading(row.record)).collect();
    notes.extend((hidden > 0).then_some(Note::MoreHeadings { count: hidden }));
    notes.extend(frame.has_names.then(|| Note::RowNames { first: excerpt(&first.first) }));
    let count = sample.margin + first.length.saturating_sub(frame.width);
    notes.extend((count > 0).then_some(Note::EmptyColumns { count }));
    notes
}

fn heading(record: &Record) -> Note {
    Note::Heading { line: record.line, text: excerpt(&record.text) }
}

/// Refuses a comment that is also a named row.
fn check_comments(comments: &[Record], splitter: &mut Splitter, width: usize) -> Result<(), Fault> {
    for comment in comments {
        let fault = |cause| (Some(comment.line), cause);
        let row = Row::new(comment, &splitter.cells(&comment.text).map_err(fault)?);
        if row.is_numeric() && row.width() == width {
            return Err(fault(Cause::CommentOrRow { found: excerpt(&comment.text) }));
        }
    }
    Ok(())
}

/// 1 if `record`, the first row of `body`, holds labels, and 0 if it is read as numbers. The doubt
/// is one that the other file of a system may settle.
fn first_row(
    record: &Record,
    labels: Labels,
    (frame, body): (&Frame, &Body),
    notes: &mut Vec<Note>,
) -> Result<(usize, Option<Doubt>), Fault> {
    let (line, text) = (record.line, excerpt(&record.text));
    let (note, first) = match (labels, body.rows.checked_sub(body.cols)) {
        (Labels::Certain, _) => (heading(record), 1),
        (Labels::Years, _) if frame.has_header => {
            return Ok((0, Some(Doubt::SecondHeader { text, line })));
        }
        (Labels::Years, _) => return Ok((0, Some(Doubt::Header { text }))),
        (Labels::Likely, Some(0)) if frame.width > 2 => {
            return Ok((0, Some(Doubt::Header { text })));
        }
        (_, Some(0)) => (Note::NotAHeader { line, text }, 0),
        (Labels::Likely, surplus) if surplus == Some(1) || body.cols > 2 => (heading(record), 1),
        _ => return Err((Some(line), Doubt::Header { text }.into())),
    };
    notes.push(note);
    Ok((first, None))
}
