//! Runs: tiles that lie one below the other, which a task sees as one matrix.

use std::ops::Range;

use tilework_dense::{Layout, MatrixMut, MatrixRef, Scalar};
use tilework_kernels_cpu::{Kernels, with_matrix};
use tilework_runtime::{Mut, Read, Ref, Write};

use super::{Entries, Tile, Tiles, TilesMut};

/// A run that a task will read.
pub(crate) struct RunIn<'f, T: 'static> {
    pub accesses: Vec<Read<'f, Tile<'f, T>>>,
    pub shape: [usize; 2],
    /// Whether other tasks will want it packed the same way.
    pub is_reused: bool,
}

impl<T> RunIn<'_, T> {
    pub fn reused(self, is_reused: bool) -> Self {
        Self { is_reused, ..self }
    }
}

/// A run that a task will write.
pub(crate) struct RunOut<'f, T: 'static> {
    pub accesses: Vec<Write<'f, Tile<'f, T>>>,
    pub shape: [usize; 2],
    pub kernels: &'static dyn Kernels<T>,
    pub tile_size: usize,
    pub offloads: bool,
    pub lies_apart: bool,
}

impl<'f, T: Copy> Tiles<'f, T> {
    /// The updates of a column of tiles are this many rows a task, or one tile if that is more.
    /// Narrow tiles then still make tasks that are worth their cost.
    const RUN_ROWS: usize = 1152;

    /// The tile rows from `first` on, in runs that end at the same rows whatever `first` is. Each
    /// rank's come together, and last those of the rank that has the row above `first`.
    pub(crate) fn runs_from(&self, first: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let (len, count) = (self.run_len(), self.tile_rows());
        let ranks = self.grid_rows.unwrap_or(1);
        let runs = (0..ranks)
            .flat_map(move |rank| (first / len + rank..count.div_ceil(len)).step_by(ranks))
            .map(move |run| first.max(run * len)..count.min((run + 1) * len));
        runs.filter(|run| !run.is_empty())
    }

    /// The number of the run that a tile row is in.
    pub(crate) fn run_of(&self, row: usize) -> usize {
        row / self.run_len()
    }

    /// Whether tasks find each tile in memory of its own, on a GPU or as a copy from another rank.
    pub(crate) fn lie_apart(&self) -> bool {
        self.offloads || self.grid_rows.is_some()
    }

    fn run_len(&self) -> usize {
        if self.lie_apart() { 1 } else { (Self::RUN_ROWS / self.start(1)).max(1) }
    }

    pub(crate) fn read_run(&self, rows: Range<usize>, j: usize) -> RunIn<'f, T> {
        let shape = self.run_shape(&rows, j);
        RunIn {
            accesses: rows.map(|i| self.read(i, j).data.read()).collect(),
            shape,
            is_reused: true,
        }
    }

    fn run_shape(&self, rows: &Range<usize>, j: usize) -> [usize; 2] {
        let [height, width] = self.read(rows.end - 1, j).shape;
        [self.start(rows.len() - 1) + height, width]
    }
}

impl<'f, T: Copy> TilesMut<'f, T> {
    pub(crate) fn write_run(&self, rows: Range<usize>, j: usize) -> RunOut<'f, T> {
        let shape = self.run_shape(&rows, j);
        RunOut {
            accesses: rows.map(|i| self.read(i, j).data.write()).collect(),
            shape,
            kernels: self.kernels,
            tile_size: self.start(1),
            offloads: self.offloads,
            lies_apart: self.lie_apart(),
        }
    }

    /// Column `j` from tile row `first` down.
    pub(crate) fn write_column(&self, first: usize, j: usize) -> RunOut<'f, T> {
        self.write_run(first..self.tile_rows(), j)
    }
}

/// The tiles of one [`RunIn`], as one matrix.
pub(crate) fn joined<'t, T: Scalar>(tiles: &'t [Ref<'_, Tile<'_, T>>]) -> MatrixRef<'t, T> {
    if let [tile] = tiles {
        return tile.view();
    }
    let (origin, layout) = extent(tiles.iter().map(|tile| &**tile));
    // SAFETY: these are the tiles' entries and no others, and all the tiles are borrowed.
    unsafe { MatrixRef::from_raw_parts(origin, layout) }
}

/// All the tiles of a matrix, column after column, as that matrix.
pub(crate) fn whole<'t, T: Scalar>(
    tiles: &'t [Ref<'_, Tile<'_, T>>],
    tile_rows: usize,
) -> MatrixRef<'t, T> {
    let mut columns = tiles.chunks(tile_rows).map(joined);
    let first = columns.next().expect("a matrix has a tile");
    let traits = |a: MatrixRef<'_, T>| (a.rows(), a.row_stride(), a.col_stride());
    let (rows, down, across) = traits(first);
    let cols = columns.fold(first.cols(), |cols, next| {
        let expected = first.as_ptr().wrapping_offset(cols as isize * across);
        assert!(next.as_ptr() == expected && traits(next) == traits(first), "it is not one matrix");
        cols + next.cols()
    });
    assert!(tiles.iter().all(|tile| matches!(tile.entries, Entries::Exclusive(_))));
    // SAFETY: as in `joined`, since each column of tiles continues the one before.
    unsafe { MatrixRef::from_raw_parts(first.as_ptr(), Layout::strided(rows, cols, down, across)) }
}

/// The tiles of one [`RunOut`], as one matrix.
pub(crate) fn joined_mut<'t, T: Scalar>(tiles: &'t mut [Mut<'_, Tile<'_, T>>]) -> MatrixMut<'t, T> {
    if let [tile] = tiles {
        return tile.view_mut();
    }
    assert!(tiles.iter().all(|tile| matches!(tile.entries, Entries::Exclusive(_))));
    let (origin, layout) = extent(tiles.iter().map(|tile| &**tile));
    // SAFETY: as above, and the borrow is exclusive.
    unsafe { MatrixMut::from_raw_parts(origin.cast_mut(), layout) }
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

/// Checks that each tile continues the one above. Those of a run were cut from one view, so the
/// first one's pointer reaches them all.
fn extent<'t, 'f: 't, T: Scalar>(
    tiles: impl Iterator<Item = &'t Tile<'f, T>>,
) -> (*const T, Layout) {
    let mut tiles = tiles
        .inspect(|tile| assert!(matches!(tile.entries, Entries::Shared(_) | Entries::Exclusive(_))))
        .map(Tile::view);
    let first = tiles.next().expect("a run has a tile");
    let traits = |a: MatrixRef<'_, T>| (a.cols(), a.row_stride(), a.col_stride());
    let (cols, down, across) = traits(first);
    let rows = tiles.fold(first.rows(), |rows, tile| {
        let expected = first.as_ptr().wrapping_offset(rows as isize * down);
        assert!(
            tile.as_ptr() == expected && traits(tile) == traits(first),
            "the tiles are not a run"
        );
        rows + tile.rows()
    });
    (first.as_ptr(), Layout::strided(rows, cols, down, across))
}
