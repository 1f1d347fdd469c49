//! The tasks of LU and QR, which work on runs of tiles.

use tilework_dense::{MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Operand, Product};
use tilework_kernels_gpu::Operation;
use tilework_runtime::{Data, Task, TaskError};

use super::offload::{column, offloaded, operand, stored};
use super::packing::Reading;
use super::{described, volume};
use crate::checks::NonFinite;
use crate::panel::{self, Tools};
use crate::tiles::{Graph, In, Out, RunIn, RunOut, SwapList, joined, joined_mut, with_joined};
use crate::{Element, Error, Place};

/// The row swaps of one panel, as rows of the whole matrix.
#[derive(Clone, Copy)]
pub(crate) struct Swaps<'f> {
    pub data: Data<'f, SwapList>,
    pub count: usize,
}

/// LU of a panel that starts on the diagonal, at `start`.
pub(crate) fn getrf<'f, T: Element>(
    a: RunOut<'f, T>,
    swaps: Swaps<'f>,
    start: usize,
    flow: &Graph<'f, '_>,
) -> Task<'f> {
    let (kernels, [m, n], grains, non_finite) =
        (a.kernels, a.shape, flow.grains(), flow.non_finite);
    let (tiles, offloads) = column(&a);
    let task =
        Task::fallible("getrf", (a.accesses, swaps.data.write()), move |(mut a, mut swaps)| {
            with_joined(&mut a, |mut a| {
                panel::getrf(Tools { kernels, grains: &grains }, a.view_mut(), &mut swaps.0);
                swaps.0.iter_mut().for_each(|row| *row += start);
                finite_panel(a.view(), start, non_finite).map_err(TaskError::from)
            })
        });
    let is_checked = non_finite == NonFinite::Fails;
    let task =
        offloaded(task, offloads, T::one(), || Operation::Lu { a: tiles, start, is_checked });
    described::<T>(task, [m, n, n], volume([m, n, n]) / 2.0)
}

/// Copies a panel's swaps out of the flow.
pub(crate) fn pivots<'f>(swaps: Swaps<'f>, into: &'f mut [usize]) -> Task<'f> {
    Task::new("pivots", swaps.data.read(), |swaps| into.copy_from_slice(&swaps.0))
}

/// QR of a panel that starts on the diagonal, at `start`. T goes to the corner of its tile.
pub(crate) fn geqrf<'f, T: Element>(
    a: RunOut<'f, T>,
    Out(t): Out<'f, T>,
    start: usize,
    flow: &Graph<'f, '_>,
) -> Task<'f> {
    let (kernels, [m, n], grains, non_finite) =
        (a.kernels, a.shape, flow.grains(), flow.non_finite);
    let (tiles, offloads) = column(&a);
    let task = Task::fallible("geqrf", (a.accesses, t.data.write()), move |(mut a, mut t)| {
        with_joined(&mut a, |mut a| {
            let t = t.view_mut().block(0..m.min(n), 0..m.min(n));
            panel::geqrf(Tools { kernels, grains: &grains }, a.view_mut(), t);
            finite_panel(a.view(), start, non_finite).map_err(TaskError::from)
        })
    });
    let is_checked = non_finite == NonFinite::Fails;
    let operation = || Operation::Qr { a: tiles, t: t.shape, start, is_checked };
    let task = offloaded(task, offloads, T::one(), operation);
    described::<T>(task, [m, n, n], 1.5 * volume([m, n, n]))
}

/// Finds NaN or infinity in the input of LU or QR from the factors. Every product that follows
/// such an entry carries it down its column, to the diagonal or else to the last row.
pub(crate) fn finite_panel<T: Scalar>(
    a: MatrixRef<'_, T>,
    start: usize,
    non_finite: NonFinite,
) -> Result<(), Error> {
    if non_finite == NonFinite::Passes || a.rows() == 0 {
        return Ok(());
    }
    let column = (0..a.cols()).find(|&j| !a[(j.min(a.rows() - 1), j)].all_finite());
    column.map_or(Ok(()), |j| Err(not_finite(start + j)))
}

