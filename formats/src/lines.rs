//! The lines of a text file, read in bounded memory and time.

use std::io::{BufRead, BufReader, Read};

use crate::{Bytes, Cause, Error};

pub(crate) const LONGEST_LINE: Bytes = Bytes(4 << 20);
/// Bounds the time spent on a stream that never gets to its next entry.
const LONGEST_GAP: Bytes = Bytes(16 << 20);

pub(crate) struct Lines {
    source: BufReader<Box<dyn Read>>,
    bytes: Vec<u8>,
    text: String,
    /// The number of the last line read, counted from 1.
    pub number: u64,
    /// Whether the last line ended in CR, so that an LF after it ends no other.
    after_return: bool,
}

impl Lines {
    pub fn new(source: impl Read + 'static) -> Self {
        let source = BufReader::new(Box::new(source) as Box<dyn Read>);
        Self { source, bytes: Vec::new(), text: String::new(), number: 0, after_return: false }
    }

    /// Puts the blame on the last line read.
    pub fn fault(&self, cause: Cause) -> Error {
        Error { line: (self.number > 0).then_some(self.number), ..cause.into() }
    }

    /// The next line that is `wanted`, as it is but for its ending.
    pub fn find(&mut self, mut wanted: impl FnMut(&str) -> bool) -> Result<Option<&str>, Cause> {
        let mut skipped = 0;
        while skipped <= LONGEST_GAP.0 {
            if !self.read_line()? {
                return Ok(None);
            }
            // Comments and names come in any encoding. A replaced byte is never part of a number.
            self.text.clear();
            self.text.push_str(&String::from_utf8_lossy(&self.bytes));
            if self.text.len() as u64 > LONGEST_LINE.0 {
                return Err(Cause::LongLine { limit: LONGEST_LINE });
            }
            if wanted(&self.text) {
                return Ok(Some(&self.text));
            }
            skipped += self.bytes.len() as u64 + 1;
        }
        Err(Cause::LongGap { limit: LONGEST_GAP })
    }

    /// Fills `bytes` up to LF, CRLF or CR, or to just past the limit, and says whether there was a line.
    fn read_line(&mut self) -> Result<bool, Cause> {
        self.bytes.clear();
        loop {
            let buffer = self.source.fill_buf()?;
            if std::mem::take(&mut self.after_return) && buffer.starts_with(b"\n") {
                self.source.consume(1);
                continue;
            }
            if buffer.is_empty() && self.bytes.is_empty() {
                return Ok(false);
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let length = end.unwrap_or(buffer.len());
            let is_whole = end.is_some() || buffer.is_empty();
            self.bytes.extend_from_slice(&buffer[..length]);
            self.after_return = buffer.get(length) == Some(&b'\r');
            self.source.consume(length + usize::from(end.is_some()));
            if is_whole || self.bytes.len() as u64 > LONGEST_LINE.0 {
                self.number += 1;
                return Ok(true);
            }
        }
    }
}
