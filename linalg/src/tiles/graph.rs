//! A flow whose matrices share a tile size and a kernel set.

use std::ops::Range;
use std::sync::Arc;

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Scalar, Triangle};
use tilework_kernels_cpu::KernelChoice;
use tilework_runtime::{Chain, Data, Flow, Task};

use super::{Entries, In, SwapList, Tile, Tiles, TilesMut};
use crate::checks::{NonFinite, shape};
use crate::tasks::{Swaps, batched, is_critical};
use crate::{Element, Error, Grains, OwnGrain};

/// Routines that run as one graph of tasks, with the result of running them one after the other.
///
/// A method submits its routine's tasks and returns, so a routine starts on each tile as soon as
/// the earlier ones are done with that tile. A method's own error is one of shapes. Numerical
/// failures come at the end, from the call that made the graph.
pub struct Graph<'f, 'env> {
    flow: &'f Flow<'f, 'env>,
    tile_size: usize,
    batch: usize,
    kernels: KernelChoice,
    grains: Arc<Grains>,
    offloads: bool,
    has_entries: bool,
    pub(crate) non_finite: NonFinite,
}

/// How an algorithm is cut into tasks.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub tile_size: usize,
    pub batch: usize,
    pub offloads: bool,
}

impl<'f, 'env> Graph<'f, 'env> {
    /// Each takes about 200 bytes, and a factorisation of so many is billions of tasks.
    const MOST_TILES: usize = 1 << 22;

    pub(crate) fn new(
        flow: &'f Flow<'f, 'env>,
        Tiling { tile_size, batch, offloads }: Tiling,
        kernels: KernelChoice,
        grains: Arc<Grains>,
    ) -> Self {
        let non_finite = NonFinite::Fails;
        Self { flow, tile_size, batch, kernels, grains, offloads, has_entries: true, non_finite }
    }

    pub(crate) fn grains(&self) -> Arc<Grains> {
        Arc::clone(&self.grains)
    }

    /// The same graph, for submitting an LU or a QR that treats NaN and infinity otherwise.
    pub(crate) fn where_non_finite(&self, non_finite: NonFinite) -> Self {
        Self { non_finite, grains: self.grains(), ..*self }
    }

    /// For a flow whose tasks do not run: its workspaces take no memory.
    pub(crate) fn without_entries(self) -> Self {
        Self { has_entries: false, ..self }
    }

