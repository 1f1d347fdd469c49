//! *Thin* matrices, which have a row for each of A's rows or columns and are as wide as the band. Each is kept
//! transposed, with a tile for each of A's. Only its rows from the step's first on mean anything.

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, PackedMatrix, Product, with_matrix};
use tilework_runtime::{Data, Ref, Task};

use super::panel::Reflectors;
use crate::panel::{column, multiply};
use crate::tiles::{Graph, In, Out, Tile, TileTask, TilesMut, described, volume};
use crate::{Element, Error};

/// A thin matrix that is summed in a few parts, so that several tasks can add to one of its tiles at once.
/// Their number depends on its size alone.
pub(super) struct Sum<'f, T: 'static> {
    parts: Vec<TilesMut<'f, T>>,
    /// Those for each direction in which tiles are multiplied.
    each_way: usize,
    /// Whether each tile of each part has a term yet.
    is_started: Vec<bool>,
}

/// Where a term goes, and whether it is the first there.
pub(super) struct Term<'f, T: 'static> {
    pub tile: In<'f, T>,
    pub starts: bool,
}

impl<'f, T: Element> Sum<'f, T> {
    pub fn new(flow: &Graph<'f, '_>, [len, band]: [usize; 2], ways: usize) -> Result<Self, Error> {
        let tiles = len.div_ceil(flow.tile_size);
        let each_way = if tiles < 24 { 2 } else { 4 };
        let parts = (0..ways * each_way).map(|_| flow.workspace([band, len], flow.tile_size));
        Ok(Self {
            parts: parts.collect::<Result<_, _>>()?,
            each_way,
            is_started: vec![false; ways * each_way * tiles],
        })
    }

    pub fn restart(&mut self) {
        self.is_started.fill(false);
    }

    /// For term number `index` that tile `i` gets in one of the directions.
    pub fn term(&mut self, i: usize, [way, index]: [usize; 2]) -> Term<'f, T> {
        let part = way * self.each_way + index % self.each_way;
        let was_started =
            std::mem::replace(&mut self.is_started[i * self.parts.len() + part], true);
        Term { tile: self.parts[part].read(0, i), starts: !was_started }
    }

    /// The tiles whose sum is tile `i`.
    pub fn parts(&self, i: usize) -> Vec<In<'f, T>> {
        let parts = self.parts.iter().zip(&self.is_started[i * self.parts.len()..]);
        parts.filter(|part| *part.1).map(|part| part.0.read(0, i)).collect()
    }
}

/// Two thin matrices side by side, packed for the updates: one operand for each tile.
pub(super) fn operands<'f>(flow: &Graph<'f, '_>, tiles: usize) -> Vec<Data<'f, PackedMatrix>> {
    (0..tiles).map(|_| flow.own(PackedMatrix::default())).collect()
}

/// How many of the rows of a tile are not before row `from` of its thin matrix.
fn rows_from<T>(tile: &In<'_, T>, from: usize) -> usize {
    tile.shape_from([0, from])[1]
}

fn last<T: Scalar>(tile: MatrixRef<'_, T>, rows: usize) -> MatrixRef<'_, T> {
    tile.block(0..tile.rows(), tile.cols() - rows..tile.cols())
}

/// Lends `work` the last rows of the sum of some tiles.
fn with_sum<T: Scalar>(
    kernels: &dyn Kernels<T>,
    parts: &[Ref<'_, Tile<'_, T>>],
    rows: usize,
    work: impl FnOnce(MatrixRef<'_, T>),
) {
    let first = last(parts[0].view(), rows);
    if parts.len() == 1 {
        return work(first);
    }
    with_matrix(first.rows(), rows, |mut sum| {
        sum.copy_from(first);
        for (j, part) in (0..rows).flat_map(|j| parts[1..].iter().map(move |part| (j, part))) {
            let term = last(part.view(), rows).column(j).expect("it is a workspace");
            kernels.reductions().axpby(T::one(), term, T::one(), column(&mut sum, j));
        }
        work(sum.view());
    });
}

/// X ← Y·M, or X + Y·M, for a small square M. X and Y are transposed.
fn times<'a, T: Scalar>(y: MatrixRef<'a, T>, m: MatrixRef<'a, T>, starts: bool) -> Product<'a, T> {
    let product = if starts { Product::assign } else { Product::add };
    product(T::one(), Operand::of(Op::TRANSPOSE, m), Operand::of(Op::TRANSPOSE, y))
}

fn reads<'f, T>(tiles: &[In<'f, T>]) -> Vec<tilework_runtime::Read<'f, Tile<'f, T>>> {
    tiles.iter().map(|tile| tile.data.read()).collect()
}

