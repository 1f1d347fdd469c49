//! What each kernel of `kernels.cu` reads and writes, given its arguments.

use super::COLUMN_SLOTS;
use crate::model::Mode::{Atomic, Read, Write};
use crate::model::{Job, Mode, Shape, Span};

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
    let ([rows, tile_rows, stride, columns, words], tiles) = (numbers(column), &mut column[5..]);
    let [_, count, _, to_buffer] = numbers(a);
    require!(
        tile_rows > 0 && rows.div_ceil(tile_rows) <= tiles.len(),
        "a Column cannot hold {rows} rows in tiles of {tile_rows}"
    );
    let entry = entry_bytes(words, words.div_ceil(2));
    let (tile_mode, buffer_mode) = if to_buffer != 0 { (Read, Write) } else { (Write, Read) };
    for (tile, top) in tiles.iter_mut().zip((0..rows).step_by(tile_rows)) {
        let height = tile_rows.min(rows - top);
        let stride = if stride == 0 { height } else { stride };
        *tile = job.device(Span::new(*tile, entry, height, columns, stride), tile_mode).place();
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
    let ([count], tiles) = (numbers(a), &column[5..]);
    require!(count <= tiles.len(), "a Column cannot hold {count} tiles");
    job.machine.memory.listed.extend((a[1]..).step_by(8).zip(tiles[..count].iter().copied()));
    a[1] = job.device(Span::vector(a[1], 8, count), Write).place();
    count
}

pub fn find_not_finite_minor(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, stride, order, words, real_words, is_upper] = numbers(a);
    let square = Span::new(a[0], entry_bytes(words, real_words), order, order, stride);
    let triangle = square.with(if is_upper == 1 { Shape::Upper } else { Shape::Lower });
    a[0] = job.device(triangle, Read).place();
    a[6] = job.device(Span::vector(a[6], 4, 1), Atomic).place();
    order * order
}

pub fn fill_columns(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, length, columns] = numbers(a);
    a[0] = job.device(Span::vector(a[0], WORD, length * columns), Write).place();
    a[3] = job.device(Span::vector(a[3], 4, 1), Read).place();
    1
}

pub fn add_up(job: &mut Job, a: &mut [u64]) -> usize {
    let [_, count, length, columns, real_words, _, stride] = numbers(a);
    let entry = entry_bytes(real_words, real_words);
    a[0] = job.device(Span::vector(a[0], entry, count * length * columns), Read).place();
    a[5] = job.device(Span::new(a[5], entry, length, columns, stride), Write).place();
    count * length * columns
}

/// Declares a matrix, given as its first entry's address and two strides, and translates the
/// address. Unless it lies by rows or by columns, it claims all that is between its entries.
fn strided(job: &mut Job, a: &mut [u64], [rows, columns, entry]: [usize; 3], mode: Mode) {
    let [down, across] = [a[1] as i64, a[2] as i64];
    let reaches = [down * (rows as i64 - 1), across * (columns as i64 - 1)];
    let before =
        reaches.iter().map(|reach| reach.min(&0).unsigned_abs() * entry as u64).sum::<u64>();
    let span = if down == 1 && across >= rows as i64 {
        Span::new(a[0], entry, rows, columns, across as usize)
    } else if across == 1 && down >= columns as i64 {
        Span::new(a[0], entry, columns, rows, down as usize)
    } else {
        let length = reaches.iter().map(|reach| reach.unsigned_abs() as usize).sum::<usize>();
        Span::vector(a[0] - before, entry, length + 1)
    };
    a[0] = job.device(span, mode).place() + before;
}

pub fn copy_matrix(job: &mut Job, a: &mut [u64]) -> usize {
    let [rows, columns, words] = numbers(&a[6..]);
    let (sizes, is_in_place) = ([rows, columns, words * WORD], a[..3] == a[3..6]);
    strided(job, &mut a[3..], sizes, Write);
    if is_in_place {
        a[0] = a[3]
    } else {
        strided(job, a, sizes, Read)
    }
    rows * columns
}

pub fn column_lengths(job: &mut Job, a: &mut [u64]) -> usize {
    let [.., rows, columns, words, real_words, _, lanes] = numbers::<9>(a);
    strided(job, a, [rows, columns, entry_bytes(words, real_words)], Read);
    a[9] = job.device(Span::vector(a[9], 8, 2 * lanes * columns), Write).place();
    rows * columns
}