    /// A matrix for such a flow.
    pub(crate) fn blank<T: Element>(
        &self,
        shape: [usize; 2],
        part: Option<Triangle>,
    ) -> Result<TilesMut<'f, T>, Error> {
        self.check_count(shape)?;
        let tiles = self.blocks(shape).map(|(rows, cols)| Entries::Blank {
            shape: [rows.len(), cols.len()],
            is_workspace: false,
        });
        Ok(TilesMut(self.grid(shape, part, tiles)))
    }

    /// Lends the graph a matrix to read.
    pub fn tiles<T: Element>(&self, a: MatrixRef<'f, T>) -> Result<Tiles<'f, T>, Error> {
        self.part(a, None)
    }

    /// Lends the graph a matrix to read and write.
    pub fn tiles_mut<T: Element>(&self, a: MatrixMut<'f, T>) -> Result<TilesMut<'f, T>, Error> {
        self.part_mut(a, None)
    }

    /// Here and below: a matrix of which only `part` may be touched, if that is given.
    pub(crate) fn part<T: Element>(
        &self,
        a: MatrixRef<'f, T>,
        part: Option<Triangle>,
    ) -> Result<Tiles<'f, T>, Error> {
        self.check_count(shape(a))?;
        let tiles = self.blocks(shape(a)).map(|(rows, cols)| Entries::Shared(a.block(rows, cols)));
        Ok(self.grid(shape(a), part, tiles))
    }

    pub(crate) fn part_mut<T: Element>(
        &self,
        a: MatrixMut<'f, T>,
        part: Option<Triangle>,
    ) -> Result<TilesMut<'f, T>, Error> {
        let (shape, nb) = (shape(a.view()), self.tile_size);
        self.check_count(shape)?;
        let tiles = strips(a, nb).flat_map(|column| strips(column.transposed(), nb));
        Ok(TilesMut(self.grid(
            shape,
            part,
            tiles.map(|tile| Entries::Exclusive(tile.transposed())),
        )))
    }

    pub(crate) fn swaps(&self, rows: Box<[usize]>) -> Swaps<'f> {
        Swaps { count: rows.len(), data: self.flow.own_movable(SwapList(rows)) }
    }

    /// Tiles of zeros that last as long as the graph. They cannot be joined into runs.
    pub(crate) fn workspace<T: Element>(&self, shape: [usize; 2]) -> TilesMut<'f, T> {
        let tiles = self.blocks(shape).map(|(rows, cols)| match self.has_entries {
            true => Entries::Owned(Matrix::zeros(rows.len(), cols.len())),
            false => Entries::Blank { shape: [rows.len(), cols.len()], is_workspace: true },
        });
        TilesMut(self.grid(shape, None, tiles))
    }

    pub(crate) fn own<V: Send + 'f>(&self, value: V) -> Data<'f, V> {
        self.flow.own(value)
    }

    #[inline]
    pub(crate) fn submit(&self, task: Task<'f>) {
        self.flow.submit(task);
    }

    /// Submits the updates of a column of tiles, in batches unless the next panel waits for them.
    /// No other task lies between them, so a batch closes no cycle.
    #[inline]
    pub(crate) fn submit_column(&self, priority: i64, updates: impl Iterator<Item = Task<'f>>) {
        let updates = updates.map(|task| task.priority(priority));
        if self.batch == 1 || is_critical(priority) {
            return updates.for_each(|task| self.submit(task));
        }
        let mut updates = updates.peekable();
        while let Some(first) = updates.next() {
            // A launch has one shape.
            let shape = first.description().shape;
            let joins = |next: &Task<'f>| !self.offloads || next.description().shape == shape;
            let others = std::iter::from_fn(|| updates.next_if(joins)).take(self.batch - 1);
            self.submit(batched(first, others.collect()));
        }
    }

    /// The number of the batch that has this update of a column, near enough for a home.
    #[inline]
    pub(crate) fn batch_of(&self, update: usize) -> usize {
        update / self.batch
    }

    pub(crate) fn submit_chain(&self, own: OwnGrain, chain: &'f mut Chain<'_>) {
        let fusion = self.grains.of(own).fusion_of(chain);
        chain.submit(self.flow, &fusion).expect("a grain gives a fusion that fits");
    }

    /// Frees the packed forms of a tile after the tasks so far.
    pub(crate) fn retire<T>(&self, tile: In<'f, T>) {
        self.flow.retire(tile.data);
    }

    /// The same for a tile that will be written again.
    pub(crate) fn set_aside<T>(&self, tile: In<'f, T>) {
        self.flow.set_aside(tile.data);
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.flow.is_cancelled()
    }

    fn check_count(&self, [rows, cols]: [usize; 2]) -> Result<(), Error> {
        let (nb, most) = (self.tile_size, Self::MOST_TILES);
        if rows.div_ceil(nb).saturating_mul(cols.div_ceil(nb)) <= most {
            return Ok(());
        }
        let cause = format!("{nb} cuts a {rows} × {cols} matrix into more than {most} tiles");
        Err(Error::Setting { name: "tile size", cause })
    }

    /// The rows and columns of each tile, column after column.
    fn blocks(
        &self,
        [rows, cols]: [usize; 2],
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let nb = self.tile_size;
        let parts =
            move |len: usize| (0..len).step_by(nb).map(move |start| start..len.min(start + nb));
        parts(cols).flat_map(move |cols| parts(rows).map(move |rows| (rows, cols.clone())))
    }

    fn grid<T: Element>(
        &self,
        shape: [usize; 2],
        part: Option<Triangle>,
        tiles: impl Iterator<Item = Entries<'f, T>>,
    ) -> Tiles<'f, T> {
        // A matrix with no rows may have any number of columns, which are not to be walked.
        let count = shape.iter().map(|size| size.div_ceil(self.tile_size)).product();
        let is_diagonal =
            |index: usize| index.is_multiple_of(shape[0].div_ceil(self.tile_size) + 1);
        let tile = |(index, entries)| Tile { entries, part: part.filter(|_| is_diagonal(index)) };
        let tiles =
            tiles.take(count).enumerate().map(|at| self.flow.own_movable(tile(at))).collect();
        Tiles::new(tiles, shape, self.tile_size, self.kernels.kernels(), self.offloads)
    }
}

/// Cuts a matrix into strips of up to `width` columns.
fn strips<T: Scalar>(a: MatrixMut<'_, T>, width: usize) -> impl Iterator<Item = MatrixMut<'_, T>> {
    let mut rest = Some(a);
    std::iter::from_fn(move || {
        let a = rest.take_if(|a| a.cols() > 0)?;
        let cut = width.min(a.cols());
        let (strip, right) = a.split_cols(cut);
        rest = Some(right);
        Some(strip)
    })
}
