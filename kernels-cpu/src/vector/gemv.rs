//! The product of a matrix and a vector. It reads the matrix once, so packing it would only cost.

use tilework_dense::{MatrixRef, Scalar};

use super::columns::Columns;
use super::simd::{Factor, Mask, SimdOf};
use crate::parameters::Parameters;
use crate::prefetch::prefetch_far;

/// Columns that are read side by side.
const GROUP: usize = 8;

/// Vectors of y that are summed side by side, for a matrix that is in cache.
const VECTORS: usize = 8;

/// What the product is added to.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Kept,
    Zero,
}

/// y ← y + A·x, where the columns of A are contiguous. The terms are added in their order.
pub fn gemv<S: SimdOf<T>, T: Scalar>(
    s: S,
    parameters: &Parameters,
    a: MatrixRef<'_, T>,
    x: &[T],
    y: &mut [T],
    start: Start,
) {
    assert_eq!((a.rows(), a.cols()), (y.len(), x.len()));
    // A matrix whose columns are this close together is likely to be a panel.
    if x.len() <= 2
        || x.len() * a.col_stride().unsigned_abs() * size_of::<T>() <= 3 * parameters.block_bytes()
    {
        return by_rows(s, a, x, y, start);
    }
    if start == Start::Zero {
        y.fill(T::zero());
    }
    let (a, whole) = (Columns::of(a), x.len() - x.len() % GROUP);
    // SAFETY: the shapes were checked.
    run!(s, move || unsafe {
        for left in (0..whole).step_by(GROUP) {
            add_group::<S, T, GROUP>(s, a.block(0, left), &x[left..], y);
        }
        with_count!(x.len() - whole, add_group(s, a.block(0, whole), &x[whole..], y));
    });
}

/// Keeps the sums in registers. The shapes agree.
fn by_rows<S: SimdOf<T>, T: Scalar>(s: S, a: MatrixRef<'_, T>, x: &[T], y: &mut [T], start: Start) {
    let (a, whole) = (Columns::of(a), y.len() - y.len() % (VECTORS * S::ENTRIES));
    let (len, y) = (y.len(), y.as_mut_ptr());
    // SAFETY: the entries lie within `y`, and every column is as long.
    run!(s, move || unsafe {
        for top in (0..whole).step_by(VECTORS * S::ENTRIES) {
            let mut sums = [s.zero(); VECTORS];
            if start == Start::Kept {
                unrolled!(v < VECTORS => { sums[v] = s.load(y.add(top + v * S::ENTRIES).cast()) });
            }
            for (j, &x) in x.iter().enumerate() {
                let (x, column) = (Factor::new(s, x), a.at(top, j));
                unrolled!(v < VECTORS => {
                    sums[v] = x.add_times(s, sums[v], s.load(column.add(v * S::ENTRIES).cast()));
                });
            }
            unrolled!(v < VECTORS => { s.store(y.add(top + v * S::ENTRIES).cast(), sums[v]) });
        }
        for_vectors!(at, mask in 0..len - whole => {
            let top = whole + at;
            let mut sum = if start == Start::Kept { s.read(y.add(top), mask) } else { s.zero() };
            for (j, &x) in x.iter().enumerate() {
                sum = Factor::new(s, x).add_times(s, sum, s.read(a.at(top, j), mask));
            }
            s.write(y.add(top), mask, sum);
        });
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
