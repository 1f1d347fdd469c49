//! The tiles of one matrix.

use std::ops::{Deref, Range};
use std::rc::Rc;

use tilework_dense::Op;
use tilework_kernels_cpu::Kernels;
use tilework_runtime::Data;

use super::{In, Out, Tile};

/// The most children of a node, in a tree that reduces a panel across ranks.
pub(crate) const ARITY: usize = 8;

/// A matrix that the routines of a [`Graph`](super::Graph) may read.
///
/// It is cut into square tiles, the last row and column of which may be smaller.
#[derive(Clone)]
pub struct Tiles<'f, T: 'static> {
    /// As stored, column after column.
    tiles: Rc<[Data<'f, Tile<'f, T>>]>,
    stored_shape: [usize; 2],
    stored_tiles: [usize; 2],
    /// Only a workspace has tiles that are not square.
    tile_shape: [usize; 2],
    op: Op,
    pub(crate) ranges: Ranges,
    pub(super) kernels: &'static dyn Kernels<T>,
    /// Whether only a GPU has them.
    pub(crate) is_resident: bool,
    /// Whether its rows are known to differ greatly in size.
    pub(crate) has_uneven_rows: bool,
}

/// [`Tiles`] that may be written too.
#[derive(Clone)]
pub struct TilesMut<'f, T: 'static>(pub(super) Tiles<'f, T>);

/// How a column of tiles is cut into ranges, each of which is updated by one task.
#[derive(Clone, Copy)]
pub(crate) struct Ranges {
    /// The tiles in one.
    pub len: usize,
    /// Those that are this many apart belong to the same rank.
    pub period: usize,
}

impl Ranges {
    /// By default a range has this many rows, or one tile if that is more. Narrow tiles then make tasks
    /// that are worth their cost.
    pub const ROWS: usize = 1152;

    /// Only tiles that stay in the caller's matrix can be seen as one.
    pub(super) fn new(
        tile_size: usize,
        rows: Option<usize>,
        is_in_place: bool,
        period: usize,
    ) -> Self {
        Self {
            len: if is_in_place { (rows.unwrap_or(Self::ROWS) / tile_size).max(1) } else { 1 },
            period,
        }
    }
}

impl<'f, T: Copy> Tiles<'f, T> {
    pub(super) fn new(
        tiles: Rc<[Data<'f, Tile<'f, T>>]>,
        [stored_shape, tile_shape]: [[usize; 2]; 2],
        ranges: Ranges,
        kernels: &'static dyn Kernels<T>,
    ) -> Self {
        let stored_tiles = [0, 1].map(|axis| stored_shape[axis].div_ceil(tile_shape[axis]));
        let (op, is_resident, has_uneven_rows) = (Op::NONE, false, false);
        Self {
            tiles,
            stored_shape,
            stored_tiles,
            tile_shape,
            op,
            ranges,
            kernels,
            is_resident,
            has_uneven_rows,
        }
    }

    /// Its rows and columns.
    pub(crate) fn shape(&self) -> [usize; 2] {
        self.op.pair(self.stored_shape)
    }

    pub(crate) fn kernels(&self) -> &'static dyn Kernels<T> {
        self.kernels
    }

    pub(crate) fn with(&self, op: Op) -> Self {
        Self { op: self.op.then(op), ..self.clone() }
    }

    #[inline]
    pub(crate) fn tile_rows(&self) -> usize {
        self.op.pair(self.stored_tiles)[0]
    }

    #[inline]
    pub(crate) fn tile_cols(&self) -> usize {
        self.op.pair(self.stored_tiles)[1]
    }

    /// The first row, or column, of the tiles numbered `k`.
    #[inline]
    pub(crate) fn start(&self, k: usize) -> usize {
        k * self.tile_shape[0]
    }

    #[inline]
    pub(crate) fn read(&self, i: usize, j: usize) -> In<'f, T> {
        let Self { stored_shape, tile_shape, kernels, op, .. } = *self;
        let stored = op.pair([i, j]);
        let size = |axis: usize| {
            tile_shape[axis].min(stored_shape[axis] - stored[axis] * tile_shape[axis])
        };
        let data =
            self.tiles[stored[1] * self.stored_tiles[0]..][..self.stored_tiles[0]][stored[0]];
        let [height, width] = op.pair(tile_shape);
        let (shape, corner) = (op.pair([size(0), size(1)]), [i * height, j * width]);
        In { data, op, shape, at: [i, j], corner, is_reused: true, kernels }
    }

    /// The tiles from row and column `first` on, column after column.
    pub(crate) fn read_from(&self, first: usize) -> impl Iterator<Item = In<'f, T>> {
        let column = move |j| (first..self.tile_rows()).map(move |i| self.read(i, j));
        (first..self.tile_cols()).flat_map(column)
    }

    /// Whether the tile rows from `first` on belong to more than one rank.
    pub(crate) fn is_on_several_ranks(&self, first: usize) -> bool {
        self.ranges.period > 1 && first + 1 < self.tile_rows()
    }

    /// Each rank's tiles of column `k` from the diagonal down, and first those of the diagonal's rank.
    pub(crate) fn shares(&self, k: usize) -> impl Iterator<Item = Vec<In<'f, T>>> {
        let (period, end) = (self.ranges.period, self.tile_rows());
        let share = move |top| (top..end).step_by(period).map(|i| self.read(i, k)).collect();
        (k..end.min(k + period)).map(share)
    }

    /// The tile rows from `first` on, in ranges that end at the same rows whatever `first` is.
    #[inline]
    pub(crate) fn ranges_from(&self, first: usize) -> impl Iterator<Item = Range<usize>> + use<T> {
        let (len, count) = (self.ranges.len, self.tile_rows());
        let numbers = first / len..if first < count { count.div_ceil(len) } else { 0 };
        numbers.map(move |number| first.max(number * len)..count.min((number + 1) * len))
    }
}

impl<'f, T: Copy> TilesMut<'f, T> {
    pub(crate) fn with_uneven_rows(self, has_uneven_rows: bool) -> Self {
        Self(Tiles { has_uneven_rows, ..self.0 })
    }

    pub(crate) fn transposed(&self) -> Self {
        Self(self.with(Op::TRANSPOSE))
    }

    #[inline]
    pub(crate) fn write(&self, i: usize, j: usize) -> Out<'f, T> {
        Out(self.read(i, j))
    }
}

impl<'f, T> Deref for TilesMut<'f, T> {
    type Target = Tiles<'f, T>;

    fn deref(&self) -> &Tiles<'f, T> {
        &self.0
    }
}
