//! Row swaps.

use tilework_dense::{MatrixMut, Scalar};
use tilework_kernels_cpu::{Kernels, claim_line};

use super::{Order, column};

/// Exchanges each row `i` of `a` with row `swaps[i] − start`.
pub(crate) fn swap_rows<T: Scalar>(
    mut a: MatrixMut<'_, T>,
    swaps: &[usize],
    start: usize,
    order: Order,
) {
    let pairs = swaps.iter().map(|&row| row - start).enumerate();
    match order {
        Order::Forwards => exchange(&mut a, pairs),
        Order::Backwards => exchange(&mut a, pairs.rev()),
    }
}

/// The same, with a kernel if the rows are contiguous.
#[inline]
pub(crate) fn swap_lines<T: Scalar>(
    kernels: &dyn Kernels<T>,
    mut a: MatrixMut<'_, T>,
    swaps: &[usize],
    order: Order,
) {
    if a.cols() != 1 && a.view().col_stride() == 1 {
        kernels.swap_columns(a.transposed(), (swaps, 0), order);
    } else if let Some(x) = (a.cols() == 1).then(|| a.column_mut(0)).flatten() {
        order.indices(swaps.len()).for_each(|i| x.swap(i, swaps[i]));
    } else {
        swap_rows(a, swaps, 0, order);
    }
}

/// The same, for a matrix of which most rows move. It is read and written in order.
pub(crate) fn swap_most_rows<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: MatrixMut<'_, T>,
    swaps: &[usize],
    start: usize,
) {
    if a.view().row_stride() != 1 || 2 * swaps.len() <= a.rows() {
        return swap_rows(a, swaps, start, Order::Forwards);
    }
    let mut sources = Vec::from_iter(0..a.rows());
    swaps.iter().enumerate().for_each(|(i, row)| sources.swap(i, row - start));
    kernels.permute(a, &sources);
}

/// Exchanges rows of one matrix with rows of another, far taller one. No row is in two pairs.
pub(crate) fn exchange_rows<T: Scalar>(
    [mut a, mut b]: [MatrixMut<'_, T>; 2],
    pairs: &[[usize; 2]],
) {
    let ahead = 2 * b.view().col_stride();
    for j in 0..a.cols() {
        for &[i, other] in pairs {
            let entry = &mut b[(other, j)];
            claim_line(std::ptr::from_ref(entry).wrapping_offset(ahead));
            std::mem::swap(&mut a[(i, j)], entry);
        }
    }
}

#[inline]
fn exchange<T: Scalar>(
    a: &mut MatrixMut<'_, T>,
    pairs: impl Iterator<Item = (usize, usize)> + Clone,
) {
    if a.view().col_stride() == 1 && a.cols() > 1 {
        for (i, other) in pairs.filter(|(i, other)| i != other) {
            let (mut left, mut right) = a.view_mut().transposed().split_cols(i.max(other));
            column(&mut left, i.min(other)).swap_with_slice(column(&mut right, 0));
        }
        return;
    } else if a.view().row_stride() != 1 {
        for (i, other) in pairs {
            (0..a.cols()).for_each(|j| (a[(i, j)], a[(other, j)]) = (a[(other, j)], a[(i, j)]));
        }
        return;
    }
    // Successive swaps may meet in a row, but those of several columns do not wait for each other.
    let is_far = a.rows() > 256;
    let mut rest = a.view_mut();
    while rest.cols() >= 4 {
        let (four, right) = rest.split_cols(4);
        let (left_pair, right_pair) = four.split_cols(2);
        let ((mut c0, mut c1), (mut c2, mut c3)) =
            (left_pair.split_cols(1), right_pair.split_cols(1));
        let mut columns =
            [column(&mut c0, 0), column(&mut c1, 0), column(&mut c2, 0), column(&mut c3, 0)];
        let ahead = 4 * right.view().col_stride();
        for (i, other) in pairs.clone() {
            if is_far {
                columns.iter().for_each(|column| {
                    claim_line(column.as_ptr().wrapping_offset(ahead).wrapping_add(other))
                });
            }
            columns.iter_mut().for_each(|column| column.swap(i, other));
        }
        rest = right;
    }
    for j in 0..rest.cols() {
        let column = column(&mut rest, j);
        pairs.clone().for_each(|(i, other)| column.swap(i, other));
    }
}
