//! Ranges: tiles that lie one below the other, which a task sees as one matrix.

use std::ops::{Deref, Range};

use tilework_dense::{Layout, MatrixMut, MatrixRef, Scalar};
use tilework_kernels_cpu::{Kernels, with_matrix};
use tilework_kernels_gpu::Column;
use tilework_runtime::{Mut, Read, Ref, Write};

use super::{Entries, Tile, Tiles, TilesMut};

/// The tile rows of a range. On a rank they lie a period apart, and side by side in its memory.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub first: usize,
    pub count: usize,
    pub period: usize,
}

impl Rows {
    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |index| self.first + index * self.period)
    }
}

impl From<Range<usize>> for Rows {
    #[inline]
    fn from(rows: Range<usize>) -> Self {
        Self { first: rows.start, count: rows.len(), period: 1 }
    }
}

/// A range that a task will read.
pub(crate) struct RangeIn<'f, T: 'static> {
    pub accesses: Vec<Read<'f, Tile<'f, T>>>,
    pub shape: [usize; 2],
    /// Its number among the ranges of its column, and that column.
    pub at: [usize; 2],
    /// Whether other tasks will want it packed the same way.
    pub is_reused: bool,
}

impl<T> RangeIn<'_, T> {
    pub fn reused(self, is_reused: bool) -> Self {
        Self { is_reused, ..self }
    }
}

/// A range that a task will write.
pub(crate) struct RangeOut<'f, T: 'static> {
    pub accesses: Vec<Write<'f, Tile<'f, T>>>,
    pub shape: [usize; 2],
    pub at: [usize; 2],
    /// Its first row.
    pub start: usize,
    pub kernels: &'static dyn Kernels<T>,
    /// Whether no range of its matrix has more than one tile.
    pub is_among_single_tiles: bool,
    tile_size: usize,
}

impl<T> RangeOut<'_, T> {
    /// What a GPU is told of it, unless it has too many tiles for one.
    pub fn on_device(&self) -> Option<Column> {
        let column = Column { shape: self.shape, tile_rows: self.tile_size };
        (self.accesses.len() <= Column::MOST_TILES).then_some(column)
    }
}

impl<'f, T: Copy> Tiles<'f, T> {
    pub(crate) fn read_range(&self, rows: impl Into<Rows>, j: usize) -> RangeIn<'f, T> {
        let rows = rows.into();
        let (shape, at) = (self.range_shape(rows, j), [rows.first / self.ranges.len, j]);
        let accesses = rows.iter().map(|i| self.read(i, j).data.read()).collect();
        RangeIn { accesses, shape, at, is_reused: true }
    }

    fn range_shape(&self, Rows { first, count, period }: Rows, j: usize) -> [usize; 2] {
        let [height, width] = self.read(first + (count - 1) * period, j).shape;
        [self.start(count - 1) + height, width]
    }
}

impl<'f, T: Copy> TilesMut<'f, T> {
    pub(crate) fn write_range(&self, rows: impl Into<Rows>, j: usize) -> RangeOut<'f, T> {
        let rows = rows.into();
        RangeOut {
            shape: self.range_shape(rows, j),
            at: [rows.first / self.ranges.len, j],
            start: self.start(rows.first),
            accesses: rows.iter().map(|i| self.read(i, j).data.write()).collect(),
            kernels: self.kernels,
            is_among_single_tiles: self.ranges.len == 1,
            tile_size: self.start(1),
        }
    }

    /// Column `j` from tile row `first` down.
    pub(crate) fn write_column(&self, first: usize, j: usize) -> RangeOut<'f, T> {
        RangeOut { at: [first, j], ..self.write_range(first..self.tile_rows(), j) }
    }
}

/// The tiles of one [`RangeIn`], as one matrix.
pub(crate) fn joined<'t, T: Scalar>(tiles: &'t [Ref<'_, Tile<'_, T>>]) -> MatrixRef<'t, T> {
    if let [tile] = tiles {
        return tile.view();
    }
    let (origin, [rows, cols], [down, across]) = extent(tiles.iter().map(|tile| &**tile));
    let layout = Layout::strided(rows, cols, down, across);
    // SAFETY: these are the tiles' entries and no others, and all the tiles are borrowed.
    unsafe { MatrixRef::from_raw_parts(origin, layout) }
}

