//! Triangular solves by recursion on a set's other kernels.
//!
//! They divide where faster kernels multiply by a reciprocal, so no pivot is too small for them.

use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle, Triangular};

use crate::band::Band;
use crate::kernels::order;
use crate::strides::column;
use crate::{Kernels, Operand, Product, with_matrix, with_scratch};

/// The order at which recursion gives way to loops.
const LEAF: usize = 16;

fn half(n: usize) -> usize {
    (n / 2).next_multiple_of(LEAF)
}

/// X ← X·L⁻ᵀ.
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
    let (left, right) = x.split_cols(half(n));
    let halves = ((0..half(n), left), (half(n)..n, right));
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

/// A product with no terms.
pub fn empty_product<T: Scalar>(product: Product<'_, T>, mut c: MatrixMut<'_, T>) {
    if product.overwrites {
        Band::of(product.triangle).entries(c.rows(), c.cols()).for_each(|at| c[at] = T::zero());
    }
}

/// A product with a triangular matrix, whose zeros and ones are written out first.
pub fn trmm<T: Scalar>(
    set: &(impl Kernels<T> + ?Sized),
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

pub fn permute<T: Scalar>(mut a: MatrixMut<'_, T>, sources: &[usize]) {
    with_scratch(a.rows(), |old| {
        for j in 0..a.cols() {
            let new = column(&mut a, j);
            old.copy_from_slice(new);
            gather(old, sources, new);
        }
    });
}

pub fn gather<T: Copy>(old: &[T], sources: &[usize], new: &mut [T]) {
    assert_eq!(sources.len(), new.len());
    new.iter_mut().zip(sources).for_each(|(entry, &row)| *entry = old[row]);
}
