//! The tasks of LDLᵀ.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Op, Triangle};
use tilework_kernels_cpu::PackedMatrix;
use tilework_kernels_cpu::bunch_kaufman::Storage;
use tilework_models::flop_weight;
use tilework_runtime::{Data, Task, join};

use super::direction::{Direction, subtract};
use super::panel::{Elimination, best_width};
use super::pivots::{self, Pivots};
use super::storage;
use crate::factors::TiledParts;
use crate::operators::Action;
use crate::tiles::{In, Out, TileTask, described, joined_mut, volume, whole_mut};
use crate::{Element, Graph, Symmetry, TiledFactor, TilesMut};

const HAS_BLOCKS: &str = "the entries below the diagonal of D are the blocks";

/// One row of tiles of the latest panel's W and L, from the first row that the panel leaves.
pub(super) type Operands<'f> = Data<'f, [PackedMatrix; 2]>;

pub(super) fn operands<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: &TilesMut<'f, T>,
) -> Vec<Operands<'f>> {
    (0..a.tile_rows()).map(|_| flow.own(Default::default())).collect()
}

/// Some columns of the matrix, counted from the start of a column of tiles.
#[derive(Clone)]
pub(super) struct Columns {
    k: usize,
    range: Range<usize>,
    /// The first row and column of tiles that they leave anything of.
    pub rest: usize,
}

/// The panels of tile column `k`, but for the column that each may take from the next. The last one
/// has all that is left, once moving that between cores would take longer than they save.
pub(super) fn panels<T: Element>(a: &TilesMut<'_, T>, k: usize) -> Vec<Columns> {
    const SMALL: f64 = 360.0;
    const LEAST_USUAL_TILE: usize = 48;
    let (order, count) = (a.shape()[0] - a.start(k), a.read(k, k).shape[1]);
    let is_small = (order * order) as f64 * flop_weight(T::PRECISION) <= SMALL * SMALL;
    if order == count || (is_small && count >= LEAST_USUAL_TILE) {
        return vec![Columns { k, range: 0..order, rest: a.tile_rows() }];
    }
    let parts = (count + best_width(order) / 2) / best_width(order);
    let width = count.div_ceil(parts.max(1)).next_multiple_of(8);
    let panel = |first: usize| {
        let range = first..count.min(first + width);
        Columns { k, rest: k + usize::from(range.end == count), range }
    };
    (0..count).step_by(width).map(panel).collect()
}

/// Factors some columns, but for one that the last panel has taken.
pub(super) fn sytrf<'f, T: Element>(
    flow: &Graph<'f, '_>,
    symmetry: Symmetry,
    &TiledParts { matrix: a, swaps, blocks }: &TiledParts<'_, 'f, T>,
    operands: &[Operands<'f>],
    Columns { k, range: Range { start: first, end }, rest }: Columns,
) -> TileTask<'f> {
    let (blocks, count, nb) = (blocks.expect(HAS_BLOCKS), a.tile_rows(), flow.tile_size);
    let In { kernels, corner: [start, _], .. } = a.read(k, k);
    let (order, width) = (a.shape()[0] - start, end - first);
    // A pivot may straddle two tiles.
    let touched = k.saturating_sub(1)..count.min(k + end / nb + 1);
    let offset = start - a.start(touched.start);
    let accesses = (
        Vec::from_iter(a.read_from(k).map(|tile| tile.data.write())),
        Vec::from_iter(swaps[touched.clone()].iter().map(|swaps| swaps.data.write())),
        Vec::from_iter(touched.map(|j| blocks.read(0, j).data.write())),
        Vec::from_iter(operands[rest..].iter().map(|it| it.write())),
    );
    let task = Task::new("sytrf", accesses, move |(mut a, mut lists, mut below, mut operands)| {
        let is_taken = |j: usize| !below[j / nb].view()[(0, j % nb)].is_zero();
        let first = first + usize::from((offset + first).checked_sub(1).is_some_and(is_taken));
        let a = whole_mut(&mut a, count - k);
        let direction = Direction::of(a.view());
        let mut elimination = Elimination::new(kernels, symmetry, a, first);
        if operands.is_empty() {
            elimination.finish();
        } else {
            elimination.panel(end, |sources, left| {
                let done = order - left.rows();
                let pack = |source: MatrixRef<'_, T>, targets: Vec<&mut PackedMatrix>| {
                    for (i, target) in (rest - k..).zip(targets) {
                        let rows = done.max(i * nb) - done..order.min((i + 1) * nb) - done;
                        target.set(kernels, direction.rows(source.block(rows, 0..source.cols())));
                    }
                };
                let (w, l) = operands.iter_mut().map(|both| both.each_mut().into()).unzip();
                join(|| pack(sources[0], w), || pack(sources[1], l));
            });
        }
        let found = elimination.swaps.iter().zip(&elimination.below);
        for (j, (row, &entry)) in (offset + first..).zip(found) {
            (lists[j / nb].0[j % nb], below[j / nb].view_mut()[(0, j % nb)]) = (start + row, entry);
        }
    });
    // Its products with vectors run at a fraction of the rate of the updates.
    let shape = [order - first, width, width];
    let work = if rest == count { volume(shape) / 3.0 } else { 3.0 * volume(shape) };
    TileTask::new(described::<T>(task, shape, work), [k, k])
}

