//! Cutting rows and columns into blocks.

use std::ops::Range;

/// The most micro-panels in a strip, and so the most vectors in a column of a micro-tile.
pub const HEIGHT: usize = 3;

/// Nearly equal parts of `0..len`, of at most `most`, that start on multiples of `step`.
#[inline]
pub fn blocks(len: usize, most: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let size =
        if len <= most { len } else { len.div_ceil(len.div_ceil(most)).next_multiple_of(step) };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = len.min(start + size);
        (start < len).then_some(start..end)
    })
}

/// The rows of each strip, for micro-panels of `height` rows. The first is on a micro-panel's top.
#[inline(always)]
pub fn strips(mut rows: Range<usize>, height: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        // Two and two run faster than three and one.
        let count = if rows.len().div_ceil(height) == HEIGHT + 1 { 2 } else { HEIGHT };
        let strip = rows.start..rows.end.min(rows.start + count * height);
        rows.start = strip.end;
        (!strip.is_empty()).then_some(strip)
    })
}
