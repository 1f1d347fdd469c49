//! The tasks that swap rows.

use std::collections::BTreeMap;

use tilework_dense::{Cyclic, MatrixMut, Scalar};
use tilework_kernels_gpu::Operation;
use tilework_models::flop_weight;
use tilework_runtime::Task;

use crate::Element;
use crate::panel::{self, Order};
use crate::tiles::{
    ForDevice, RangeOut, Step, Swaps, TileTask, TilesMut, described, joined_mut, volume,
};

/// Submits the swaps of the panels from `k` on, in column `j` of the tiles.
pub(crate) fn laswp<'f, T: Element>(
    step: Step<'_, 'f, '_>,
    swaps: &[Swaps<'f>],
    order: Order,
    a: &TilesMut<'f, T>,
    [k, j]: [usize; 2],
) {
    let ranks = a.ranges.period;
    if ranks == 1 {
        // One tile says where another rank's task runs.
        let column =
            if step.is_foreign([k, j]) { a.write_range(k..k + 1, j) } else { a.write_column(k, j) };
        return step.submit_movement(within(swaps, order, column));
    }
    // A panel's top tile visits each rank below it, and its own last.
    for panel in order.indices(swaps.len()) {
        let (top, stops) = (k + panel, order.indices(ranks).map(|stop| stop + 1));
        for stop in stops.filter(|&stop| stop == ranks || top + stop < a.tile_rows()) {
            let tiles = if step.is_foreign([top + stop, j]) { 1 } else { usize::MAX };
            let task = across(swaps[panel], order, a, [top, j], [stop, ranks, tiles]);
            step.submit_movement(TileTask::new(task, [k, j]));
        }
        if order == Order::Backwards {
            // It has ended on another rank, and the next panel's swaps expect it at home.
            step.flow.done(a.read(top, j));
        }
    }
}

/// For a column of tiles that one rank has.
fn within<'f, T: Element>(
    swaps: &[Swaps<'f>],
    order: Order,
    a: RangeOut<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, cols, start, column) = (a.kernels, a.shape[1], a.start, a.on_device());
    // Only the columns of L get the swaps of several panels below their top.
    let is_late = swaps.len() > 1 && order == Order::Forwards && start > 0;
    let lists: Vec<_> = swaps.iter().map(|swaps| swaps.data.read()).collect();
    let task = Task::new("laswp", (lists, a.accesses), move |(lists, mut a)| {
        let swaps: Vec<usize> = lists.iter().flat_map(|list| list.0.iter().copied()).collect();
        if is_late {
            return panel::swap_most_rows(kernels, joined_mut(&mut a), &swaps, start);
        }
        panel::swap_rows(joined_mut(&mut a), &swaps, start, order);
    });
    let counts = move || swaps.iter().map(|swaps| swaps.count);
    TileTask::new(described_swaps::<T>(task, counts().sum(), cols), a.at).on_device(
        T::one(),
        move || {
            let is_backwards = order == Order::Backwards;
            Some(Operation::Swap { counts: counts().collect(), a: column?, start, is_backwards })
        },
    )
}

/// Exchanges rows of the top tile with those of every `ranks`-th tile from `offset` below it, of
/// which it names at most `tiles`.
fn across<'f, T: Element>(
    swaps: Swaps<'f>,
    order: Order,
    a: &TilesMut<'f, T>,
    [top, j]: [usize; 2],
    [offset, ranks, tiles]: [usize; 3],
) -> Task<'f> {
    let (nb, start, [height, cols]) = (a.start(1), a.start(top), a.read(top, j).shape);
    let below =
        (top + offset..a.tile_rows()).step_by(ranks).take(tiles).map(|i| a.read(i, j).data.write());
    let accesses = (swaps.data.read(), Vec::from_iter(below), a.read(top, j).data.write());
    let task = Task::new("laswp", accesses, move |(list, mut below, mut top)| {
        let (exchanges, sources) = untangled(list.0.iter().map(|row| row - start), height);
        let (mut top, is_owner) = (top.view_mut(), offset == ranks);
        if is_owner && order == Order::Backwards {
            rearrange(top.view_mut(), &sources, order);
        }
        // A rank's tiles lie side by side.
        let (own, first) = (Cyclic::new(nb, ranks, 0), offset * nb);
        let pair = |(&row, &other): (&usize, _)| Some([other, own.local(row - first)?]);
        let pairs = Vec::from_iter(exchanges.range(first..).filter_map(pair));
        if !pairs.is_empty() {
            panel::exchange_rows([top.view_mut(), joined_mut(&mut below)], &pairs);
        }
        if is_owner && order == Order::Forwards {
            rearrange(top, &sources, order);
        }
    });
    described_swaps::<T>(task, swaps.count.div_ceil(ranks), cols)
}

/// A panel's swaps as exchanges that share no row, each of a row below the top tile with one in it,
/// and then the source of each row of that tile.
///
/// That is possible because a swap only ever sends a row of the top tile down.
fn untangled(
    swaps: impl Iterator<Item = usize>,
    height: usize,
) -> (BTreeMap<usize, usize>, Vec<usize>) {
    let (mut below, mut top) = (BTreeMap::new(), Vec::from_iter(0..height));
    for (i, row) in swaps.enumerate() {
        if row < height {
            top.swap(i, row);
        } else {
            std::mem::swap(&mut top[i], below.entry(row).or_insert(row));
        }
    }
    top.iter_mut().filter(|origin| **origin >= height).for_each(|origin| *origin = below[&*origin]);
    (below, top)
}

fn rearrange<T: Scalar>(mut a: MatrixMut<'_, T>, sources: &[usize], order: Order) {
    let moves = sources.iter().enumerate().filter(|(i, source)| i != *source);
    let moves = Vec::from_iter(
        moves.map(|(i, &source)| if order == Order::Forwards { [i, source] } else { [source, i] }),
    );
    let mut old = vec![T::zero(); moves.len()];
    for j in 0..a.cols() {
        old.iter_mut().zip(&moves).for_each(|(old, &[_, from])| *old = a[(from, j)]);
        old.iter().zip(&moves).for_each(|(&old, &[to, _])| a[(to, j)] = old);
    }
}

fn described_swaps<T: Element>(task: Task<'_>, count: usize, cols: usize) -> Task<'_> {
    let shape = [count, cols, 1];
    // Exchanging two entries that are not in cache takes as long as this many multiply-adds.
    described::<T>(task, shape, 40.0 * volume(shape) / flop_weight(T::PRECISION))
}
