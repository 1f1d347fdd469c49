//! The tasks of LU and QR, which work on ranges of tiles.

use std::sync::Arc;

use tilework_dense::Op;
use tilework_kernels_cpu::{Operand, Product};
use tilework_kernels_gpu::{Operation, StoredTile};
use tilework_models::flop_weight;
use tilework_runtime::Task;

use super::{Packing, finite_panel};
use crate::Element;
use crate::checks::NonFinite;
use crate::panel::{self, PanelKernels};
use crate::tiles::{
    ForDevice, Graph, In, Out, RangeIn, RangeOut, Swaps, TileTask, described, joined, joined_mut,
    volume, with_joined,
};

/// LU of a panel that starts on the diagonal.
pub(crate) fn getrf<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: RangeOut<'f, T>,
    swaps: Swaps<'f>,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, [m, n], start, column) = (a.kernels, a.shape, a.start, a.on_device());
    let (grains, non_finite) = (Arc::clone(&flow.grains), flow.non_finite);
    let accesses = (a.accesses, swaps.data.write());
    let task = Task::fallible("getrf", accesses, move |(mut a, mut swaps)| {
        with_joined(&mut a, |mut a| {
            panel::getrf(PanelKernels { kernels, grains: &grains }, a.view_mut(), &mut swaps.0);
            swaps.0.iter_mut().for_each(|row| *row += start);
            Ok(finite_panel(a.view(), start, non_finite)?)
        })
    });
    let is_checked = non_finite == NonFinite::Fails;
    TileTask::new(described::<T>(task, [m, n, n], volume([m, n, n]) / 2.0), a.at)
        .on_device(T::one(), move || Some(Operation::Lu { a: column?, start, is_checked }))
}

/// QR of a panel that starts on the diagonal. T goes to the corner of its tile.
pub(crate) fn geqrf<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: RangeOut<'f, T>,
    Out(t): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, [m, n], start, column) = (a.kernels, a.shape, a.start, a.on_device());
    let (grains, non_finite) = (Arc::clone(&flow.grains), flow.non_finite);
    let task = Task::fallible("geqrf", (a.accesses, t.data.write()), move |(mut a, mut t)| {
        with_joined(&mut a, |mut a| {
            let t = t.view_mut().block(0..m.min(n), 0..m.min(n));
            panel::geqrf(PanelKernels { kernels, grains: &grains }, a.view_mut(), t);
            Ok(finite_panel(a.view(), start, non_finite)?)
        })
    });
    let is_checked = non_finite == NonFinite::Fails;
    TileTask::new(described::<T>(task, [m, n, n], 1.5 * volume([m, n, n])), a.at)
        .on_device(T::one(), move || {
            Some(Operation::Qr { a: column?, t: t.shape, start, is_checked })
        })
}

/// C ← C − A·B, with as many of the rows of B as A has columns.
pub(crate) fn gemm_range<'f, T: Element>(
    a: RangeIn<'f, T>,
    b: In<'f, T>,
    c: RangeOut<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, shape @ [_, n, k]) = (c.kernels, [c.shape[0], c.shape[1], a.shape[1]]);
    let left = Packing::of_range(&a, Op::NONE, n);
    // A long range pays for its own packing of B, and a tile alone does not.
    let shares = c.is_among_single_tiles && b.shape == [k, n];
    let right = shares.then(|| Packing::of(&b.with(Op::TRANSPOSE), c.shape[0]));
    let task = Task::new("gemm", (a.accesses, b.data.read(), c.accesses), move |(a, b, mut c)| {
        let b = match right {
            Some(right) => right.operand(kernels, &b),
            None => Operand::of(Op::TRANSPOSE, b.view().block(0..k, 0..n)),
        };
        kernels.gemm(Product::subtract(left.range(kernels, &a), b), joined_mut(&mut c));
    });
    TileTask::new(described::<T>(task, shape, volume(shape)), c.at).on_device(
        -T::one(),
        move || {
            let [a, c] = [a.shape, c.shape].map(|stored| StoredTile { stored, op: Op::NONE });
            Some(Operation::Product { a, b: b.on_device(), c, shape, overwrites: false })
        },
    )
}

