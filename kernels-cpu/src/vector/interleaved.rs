//! A solve for one vector with the L of LAPACK's LDLᵀ, in which swaps come between the columns.

use tilework_dense::{MatrixMut, Scalar};

use super::dots::DotProducts;
use super::simd::{Factor, SimdOf};
use crate::bunch_kaufman::Step;
use crate::kernels::{Conjugation, Operand, Order};
use crate::prefetch::prefetch_far;

/// As [`Kernels::solve_interleaved`](crate::Kernels::solve_interleaved).
pub fn solve<S: SimdOf<T>, T: Scalar>(
    s: S,
    (l, steps): (Operand<'_, T>, &[Step]),
    order: Order,
    mut x: MatrixMut<'_, T>,
) {
    let (n, down, along) = (steps.len(), l.view.row_stride(), l.view.col_stride());
    assert!([l.view.rows(), l.view.cols(), x.rows(), x.cols()] == [n, n, n, 1]);
    assert!(down.abs() == 1 && x.view().row_stride() == down);
    let (is_conjugated, l, x) = (l.is_conjugated, l.view.as_ptr(), x.as_mut_ptr());
    // SAFETY: the shapes were checked, and so is every step.
    run!(s, move || unsafe {
        let at = |i: usize| i as isize * down;
        // Vectors are counted from the last row, so that each column meets those of the one before.
        let last = if down > 0 { n as isize - S::ENTRIES as isize } else { 1 - n as isize };
        let vector = |index: usize| last - at(index * S::ENTRIES);
        for k in order.indices(n) {
            let (Step { top, source }, column) = (steps[k], l.offset(k as isize * along));
            assert!(k < top && top <= n && source < n);
            let (count, near) = ((n - top) / S::ENTRIES, top..top + (n - top) % S::ENTRIES);
            if order == Order::Forwards {
                std::ptr::swap(x.offset(at(top - 1)), x.offset(at(source)));
                let known = *x.offset(at(k));
                near.for_each(|i| *x.offset(at(i)) -= *column.offset(at(i)) * known);
                let known = Factor::new(s, known);
                for place in (0..count).rev().map(vector) {
                    prefetch_far(column.wrapping_offset(place + 2 * along));
                    let (to, entries) =
                        (x.offset(place).cast(), s.load(column.offset(place).cast()));
                    s.store(to, known.sub_times(s, s.load(to), entries));
                }
                continue;
            }
            let mut sum = T::zero();
            if count > 0 {
                let mut sums = DotProducts::new(s);
                for place in (0..count).map(vector) {
                    prefetch_far(column.wrapping_offset(place - 2 * along));
                    sums.add(
                        0,
                        s.load(column.offset(place).cast()),
                        s.load(x.offset(place).cast()),
                    );
                }
                sum = sums.totals::<1, 1>(Conjugation { a: is_conjugated, b: false })[0];
            }
            for i in near.rev() {
                let entry = *column.offset(at(i));
                sum += if is_conjugated { entry.conjugate() } else { entry } * *x.offset(at(i));
            }
            *x.offset(at(k)) -= sum;
            std::ptr::swap(x.offset(at(top - 1)), x.offset(at(source)));
        }
    });
}
