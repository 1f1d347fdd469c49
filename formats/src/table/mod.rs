//! Tables, as spreadsheets, R, pandas and NumPy save them.
//!
//! A *record* is a line that is neither blank nor a comment. The first records are the *sample*.
//! It decides the separator and the *frame*: the headings above the numbers, and the row names
//! beside them. The *body* is then read in one pass, and must fit that frame.

mod body;
mod cell;
mod decimal_mark;
mod frame;
mod headings;
mod layout;
mod one_column;
mod records;
mod row_names;
mod sample;
mod totals;

use std::io::{self, Write};

use tilework_dense::{MatrixRef, Scalar};

use crate::lines::Lines;
use crate::share::Share;
use crate::{Doubt, Error, Note, Reading};
use body::Body;
use frame::Frame;
pub use layout::{Decimal, Layout, LayoutError};
use records::{Records, Splitter};
use sample::{Row, Sample};

/// Writes numbers alone, each the shortest decimal that reads back as the same `f64`. A complex
/// one is `1.0-2.0j`, which `numpy.loadtxt` reads.
pub(crate) fn write<T: Scalar<Real = f64>>(
    out: &mut impl Write,
    a: MatrixRef<'_, T>,
    separator: &str,
) -> io::Result<()> {
    let text = |x: T| match format!("{:?}", x.re()) {
        re if T::IS_COMPLEX => format!("{re}{:+?}j", x.im()),
        // In a single column, nothing else would say that `8.525` is not 8525.
        re if a.cols() == 1 && cell::may_group(&re, '.') => re + "0",
        re => re,
    };
    let row = |i| Vec::from_iter((0..a.cols()).map(|j| text(a[(i, j)]))).join(separator);
    (0..a.rows()).try_for_each(|i| writeln!(out, "{}", row(i)))
}

/// `length` is that of the file, if it is known.
pub(crate) fn read(
    lines: Lines,
    length: Option<u64>,
    layout: Layout,
    share: Share,
) -> Result<Reading, Error> {
    let mut records = Records::new(lines, layout.skip);
    let head = sample::take(&mut records)?;
    let sample = Sample::new(&head, layout)?;
    let frame = Frame::new(&sample, layout)?;

    let (mut body, mut splitter) = (Body::new(&frame, share), Splitter::new(sample.separator));
    body.check_length(length.unwrap_or(0), &head)?;
    for record in &head[frame.headings.len()..] {
        body.push(record, &splitter.cells(record)?)?;
    }
    while let Some(record) = records.next()? {
        body.push(&record, &splitter.cells(&record)?)?;
    }
    for comment in records.named_comments.iter().filter(|_| frame.has_names) {
        let row = Row::new(comment, &splitter.cells(comment)?);
        if row.is_numeric() && row.width() == frame.width {
            return Err(comment.question(Doubt::Comment).into());
        }
    }
    let mut reading = body.finish()?;
    let count = records.comments;
    reading.notes.extend((count > 0).then_some(Note::Comments { count }));
    if layout.ignores_names {
        (reading.row_names, reading.column_names) = Default::default();
    }
    Ok(reading)
}