/// The same check on a tile to the right of the last panel, which starts at column `start`. It
/// looks at every entry, since a GPU's solve need not have carried NaN down.
pub(crate) fn finite_beyond<T: Element>(a: In<'_, T>, start: usize) -> Task<'_> {
    Task::fallible("check", a.data.read(), move |a| {
        let (a, faulty) = (a.view(), T::routines().first_not_finite);
        let column = (0..a.cols()).find(|&j| faulty(a.block(0..a.rows(), j..j + 1)).is_some());
        column.map_or(Ok(()), |j| Err(not_finite(start + j).into()))
    })
}

pub(crate) fn not_finite(column: usize) -> Error {
    Error::NotFinite { what: "the matrix", place: Place::Column(column + 1) }
}

/// C ← C − A·B, with as many of the rows of B as A has columns.
pub(crate) fn gemm_run<'f, T: Element>(
    a: RunIn<'f, T>,
    b: In<'f, T>,
    c: RunOut<'f, T>,
) -> Task<'f> {
    let (kernels, shape @ [_, n, k]) = (c.kernels, [c.shape[0], c.shape[1], a.shape[1]]);
    let left = Reading::of_run(&a, Op::NONE, n);
    // A long run pays for its own packing of B, and a tile alone does not.
    let shares = c.lies_apart && b.shape == [k, n];
    let right = shares.then(|| Reading::of(&b.with(Op::TRANSPOSE), c.shape[0]));
    let (offloads, [of_a, of_c]) =
        (c.offloads, [a.shape, c.shape].map(|shape| stored(shape, Op::NONE)));
    let task = Task::new("gemm", (a.accesses, b.data.read(), c.accesses), move |(a, b, mut c)| {
        let b = match right {
            Some(right) => right.operand(kernels, &b),
            None => Operand::of(Op::TRANSPOSE, b.view().block(0..k, 0..n)),
        };
        kernels.gemm(Product::subtract(left.run(kernels, &a), b), joined_mut(&mut c));
    });
    let operation =
        || Operation::Product { a: of_a, b: operand(&b), c: of_c, shape, overwrites: false };
    described::<T>(offloaded(task, offloads, -T::one(), operation), shape, volume(shape))
}

/// Whether a sum starts with this task.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sum {
    Starts,
    Continues,
}

/// W ← W + Vᴴ·C.
pub(crate) fn project<'f, T: Element>(
    v: RunIn<'f, T>,
    c: RunIn<'f, T>,
    Out(w): Out<'f, T>,
    sum: Sum,
) -> Task<'f> {
    let (kernels, shape @ [_, n, _]) = (w.kernels, [v.shape[1], c.shape[1], v.shape[0]]);
    let reading = Reading::of_run(&v, Op::ADJOINT, n);
    let (a, b) = (stored(v.shape, Op::ADJOINT), stored(c.shape, Op::NONE));
    let task =
        Task::new("project", (v.accesses, c.accesses, w.data.write()), move |(v, c, mut w)| {
            let (v, c) = (reading.run(kernels, &v), Operand::of(Op::TRANSPOSE, joined(&c)));
            let product = if sum == Sum::Starts { Product::assign } else { Product::add };
            kernels.gemm(product(T::one(), v, c), w.view_mut().block(0..shape[0], 0..n));
        });
    let operation =
        || Operation::Product { a, b, c: operand(&w), shape, overwrites: sum == Sum::Starts };
    described::<T>(offloaded(task, w.offloads, T::one(), operation), shape, volume(shape))
}

/// Adds the corners of `parts` to W, in their order.
pub(crate) fn add<'f, T: Element>(parts: &[In<'f, T>], Out(w): Out<'f, T>) -> Task<'f> {
    let shape = [w.shape[0], w.shape[1], parts.len()];
    let parts: Vec<_> = parts.iter().map(|part| part.data.read()).collect();
    let task = Task::new("add", (parts, w.data.write()), move |(parts, mut w)| {
        let mut w = w.view_mut();
        for (j, part) in (0..shape[1]).flat_map(|j| parts.iter().map(move |part| (j, part))) {
            let (sums, terms) = w.column_mut(j).zip(part.view().column(j)).expect("a workspace");
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum += term);
        }
    });
    // An entry from another core's cache takes as long as this many multiply-adds.
    described::<T>(task, shape, 20.0 * volume(shape) / T::PRECISION.flop_weight())
}

/// Completes W = op(T)·Vᴴ·C with the diagonal tile of V, and applies it to the tile of C beside it.
pub(crate) fn larfb<'f, T: Element>(
    v: In<'f, T>,
    (op, t): (Op, In<'f, T>),
    Out(c): Out<'f, T>,
    Out(w): Out<'f, T>,
    sum: Sum,
) -> Task<'f> {
    let (kernels, [m, n], k) = (c.kernels, c.shape, v.shape[0].min(v.shape[1]));
    // A GPU takes only a T that is one block.
    let width = k.min(t.shape[0]);
    let offloads = c.offloads && width == k;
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
    let overwrites = sum == Sum::Starts;
    let operation = || Operation::Reflect {
        v: v.shape,
        t: stored(t.shape, op),
        c: c.shape,
        w: w.shape,
        overwrites,
    };
    let task = offloaded(task, offloads, T::one(), operation);
    described::<T>(task, [m, n, k], 1.5 * volume([m, n, k]))
}
