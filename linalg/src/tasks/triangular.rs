//! Cholesky of a tile, and solves with a triangular tile.

use tilework_dense::{MatrixMut, Op, Scalar, Side, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_matrix};
use tilework_kernels_gpu::Operation;
use tilework_runtime::Task;

use super::packing::{Packing, operand_form, triangular_form, write_and_keep};
use crate::Element;
use crate::error::breakdown;
use crate::tiles::{ForDevice, In, Out, TileTask, described, volume};

/// A ← L, where A = L·Lᴴ.
pub(crate) fn potrf<T: Element>(Out(a): Out<'_, T>) -> TileTask<'_, impl ForDevice> {
    let (kernels, op, n, start) = (a.kernels, a.op, a.shape[0], a.corner[0]);
    let task = Task::fallible("potrf", a.data.write(), move |a| {
        let form = triangular_form(Triangular::lower(op.then(Op::CONJUGATE)));
        let mut outcome = Ok(());
        write_and_keep(a, form, kernels.packed_triangular_len(n), |a, keep| {
            outcome = kernels.potrf(op.target(a), keep);
        });
        outcome.map_err(|at| breakdown(at, start).into())
    });
    TileTask::new(described::<T>(task, [n; 3], volume([n; 3]) / 6.0), a.at)
        .on_device(T::one(), move || Some(Operation::Cholesky { a: a.on_device(), start }))
}

/// X ← L⁻¹·X or X·L⁻¹.
#[inline]
pub(crate) fn trsm<'f, T: Element>(
    side: Side,
    l: Triangular<In<'f, T>>,
    Out(x): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    // The kernel computes X·L⁻ᵀ.
    let (l, x) = match side {
        Side::Left => (l, x.with(Op::TRANSPOSE)),
        Side::Right => {
            let (square, triangle) = (l.square.with(Op::TRANSPOSE), l.triangle.transposed());
            (Triangular { square, triangle, ..l }, x)
        }
    };
    let (kernels, op, [m, n]) = (x.kernels, x.op, x.shape);
    let (packing, kind) = (Packing::of(&l.square, m), l.of(()));
    let keeps = kind.triangle == Triangle::Lower && x.is_reused;
    // From the left it walks across the columns, at another speed.
    let name = if op.transposes { "trsm_left" } else { "trsm" };
    let task = Task::new(name, (l.square.data.read(), x.data.write()), move |(l, x)| {
        let l = packing.triangular(kernels, kind.of(&l));
        let len = kernels.packed_len(m, n).filter(|_| keeps);
        write_and_keep(x, operand_form(op), len, |x, keep| kernels.trsm(l, op.target(x), keep));
    });
    TileTask::new(described::<T>(task, [m, n, n], volume([m, n, n]) / 2.0), x.at).on_device(
        T::one(),
        move || {
            let x = x.with(Op::TRANSPOSE).on_device();
            Some(Operation::Solve { l: l.of(l.square.on_device()), x })
        },
    )
}

/// X ← L⁻¹·X, for a tile that ranges below it will be updated with. Those pack it for themselves.
pub(crate) fn trsm_above<'f, T: Element>(
    l: Triangular<In<'f, T>>,
    Out(x): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    trsm(Side::Left, l, Out(x.reused(false)))
}

/// X ← L·X.
pub(crate) fn trmm<'f, T: Element>(
    l: Triangular<In<'f, T>>,
    Out(x): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let (kernels, [m, n], kind, op) = (x.kernels, x.shape, l.of(l.square.op), x.op);
    let task = Task::new("trmm", (l.square.data.read(), x.data.write()), move |(l, mut x)| {
        multiply_by_triangle(
            kernels,
            kind.of(Operand::of(kind.square, l.view())),
            op.target(x.view_mut()),
        );
    });
    TileTask::new(described::<T>(task, [m, n, m], volume([m, n, m])), x.at)
        .on_device(T::one(), move || {
            Some(Operation::Multiply { l: l.of(l.square.on_device()), x: x.on_device() })
        })
}

pub(crate) fn multiply_by_triangle<T: Scalar>(
    kernels: &dyn Kernels<T>,
    l: Triangular<Operand<'_, T>>,
    x: MatrixMut<'_, T>,
) {
    with_matrix(x.rows(), x.cols(), |mut before| {
        before.copy_from(x.view());
        let product =
            Product::assign(T::one(), l.square, Operand::of(Op::TRANSPOSE, before.view()));
        kernels.trmm(product, (l.triangle, l.diagonal), x);
    });
}
