//! What tasks do to a column of tiles, seen as one matrix.
//!
//! Large products are forked, so that idle workers can help. They split by their shape alone, so
//! the result is the same with any help or none.

mod lu;
mod qr;
mod reflector;
mod rotations;
mod swaps;

use tilework_dense::{MatrixMut, MatrixRef, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_matrix};
use tilework_runtime::join;

pub(crate) use lu::getrf;
pub(crate) use qr::{geqrf, triangularise};
pub(crate) use reflector::{larft, reflect};
pub(crate) use rotations::{Rotations, absorb, rotate, with_lower};
pub(crate) use swaps::{Order, swap_most_rows, swap_rows};
pub(crate) use tilework_kernels_cpu::column;

use crate::tiles::Op;

/// The width at which recursion gives way to a loop over columns.
const LEAF: usize = tilework_kernels_cpu::NARROW;
/// A product of this many multiply-adds takes far longer than handing half of it over.
const FORK: usize = 1 << 22;
/// Halves are a whole number of micro-tiles high, in any precision.
const ROW_STEP: usize = 48;

fn half(n: usize, step: usize) -> usize {
    (n / 2).next_multiple_of(step)
}

fn is_worth_forking<T: Scalar>(rows: usize, per_row: usize) -> bool {
    rows >= 8 * ROW_STEP && rows * per_row * size_of::<T>() / 8 >= FORK
}

fn rows_of<T: Scalar>(a: MatrixRef<'_, T>, rows: std::ops::Range<usize>) -> MatrixRef<'_, T> {
    a.block(rows, 0..a.cols())
}

/// C ← C − A·B, for a tall A.
fn subtract<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    c: MatrixMut<'_, T>,
) {
    let m = c.rows();
    if !is_worth_forking::<T>(m, b.rows() * b.cols()) {
        return kernels.gemm(Product::subtract(Operand::new(a), Op::TRANSPOSE.operand(b)), c);
    }
    let cut = half(m, ROW_STEP);
    let (top, bottom) = c.split_rows(cut);
    join(
        || subtract(kernels, rows_of(a, 0..cut), b, top),
        || subtract(kernels, rows_of(a, cut..m), b, bottom),
    );
}

/// C ← Aᴴ·B, for tall A and B.
fn project<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let m = a.rows();
    if !is_worth_forking::<T>(m, c.rows() * c.cols()) {
        return multiply(kernels, T::one(), (Op::ADJOINT, a), b, c);
    }
    let part = |rows: std::ops::Range<usize>, c: MatrixMut<'_, T>| {
        project(kernels, rows_of(a, rows.clone()), rows_of(b, rows), c)
    };
    with_matrix(c.rows(), c.cols(), |mut other| {
        let cut = half(m, ROW_STEP);
        join(|| part(0..cut, c.view_mut()), || part(cut..m, other.view_mut()));
        c.update(|i, j, sum| sum + other[(i, j)]);
    });
}

/// C ← α·op(A)·B.
pub(crate) fn multiply<T: Scalar>(
    kernels: &dyn Kernels<T>,
    alpha: T,
    (op, a): (Op, MatrixRef<'_, T>),
    b: MatrixRef<'_, T>,
    c: MatrixMut<'_, T>,
) {
    kernels.gemm(Product::assign(alpha, op.operand(a), Op::TRANSPOSE.operand(b)), c);
}
