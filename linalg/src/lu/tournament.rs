//! LU of a panel that lies on several ranks, with pivots from a tournament (Grigori, Demmel and Xiang, 2011).
//!
//! Each rank factors a copy of its rows, and proposes those that it took as pivots. Proposals are stacked and
//! factored in the same way, up a tree. The winners are swapped to the top, and their U divides the other rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real, Scalar, Side, Triangular};
use tilework_kernels_cpu::Operand;
use tilework_runtime::{Ref, Task};

use super::selection::{Part, Stack, winners, winners_of_share};
use crate::panel::{Order, PanelKernels};
use crate::tasks::{finite_panel, laswp, trsm};
use crate::tiles::{
    ARITY, Graph, In, Out, RangeOut, Step, SwapList, Swaps, Tile, TileTask, TilesMut, described,
    joined, joined_mut, volume,
};
use crate::{Element, Error};

/// The lists of rows that the ranks propose. Every panel uses them.
pub(super) struct Tournament<'f>(Vec<Swaps<'f>>);

/// Rows of the panel as they were before it, and their numbers.
#[derive(Clone, Copy)]
struct Candidates<'f, T: 'static> {
    entries: In<'f, T>,
    rows: Swaps<'f>,
}

impl<'f> Tournament<'f> {
    pub fn new<T: Element>(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) -> Self {
        let lists = (0..a.ranges.period).filter(|_| a.is_on_several_ranks(0));
        Self(lists.map(|_| flow.swaps(vec![0; flow.tile_size].into())).collect())
    }

    /// A[k.., k] = Pₖ · L[k.., k] · U[k, k], for the k of `step`.
    pub fn factor<T: Element>(
        &self,
        step: Step<'_, 'f, '_>,
        a: &TilesMut<'f, T>,
        swaps: Swaps<'f>,
    ) -> Result<(), Error> {
        let (Step { flow, k, .. }, width) = (step, swaps.count);
        let propose = |(share, &rows): (Vec<In<'f, T>>, _)| {
            let count = width.min(share.iter().map(|tile| tile.shape[0]).sum());
            let candidates = Candidates { entries: flow.scratch([count, width])?, rows };
            step.submit(propose(flow, &share, candidates));
            Ok(candidates)
        };
        let all: Vec<_> = a.shares(k).zip(&self.0).map(propose).collect::<Result<_, Error>>()?;
        let mut left = all.clone();
        while left.len() > ARITY {
            left.chunks(ARITY).filter(|it| it.len() > 1).for_each(|it| step.submit(play(flow, it)));
            left = left.into_iter().step_by(ARITY).collect();
        }
        let (factors, divisor) = (all[0].entries, flow.scratch([width; 2])?);
        step.submit(decide(flow, &left, (swaps, a.start(k)), Out(divisor)));

        laswp(step, &[swaps], Order::Forwards, a, [k, k]);
        step.submit(install(factors, divisor, a.write(k, k)));
        // L[k+1.., k] = A[k+1.., k] · U[k, k]⁻¹
        let tops = (k + 1..a.tile_rows()).take(a.ranges.period);
        for rows in tops.flat_map(|top| step.own_ranges(top..a.tile_rows())) {
            if step.joined_tiles() > 1 {
                step.submit(divide(a.write_range(rows, k), divisor));
            } else {
                step.submit(trsm(Side::Right, Triangular::upper(divisor), a.write(rows.first, k)));
            }
        }
        flow.done(divisor);
        all.iter().for_each(|candidates| flow.done(candidates.entries));
        Ok(())
    }
}

/// A task that factors so many rows.
fn factoring<'f, T: Element>(task: Task<'f>, rows: usize, like: In<'f, T>) -> TileTask<'f> {
    let shape = [rows, like.shape[1], like.shape[1]];
    TileTask::new(described::<T>(task, shape, volume(shape) / 2.0), like.at)
}

/// Chooses among the rows of one rank.
fn propose<'f, T: Element>(
    flow: &Graph<'f, '_>,
    share: &[In<'f, T>],
    into: Candidates<'f, T>,
) -> TileTask<'f> {
    let (kernels, grains) = (into.entries.kernels, Arc::clone(&flow.grains));
    let reads = Vec::from_iter(share.iter().map(|tile| tile.data.read()));
    let spans = Vec::from_iter(share.iter().map(|it| it.corner[0]..it.corner[0] + it.shape[0]));
    let accesses = (reads, into.entries.data.write(), into.rows.data.write());
    let task = Task::new("getrf", accesses, move |(tiles, mut entries, mut rows)| {
        let part = (joined(&tiles), &Vec::from_iter(spans.into_iter().flatten())[..]);
        let (best, numbers) = winners_of_share(PanelKernels { kernels, grains: &grains }, part);
        entries.view_mut().copy_from(best.view());
        rows.0[..numbers.len()].copy_from_slice(&numbers);
    });
    factoring(task, share.iter().map(|tile| tile.shape[0]).sum(), share[0])
}

/// The candidates that a task has been lent.
fn proposals<'a, 'f, T: Element>(
    first: (&'a Tile<'f, T>, &'a SwapList),
    others: &'a [(Ref<'_, Tile<'f, T>>, Ref<'_, SwapList>)],
) -> Vec<Part<'a, T>> {
    let all = [first].into_iter().chain(others.iter().map(|it| (&*it.0, &*it.1)));
    all.map(|(tile, rows)| (tile.view(), &rows.0[..])).collect()
}

