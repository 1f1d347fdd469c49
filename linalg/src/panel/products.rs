//! Products with a tall matrix, as recursions over its rows.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_grains::{Recurse, Recursion};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_matrix};
use tilework_runtime::interrupt::checkpoint;

use super::{PanelKernels, half, multiply, rows_of};
use crate::OwnGrain;

/// Halves are a whole number of micro-tiles high, in any precision.
const ROW_STEP: usize = 48;
/// A product of fewer rows, or of fewer multiply-adds of `f64`, is a leaf.
const FEWEST_ROWS: usize = 8 * ROW_STEP;
const LEAST_WORK: usize = 1 << 16;

/// C ← C − A·B.
#[inline]
pub(super) fn subtract<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    c: MatrixMut<'_, T>,
) {
    run(kernels, Subtraction { kernels: kernels.kernels, a, b, c });
}

/// C ← Aᴴ·B, where B is tall too.
#[inline]
pub(super) fn project<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    c: MatrixMut<'_, T>,
) {
    run(kernels, Projection { kernels: kernels.kernels, a, b, c });
}

#[inline]
fn run<T, R: Recursion<Output = ()>>(kernels: PanelKernels<'_, T>, product: R) {
    if product.height() == Some(0) {
        product.by_loop()
    } else {
        kernels.grains.of(OwnGrain::Panel).recurse(product)
    }
}

#[inline]
fn height<T>(rows: usize, per_row: usize) -> Option<u32> {
    let leaves = (rows * per_row * size_of::<T>() / 8 / LEAST_WORK).checked_ilog2();
    Some(leaves.filter(|_| rows >= FEWEST_ROWS).map_or(0, |levels| levels + 1))
}

struct Subtraction<'a, T> {
    kernels: &'a dyn Kernels<T>,
    a: MatrixRef<'a, T>,
    b: MatrixRef<'a, T>,
    c: MatrixMut<'a, T>,
}

impl<T: Scalar> Recursion for Subtraction<'_, T> {
    type Output = ();
    const HAS_LOOP: bool = true;

    fn solve(self, recurse: impl Recurse) {
        if self.height() == Some(0) {
            return self.by_loop();
        }
        checkpoint();
        let Self { kernels, a, b, c } = self;
        let (m, cut) = (c.rows(), half(c.rows(), ROW_STEP));
        let part = |rows, c| Self { kernels, a: rows_of(a, rows), b, c };
        let (top, bottom) = c.split_rows(cut);
        recurse.join(part(0..cut, top), part(cut..m, bottom));
    }

    #[inline]
    fn height(&self) -> Option<u32> {
        height::<T>(self.c.rows(), self.b.rows() * self.b.cols())
    }

    #[inline]
    fn by_loop(self) {
        let product = Product::subtract(Operand::new(self.a), Operand::of(Op::TRANSPOSE, self.b));
        self.kernels.gemm(product, self.c);
    }
}

struct Projection<'a, T> {
    kernels: &'a dyn Kernels<T>,
    a: MatrixRef<'a, T>,
    b: MatrixRef<'a, T>,
    c: MatrixMut<'a, T>,
}

impl<T: Scalar> Recursion for Projection<'_, T> {
    type Output = ();
    const HAS_LOOP: bool = true;

    fn solve(self, recurse: impl Recurse) {
        if self.height() == Some(0) {
            return self.by_loop();
        }
        checkpoint();
        let Self { kernels, a, b, mut c } = self;
        let (m, cut) = (a.rows(), half(a.rows(), ROW_STEP));
        with_matrix(c.rows(), c.cols(), |mut other| {
            let part = |rows: Range<usize>, c| Projection {
                kernels,
                a: rows_of(a, rows.clone()),
                b: rows_of(b, rows),
                c,
            };
            recurse.join(part(0..cut, c.view_mut()), part(cut..m, other.view_mut()));
            c.update(|i, j, sum| sum + other[(i, j)]);
        });
    }

    #[inline]
    fn height(&self) -> Option<u32> {
        height::<T>(self.a.rows(), self.c.rows() * self.c.cols())
    }

    #[inline]
    fn by_loop(self) {
        multiply(self.kernels, T::one(), (Op::ADJOINT, self.a), self.b, self.c);
    }
}
