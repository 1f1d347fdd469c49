//! LU of a few columns.

use std::ops::Range;

use num_traits::Zero;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::lu_in_registers;
use super::parts::{Parts, Shared};
use crate::kernels::{Join, NARROW, reciprocal};
use crate::strides::column;
use crate::vector::columns::Columns;
use crate::vector::level1;
use crate::vector::simd::{Factor, MOST_LANES, Mask, SimdOf};

pub fn lu<S: SimdOf<T>, T: Scalar>(s: S, mut a: MatrixMut<'_, T>, swaps: &mut [usize], join: Join) {
    let (m, n) = (a.rows(), a.cols());
    assert!(n <= NARROW.min(m) && n == swaps.len());
    if const { !T::IS_COMPLEX && S::HAS_MASKS }
        && m <= S::LANES
        && lu_in_registers::lu(s, &mut a, swaps).is_some()
    {
        return;
    }
    let (parts, mut found) = (Parts::new::<T>(join, m), None);
    for (j, swap) in swaps.iter_mut().enumerate() {
        let largest = || j + level1::largest(s, &column(&mut a, j)[j..]);
        *swap = found.map_or_else(largest, |(_, row)| row);
        let (all, pivot) = (Columns::of_mut(&mut a), a[(*swap, j)]);
        // SAFETY: both rows are the matrix's, as the look at the pivot has shown.
        (0..n).for_each(|p| unsafe { std::ptr::swap(all.at(j, p), all.at(*swap, p)) });
        let scale = reciprocal(pivot).unwrap_or_else(|| {
            divide(&mut column(&mut a, j)[j + 1..], pivot);
            T::one()
        });
        let rest = Shared(all.block(0, j));
        let pass = |rows| {
            // SAFETY: the matrix has so many columns after this one. Parts share only row `j`, which they read.
            run!(s, || unsafe {
                with_count!(n - j - 1, eliminate(s, (rest.get(), rows), j, scale))
            })
        };
        let larger = |upper: Found<T>, lower: Found<T>| {
            upper.zip(lower).map(|(a, b)| if b.0 > a.0 { b } else { a })
        };
        found = parts.run(j + 1, &pass, larger).filter(|(size, _)| !size.is_zero());
    }
}

/// The largest size in part of a column, and its first row.
type Found<T> = Option<(<T as Scalar>::Real, usize)>;

#[cold]
fn divide<T: Scalar>(multipliers: &mut [T], pivot: T) {
    if !pivot.is_zero() {
        multipliers.iter_mut().for_each(|x| *x = x.divided(pivot));
    }
}

/// Scales some rows of the first column, below row `j`, and subtracts its multiples from the next `N`. Gives
/// what it finds in the second, if that is finite.
///
/// # Safety
/// The columns are there, and nothing else refers to those rows of them.
#[inline(always)]
unsafe fn eliminate<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    (a, rows): (Columns<T>, Range<usize>),
    j: usize,
    scale: T,
) -> Found<T> {
    let (scale, zero, one) = (Factor::new(s, scale), s.zero(), s.constant(1.0));
    let mut u = [scale; N];
    // SAFETY: the caller's promise.
    unrolled!(p < N => { u[p] = Factor::new(s, unsafe { *a.at(j, p + 1) }) });
    // In each lane: the largest size, the number of its vector, and the sum of all sizes.
    let (mut most, mut place, mut total) = (zero, zero, zero);
    let mut number = s.constant((rows.start / S::ENTRIES) as f64);
    for_vectors!(top, mask in rows => {
        // SAFETY: the caller's promise, and the entries are in rows of the matrix.
        unsafe {
            let (l, mut updated) = (scale.times(s, s.read(a.at(top, 0), mask)), [zero; N]);
            unrolled!(p < N => { updated[p] = u[p].sub_times(s, s.read(a.at(top, p + 1), mask), l) });
            s.write(a.at(top, 0), mask, l);
            unrolled!(p < N => { s.write(a.at(top, p + 1), mask, updated[p]) });
            let size = SimdOf::<T>::sizes(s, updated.first().copied().unwrap_or(zero));
            place = s.if_greater([size, most], number, place);
            (most, total, number) = (s.max(size, most), s.add(total, size), s.add(number, one));
        }
    });
    // Single precision counts exactly up to 2²⁴.
    if N == 0 || a.rows >> 24 > 0 || !s.is_zero(s.mul(total, zero)) {
        return None;
    }
    let largest = s.largest(most);
    let mut ties = s.equal_lanes(most, largest);
    let (places, mut first) = (s.lanes(place), usize::MAX);
    while ties != 0 {
        let lane = ties.trailing_zeros() as usize % MOST_LANES;
        first = first.min(places[lane].widen() as u32 as usize * S::ENTRIES + lane / S::PARTS);
        ties &= ties - 1;
    }
    Some((s.lanes(largest)[0], first))
}
