//! The tasks of LDLᵀ.

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangle};
use tilework_kernels_cpu::{Operand, Product};
use tilework_models::flop_weight;
use tilework_runtime::{Mut, Task};

use super::panel::{is_reversed, with_panel};
use super::pivots::{self, Pivots};
use super::storage::{self, Storage};
use crate::factors::TiledParts;
use crate::operators::Action;
use crate::tasks::Packing;
use crate::tiles::{In, Out, Tile, TileTask, described, joined_mut, volume, whole_mut};
use crate::{Element, Error, Graph, Symmetry, TiledFactor, TilesMut};

const HAS_BLOCKS: &str = "the entries below the diagonal of D are the blocks";

/// The L and the W of the latest panel, each a column of tiles.
pub(super) struct PanelOperands<'f, T: 'static> {
    pub l: TilesMut<'f, T>,
    pub w: TilesMut<'f, T>,
}

impl<'f, T: Element> PanelOperands<'f, T> {
    pub fn new(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) -> Result<Self, Error> {
        let width = if a.tile_cols() > 1 { flow.tile_size + 1 } else { 1 };
        let workspace = || flow.workspace([a.shape()[0], width], width);
        Ok(Self { l: workspace()?, w: workspace()? })
    }
}

/// Factors the columns of tile column `k`, but for one that the last panel has taken.
pub(super) fn sytrf<'f, T: Element>(
    symmetry: Symmetry,
    &TiledParts { matrix: a, swaps, blocks }: &TiledParts<'_, 'f, T>,
    PanelOperands { l, w }: &PanelOperands<'f, T>,
    k: usize,
) -> TileTask<'f> {
    let (blocks, count) = (blocks.expect(HAS_BLOCKS), a.tile_rows());
    let In { kernels, shape: [width, _], corner: [start, _], .. } = a.read(k, k);
    let below =
        |it: &TilesMut<'f, T>| Vec::from_iter((k + 1..count).map(|i| it.read(i, 0).data.write()));
    let accesses = (
        Vec::from_iter(a.read_from(k).map(|tile| tile.data.write())),
        Vec::from_iter(swaps[k..].iter().take(2).map(|swaps| swaps.data.write())),
        Vec::from_iter(k.checked_sub(1).map(|last| blocks.read(0, last).data.read())),
        blocks.read(0, k).data.write(),
        (below(l), below(w)),
    );
    let task =
        Task::new("sytrf", accesses, move |(mut a, mut lists, last, mut own, (mut l, mut w))| {
            let ends_in_a_pair = |it: MatrixRef<'_, T>| !it[(0, it.cols() - 1)].is_zero();
            let first = usize::from(last.first().is_some_and(|last| ends_in_a_pair(last.view())));
            with_panel(kernels, symmetry, whole_mut(&mut a, count - k), first..width, |panel| {
                let places = lists.iter_mut().flat_map(|list| &mut list.0).skip(first);
                places.zip(&panel.swaps).for_each(|(place, row)| *place = start + row);
                own.view_mut()
                    .update(|_, j, zero| j.checked_sub(first).map_or(zero, |j| panel.below[j]));
                let (end, is_reversed) = (panel.end(), is_reversed(panel.a.view()));
                for (from, tiles) in [(panel.l(), &mut l), (panel.w(), &mut w)] {
                    copy_out(from, [width, end], is_reversed, tiles);
                }
            });
        });
    // Its products with vectors run at a fraction of the rate of the updates.
    let shape = [a.shape()[0] - start, width, width];
    TileTask::new(described::<T>(task, shape, 3.0 * volume(shape)), [k, k])
}

/// Sets `tiles` to the rows of a panel's L or W from `top` on. They get zeros in the columns that it
/// lacks, and in the rows before `end`, which the updates must leave as they are.
fn copy_out<T: Scalar>(
    from: MatrixRef<'_, T>,
    [mut top, end]: [usize; 2],
    is_reversed: bool,
    tiles: &mut [Mut<'_, Tile<'_, T>>],
) {
    for tile in tiles {
        let to = if is_reversed { tile.view_mut().rows_reversed() } else { tile.view_mut() };
        let (rows, (used, mut unused)) = (to.rows(), to.split_cols(from.cols()));
        let (mut done, mut rest) = used.split_rows(end.saturating_sub(top));
        rest.copy_from(from.block(top.max(end)..top + rows, 0..from.cols()));
        done.fill(T::zero());
        unused.fill(T::zero());
        top += rows;
    }
}

/// C ← C − L·W, within the lower triangle of the matrix.
#[inline]
pub(super) fn update<'f, T: Element>(
    l: In<'f, T>,
    w: In<'f, T>,
    Out(c): Out<'f, T>,
) -> TileTask<'f> {
    let shape @ [m, n, _] = [c.shape[0], c.shape[1], l.shape[1]];
    let (left, right) = (Packing::of(&l, n), Packing::of(&w.with(Op::TRANSPOSE), m));
    let (kernels, is_diagonal) = (c.kernels, c.at[0] == c.at[1]);
    let accesses = (l.data.read(), w.data.read(), c.data.write());
    let task =
        Task::new(if is_diagonal { "gemmt" } else { "gemm" }, accesses, move |(l, w, mut c)| {
            let product = Product::subtract(left.operand(kernels, &l), right.operand(kernels, &w));
            // The operands of a matrix that is stored backwards have been reversed too.
            let (c, triangle) = match is_reversed(c.view()) {
                true => (c.view_mut().rows_reversed().cols_reversed(), Triangle::Upper),
                false => (c.view_mut(), Triangle::Lower),
            };
            kernels.gemm(if is_diagonal { product.within(triangle) } else { product }, c);
        });
    let share = if is_diagonal { 0.5 } else { 1.0 };
    TileTask::new(described::<T>(task, shape, share * volume(shape)), c.at)
}

/// The same for a matrix that is factored whole.
pub(super) fn update_product<'a, T: Scalar>(
    symmetry: Symmetry,
    [l, w]: [MatrixRef<'a, T>; 2],
) -> Product<'a, T> {
    let w = Operand::of(symmetry.op().then(Op::TRANSPOSE), w);
    Product::subtract(Operand::new(l), w).within(Triangle::Lower)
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