/// A block of tiles, column after column, as one matrix.
pub(crate) fn whole<'t, T: Scalar>(
    tiles: &'t [Ref<'_, Tile<'_, T>>],
    tile_rows: usize,
) -> MatrixRef<'t, T> {
    let (origin, layout) = block_extent(tiles, tile_rows);
    // SAFETY: as in `joined`.
    unsafe { MatrixRef::from_raw_parts(origin, layout) }
}

/// The same, for writing.
pub(crate) fn whole_mut<'t, T: Scalar>(
    tiles: &'t mut [Mut<'_, Tile<'_, T>>],
    tile_rows: usize,
) -> MatrixMut<'t, T> {
    let (origin, layout) = block_extent(tiles, tile_rows);
    // SAFETY: as in `joined`, and both the tiles and the borrow are exclusive.
    unsafe { MatrixMut::from_raw_parts(origin.cast_mut(), layout) }
}

/// Checks that each column of exclusive tiles continues the one before.
fn block_extent<'f, T: Scalar>(
    tiles: &[impl Deref<Target = Tile<'f, T>>],
    tile_rows: usize,
) -> (*const T, Layout) {
    assert!(tiles.iter().all(|tile| matches!(tile.entries, Entries::Exclusive(_))));
    let mut columns = tiles.chunks(tile_rows).map(|column| extent(column.iter().map(|it| &**it)));
    let (origin, [rows, cols], [down, across]) = columns.next().expect("a matrix has a tile");
    let cols = columns.fold(cols, |cols, (start, [height, width], strides)| {
        let expected = (origin.wrapping_offset(cols as isize * across), rows, [down, across]);
        assert!((start, height, strides) == expected, "it is not one matrix");
        cols + width
    });
    (origin, Layout::strided(rows, cols, down, across))
}

/// The tiles of one [`RangeOut`], as one matrix.
pub(crate) fn joined_mut<'t, T: Scalar>(tiles: &'t mut [Mut<'_, Tile<'_, T>>]) -> MatrixMut<'t, T> {
    if let [tile] = tiles {
        return tile.view_mut();
    }
    whole_mut(tiles, tiles.len())
}

/// Lends `work` the same, in a copy if some of the tiles have come from other ranks.
pub(crate) fn with_joined<T: Scalar, R>(
    tiles: &mut [Mut<'_, Tile<'_, T>>],
    work: impl FnOnce(MatrixMut<'_, T>) -> R,
) -> R {
    if tiles.iter().all(|tile| matches!(tile.entries, Entries::Exclusive(_))) {
        return work(joined_mut(tiles));
    }
    let ([nb, cols], rows) = (tiles[0].shape(), tiles.iter().map(|tile| tile.shape()[0]).sum());
    let rows_of = |index: usize| index * nb..usize::min(rows, (index + 1) * nb);
    with_matrix(rows, cols, |mut whole| {
        for (index, tile) in tiles.iter().enumerate() {
            whole.view_mut().block(rows_of(index), 0..cols).copy_from(tile.view());
        }
        let result = work(whole.view_mut());
        for (index, tile) in tiles.iter_mut().enumerate() {
            tile.view_mut().copy_from(whole.view().block(rows_of(index), 0..cols));
        }
        result
    })
}

/// Checks that each tile continues the one above, and gives their origin, shape and strides. Those of a range were cut from one view, so the
/// first one's pointer reaches them all.
fn extent<'t, 'f: 't, T: Scalar>(
    tiles: impl Iterator<Item = &'t Tile<'f, T>>,
) -> (*const T, [usize; 2], [isize; 2]) {
    let mut tiles = tiles
        .inspect(|tile| assert!(matches!(tile.entries, Entries::Shared(_) | Entries::Exclusive(_))))
        .map(Tile::view);
    let first = tiles.next().expect("a range has a tile");
    let traits = |a: MatrixRef<'_, T>| (a.cols(), a.row_stride(), a.col_stride());
    let (cols, down, across) = traits(first);
    let rows = tiles.fold(first.rows(), |rows, tile| {
        let expected = first.as_ptr().wrapping_offset(rows as isize * down);
        assert!(
            tile.as_ptr() == expected && traits(tile) == traits(first),
            "the tiles are not a range"
        );
        rows + tile.rows()
    });
    (first.as_ptr(), [rows, cols], [down, across])
}
