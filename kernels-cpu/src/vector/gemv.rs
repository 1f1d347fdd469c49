//! The product of a matrix and a vector. It reads the matrix once, so packing it would only cost.

use tilework_dense::{MatrixRef, Scalar};

use super::columns::Columns;
use super::simd::{Factor, Mask, SimdOf};
use crate::prefetch::prefetch_far;

/// Columns that are read side by side.
const GROUP: usize = 8;

/// y ← y + A·x, where the columns of A are contiguous.
pub fn gemv<S: SimdOf<T>, T: Scalar>(s: S, a: MatrixRef<'_, T>, x: &[T], y: &mut [T]) {
    assert_eq!((a.rows(), a.cols()), (y.len(), x.len()));
    let (a, whole) = (Columns::of(a), x.len() - x.len() % GROUP);
    // SAFETY: the shapes were checked.
    run!(s, move || unsafe {
        for left in (0..whole).step_by(GROUP) {
            add_group::<S, T, GROUP>(s, a.block(0, left), &x[left..], y);
        }
        with_count!(x.len() - whole, add_group(s, a.block(0, whole), &x[whole..], y));
    });
}

/// # Safety
/// `N` columns can be read, each as long as `y`.
#[inline(always)]
unsafe fn add_group<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    a: Columns<T>,
    x: &[T],
    y: &mut [T],
) {
    if N == 0 {
        return;
    }
    let mut factors = [Factor::new(s, T::zero()); N];
    unrolled!(j < N => { factors[j] = Factor::new(s, x[j]) });
    for_vectors!(top, mask in 0..y.len() => {
        // SAFETY: the entries lie within `y`, and every column is as long.
        unsafe {
            let mut sum = s.read(y.as_ptr().add(top), mask);
            unrolled!(j < N => {
                prefetch_far(a.at(top, if N == GROUP { GROUP + j } else { j }));
                sum = factors[j].add_times(s, sum, s.read(a.at(top, j), mask));
            });
            s.write(y.as_mut_ptr().add(top), mask, sum);
        }
    });
}
