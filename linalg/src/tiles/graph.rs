//! A flow whose matrices share a tile size and a kernel set.

use std::iter::from_fn;
use std::sync::Arc;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangle, memory};
use tilework_grains::Chain;
use tilework_kernels_cpu::{KernelChoice, Kernels};
use tilework_kernels_gpu::{GpuMatrix, GpuView, matrix};
use tilework_models::{Blocking, tile_owner};
use tilework_runtime::device::{Buffer, Residence};
use tilework_runtime::distributed::Owner;
use tilework_runtime::{Data, Placement, Task};

use super::grid::Ranges;
use super::{Entries, In, SwapList, Swaps, Tile, Tiles, TilesMut};
use crate::checks::{NonFinite, shape};
use crate::{Element, Engine, Error, Grains, OwnGrain};

/// Routines that run as one graph of tasks, with the result of running them one after the other.
///
/// A method submits its routine's tasks and returns, so a routine starts on each tile as soon as
/// the earlier ones are done with that tile. A method's own error is one of shapes. Numerical
/// failures come at the end, from the call that made the graph.
pub struct Graph<'f, 'env> {
    pub(super) placement: Placement<'f, 'env>,
    pub(crate) tile_size: usize,
    pub(super) batch: usize,
    pub(super) blocking: Blocking,
    pub(super) kernels: KernelChoice,
    pub(crate) grains: Arc<Grains>,
    pub(crate) non_finite: NonFinite,
    /// What runs it, for tasks that make calls of their own. A dry run has none.
    pub(crate) engine: Option<Engine>,
}

/// The tiles of a matrix that this process has, side by side as ScaLAPACK has them.
#[derive(Clone, Copy)]
pub struct Share<V> {
    /// Of the whole matrix.
    pub shape: [usize; 2],
    /// The tiles.
    pub local: V,
}

/// The terms on which a graph is lent a matrix.
#[derive(Clone, Copy, Default)]
pub(crate) struct Terms<'a> {
    /// The triangle outside which nothing may be touched.
    pub part: Option<Triangle>,
    pub owners: Owners,
    /// What keeps its tiles on GPUs after the graph.
    pub residence: Option<&'a Residence>,
}

/// Whose each tile is, in a distributed graph.
#[derive(Clone, Copy, Default)]
pub(crate) enum Owners {
    #[default]
    Grid,
    /// The same, but tiles go to the tasks.
    Migrating,
    /// For a row of tiles, each of which is beside the diagonal tile of its column.
    Diagonal,
    /// For a workspace.
    Any,
}

impl<'a, T: Scalar> From<MatrixRef<'a, T>> for Share<MatrixRef<'a, T>> {
    fn from(local: MatrixRef<'a, T>) -> Self {
        Self { shape: shape(local), local }
    }
}

impl<'a, T: Scalar> From<MatrixMut<'a, T>> for Share<MatrixMut<'a, T>> {
    fn from(local: MatrixMut<'a, T>) -> Self {
        Self { shape: shape(local.view()), local }
    }
}

impl Terms<'_> {
    pub fn within(triangle: Triangle) -> Self {
        Self { part: Some(triangle), ..Self::default() }
    }
}

impl<'f, 'env> Graph<'f, 'env> {
    /// A factorisation of so many is billions of tasks.
    const MOST_TILES: usize = 1 << 22;
    /// At most what the flow and the tasks keep for a tile.
    const TILE_BYTES: usize = 512;

    /// A graph whose tasks do not run, so that its matrices need no entries.
    pub(crate) fn dry(
        placement: Placement<'f, 'env>,
        tile_size: usize,
        batch: usize,
        blocking: Blocking,
    ) -> Self {
        let (kernels, grains, non_finite) =
            (KernelChoice::best(), Arc::default(), NonFinite::Fails);
        Self { placement, tile_size, batch, blocking, kernels, grains, non_finite, engine: None }
    }

    /// Lends the graph a matrix to read.
    pub fn tiles<T: Element>(&self, a: MatrixRef<'f, T>) -> Result<Tiles<'f, T>, Error> {
        self.lend(a.into(), Terms::default())
    }

    /// Lends the graph a matrix to read and write.
    pub fn tiles_mut<T: Element>(&self, a: MatrixMut<'f, T>) -> Result<TilesMut<'f, T>, Error> {
        self.lend_mut(a.into(), Terms::default())
    }

    pub(crate) fn lend<T: Element>(
        &self,
        Share { shape, local }: Share<MatrixRef<'f, T>>,
        terms: Terms<'_>,
    ) -> Result<Tiles<'f, T>, Error> {
        let nb = self.tile_size;
        let parts = move |len: usize| (0..len).step_by(nb).map(move |at| at..len.min(at + nb));
        let column =
            move |cols| parts(local.rows()).map(move |rows| local.block(rows, Clone::clone(&cols)));
        let mut tiles = parts(local.cols()).flat_map(column).map(Entries::Shared);
        self.cut(shape, [nb; 2], terms, |_| tiles.next().expect("a share has its rank's tiles"))
    }

    pub(crate) fn lend_mut<T: Element>(
        &self,
        Share { shape, local }: Share<MatrixMut<'f, T>>,
        terms: Terms<'_>,
    ) -> Result<TilesMut<'f, T>, Error> {
        let nb = self.tile_size;
        let tiles = strips(local, nb).flat_map(move |column| strips(column.transposed(), nb));
        let mut tiles = tiles.map(|tile| Entries::Exclusive(tile.transposed()));
        let next = |_| tiles.next().expect("a share has its rank's tiles");
        self.cut(shape, [nb; 2], terms, next).map(TilesMut)
    }

