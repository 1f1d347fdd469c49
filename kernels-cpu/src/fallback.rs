//! Kernels that are made from a set's `gemm`, for the cases that its own do not take.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};

use crate::kernels::{Kernels, NARROW, Operand, Product, order};
use crate::scratch::with_matrix;

/// The order at which recursion gives way to loops.
const LEAF: usize = 16;

/// X ← X·L⁻ᵀ. It divides where faster kernels multiply by a reciprocal, so no pivot is too small.
pub fn trsm<T: Scalar>(
    set: &dyn Kernels<T>,
    l: Triangular<Operand<'_, T>>,
    mut x: MatrixMut<'_, T>,
) {
    let n = order(l, &x);
    if n <= LEAF {
        let column = |step| if l.triangle == Triangle::Lower { step } else { n - 1 - step };
        for step in 0..n {
            let j = column(step);
            for i in 0..x.rows() {
                let known = (0..step).map(column).map(|p| x[(i, p)] * l.square.at(j, p));
                let rest = x[(i, j)] - known.sum::<T>();
                let is_unit = l.diagonal == Diagonal::Unit;
                x[(i, j)] = if is_unit { rest } else { rest.divided(l.square.at(j, j)) };
            }
        }
        return;
    }
    let half = (n / 2).next_multiple_of(LEAF);
    let (left, right) = x.split_cols(half);
    let halves = ((0..half, left), (half..n, right));
    let ((first, mut solved), (second, mut rest)) =
        if l.triangle == Triangle::Lower { halves } else { (halves.1, halves.0) };
    let block = |rows, cols| l.square.map(|l| l.block(rows, cols));
    trsm(set, Triangular { square: block(first.clone(), first.clone()), ..l }, solved.view_mut());
    set.gemm(
        Product::subtract(Operand::new(solved.view()), block(second.clone(), first)),
        rest.view_mut(),
    );
    trsm(set, Triangular { square: block(second.clone(), second), ..l }, rest);
}

/// A product with a triangular matrix, whose zeros and ones are written out first.
pub fn trmm<T: Scalar>(
    set: &dyn Kernels<T>,
    product: Product<'_, T>,
    (triangle, diagonal): (Triangle, Diagonal),
    c: MatrixMut<'_, T>,
) {
    let a = product.a;
    with_matrix(a.view.rows(), a.view.cols(), |mut whole| {
        whole.update(|i, j, _| match triangle.contains(i, j) {
            true if i == j && diagonal == Diagonal::Unit => T::one(),
            true => a.at(i, j),
            false => T::zero(),
        });
        set.gemm(Product { a: Operand::new(whole.view()), ..product }, c);
    });
}

/// C ← C − V·Tᴴ·Vᴴ·C.
pub fn reflect<T: Scalar>(set: &dyn Kernels<T>, [v, t]: [MatrixRef<T>; 2], c: MatrixMut<T>) {
    /// Aᴴ·B.
    fn project<'a, T: Scalar>(a: MatrixRef<'a, T>, b: MatrixRef<'a, T>) -> Product<'a, T> {
        Product::assign(T::one(), Operand::of(Op::ADJOINT, a), Operand::of(Op::TRANSPOSE, b))
    }
    with_matrix(NARROW, 2 * c.cols(), |both| {
        let (mut dots, mut w) = both.split_cols(c.cols());
        set.gemm(project(v, c.view()), dots.view_mut());
        set.gemm(project(t, dots.view()), w.view_mut());
        set.gemm(Product::subtract(Operand::new(v), Operand::of(Op::TRANSPOSE, w.view())), c);
    });
}
