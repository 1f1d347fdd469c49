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
use records::{Record, Records};
use sample::Sample;

pub use findings::{Doubt, Note};
pub use layout::{Decimal, Layout, LayoutError};
pub(crate) use writer::write;

/// How many of the lines above the numbers are quoted in notes.
const MOST_HEADINGS_SHOWN: usize = 5;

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
    let (mut last_line, mut last_name) = (0, String::new());
    let mut add = |record: &Record| {
        blanks += if body.rows > 0 { record.blanks_before } else { 0 };
        let cells = splitter.cells(&record.text)?;
        if cells.iter().take(margin).any(|cell| !cell.is_empty()) {
            return Err(Cause::Fields {
                expected: "an empty cell first",
                found: excerpt(&record.text),
            });
        }
        if let Some(&name) = cells.get(margin).filter(|_| frame.has_names) {
            last_line = record.line;
            name.clone_into(&mut last_name);
        }
        body.push(record.line, cells.get(margin + names..).unwrap_or_default(), &mut marks)
    };
    for record in &head[frame.top..] {
        add(record).map_err(|cause| (Some(record.line), cause))?;
    }
    while let Some(record) = records.next().map_err(|cause| (records.line(), cause))? {
        add(&record).map_err(|cause| (Some(record.line), cause))?;
    }

    let first = match frame.labels {
        Some(labels) => first_row(&head[frame.top], labels, &body, &mut notes)?,
        None => 0,
    };
    if let Some(counter) = counter {
        let line = Some(head[frame.top].line);
        notes.extend(counter.judge(&body, first).map_err(|doubt| (line, doubt.into()))?);
    }
    extras::check_totals(&body, first, &last_name).map_err(|cause| (Some(last_line), cause))?;
    let decimal = marks.finish(splitter.separator)?;
    notes.extend((decimal == Some(Decimal::Comma)).then_some(Note::DecimalCommas));
    notes.extend((records.comments > 0).then_some(Note::Comments { count: records.comments }));
    notes.extend((blanks > 0).then_some(Note::BlankRows { count: blanks }));
    let shape = (body.rows - first, body.cols);
    let matrix = body.into_matrix(first).map_err(|cause| (None, cause))?;
    Ok(Reading {
        notes,
        may_be_one_column: frame.may_be_one_column,
        has_semicolons: frame.separator == ';',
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

/// 1 if `record`, the first row of `body`, holds labels, and 0 if it belongs to the matrix.
fn first_row(
    record: &Record,
    labels: Labels,
    body: &Body,
    notes: &mut Vec<Note>,
) -> Result<usize, Fault> {
    let (line, text) = (record.line, excerpt(&record.text));
    let (note, first) = match (labels, body.rows.checked_sub(body.cols)) {
        (Labels::Certain, _) => (heading(record), 1),
        (_, Some(0)) => (Note::NotAHeader { line, text }, 0),
        (Labels::Likely, surplus) if surplus == Some(1) || body.cols > 2 => (heading(record), 1),
        _ => return Err((Some(line), Doubt::Header { text }.into())),
    };
    notes.push(note);
    Ok(first)
}