/// Which sides of the trailing matrix a panel's reflectors act on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sides {
    Both,
    Right,
}

/// The small square N by which an update from the right allows for the one from the left.
pub(super) struct Coupling<'f, T: 'static> {
    /// Each tile's term of the product of two thin matrices.
    overlaps: TilesMut<'f, T>,
    n: TilesMut<'f, T>,
}

impl<'f, T: Element> Coupling<'f, T> {
    pub fn new(flow: &Graph<'f, '_>, [len, band]: [usize; 2]) -> Result<Self, Error> {
        let overlaps = flow.workspace([band, band * len.div_ceil(flow.tile_size)], band)?;
        Ok(Self { overlaps, n: flow.workspace([band; 2], band)? })
    }

    /// One tile's term of Xᴴ·Y.
    pub fn overlap(&self, x: In<'f, T>, y: &[In<'f, T>], from: usize) -> TileTask<'f> {
        let (kernels, rows, i) = (x.kernels, rows_from(&x, from), x.at[1]);
        let accesses = (x.data.read(), reads(y), self.overlaps.read(0, i).data.write());
        let task = Task::new("overlap", accesses, move |(x, y, mut term)| {
            with_sum(kernels, &y, rows, |y| {
                let x = Operand::of(Op::CONJUGATE, last(x.view(), rows));
                kernels.gemm(Product::assign(T::one(), x, Operand::new(y)), term.view_mut());
            });
        });
        let shape = [rows, x.shape[0], x.shape[0]];
        TileTask::new(described::<T>(task, shape, 1.5 * volume(shape)), [i, i])
    }

    /// With the sum S of the terms from tile `first` on, N is −½·Tᴴ·S·T for both sides, and −S·T for one.
    pub fn finish(&self, first: usize, q: &Reflectors<'f, T>, sides: Sides) -> TileTask<'f> {
        let terms =
            Vec::from_iter((first..self.overlaps.tile_cols()).map(|i| self.overlaps.read(0, i)));
        let (kernels, band) = (self.n.kernels(), self.n.shape()[0]);
        let accesses = (reads(&terms), q.t.read(0, 0).data.read(), self.n.read(0, 0).data.write());
        let task = Task::new("couple", accesses, move |(terms, t, mut n)| {
            with_sum(kernels, &terms, band, |sum| match sides {
                Sides::Right => {
                    multiply(kernels, -T::one(), (Op::NONE, sum), t.view(), n.view_mut())
                }
                Sides::Both => with_matrix(band, band, |mut half| {
                    multiply(
                        kernels,
                        T::from_f64(-0.5),
                        (Op::NONE, sum),
                        t.view(),
                        half.view_mut(),
                    );
                    multiply(kernels, T::one(), (Op::ADJOINT, t.view()), half.view(), n.view_mut());
                }),
            });
        });
        let shape = [2 * band + 16 * terms.len(), band, band];
        TileTask::new(described::<T>(task, shape, volume(shape)), [first, first])
    }

    /// Makes one tile of W = Y·T + V·N. Packs [V W] as the first operand, and [W V] as any second.
    pub fn combine(
        &self,
        (y, q): (&[In<'f, T>], &Reflectors<'f, T>),
        v: In<'f, T>,
        from: usize,
        operands: &[Data<'f, PackedMatrix>],
    ) -> TileTask<'f> {
        let (kernels, rows, band) = (v.kernels, rows_from(&v, from), v.shape[0]);
        let squares = (q.t.read(0, 0).data.read(), self.n.read(0, 0).data.read());
        let accesses = (
            reads(y),
            v.data.read(),
            squares,
            Vec::from_iter(operands.iter().map(|it| it.write())),
        );
        let task = Task::new("combine", accesses, move |(y, v, (t, n), mut operands)| {
            let v = last(v.view(), rows);
            with_matrix((1 + operands.len()) * band, rows, |mut all| {
                let mut w = all.view_mut().block(band..2 * band, 0..rows);
                with_sum(kernels, &y, rows, |y| {
                    kernels.gemm(times(y, t.view(), true), w.view_mut())
                });
                kernels.gemm(times(v, n.view(), false), w);
                for (index, operand) in operands.iter_mut().enumerate() {
                    all.view_mut()
                        .block(2 * index * band..(2 * index + 1) * band, 0..rows)
                        .copy_from(v);
                    operand.set(
                        kernels,
                        all.view().block(index * band..(index + 2) * band, 0..rows).transposed(),
                    );
                }
            });
        });
        let shape = [rows, band, band];
        TileTask::new(described::<T>(task, shape, 4.0 * volume(shape)), [v.at[1]; 2])
    }
}

/// Makes one tile of Z = Y·T, and takes V·Zᴴ from the rows of the panel that starts in row `start`.
pub(super) fn finish_rows<'f, T: Element>(
    (y, q): (&[In<'f, T>], &Reflectors<'f, T>),
    Out(z): Out<'f, T>,
    Out(a): Out<'f, T>,
    [start, from]: [usize; 2],
) -> TileTask<'f> {
    let (kernels, rows, band, top) =
        (z.kernels, rows_from(&z, from), z.shape[0], start - a.corner[0]);
    let reflectors = (q.v.read(0, a.at[0]).data.read(), q.t.read(0, 0).data.read());
    let accesses = (reads(y), reflectors, z.data.write(), a.data.write());
    let task = Task::new("finish-rows", accesses, move |(y, (v, t), mut z, mut a)| {
        let before = z.shape()[1] - rows;
        let mut z: MatrixMut<'_, T> = z.view_mut().split_cols(before).1;
        with_sum(kernels, &y, rows, |y| kernels.gemm(times(y, t.view(), true), z.view_mut()));
        let v = Operand::of(Op::TRANSPOSE, v.view().block(0..band, top..top + band));
        let panel = a.view_mut().block(top..top + band, before..before + rows);
        kernels.gemm(Product::subtract(v, Operand::of(Op::ADJOINT, z.view())), panel);
    });
    let shape = [rows, band, band];
    TileTask::new(described::<T>(task, shape, 3.0 * volume(shape)), [a.at[1]; 2])
}

/// Packs one tile of each of two thin matrices, side by side.
pub(super) fn pack<'f, T: Element>(
    tiles: [In<'f, T>; 2],
    from: usize,
    operand: Data<'f, PackedMatrix>,
) -> TileTask<'f> {
    let (kernels, rows, band) = (tiles[0].kernels, rows_from(&tiles[0], from), tiles[0].shape[0]);
    let task = Task::new("pack", (reads(&tiles), operand.write()), move |(tiles, mut operand)| {
        with_matrix(2 * band, rows, |mut both| {
            let (mut upper, mut lower) = both.view_mut().split_rows(band);
            upper.copy_from(last(tiles[0].view(), rows));
            lower.copy_from(last(tiles[1].view(), rows));
            operand.set(kernels, both.view().transposed());
        });
    });
    // Moving an entry takes as long as this many multiply-adds.
    let shape = [rows, 2 * band, 1];
    TileTask::new(described::<T>(task, shape, 20.0 * volume(shape)), [tiles[0].at[1]; 2])
}
