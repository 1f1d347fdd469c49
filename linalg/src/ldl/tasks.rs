//! The tasks of LDLᵀ.

use std::ops::Range;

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

/// The columns of a panel, but for the one that it may take from the next.
fn panel_width(tile_size: usize) -> usize {
    const LEAST: usize = 24;
    const MOST: usize = 96;
    tile_size.div_ceil((tile_size / LEAST).clamp(1, 4)).min(MOST)
}

impl<'f, T: Element> PanelOperands<'f, T> {
    pub fn new(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) -> Result<Self, Error> {
        let [n, _] = a.shape();
        let width = panel_width(flow.tile_size.min(n).max(1)) + 1;
        let workspace = || flow.workspace([n, width], width);
        Ok(Self { l: workspace()?, w: workspace()? })
    }

    /// The columns of each panel of tile column `k`, counted within it.
    pub fn panels(&self, a: &TilesMut<'f, T>, k: usize) -> impl Iterator<Item = Range<usize>> {
        let (count, width) = (a.read(k, k).shape[1], self.l.shape()[1] - 1);
        (0..count).step_by(width).map(move |first| first..count.min(first + width))
    }
}

/// Where the matrix that a panel leaves starts: in a tile of the diagonal, so far into it.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub tile: usize,
    offset: usize,
}

impl Corner {
    pub fn after<T: Element>(a: &TilesMut<'_, T>, k: usize, columns: &Range<usize>) -> Self {
        let is_last = columns.end == a.read(k, k).shape[1];
        if is_last {
            Self { tile: k + 1, offset: 0 }
        } else {
            Self { tile: k, offset: columns.end }
        }
    }

    /// The rows of a row of tiles that lie before it.
    fn rows_before(self, tile: usize) -> usize {
        if tile == self.tile { self.offset } else { 0 }
    }
}

/// Factors some `columns` of tile column `k`, but for one that the last panel has taken.
pub(super) fn sytrf<'f, T: Element>(
    symmetry: Symmetry,
    &TiledParts { matrix: a, swaps, blocks }: &TiledParts<'_, 'f, T>,
    PanelOperands { l, w }: &PanelOperands<'f, T>,
    (k, columns): (usize, Range<usize>),
) -> TileTask<'f> {
    let (blocks, count) = (blocks.expect(HAS_BLOCKS), a.tile_rows());
    let In { kernels, corner: [start, _], .. } = a.read(k, k);
    let (rest, Range { start: first, end }) = (Corner::after(a, k, &columns).tile, columns);
    let (top, shape) =
        (a.start(rest) - start, [a.shape()[0] - start - first, end - first, end - first]);
    let below =
        |it: &TilesMut<'f, T>| Vec::from_iter((rest..count).map(|i| it.read(i, 0).data.write()));
    let accesses = (
        Vec::from_iter(a.read_from(k).map(|tile| tile.data.write())),
        Vec::from_iter(swaps[k..].iter().take(2).map(|swaps| swaps.data.write())),
        Vec::from_iter(k.checked_sub(1).map(|last| blocks.read(0, last).data.read())),
        blocks.read(0, k).data.write(),
        (below(l), below(w)),
    );
    let task =
        Task::new("sytrf", accesses, move |(mut a, mut lists, last, mut own, (mut l, mut w))| {
            let before = match first {
                0 => last.first().map(|last| last.view()[(0, last.view().cols() - 1)]),
                _ => Some(own.view()[(0, first - 1)]),
            };
            let first = first + usize::from(before.is_some_and(|below| !below.is_zero()));
            with_panel(kernels, symmetry, whole_mut(&mut a, count - k), first..end, |panel| {
                let places = lists.iter_mut().flat_map(|list| &mut list.0).skip(first);
                places.zip(&panel.swaps).for_each(|(place, row)| *place = start + row);
                own.view_mut().block(0..1, first..end).update(|_, j, _| panel.below[j]);
                let (rows, is_reversed) = ([top, panel.end()], is_reversed(panel.a.view()));
                copy_out(panel.l(), rows, is_reversed, &mut l);
                copy_out(panel.w(), rows, is_reversed, &mut w);
            });
        });
    // Its products with vectors run at a fraction of the rate of the updates.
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

/// C ← C − L·W, within the lower triangle of the matrix from `rest` on.
#[inline]
pub(super) fn update<'f, T: Element>(
    l: In<'f, T>,
    w: In<'f, T>,
    Out(c): Out<'f, T>,
    rest: Corner,
) -> TileTask<'f> {
    let [top, left] = c.at.map(|tile| rest.rows_before(tile));
    let shape @ [m, n, _] = [c.shape[0] - top, c.shape[1] - left, l.shape[1]];
    // Only a whole tile has a packed form.
    let of_l = Packing::of(&l, if top == 0 { n } else { 0 });
    let of_w = Packing::of(&w.with(Op::TRANSPOSE), if left == 0 { m } else { 0 });
    let (kernels, is_diagonal) = (c.kernels, c.at[0] == c.at[1]);
    let accesses = (l.data.read(), w.data.read(), c.data.write());
    let task =
        Task::new(if is_diagonal { "gemmt" } else { "gemm" }, accesses, move |(l, w, mut c)| {
            // The operands of a matrix that is stored backwards have been reversed too.
            let is_reversed = is_reversed(c.view());
            let (c, triangle) = match c.view_mut().block(top..top + m, left..left + n) {
                c if is_reversed => (c.rows_reversed().cols_reversed(), Triangle::Upper),
                c => (c, Triangle::Lower),
            };
            let operands =
                [(of_l.operand(kernels, &l), top, m), (of_w.operand(kernels, &w), left, n)];
            let [l, w] = operands.map(|(operand, skipped, count)| {
                let rows = if is_reversed { 0..count } else { skipped..skipped + count };
                if skipped == 0 { operand } else { operand.map(|it| it.block(rows, 0..it.cols())) }
            });
            let product = Product::subtract(l, w);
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
