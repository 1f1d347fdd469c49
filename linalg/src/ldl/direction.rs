//! Matrices that may lie backwards in memory.

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, Operand, Product};

use crate::Symmetry;

/// Which way a matrix lies in memory. LAPACK's upper triangle is a lower one that lies backwards, and
/// kernels are given its parts as they lie.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Forwards,
    Backwards,
}

impl Direction {
    pub fn of<T: Scalar>(a: MatrixRef<'_, T>) -> Self {
        if a.row_stride() < 0 && a.col_stride() < 0 { Self::Backwards } else { Self::Forwards }
    }

    #[inline]
    pub fn rows<T: Scalar>(self, a: MatrixRef<'_, T>) -> MatrixRef<'_, T> {
        if self == Self::Forwards { a } else { a.rows_reversed() }
    }

    #[inline]
    pub fn rows_mut<T: Scalar>(self, a: MatrixMut<'_, T>) -> MatrixMut<'_, T> {
        if self == Self::Forwards { a } else { a.rows_reversed() }
    }
}

/// C ← C − W·Lᴴ, in all of C or one triangle. The rows of both operands are in the order
/// in which C lies.
pub(super) fn subtract<T: Scalar>(
    kernels: &dyn Kernels<T>,
    symmetry: Symmetry,
    [w, l]: [Operand<'_, T>; 2],
    c: MatrixMut<'_, T>,
    part: Option<Triangle>,
) {
    let (c, part) = match Direction::of(c.view()) {
        Direction::Forwards => (c, part),
        Direction::Backwards => (c.rows_reversed().cols_reversed(), part.map(Triangle::transposed)),
    };
    let product = Product::subtract(w, if symmetry.op().conjugates { l.conjugated() } else { l });
    kernels.gemm(part.map_or(product, |triangle| product.within(triangle)), c);
}
