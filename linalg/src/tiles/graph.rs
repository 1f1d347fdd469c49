//! A flow whose matrices share a tile size and a kernel set.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle, memory};
use tilework_kernels_cpu::KernelChoice;
use tilework_runtime::{Chain, Data, Flow, Task};

use super::{Entries, In, Owners, SwapList, Tile, Tiles, TilesMut};
use crate::checks::{NonFinite, shape};
use crate::spread::{Residence, Spread};
use crate::tasks::{Swaps, batched, is_critical};
use crate::{Element, Engine, Error, Grains, OwnGrain};

/// Routines that run as one graph of tasks, with the result of running them one after the other.
///
/// A method submits its routine's tasks and returns, so a routine starts on each tile as soon as
/// the earlier ones are done with that tile. A method's own error is one of shapes. Numerical
/// failures come at the end, from the call that made the graph.
pub struct Graph<'f, 'env> {
    flow: &'f Flow<'f, 'env>,
    pub(super) tile_size: usize,
    batch: usize,
    kernels: KernelChoice,
    grains: Arc<Grains>,
    offloads: bool,
    has_entries: bool,
    pub(crate) non_finite: NonFinite,
    /// Present if the matrices are spread over ranks.
    spread: Option<Rc<Spread<'f>>>,
    /// What runs it, for tasks that make calls of their own. A simulation has none.
    pub(crate) engine: Option<Engine>,
}

/// How an algorithm is cut into tasks.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    pub tile_size: usize,
    pub batch: usize,
    pub offloads: bool,
}

impl<'f, 'env> Graph<'f, 'env> {
    /// A factorisation of so many is billions of tasks.
    const MOST_TILES: usize = 1 << 22;
    /// At most what the flow and the tasks keep for a tile.
    const TILE_BYTES: usize = 512;

    pub(crate) fn new(
        flow: &'f Flow<'f, 'env>,
        Tiling { tile_size, batch, offloads }: Tiling,
        kernels: KernelChoice,
        grains: Arc<Grains>,
    ) -> Self {
        let non_finite = NonFinite::Fails;
        Self {
            flow,
            tile_size,
            batch,
            kernels,
            grains,
            offloads,
            has_entries: true,
            non_finite,
            spread: None,
            engine: None,
        }
    }

    pub(crate) fn run_by(self, engine: &Engine) -> Self {
        Self { engine: Some(engine.clone()), ..self }
    }

    pub(crate) fn grains(&self) -> Arc<Grains> {
        Arc::clone(&self.grains)
    }

    /// The same graph, for submitting an LU or a QR that treats NaN and infinity otherwise.
    pub(crate) fn where_non_finite(&self, non_finite: NonFinite) -> Self {
        Self {
            non_finite,
            grains: self.grains(),
            spread: self.spread.clone(),
            engine: None,
            ..*self
        }
    }

    pub(crate) fn spread_by(&self, spread: Spread<'f>) -> Self {
        Self { spread: Some(spread.into()), grains: self.grains(), engine: None, ..*self }
    }

