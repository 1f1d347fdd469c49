//! What tasks do to a column of tiles, seen as one matrix.
//!
//! Large products are forked, so that idle workers can help. They split by their shape and their
//! cut-off alone, so the result is the same with any help or none.

mod form_q;
mod lu;
mod multiply;
mod pipeline;
mod products;
mod qr;
mod reflector;
mod rotations;
mod solve;
mod strips;
mod swaps;

use std::ops::Deref;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, Product};

pub(crate) use form_q::form_q;
pub(crate) use lu::getrf;
pub(crate) use multiply::multiply_in_place;
pub(crate) use qr::{geqrf, triangularise};
pub(crate) use reflector::{
    Target, larft, reflect, reflect_blocks, reflect_each, suits_reflectors,
};
pub(crate) use rotations::{Rotations, absorb, rotate, with_lower};
pub(crate) use solve::{FEW, block_order, solve_in_place};
pub(crate) use strips::{for_strips, group_size, in_groups, with_lines, with_vectors};
pub(crate) use swaps::{exchange_rows, swap_lines, swap_most_rows, swap_rows};
pub(crate) use tilework_kernels_cpu::{Order, column};

use self::products::{project, subtract};
use crate::{Element, Grains, transposition};

/// The width at which recursion gives way to a loop over columns.
const LEAF: usize = tilework_kernels_cpu::NARROW;

/// So many of the last columns of a wide matrix stay in cache while all its steps are made in them.
const STRIP: usize = 128;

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
    #[inline]
    fn with_columns(self, mut a: MatrixMut<'_, T>, work: impl FnOnce(MatrixMut<'_, T>)) {
        if a.view().row_stride() == 1 || a.rows() <= 1 {
            return work(a);
        }
        with_lines([a.rows(), a.cols()], |room| {
            let mut copy = room.split_rows(a.rows()).0;
            transposition::copy(self.kernels, self.grains, a.view(), copy.view_mut());
            work(copy.view_mut());
            transposition::copy(self.kernels, self.grains, copy.view(), a.view_mut());
        });
    }
}

/// What the kernels fork with.
fn join(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    tilework_runtime::join(first, second);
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

/// Sets `whole` to the Hermitian matrix whose lower triangle `a` has. Nothing else of `a` is read.
pub(crate) fn expand_hermitian<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: MatrixRef<'_, T>,
    mut whole: MatrixMut<'_, T>,
) {
    let n = a.rows();
    if n <= LEAF {
        for j in 0..n {
            whole[(j, j)] = T::from_real(a[(j, j)].re());
            (j + 1..n)
                .for_each(|i| (whole[(i, j)], whole[(j, i)]) = (a[(i, j)], a[(i, j)].conjugate()));
        }
        return;
    }
    let cut = half(n, LEAF);
    let (below, mut above) = (a.block(cut..n, 0..cut), whole.view_mut().block(0..cut, cut..n));
    kernels.copy(below.transposed(), above.view_mut());
    if T::IS_COMPLEX {
        above.update(|_, _, x| x.conjugate());
    }
    kernels.copy(below, whole.view_mut().block(cut..n, 0..cut));
    for part in [0..cut, cut..n] {
        expand_hermitian(
            kernels,
            a.block(part.clone(), part.clone()),
            whole.view_mut().block(part.clone(), part),
        );
    }
}
