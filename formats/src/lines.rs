//! The lines of a text file, read in bounded memory and time.

use std::io::{self, BufRead};

use crate::{Bytes, Cause};

pub(crate) const LONGEST_LINE: Bytes = Bytes(4 << 20);
/// Bounds the time spent on a stream that never gets to its next entry.
const LONGEST_GAP: Bytes = Bytes(16 << 20);

pub(crate) struct Lines {
    source: Box<dyn BufRead>,
    /// What it means when `source` fails.
    failure: fn(io::Error) -> Cause,
    bytes: Vec<u8>,
    text: String,
    number: u64,
    /// Whether the last line ended in CR, so that an LF after it ends no other.
    after_return: bool,
}

impl Lines {
    pub(crate) fn new(source: impl BufRead + 'static, failure: fn(io::Error) -> Cause) -> Self {
        let (source, bytes, text) = (Box::new(source), Vec::new(), String::new());
        Self { source, failure, bytes, text, number: 0, after_return: false }
    }

    /// The number of the last line read, counted from 1.
    pub(crate) fn number(&self) -> Option<u64> {
        (self.number > 0).then_some(self.number)
    }

    /// The next line that is not blank, trimmed, once what follows a `comment` mark is dropped.
    pub(crate) fn next(&mut self, comment: Option<char>) -> Result<Option<&str>, Cause> {
        let end = |line: &str| comment.and_then(|mark| line.find(mark)).unwrap_or(line.len());
        let line = self.find(|line| !line[..end(line)].trim().is_empty())?;
        Ok(line.map(|line| line[..end(line)].trim()))
    }

    /// The next line that is `wanted`, as it is but for its ending.
    pub(crate) fn find(
        &mut self,
        mut wanted: impl FnMut(&str) -> bool,
    ) -> Result<Option<&str>, Cause> {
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

    /// Fills `bytes` up to LF, CRLF or CR, and says whether there was a line.
    fn read_line(&mut self) -> Result<bool, Cause> {
        self.bytes.clear();
        loop {
            let buffer = self.source.fill_buf().map_err(self.failure)?;
            if std::mem::take(&mut self.after_return) && buffer.starts_with(b"\n") {
                self.source.consume(1);
                continue;
            }
            if buffer.is_empty() && self.bytes.is_empty() {
                return Ok(false);
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let (length, is_whole) =
                (end.unwrap_or(buffer.len()), end.is_some() || buffer.is_empty());
            self.bytes.extend_from_slice(&buffer[..length]);
            self.after_return = buffer.get(length) == Some(&b'\r');
            self.source.consume(length + usize::from(end.is_some()));
            if self.bytes.len() as u64 > LONGEST_LINE.0 {
                self.number += 1;
                return Err(Cause::LongLine { limit: LONGEST_LINE });
            }
            if is_whole {
                self.number += 1;
                return Ok(true);
            }
        }
    }
}
