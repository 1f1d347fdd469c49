//! Recursive LU with partial pivoting (Toledo, 1997).

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangular};
use tilework_kernels_cpu::Operand;

use super::{
    LEAF, Order, PanelKernels, STRIP, for_strips, half, join, rows_of, subtract, swap_rows,
};
use crate::Element;

/// Replaces A with L and U, and sets the min(rows, cols) `swaps`. A zero pivot leaves its column
/// as it is.
pub(crate) fn getrf<T: Element>(
    kernels: PanelKernels<'_, T>,
    a: MatrixMut<'_, T>,
    swaps: &mut [usize],
) {
    kernels.with_columns(a, |mut a| {
        // Moving the rows of a few columns costs less than the copy that spares it.
        let is_narrow = a.cols() <= LEAF.min(a.rows()) || a.rows() > 8 * a.cols();
        let small = kernels.small().filter(|_| !is_narrow);
        if small.and_then(|small| small.lu(a.view_mut(), swaps)).is_some() {
            return;
        }
        let (mut square, beyond) = a.split_cols(swaps.len());
        factor(kernels, square.view_mut(), swaps);
        if beyond.cols() > 0 {
            for_strips(beyond.transposed(), 0, STRIP, &|strip, _| {
                update(kernels, square.view(), swaps, strip.transposed());
            });
        }
    });
}

fn factor<T: Scalar>(kernels: PanelKernels<'_, T>, a: MatrixMut<'_, T>, swaps: &mut [usize]) {
    if a.cols() <= LEAF {
        return kernels.narrow_lu(a, swaps, join);
    }
    let cut = half(a.cols(), LEAF);
    let ((mut left, right), (first, second)) = (a.split_cols(cut), swaps.split_at_mut(cut));
    factor(kernels, left.view_mut(), first);
    let rest = update(kernels, left.view(), first, right);
    factor(kernels, rest, second);
    swap_rows(left.split_rows(cut).1, second, 0, Order::Forwards);
    second.iter_mut().for_each(|row| *row += cut);
}

/// Makes the rows of U in `right`, and gives the Schur complement below them.
fn update<'a, T: Scalar>(
    kernels: PanelKernels<'_, T>,
    factored: MatrixRef<'_, T>,
    swaps: &[usize],
    mut right: MatrixMut<'a, T>,
) -> MatrixMut<'a, T> {
    swap_rows(right.view_mut(), swaps, 0, Order::Forwards);
    let [l, below] =
        [0..swaps.len(), swaps.len()..factored.rows()].map(|rows| rows_of(factored, rows));
    let (mut u, mut rest) = right.split_rows(swaps.len());
    kernels.trsm(Triangular::lower(Operand::new(l)).unit(), u.view_mut().transposed(), None);
    subtract(kernels, below, u.view(), rest.view_mut());
    rest
}