/// Whether a sum starts with this task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sum {
    Starts,
    Continues,
}

/// W ← W + Vᴴ·C.
pub(crate) fn project<'f, T: Element>(
    v: RangeIn<'f, T>,
    c: RangeIn<'f, T>,
    Out(w): Out<'f, T>,
    sum: Sum,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, shape @ [_, n, _]) = (w.kernels, [v.shape[1], c.shape[1], v.shape[0]]);
    let packing = Packing::of_range(&v, Op::ADJOINT, n);
    let task =
        Task::new("project", (v.accesses, c.accesses, w.data.write()), move |(v, c, mut w)| {
            let (v, c) = (packing.range(kernels, &v), Operand::of(Op::TRANSPOSE, joined(&c)));
            let product = if sum == Sum::Starts { Product::assign } else { Product::add };
            kernels.gemm(product(T::one(), v, c), w.view_mut().block(0..shape[0], 0..n));
        });
    TileTask::new(described::<T>(task, shape, volume(shape)), c.at).on_device(T::one(), move || {
        let a = StoredTile { stored: v.shape, op: Op::ADJOINT };
        let b = StoredTile { stored: c.shape, op: Op::NONE };
        Some(Operation::Product { a, b, c: w.on_device(), shape, overwrites: sum == Sum::Starts })
    })
}

/// Adds the corners of `parts` to W, in their order. Among ranks it runs where W is.
pub(crate) fn add<'f, T: Element>(parts: &[In<'f, T>], Out(w): Out<'f, T>) -> TileTask<'f> {
    let shape = [w.shape[0], w.shape[1], parts.len()];
    let parts: Vec<_> = parts.iter().map(|part| part.data.read()).collect();
    let task = Task::new("add", (w.data.write(), parts), move |(mut w, parts)| {
        let mut w = w.view_mut();
        for (j, part) in (0..shape[1]).flat_map(|j| parts.iter().map(move |part| (j, part))) {
            let (sums, terms) = w.column_mut(j).zip(part.view().column(j)).expect("a workspace");
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
        }
    });
    // An entry from another core's cache takes as long as this many multiply-adds.
    TileTask::new(
        described::<T>(task, shape, 20.0 * volume(shape) / flop_weight(T::PRECISION)),
        w.at,
    )
}

/// Completes W = op(T)·Vᴴ·C with the diagonal tile of V, and applies it to the tile of C beside it.
pub(crate) fn larfb<'f, T: Element>(
    v: In<'f, T>,
    (op, t): (Op, In<'f, T>),
    Out(c): Out<'f, T>,
    Out(w): Out<'f, T>,
    sum: Sum,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, [m, n], k) = (c.kernels, c.shape, v.shape[0].min(v.shape[1]));
    let width = k.min(t.shape[0]);
    let accesses = (v.data.read(), t.data.read(), c.data.write(), w.data.write());
    let task = Task::new("larfb", accesses, move |(v, t, mut c, mut w)| {
        let mut w = w.view_mut().block(0..width, 0..n);
        if sum == Sum::Starts {
            w.fill(T::zero());
        }
        panel::reflect(
            kernels,
            v.view().block(0..m, 0..k),
            (op, t.view().block(0..width, 0..k)),
            c.view_mut(),
            w,
        );
    });
    TileTask::new(described::<T>(task, [m, n, k], 1.5 * volume([m, n, k])), c.at).on_device(
        T::one(),
        move || {
            let (t, overwrites) = (StoredTile { stored: t.shape, op }, sum == Sum::Starts);
            // A GPU takes only a T that is one block.
            (width == k).then_some(Operation::Reflect {
                v: v.shape,
                t,
                c: c.shape,
                w: w.shape,
                overwrites,
            })
        },
    )
}
