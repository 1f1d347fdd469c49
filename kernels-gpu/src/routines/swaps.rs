//! Row swaps across a column of tiles.
//!
//! Made one after the other, each would wait a microsecond for memory. Instead a panel's swaps
//! become a list of where each row ends up, and all rows move at once.

use tilework_models::Precision;
use tilework_runtime::device::Buffer;

use super::{Lane, Piece, tile, words};
use crate::Column;
use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::custom::{Function, Tiles};

/// The list of moves, and the rows on their way.
pub(super) fn workspace(precision: Precision, counts: &[usize], a: Column) -> Vec<usize> {
    let rows = 2 * counts.iter().max().unwrap_or(&0);
    vec![2 * rows * size_of::<u64>(), rows * a.shape[1] * precision.bytes()]
}

impl Lane<'_> {
    pub(super) unsafe fn swap(
        &self,
        counts: &[usize],
        a: Column,
        start: usize,
        is_backwards: bool,
        data: &[Buffer],
        pieces: &[Piece],
    ) -> Result {
        let ((swaps, tiles), [moves, rows]) =
            (data.split_at(counts.len()), [pieces[0].at, pieces[1].at]);
        let [rows_of_all, cols] = a.shape.map(|size| size as u64);
        let stride = tile(self.p, tiles[0], 0).stride as u64;
        let sizes = [rows_of_all, a.tile_rows as u64, stride, cols, words(self.p)[0]];
        let tiles = Some(&Tiles::new(sizes, &Vec::from_iter(tiles.iter().map(|it| it.address))));
        for step in 0..counts.len() {
            let panel = if is_backwards { counts.len() - 1 - step } else { step };
            let (count, first) = (counts[panel], counts[..panel].iter().sum::<usize>());
            let lists = [moves, moves + (2 * count * size_of::<u64>()) as Address];
            let [from, to] = if is_backwards { [lists[1], lists[0]] } else { lists };
            // SAFETY: the caller's promise. The kernel that moves rows skips any outside the column.
            unsafe {
                let arguments =
                    [swaps[panel].address, count as u64, first as u64, start as u64, moves];
                self.launch(Function::TraceSwaps, 2 * count, &arguments)?;
                for (list, to_buffer) in [(from, 1), (to, 0)] {
                    let arguments = [list, 2 * count as u64, rows, to_buffer];
                    let items = 2 * count * a.shape[1];
                    self.module.launch(
                        self.stream,
                        Function::MoveRows,
                        items,
                        tiles,
                        &arguments,
                    )?;
                }
            }
        }
        Ok(())
    }
}
