//! The tiles of one matrix.

use std::ops::Deref;
use std::rc::Rc;

use tilework_dense::Op;
use tilework_kernels_cpu::Kernels;
use tilework_runtime::Data;

use super::{In, Out, Tile};

/// A matrix that the routines of a [`Graph`](super::Graph) may read.
///
/// It is cut into square tiles, the last row and column of which may be smaller.
#[derive(Clone)]
pub struct Tiles<'f, T: 'static> {
    /// As stored, column after column.
    tiles: Rc<[Data<'f, Tile<'f, T>>]>,
    stored_shape: [usize; 2],
    stored_tiles: [usize; 2],
    tile_size: usize,
    op: Op,
    pub(super) kernels: &'static dyn Kernels<T>,
    pub(crate) offloads: bool,
    /// If it is spread over ranks: tiles this many rows apart have the same owner.
    pub(crate) grid_rows: Option<usize>,
}

/// [`Tiles`] that may be written too.
#[derive(Clone)]
pub struct TilesMut<'f, T: 'static>(pub(super) Tiles<'f, T>);

impl<'f, T: Copy> Tiles<'f, T> {
    pub(super) fn new(
        tiles: Rc<[Data<'f, Tile<'f, T>>]>,
        stored_shape: [usize; 2],
        tile_size: usize,
        kernels: &'static dyn Kernels<T>,
        offloads: bool,
    ) -> Self {
        let stored_tiles = stored_shape.map(|size| size.div_ceil(tile_size));
        Self {
            tiles,
            stored_shape,
            stored_tiles,
            tile_size,
            op: Op::NONE,
            kernels,
            offloads,
            grid_rows: None,
        }
    }

    /// Its rows and columns.
    pub(crate) fn shape(&self) -> [usize; 2] {
        self.op.pair(self.stored_shape)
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
        k * self.tile_size
    }

    #[inline]
    pub(crate) fn read(&self, i: usize, j: usize) -> In<'f, T> {
        let ([i, j], [rows, cols]) = (self.op.pair([i, j]), self.stored_shape);
        let size = |k, whole: usize| self.tile_size.min(whole - self.start(k));
        let data = self.tiles[j * self.stored_tiles[0]..][..self.stored_tiles[0]][i];
        let shape = [size(i, rows), size(j, cols)];
        In {
            data,
            op: Op::NONE,
            shape,
            is_reused: true,
            kernels: self.kernels,
            offloads: self.offloads,
        }
        .with(self.op)
    }
}

impl<'f, T: Copy> TilesMut<'f, T> {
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