    /// Lends it a matrix on its GPU, which is stored by columns or by rows. Cores cannot touch that.
    pub(crate) fn lend_resident<T: Element>(
        &self,
        a: GpuView<'f, T>,
    ) -> Result<Tiles<'f, T>, Error> {
        let op = if a.as_buffer().is_some() { Op::NONE } else { Op::TRANSPOSE };
        let (a, nb) = (if op.transposes { a.transposed() } else { a }, self.tile_size);
        let parts = move |len: usize| (0..len).step_by(nb).map(move |at| at..len.min(at + nb));
        let column =
            move |cols| parts(a.shape()[0]).map(move |rows| a.block(rows, Clone::clone(&cols)));
        // Even a tile of one column has the matrix's stride, which a batch needs.
        let pitch = a
            .as_buffer()
            .expect("it has one such stride")
            .pitch
            .or(Some(a.shape()[0] * size_of::<T>()));
        let mut tiles = parts(a.shape()[1]).flat_map(column).filter_map(|tile| tile.as_buffer());
        let next = |shape| {
            let buffer = Buffer { pitch, ..tiles.next().expect("it has all its tiles") };
            Entries::Resident { gpu: a.gpu_number(), buffer, shape }
        };
        let mut tiles = self.cut(a.shape(), [nb; 2], Terms::default(), next)?;
        tiles.is_resident = true;
        Ok(tiles.with(op))
    }

    /// The same, to be written.
    pub(crate) fn lend_resident_mut<T: Element>(
        &self,
        a: &'f mut GpuMatrix<'_, T>,
    ) -> Result<TilesMut<'f, T>, Error> {
        self.lend_resident(matrix::view(a)).map(TilesMut)
    }

    /// A matrix for a dry run.
    pub(crate) fn blank<T: Element>(
        &self,
        shape: [usize; 2],
        terms: Terms<'_>,
    ) -> Result<TilesMut<'f, T>, Error> {
        let blank = |shape| Entries::Blank { shape, is_workspace: false };
        self.cut(shape, [self.tile_size; 2], terms, blank).map(TilesMut)
    }

    /// Tiles of zeros that last as long as the graph, and are up to `width` wide. They cannot be
    /// joined into ranges.
    pub(crate) fn workspace<T: Element>(
        &self,
        shape: [usize; 2],
        width: usize,
    ) -> Result<TilesMut<'f, T>, Error> {
        let zeros = |shape| match self.engine {
            Some(_) => Entries::zeros(shape),
            None => Entries::Blank { shape, is_workspace: true },
        };
        if self.engine.is_some() && self.placement.is_local(Owner::Any) {
            memory::check_if_large(shape[0] * shape[1] * size_of::<T>())?;
        }
        let terms = Terms { owners: Owners::Any, ..Terms::default() };
        self.cut(shape, [self.tile_size, width], terms, zeros).map(TilesMut)
    }

    /// A workspace of one tile.
    pub(crate) fn scratch<T: Element>(&self, shape: [usize; 2]) -> Result<In<'f, T>, Error> {
        Ok(self.workspace(shape, shape[1])?.read(0, 0))
    }

    /// The rows and the columns of its grid of ranks.
    #[inline]
    pub(crate) fn grid_shape(&self) -> [usize; 2] {
        self.placement.grid().map_or([1; 2], |grid| [grid.rows(), grid.cols()])
    }

    pub(crate) fn is_distributed(&self) -> bool {
        self.placement.grid().is_some()
    }

    pub(crate) fn kernels<T: Element>(&self) -> &'static dyn Kernels<T> {
        self.kernels.kernels()
    }

    /// The row swaps of one panel.
    pub(crate) fn swaps(&self, rows: Box<[usize]>) -> Swaps<'f> {
        Swaps { count: rows.len(), data: self.placement.own(SwapList(rows), Owner::Any, None) }
    }

    /// Data that only cores use.
    pub(crate) fn own<V: Send + 'f>(&self, value: V) -> Data<'f, V> {
        self.placement.flow().own(value)
    }

    /// Submits a task that is no part of any step, and runs on a core.
    pub(crate) fn submit(&self, task: Task<'f>) {
        self.placement.submit(task);
    }

    pub(crate) fn submit_chain(&self, own: OwnGrain, chain: &'f mut Chain<'_>) {
        let fusion = self.grains.of(own).fusion_of(chain);
        chain.submit(self.placement.flow(), &fusion).expect("a grain gives a fusion that fits");
    }

    /// Says that the tasks so far leave a tile with its last value, so it can go home from a GPU.
    #[inline]
    pub(crate) fn finished<T>(&self, tile: In<'f, T>) {
        self.placement.finished(tile.data);
    }

    /// Says that the tasks so far are the last to want a tile for a while, so its replicas can go.
    #[inline]
    pub(crate) fn done<T>(&self, tile: In<'f, T>) {
        self.placement.done(tile.data);
    }

    /// The same for column `k` of `a`, from the diagonal down, which tasks have read in ranges.
    pub(crate) fn done_with_panel<T: Copy>(&self, a: &Tiles<'f, T>, k: usize) {
        self.done(a.read(k, k));
        // A range of several tiles has one replica, which goes with the first.
        a.ranges_from(k + 1).for_each(|rows| self.done(a.read(rows.start, k)));
    }

    pub(crate) fn has_gpus(&self) -> bool {
        self.placement.has_devices()
    }

    /// Whether it has GPUs, each with room for all of a matrix, and no other ranks.
    pub(crate) fn fits_on_gpus<T: Copy>(&self, a: &Tiles<'f, T>) -> bool {
        let bytes = a.shape().iter().product::<usize>() * size_of::<T>();
        let room = self.placement.devices().filter(|_| self.placement.grid().is_none());
        room.is_some_and(|room| bytes < room.bytes / 3 * 2)
    }

    /// Whether every task finds its tiles where the caller's matrix has them.
    pub(crate) fn is_in_place(&self) -> bool {
        !self.placement.has_devices() && self.placement.grid().is_none()
    }

    /// Makes the tiles of a matrix, column after column. `entries` gives those that are here.
    fn cut<T: Element>(
        &self,
        shape: [usize; 2],
        tile_shape: [usize; 2],
        Terms { part, owners, residence }: Terms<'_>,
        mut entries: impl FnMut([usize; 2]) -> Entries<'f, T>,
    ) -> Result<Tiles<'f, T>, Error> {
        let counts = [0, 1].map(|axis| shape[axis].div_ceil(tile_shape[axis]));
        let count = counts[0].saturating_mul(counts[1]);
        if count > Self::MOST_TILES {
            let (nb, [rows, cols], most) = (self.tile_size, shape, Self::MOST_TILES);
            let cause = format!("{nb} cuts a {rows} × {cols} matrix into more than {most} tiles");
            return Err(Error::Setting { name: "tile size", cause });
        }
        memory::check_if_large(count * Self::TILE_BYTES)?;
        let tile = |index: usize| {
            let at @ [i, j] = [index % counts[0], index / counts[0]];
            let size =
                |axis: usize| tile_shape[axis].min(shape[axis] - at[axis] * tile_shape[axis]);
            let (owner, shape) = (self.owner(owners, at), [size(0), size(1)]);
            let entries = match self.placement.is_local(owner) {
                true => entries(shape),
                false => Entries::Blank { shape, is_workspace: true },
            };
            let name = residence.map(|residence| residence.name(index));
            let is_outside = part.is_some_and(|triangle| !triangle.contains(i, j));
            let tile = Tile { entries, part: part.filter(|_| i == j), is_outside };
            self.placement.own(tile, owner, name)
        };
        let [grid_rows, _] = self.grid_shape();
        let ranges =
            Ranges::new(self.tile_size, self.blocking.task_rows, self.is_in_place(), grid_rows);
        let tiles = (0..count).map(tile).collect();
        Ok(Tiles::new(tiles, [shape, tile_shape], ranges, self.kernels.kernels()))
    }

    fn owner(&self, owners: Owners, [i, j]: [usize; 2]) -> Owner {
        let Some(grid) = self.placement.grid() else { return Owner::Any };
        let tile = [i / grid.rows(), j / grid.cols()];
        match owners {
            Owners::Grid => Owner::Fixed { rank: tile_owner(grid, [i, j]), tile },
            Owners::Migrating => Owner::Migrating { rank: tile_owner(grid, [i, j]), tile },
            Owners::Diagonal => Owner::Fixed { rank: tile_owner(grid, [j, j]), tile },
            Owners::Any => Owner::Any,
        }
    }
}

/// Cuts a matrix into strips of up to `width` columns.
fn strips<T: Scalar>(a: MatrixMut<'_, T>, width: usize) -> impl Iterator<Item = MatrixMut<'_, T>> {
    let mut rest = Some(a);
    from_fn(move || {
        let a = rest.take_if(|a| a.cols() > 0)?;
        let cut = width.min(a.cols());
        let (strip, right) = a.split_cols(cut);
        rest = Some(right);
        Some(strip)
    })
}
