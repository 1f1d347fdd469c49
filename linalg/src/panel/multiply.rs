//! The product of a triangle and a few vectors, which idle workers help with.

use tilework_dense::{Diagonal, MatrixMut, Op, Scalar, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, Product};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::{is_work_wanted, join};

use super::{Order, half};

/// The bytes of a matrix that are worth a second core, when they are read once.
const SHARED_BYTES: usize = 192 << 10;

/// B ← A·B, which reads A once.
pub(crate) fn multiply_in_place<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Triangular<Operand<'_, T>>,
    mut b: MatrixMut<'_, T>,
) {
    let (n, is_lower) = (b.rows(), a.triangle == Triangle::Lower);
    // In this order, a row of B is used before it changes.
    if n <= 16 {
        let order = if is_lower { Order::Backwards } else { Order::Forwards };
        for j in 0..b.cols() {
            for i in order.indices(n) {
                let own = if a.diagonal == Diagonal::Unit {
                    b[(i, j)]
                } else {
                    a.square.at(i, i) * b[(i, j)]
                };
                b[(i, j)] = if is_lower { 0..i } else { i + 1..n }
                    .fold(own, |sum, p| sum + a.square.at(i, p) * b[(p, j)]);
            }
        }
        return;
    }
    let cut = half(n, 8);
    let (top, bottom) = b.split_rows(cut);
    let halves = ((0..cut, top), (cut..n, bottom));
    let ((first, used), (second, mut rest)) = if is_lower { halves } else { (halves.1, halves.0) };
    let block = |rows, cols| a.square.map(|it| it.block(rows, cols));
    multiply_in_place(kernels, a.of(block(second.clone(), second.clone())), rest.view_mut());
    add(kernels, block(second, first.clone()), Operand::of(Op::TRANSPOSE, used.view()), rest);
    multiply_in_place(kernels, a.of(block(first.clone(), first)), used);
}

/// C ← C + A·Xᵀ. Its rows are shared out on demand, which changes no sum.
fn add<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Operand<'_, T>,
    x: Operand<'_, T>,
    c: MatrixMut<'_, T>,
) {
    let (m, depth) = (c.rows(), a.view().cols());
    if m < 144 || m * depth * size_of::<T>() <= SHARED_BYTES || !is_work_wanted() {
        checkpoint();
        return kernels.gemm(Product::add(T::one(), a, x), c);
    }
    let cut = half(m, 48);
    let (top, bottom) = c.split_rows(cut);
    let part = |rows, c| add(kernels, a.map(|it| it.block(rows, 0..depth)), x, c);
    join(|| part(0..cut, top), || part(cut..m, bottom));
}