/// C ← C − W·Lᴴ, within the lower triangle of what these columns leave.
#[inline]
pub(super) fn update<'f, T: Element>(
    symmetry: Symmetry,
    [w, l]: [Operands<'f>; 2],
    Out(c): Out<'f, T>,
    Columns { k, range, .. }: &Columns,
) -> TileTask<'f> {
    let [m, n] = [0, 1].map(|axis| c.shape[axis] - if c.at[axis] == *k { range.end } else { 0 });
    let (kernels, is_diagonal, shape) = (c.kernels, c.at[0] == c.at[1], [m, n, range.len()]);
    let name = if is_diagonal { "gemmt" } else { "gemm" };
    let task = Task::new(name, (w.read(), l.read(), c.data.write()), move |(w, l, mut c)| {
        let (operands, [rows, cols]) = ([&w[0], &l[1]], c.shape());
        let [m, n] = operands.map(|it| it.shape()[0]);
        let c = c.view_mut().block(rows - m..rows, cols - n..cols);
        let part = is_diagonal.then_some(Triangle::Lower);
        subtract(kernels, symmetry, operands.map(|it| it.operand(kernels)), c, part);
    });
    let share = if is_diagonal { 0.5 } else { 1.0 };
    TileTask::new(described::<T>(task, shape, share * volume(shape)), c.at)
}

/// Makes the later swaps in each column of tile column `k`.
pub(super) fn permute<'f, T: Element>(
    &TiledParts { matrix: a, swaps, blocks }: &TiledParts<'_, 'f, T>,
    k: usize,
) -> TileTask<'f> {
    let (column, start) = (a.write_column(k, k), a.start(k));
    let lists = Vec::from_iter(swaps[k..].iter().map(|swaps| swaps.data.read()));
    let accesses = (lists, blocks.expect(HAS_BLOCKS).read(0, k).data.read(), column.accesses);
    let task = Task::new("laswp", accesses, move |(lists, below, mut a)| {
        let swaps = Vec::from_iter(lists.iter().flat_map(|list| &list.0).map(|row| row - start));
        let starts_a_pair = |j| !below.view()[(0, j)].is_zero();
        storage::convert(joined_mut(&mut a), &swaps, starts_a_pair, Storage::Permuted);
    });
    // Moving an entry takes as long as this many multiply-adds.
    let shape = [column.shape[0], column.shape[1], 1];
    TileTask::new(
        described::<T>(task, shape, 20.0 * volume(shape) / flop_weight(T::PRECISION)),
        [k, k],
    )
}

/// B[.., j] ← op(D)·B[.., j], or the same with its inverse. A pivot may straddle two tiles.
pub(super) fn by_diagonal<'f, T: Element>(
    symmetry: Symmetry,
    TiledFactor { matrix, blocks, .. }: &TiledFactor<'f, T>,
    how: (Action, Op),
    (b, j): (&TilesMut<'f, T>, usize),
) -> Task<'f> {
    let (count, nb, column) = (matrix.tile_cols(), matrix.start(1), b.write_column(0, j));
    let diagonal = Vec::from_iter((0..count).map(|k| matrix.read(k, k).data.read()));
    let below = blocks.as_ref().expect(HAS_BLOCKS).read_from(0).map(|tile| tile.data.read());
    let accesses = (diagonal, Vec::from_iter(below), column.accesses);
    Task::new("pivots", accesses, move |(diagonal, below, mut b)| {
        let b: MatrixMut<'_, T> = joined_mut(&mut b);
        let entries = |i: usize| {
            [diagonal[i / nb].view()[(i % nb, i % nb)], below[i / nb].view()[(0, i % nb)]]
        };
        pivots::apply(Pivots::new(symmetry, b.rows(), entries), how, b);
    })
}
