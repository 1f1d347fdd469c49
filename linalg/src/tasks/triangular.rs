//! Cholesky of a tile, and solves with a triangular tile.

use tilework_dense::{MatrixMut, Op, Scalar, Side, Triangle, Triangular};
use tilework_kernels_cpu::{Breakdown, Kernels, Operand, Product, with_matrix};
use tilework_kernels_gpu::Operation;
use tilework_runtime::Task;

use super::offload::{offloaded, operand};
use super::packing::{Reading, operand_form, triangular_form, write_and_keep};
use super::{described, volume};
use crate::tiles::{In, Out};
use crate::{Element, Error, Place};

/// A ← L, where A = L·Lᴴ. The tile starts at row `start` of its matrix.
pub(crate) fn potrf<T: Element>(Out(a): Out<'_, T>, start: usize) -> Task<'_> {
    let (kernels, op, n) = (a.kernels, a.op, a.shape[0]);
    let task = Task::fallible("potrf", a.data.write(), move |a| {
        let form = triangular_form(Triangular::lower(op.then(Op::CONJUGATE)));
        let mut outcome = Ok(());
        write_and_keep(a, form, kernels.packed_triangular_len(n), |a, keep| {
            outcome = kernels.potrf(op.target(a), keep);
        });
        outcome.map_err(|at| breakdown(at, start).into())
    });
    let task =
        offloaded(task, a.offloads, T::one(), || Operation::Cholesky { a: operand(&a), start });
    described::<T>(task, [n; 3], volume([n; 3]) / 6.0)
}

pub(crate) fn breakdown(at: Breakdown, start: usize) -> Error {
    let minor = start + at.column + 1;
    if at.is_finite {
        Error::NotPositiveDefinite { minor }
    } else {
        Error::NotFinite { what: "the matrix", place: Place::Minor(minor) }
    }
}

/// X ← L⁻¹·X or X·L⁻¹.
#[inline]
pub(crate) fn trsm<'f, T: Element>(
    side: Side,
    l: Triangular<In<'f, T>>,
    Out(x): Out<'f, T>,
) -> Task<'f> {
    // The kernel computes X·L⁻ᵀ.
    let (l, x) = match side {
        Side::Left => (l, x.with(Op::TRANSPOSE)),
        Side::Right => {
            let (square, triangle) = (l.square.with(Op::TRANSPOSE), l.triangle.transposed());
            (Triangular { square, triangle, ..l }, x)
        }
    };
    let (kernels, op, [m, n]) = (x.kernels, x.op, x.shape);
    let (reading, kind) = (Reading::of(&l.square, m), l.of(()));
    let keeps = kind.triangle == Triangle::Lower && x.is_reused;
    // From the left it walks across the columns, at another speed.
    let name = if op.transposes { "trsm_left" } else { "trsm" };
    let task = Task::new(name, (l.square.data.read(), x.data.write()), move |(l, x)| {
        let l = reading.triangular(kernels, kind.of(&l));
        let len = kernels.packed_len(m, n).filter(|_| keeps);
        write_and_keep(x, operand_form(op), len, |x, keep| kernels.trsm(l, op.target(x), keep));
    });
    let operation =
        || Operation::Solve { l: l.of(operand(&l.square)), x: operand(&x.with(Op::TRANSPOSE)) };
    let task = offloaded(task, x.offloads, T::one(), operation);
    described::<T>(task, [m, n, n], volume([m, n, n]) / 2.0)
}

/// X ← L·X.
pub(crate) fn trmm<'f, T: Element>(l: Triangular<In<'f, T>>, Out(x): Out<'f, T>) -> Task<'f> {
    let (kernels, [m, n], kind, op) = (x.kernels, x.shape, l.of(l.square.op), x.op);
    let task = Task::new("trmm", (l.square.data.read(), x.data.write()), move |(l, mut x)| {
        multiply_by_triangle(
            kernels,
            kind.of(Operand::of(kind.square, l.view())),
            op.target(x.view_mut()),
        );
    });
    let task = offloaded(task, x.offloads, T::one(), || Operation::Multiply {
        l: l.of(operand(&l.square)),
        x: operand(&x),
    });
    described::<T>(task, [m, n, m], volume([m, n, m]))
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