/// Replaces the first candidates with the best of them all.
fn play<'f, T: Element>(flow: &Graph<'f, '_>, all: &[Candidates<'f, T>]) -> TileTask<'f> {
    let (first, grains) = (all[0], Arc::clone(&flow.grains));
    let others = all[1..].iter().map(|it| (it.entries.data.read(), it.rows.data.read()));
    let accesses = (first.entries.data.write(), first.rows.data.write(), Vec::from_iter(others));
    let kernels = first.entries.kernels;
    let task = Task::new("getrf", accesses, move |(mut entries, mut rows, others)| {
        let parts = proposals((&entries, &rows), &others);
        let (best, numbers) = winners(PanelKernels { kernels, grains: &grains }, &parts);
        entries.view_mut().copy_from(best.view());
        rows.0[..numbers.len()].copy_from_slice(&numbers);
    });
    factoring(task, all.iter().map(|it| it.entries.shape[0]).sum(), first.entries)
}

/// The last round. It replaces the first candidates with the factors of the winners, and sets the swaps that
/// bring those to row `start`. The `divisor` is U, but for its zero pivots.
fn decide<'f, T: Element>(
    flow: &Graph<'f, '_>,
    all: &[Candidates<'f, T>],
    (swaps, start): (Swaps<'f>, usize),
    Out(divisor): Out<'f, T>,
) -> TileTask<'f> {
    let (first, grains, non_finite) = (all[0], Arc::clone(&flow.grains), flow.non_finite);
    let others = all[1..].iter().map(|it| (it.entries.data.read(), it.rows.data.read()));
    let candidates = (first.entries.data.write(), first.rows.data.read(), Vec::from_iter(others));
    let (accesses, kernels) =
        ((candidates, swaps.data.write(), divisor.data.write()), divisor.kernels);
    let task =
        Task::fallible("getrf", accesses, move |((mut top, rows, others), mut swaps, mut u)| {
            let parts = proposals((&top, &rows), &others);
            let (mut stack, mut u) = (Stack::new(&parts), u.view_mut());
            stack.select(PanelKernels { kernels, grains: &grains }, |factors| u.copy_from(factors));
            finite_panel(u.view(), start, non_finite)?;
            if (0..u.cols()).any(|j| u[(j, j)].is_zero()) {
                stack = Stack::new(&parts);
                u.copy_from(stack.select_spanning().view());
            }
            set_swaps(&stack.numbers(), start, &mut swaps.0);
            let factors = Matrix::try_from_view(u.view())?;
            replace_zero_pivots(u, &stack.parts);
            top.view_mut().copy_from(factors.view());
            Ok(())
        });
    factoring(task, all.iter().map(|it| it.entries.shape[0]).sum(), first.entries)
}

/// Sets the swaps that bring the `winners` to the rows from `start` on.
fn set_swaps(winners: &[usize], start: usize, swaps: &mut [usize]) {
    // Only rows of the top are ever displaced.
    let (mut top, mut places) = (Vec::from_iter(start..start + winners.len()), BTreeMap::new());
    for (i, winner) in winners.iter().enumerate() {
        let (place, displaced) = (*places.get(winner).unwrap_or(winner), top[i]);
        swaps[i] = place;
        places.insert(displaced, place);
        top.get_mut(place - start).into_iter().for_each(|row| *row = displaced);
    }
}

/// Gives each zero pivot the size of its column in `parts`, and a row to itself. Its multipliers are then what is
/// left of the column, beside that size: rounding error, unless the tournament has dropped a row that it needed.
fn replace_zero_pivots<T: Scalar>(mut u: MatrixMut<'_, T>, parts: &[MatrixRef<'_, T>]) {
    for j in 0..u.cols() {
        if u[(j, j)].is_zero() {
            let column = parts.iter().flat_map(|part| (0..part.rows()).map(move |i| part[(i, j)]));
            let size = column.map(|x| x.modulus().widen()).fold(0.0, f64::max);
            (j..u.cols()).for_each(|later| u[(j, later)] = T::zero());
            u[(j, j)] = T::from_f64(if size > 0.0 { size } else { 1.0 });
        }
    }
}

/// A ← A·U⁻¹.
fn divide<'f, T: Element>(a: RangeOut<'f, T>, u: In<'f, T>) -> TileTask<'f> {
    let (kernels, [m, n]) = (a.kernels, a.shape);
    let task = Task::new("trsm", (u.data.read(), a.accesses), move |(u, mut a)| {
        kernels.trsm(
            Triangular::lower(Operand::of(Op::TRANSPOSE, u.view())),
            joined_mut(&mut a),
            None,
        );
    });
    TileTask::new(described::<T>(task, [m, n, n], volume([m, n, n]) / 2.0), a.at)
}

/// Puts the factors of the winners in the top tile, and divides any rows that it has below them.
fn install<'f, T: Element>(
    factors: In<'f, T>,
    divisor: In<'f, T>,
    Out(a): Out<'f, T>,
) -> TileTask<'f> {
    let (kernels, [m, n]) = (a.kernels, a.shape);
    let accesses = (factors.data.read(), divisor.data.read(), a.data.write());
    let task = Task::new("copy", accesses, move |(factors, u, mut a)| {
        let (mut top, rest) = a.view_mut().split_rows(n);
        top.copy_from(factors.view());
        if m > n {
            kernels.trsm(Triangular::lower(Operand::of(Op::TRANSPOSE, u.view())), rest, None);
        }
    });
    TileTask::new(
        described::<T>(task, [m, n, 1], volume([m - n, n, n]) / 2.0 + 20.0 * volume([n, n, 1])),
        a.at,
    )
}
