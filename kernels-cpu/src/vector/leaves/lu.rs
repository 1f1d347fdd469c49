//! LU of a few columns.

use num_traits::Zero;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::{Columns, check, short_lu};
use crate::level1;
use crate::narrow::{divide, reciprocal};
use crate::strides::column;
use crate::vector::simd::{
    Factor, MOST_LANES, Simd, lanes, load_some, parts, store_some, unrolled,
};

pub fn lu<S: Simd, T: Scalar<Real = S::Real>>(s: S, mut a: MatrixMut<'_, T>, swaps: &mut [usize]) {
    check(&a);
    let n = a.cols();
    assert_eq!(n, swaps.len());
    if const { !T::IS_COMPLEX && S::HAS_MASKS }
        && a.rows() <= S::LANES
        && short_lu::lu(s, &mut a, swaps).is_some()
    {
        return;
    }
    s.run(
        #[inline(always)]
        || {
            let mut found = None;
            for (j, swap) in swaps.iter_mut().enumerate() {
                *swap = match found {
                    Some(row) => row,
                    None => j + level1::largest(&column(&mut a, j)[j..]),
                };
                let (all, pivot) = (Columns::of(&mut a, 0), a[(*swap, j)]);
                // SAFETY: both rows are the matrix's, as the look at the pivot has shown.
                (0..n).for_each(|p| unsafe { std::ptr::swap(all.at(j, p), all.at(*swap, p)) });
                let scale = reciprocal(pivot).unwrap_or_else(|| {
                    divide(&mut column(&mut a, j)[j + 1..], pivot);
                    T::one()
                });
                let rest = Columns::of(&mut a, j);
                // SAFETY: the matrix has so many columns after this one.
                found = unsafe { with_count!(n - j - 1, eliminate::<S, T>(s, rest, j, scale)) };
            }
        },
    );
}

/// Scales the first column below row `j`, and subtracts its multiples from the next `N`. Gives the
/// next pivot's row, if that column is finite and not zero.
///
/// # Safety
/// The columns are there, and nothing else refers to them.
#[inline(always)]
unsafe fn eliminate<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    a: Columns<T>,
    j: usize,
    scale: T,
) -> Option<usize> {
    let (scale, zero) = (Factor::new(s, scale), s.splat(S::Real::zero()));
    let mut u = [scale; N];
    // SAFETY: the caller's promise.
    unrolled!(p < N => { u[p] = Factor::new(s, unsafe { *a.at(j, p + 1) }) });
    // In each lane: the largest size, the number of its vector, and the sum of all sizes.
    let (mut most, mut place, mut total) = (zero, zero, zero);
    let (mut number, one) =
        (s.splat(Real::narrow(((j + 1) / lanes::<S, T>()) as f64)), s.splat(Real::narrow(1.0)));
    for_rows!(top, some in j + 1..a.rows, lanes::<S, T>() => {
        // SAFETY: the caller's promise, and the lanes are rows of the matrix.
        unsafe {
            let l = scale.times(s, load_some(s, a.at(top, 0), some.clone()));
            let mut updated = [zero; N];
            unrolled!(p < N => { updated[p] = u[p].sub_times(s, load_some(s, a.at(top, p + 1), some.clone()), l) });
            store_some(s, a.at(top, 0), some.clone(), l);
            unrolled!(p < N => { store_some(s, a.at(top, p + 1), some.clone(), updated[p]) });
            let size = s.abs(updated.first().copied().unwrap_or(zero));
            let size = if T::IS_COMPLEX { s.add(size, s.swap_pairs(size)) } else { size };
            place = s.if_greater([size, most], number, place);
            (most, total, number) = (s.max(size, most), s.add(total, size), s.add(number, one));
        }
    });
    // Single precision counts exactly up to 2²⁴.
    if N == 0 || a.rows >> 24 > 0 || s.equal_lanes(s.mul(total, zero), zero) != (1 << S::LANES) - 1
    {
        return None;
    }
    let largest = s.largest(most);
    let mut places = [S::Real::zero(); MOST_LANES];
    // SAFETY: the array is at least a vector long.
    unsafe { s.store(places.as_mut_ptr(), place) };
    let (mut ties, mut first) =
        (s.equal_lanes(most, largest) & !s.equal_lanes(most, zero), usize::MAX);
    while ties != 0 {
        let lane = ties.trailing_zeros() as usize % MOST_LANES;
        first =
            first.min(places[lane].widen() as u32 as usize * lanes::<S, T>() + lane / parts::<T>());
        ties &= ties - 1;
    }
    (first < a.rows).then_some(first)
}
