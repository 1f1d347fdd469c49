//! Passes over whole columns, in one call however short they are.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::columns::Columns;
use super::simd::{Mask, SimdOf};
use crate::kernels::Order;

/// As [`Kernels::swap_columns`](crate::Kernels::swap_columns).
pub fn swap_columns<S: SimdOf<T>, T: Scalar>(
    s: S,
    mut a: MatrixMut<'_, T>,
    (swaps, start): (&[usize], usize),
    order: Order,
) {
    let (n, a) = (a.cols(), Columns::of_mut(&mut a));
    run!(s, move || for j in order.indices(swaps.len()) {
        let other = swaps[j] - start;
        assert!(j < n && other < n);
        for_vectors!(top, mask in 0..if j == other { 0 } else { a.rows } => {
            // SAFETY: the entries lie within two columns of the matrix.
            unsafe {
                let (x, y) = (s.read(a.at(top, j), mask), s.read(a.at(top, other), mask));
                s.write(a.at(top, j), mask, y);
                s.write(a.at(top, other), mask, x);
            }
        });
    });
}

/// As [`Kernels::largest_part`](crate::Kernels::largest_part).
pub fn largest_part<S: SimdOf<T>, T: Scalar>(s: S, a: MatrixRef<'_, T>) -> T::Real {
    let (n, a) = (a.cols(), Columns::of(a));
    run!(s, move || {
        // A sum of sizes is NaN only if one of them is.
        let (mut most, mut total) = (s.zero(), s.zero());
        for j in 0..n {
            for_vectors!(top, mask in 0..a.rows => {
                // SAFETY: the entries lie within the matrix.
                let parts = s.abs(unsafe { s.read(a.at(top, j), mask) });
                (most, total) = (s.max(parts, most), s.add(total, parts));
            });
        }
        let has_nan = s.equal_lanes(total, total) != (1 << S::LANES) - 1;
        if has_nan { T::Real::nan() } else { s.lanes(s.largest(most))[0] }
    })
}
