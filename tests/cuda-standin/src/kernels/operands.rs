//! What each kernel of `kernels.cu` reads and writes, given its arguments.

use super::COLUMN_SLOTS;
use crate::model::Mode::{Atomic, Read, Write};
use crate::model::{Job, Shape, Span};

const WORD: usize = 4;

fn numbers<const N: usize>(arguments: &[u64]) -> [usize; N] {
    std::array::from_fn(|i| arguments[i] as usize)
}

fn entry_bytes(words: usize, real_words: usize) -> usize {
    require!(
        matches!((words, real_words), (1 | 2, 1) | (2 | 4, 2)),
        "no precision has {words} words to an entry and {real_words} to a real number"
    );
    words * WORD
}

pub fn find_not_finite(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, stride, length, columns, real_words] = numbers(a);
    let stride = if columns > 1 { stride } else { length };
    let matrix = Span::new(a[0], entry_bytes(real_words, real_words), length, columns, stride);
    a[0] = job.device(matrix, Read).place();
    a[5] = job.device(Span::vector(a[5], 4, 1), Atomic).place();
    length * columns
}

pub fn adopt_pivots(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, count] = numbers(a);
    a[0] = job.device(Span::vector(a[0], 4, count), Read).place();
    a[4] = job.device(Span::vector(a[4], 8, count), Write).place();
    count
}

pub fn trace_swaps(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, count] = numbers(a);
    a[0] = job.device(Span::vector(a[0], 8, count), Read).place();
    a[4] = job.device(Span::vector(a[4], 8, 4 * count), Write).place();
    2 * count * count
}

/// Which rows move is known only when the kernel runs, so it claims the whole of every tile.
pub fn move_rows(job: &mut Job, a: &mut [u64]) -> usize {
    let (column, a) = a.split_at_mut(COLUMN_SLOTS);
    let ([rows, tile_rows, columns, words], tiles) = (numbers(column), &mut column[4..]);
    let [_, count, _, to_buffer] = numbers(a);
    require!(
        tile_rows > 0 && rows.div_ceil(tile_rows) <= tiles.len(),
        "a Column cannot hold {rows} rows in tiles of {tile_rows}"
    );
    let entry = entry_bytes(words, words.div_ceil(2));
    let (tile_mode, buffer_mode) = if to_buffer != 0 { (Read, Write) } else { (Write, Read) };
    for (tile, top) in tiles.iter_mut().zip((0..rows).step_by(tile_rows)) {
        let height = tile_rows.min(rows - top);
        *tile = job.device(Span::new(*tile, entry, height, columns, height), tile_mode).place();
    }
    a[0] = job.device(Span::vector(a[0], 8, count), Read).place();
    a[2] = job.device(Span::new(a[2], entry, count, columns, count), buffer_mode).place();
    count * columns
}

pub fn unit_lower(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, stride, order, words, real_words] = numbers(a);
    let square = Span::new(a[0], entry_bytes(words, real_words), order, order, stride);
    a[0] = job.device(square.with(Shape::Upper), Write).place();
    order * order
}

/// A batch's operands are checked at its launch, before this has run, so the list is noted here.
pub fn list_tiles(job: &mut Job, a: &mut [u64]) -> usize {
    let (column, a) = a.split_at_mut(COLUMN_SLOTS);
    let ([count], tiles) = (numbers(a), &column[4..]);
    require!(count <= tiles.len(), "a Column cannot hold {count} tiles");
    job.machine.memory.listed.extend((a[1]..).step_by(8).zip(tiles[..count].iter().copied()));
    a[1] = job.device(Span::vector(a[1], 8, count), Write).place();
    count
}