    #[inline]
    pub(crate) fn spread(&self) -> Option<&Spread<'f>> {
        self.spread.as_deref()
    }

    pub(crate) fn tasks(&self) -> &'f Flow<'f, 'env> {
        self.flow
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
        owners: Owners,
    ) -> Result<TilesMut<'f, T>, Error> {
        if self.spread.is_some() {
            return self.shared_out(shape, part, owners, std::iter::empty()).map(TilesMut);
        }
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
        Ok(self.grid(shape(a), part, self.cut(a)))
    }

    pub(crate) fn part_mut<T: Element>(
        &self,
        a: MatrixMut<'f, T>,
        part: Option<Triangle>,
    ) -> Result<TilesMut<'f, T>, Error> {
        let shape = shape(a.view());
        self.check_count(shape)?;
        Ok(TilesMut(self.grid(shape, part, self.cut_mut(a))))
    }

    /// The tiles of a matrix, column after column.
    pub(super) fn cut<T: Element>(
        &self,
        a: MatrixRef<'f, T>,
    ) -> impl Iterator<Item = Entries<'f, T>> {
        self.blocks(shape(a)).map(move |(rows, cols)| Entries::Shared(a.block(rows, cols)))
    }

    pub(super) fn cut_mut<T: Element>(
        &self,
        a: MatrixMut<'f, T>,
    ) -> impl Iterator<Item = Entries<'f, T>> {
        let nb = self.tile_size;
        let tiles = strips(a, nb).flat_map(move |column| strips(column.transposed(), nb));
        tiles.map(|tile| Entries::Exclusive(tile.transposed()))
    }

    pub(crate) fn swaps(&self, rows: Box<[usize]>) -> Swaps<'f> {
        let swaps = Swaps { count: rows.len(), data: self.flow.own_movable(SwapList(rows)) };
        if let Some(spread) = self.spread() {
            spread.register(swaps.data, swaps.count * size_of::<usize>(), Residence::Nowhere);
        }
        swaps
    }

    /// Tiles of zeros that last as long as the graph. They cannot be joined into runs.
    pub(crate) fn workspace<T: Element>(&self, shape: [usize; 2]) -> TilesMut<'f, T> {
        if let Some(spread) = self.spread() {
            return TilesMut(self.resident(
                spread,
                shape,
                None,
                |_| Residence::Nowhere,
                std::iter::empty(),
            ));
        }
        if self.has_entries {
            memory::check_room(shape[0] * shape[1] * size_of::<T>())
                .unwrap_or_else(memory::give_up);
        }
        let tiles = self.blocks(shape).map(|(rows, cols)| match self.has_entries {
            true => Entries::zeros([rows.len(), cols.len()]),
            false => Entries::Blank { shape: [rows.len(), cols.len()], is_workspace: true },
        });
        TilesMut(self.grid(shape, None, tiles))
    }

    pub(crate) fn own<V: Send + 'f>(&self, value: V) -> Data<'f, V> {
        self.flow.own(value)
    }

    #[inline]
    pub(crate) fn submit(&self, task: Task<'f>) {
        match self.spread() {
            None => self.flow.submit(task),
            Some(spread) => spread.place(task).into_iter().for_each(|task| self.flow.submit(task)),
        }
    }

    /// Submits the updates of a column of tiles, in batches unless the next panel waits for them.
    /// No other task lies between them, so a batch closes no cycle.
    #[inline]
    pub(crate) fn submit_column(&self, priority: i64, updates: impl Iterator<Item = Task<'f>>) {
        let updates = updates.map(|task| task.priority(priority));
        if self.batch == 1 || is_critical(priority) {
            return updates.for_each(|task| self.submit(task));
        }
        match self.spread() {
            None => self.submit_batches(updates),
            Some(spread) => self.submit_batches(updates.filter_map(|task| spread.place(task))),
        }
    }

    fn submit_batches(&self, updates: impl Iterator<Item = Task<'f>>) {
        let mut updates = updates.peekable();
        while let Some(first) = updates.next() {
            // A launch has one shape.
            let shape = first.description().shape;
            let joins = |next: &Task<'f>| !self.offloads || next.description().shape == shape;
            let others = std::iter::from_fn(|| updates.next_if(joins)).take(self.batch - 1);
            self.flow.submit(batched(first, others.collect()));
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
        if self.recall(&tile) {
            self.flow.retire(tile.data);
        }
    }

    /// The same for a tile that will be written again.
    pub(crate) fn set_aside<T>(&self, tile: In<'f, T>) {
        if self.recall(&tile) {
            self.flow.set_aside(tile.data);
        }
    }

    /// Frees other ranks' copies of a tile, and tells whether it is this rank's.
    #[inline]
    pub(crate) fn recall<T>(&self, tile: &In<'f, T>) -> bool {
        self.spread().is_none_or(|spread| spread.recall(tile.data.number()))
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.flow.is_cancelled()
    }

    pub(super) fn check_count(&self, [rows, cols]: [usize; 2]) -> Result<(), Error> {
        let (nb, most) = (self.tile_size, Self::MOST_TILES);
        let count = rows.div_ceil(nb).saturating_mul(cols.div_ceil(nb));
        if count <= most {
            return Ok(memory::check_room(count * Self::TILE_BYTES)?);
        }
        let cause = format!("{nb} cuts a {rows} × {cols} matrix into more than {most} tiles");
        Err(Error::Setting { name: "tile size", cause })
    }

    /// The rows and columns of each tile, column after column.
    pub(super) fn blocks(
        &self,
        [rows, cols]: [usize; 2],
    ) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
        let nb = self.tile_size;
        let parts =
            move |len: usize| (0..len).step_by(nb).map(move |start| start..len.min(start + nb));
        parts(cols).flat_map(move |cols| parts(rows).map(move |rows| (rows, cols.clone())))
    }

    pub(super) fn grid<T: Element>(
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
        let mut tiles =
            Tiles::new(tiles, shape, self.tile_size, self.kernels.kernels(), self.offloads);
        tiles.grid_rows = self.spread().map(|spread| spread.grid.rows());
        tiles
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
