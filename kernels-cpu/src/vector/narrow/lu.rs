//! LU of a few columns.

use tilework_dense::{MatrixMut, Real, Scalar};

use super::lu_in_registers;
use crate::kernels::{NARROW, reciprocal};
use crate::strides::column;
use crate::vector::columns::Columns;
use crate::vector::level1;
use crate::vector::simd::{Factor, MOST_LANES, Mask, SimdOf};

pub fn lu<S: SimdOf<T>, T: Scalar>(s: S, mut a: MatrixMut<'_, T>, swaps: &mut [usize]) {
    let (m, n) = (a.rows(), a.cols());
    assert!(n <= NARROW.min(m) && n == swaps.len());
    if const { !T::IS_COMPLEX && S::HAS_MASKS }
        && m <= S::LANES
        && lu_in_registers::lu(s, &mut a, swaps).is_some()
    {
        return;
    }
    run!(s, || {
        let mut found = None;
        for (j, swap) in swaps.iter_mut().enumerate() {
            *swap = found.unwrap_or_else(|| j + level1::largest(s, &column(&mut a, j)[j..]));
            let (all, pivot) = (Columns::of_mut(&mut a), a[(*swap, j)]);
            // SAFETY: both rows are the matrix's, as the look at the pivot has shown.
            (0..n).for_each(|p| unsafe { std::ptr::swap(all.at(j, p), all.at(*swap, p)) });
            let scale = reciprocal(pivot).unwrap_or_else(|| {
                divide(&mut column(&mut a, j)[j + 1..], pivot);
                T::one()
            });
            // SAFETY: the matrix has so many columns after this one.
            found = unsafe { with_count!(n - j - 1, eliminate(s, all.block(0, j), j, scale)) };
        }
    });
}

#[cold]
fn divide<T: Scalar>(multipliers: &mut [T], pivot: T) {
    if !pivot.is_zero() {
        multipliers.iter_mut().for_each(|x| *x = x.divided(pivot));
    }
}

/// Scales the first column below row `j`, and subtracts its multiples from the next `N`. Gives the
/// next pivot's row, if that column is finite and not zero.
///
/// # Safety
/// The columns are there, and nothing else refers to them.
#[inline(always)]
unsafe fn eliminate<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    a: Columns<T>,
    j: usize,
    scale: T,
) -> Option<usize> {
    let (scale, zero, one) = (Factor::new(s, scale), s.zero(), s.constant(1.0));
    let mut u = [scale; N];
    // SAFETY: the caller's promise.
    unrolled!(p < N => { u[p] = Factor::new(s, unsafe { *a.at(j, p + 1) }) });
    // In each lane: the largest size, the number of its vector, and the sum of all sizes.
    let (mut most, mut place, mut total) = (zero, zero, zero);
    let mut number = s.constant(((j + 1) / S::ENTRIES) as f64);
    for_vectors!(top, mask in j + 1..a.rows => {
        // SAFETY: the caller's promise, and the entries are in rows of the matrix.
        unsafe {
            let (l, mut updated) = (scale.times(s, s.read(a.at(top, 0), mask)), [zero; N]);
            unrolled!(p < N => { updated[p] = u[p].sub_times(s, s.read(a.at(top, p + 1), mask), l) });
            s.write(a.at(top, 0), mask, l);
            unrolled!(p < N => { s.write(a.at(top, p + 1), mask, updated[p]) });
            let size = s.abs(updated.first().copied().unwrap_or(zero));
            let size = if T::IS_COMPLEX { s.add(size, s.swap_pairs(size)) } else { size };
            place = s.if_greater([size, most], number, place);
            (most, total, number) = (s.max(size, most), s.add(total, size), s.add(number, one));
        }
    });
    // Single precision counts exactly up to 2²⁴.
    if N == 0 || a.rows >> 24 > 0 || !s.is_zero(s.mul(total, zero)) {
        return None;
    }
    let mut ties = s.equal_lanes(most, s.largest(most)) & !s.equal_lanes(most, zero);
    let (places, mut first) = (s.lanes(place), usize::MAX);
    while ties != 0 {
        let lane = ties.trailing_zeros() as usize % MOST_LANES;
        first = first.min(places[lane].widen() as u32 as usize * S::ENTRIES + lane / S::PARTS);
        ties &= ties - 1;
    }
    (first < a.rows).then_some(first)
}
