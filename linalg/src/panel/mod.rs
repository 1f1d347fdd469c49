//! What tasks do to a column of tiles, seen as one matrix.
//!
//! Large products are forked, so that idle workers can help. They split by their shape and their
//! cut-off alone, so the result is the same with any help or none.

mod lu;
mod products;
mod qr;
mod reflector;
mod rotations;
mod solve;
mod swaps;

use std::ops::Deref;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_matrix};

pub(crate) use lu::getrf;
pub(crate) use qr::{geqrf, triangularise};
pub(crate) use reflector::{Target, larft, reflect, reflect_each, suits_reflectors};
pub(crate) use rotations::{Rotations, absorb, rotate, with_lower};
pub(crate) use solve::{
    FEW, Triangles, for_strips, multiply_in_place, pack, room, solve_in_place, with_room,
};
pub(crate) use swaps::{Order, swap_most_rows, swap_rows};
pub(crate) use tilework_kernels_cpu::column;

use self::products::{project, subtract};
use crate::transposition::Transposition;
use crate::{Element, Grains, OwnGrain};

/// The width at which recursion gives way to a loop over columns.
const LEAF: usize = tilework_kernels_cpu::NARROW;

/// A kernel set, and the cut-offs of the recursions around its kernels.
#[derive(Clone, Copy)]
pub(crate) struct PanelKernels<'a, T: 'static> {
    pub kernels: &'static dyn Kernels<T>,
    pub grains: &'a Grains,
}

impl<T> Deref for PanelKernels<'_, T> {
    type Target = dyn Kernels<T>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        self.kernels
    }
}

impl<T: Element> PanelKernels<'_, T> {
    /// Lends `work` a matrix with contiguous columns, in a copy if need be.
    fn with_columns(self, mut a: MatrixMut<'_, T>, work: impl FnOnce(MatrixMut<'_, T>)) {
        if a.view().row_stride() == 1 || a.rows() <= 1 {
            return work(a);
        }
        let grain = self.grains.of(OwnGrain::Transposition);
        with_matrix(a.rows(), a.cols(), |mut copy| {
            grain.recurse(Transposition { from: a.view(), to: copy.view_mut(), checks: false });
            work(copy.view_mut());
            grain.recurse(Transposition { from: copy.view(), to: a.view_mut(), checks: false });
        });
    }
}

fn half(n: usize, step: usize) -> usize {
    (n / 2).next_multiple_of(step)
}

fn rows_of<T: Scalar>(a: MatrixRef<'_, T>, rows: std::ops::Range<usize>) -> MatrixRef<'_, T> {
    a.block(rows, 0..a.cols())
}

/// C ← α·op(A)·B.
pub(crate) fn multiply<T: Scalar>(
    kernels: &dyn Kernels<T>,
    alpha: T,
    (op, a): (Op, MatrixRef<'_, T>),
    b: MatrixRef<'_, T>,
    c: MatrixMut<'_, T>,
) {
    kernels.gemm(Product::assign(alpha, Operand::of(op, a), Operand::of(Op::TRANSPOSE, b)), c);
}
