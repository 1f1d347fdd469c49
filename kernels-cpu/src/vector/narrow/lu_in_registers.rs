//! LU of a few real columns that are one vector each, and stay in registers throughout.

use num_traits::{One, Zero};
use tilework_dense::{MatrixMut, Scalar};

use crate::kernels::{NARROW, reciprocal};
use crate::vector::columns::Columns;
use crate::vector::simd::{MOST_LANES, SimdOf};

/// Factors `a`, or else leaves it as it was for a more careful kernel: if a pivot has no safe
/// reciprocal, or an entry is not finite.
#[inline(always)]
pub fn lu<S: SimdOf<T>, T: Scalar>(s: S, a: &mut MatrixMut<T>, swaps: &mut [usize]) -> Option<()> {
    let (m, n, a) = (a.rows(), a.cols(), Columns::of_mut(a));
    assert!(m <= S::LANES && n <= NARROW && !T::IS_COMPLEX);
    run!(s, || {
        // From the right start, a vector of this has ones from any lane on.
        let mut steps = [S::Real::zero(); 2 * MOST_LANES];
        steps[MOST_LANES..].fill(S::Real::one());
        let from = |lane: usize| s.copy_from(&steps[MOST_LANES - lane..]);
        let (zero, mask, mut columns) = (s.zero(), S::mask(0..m), [s.zero(); NARROW]);
        // SAFETY: these are the rows and columns of the matrix.
        unrolled!(p < NARROW => { if p < n { columns[p] = unsafe { s.read(a.at(0, p), mask) } } });
        unrolled!(j < NARROW => {
            if j < n.min(S::LANES) {
                let mut entries = [[S::Real::zero(); MOST_LANES]; NARROW];
                unrolled!(p < NARROW => { s.copy_to(&mut entries[p], columns[p]) });
                let size = s.if_greater([from(j), zero], s.abs(columns[j]), zero);
                let row = s.equal_lanes(size, s.largest(size)).trailing_zeros() as usize % MOST_LANES;
                let scale = s.splat(reciprocal(entries[j][row]).filter(|_| row >= j)?);
                let (top, chosen) = ([from(j), from(j + 1)], [from(row), from(row + 1)]);
                let (below, mut l) = ([from(j + 1), zero], zero);
                unrolled!(p < NARROW => {
                    let u = s.splat(entries[p][row]);
                    let moved = s.if_greater(chosen, s.splat(entries[p][j]), columns[p]);
                    let swapped = s.if_greater(top, u, moved);
                    if p == j {
                        l = s.mul(moved, scale);
                    }
                    let updated = if p == j { l } else { s.sub_product(moved, l, u) };
                    columns[p] = if p < j { swapped } else { s.if_greater(below, updated, swapped) };
                });
                swaps[j] = row;
            }
        });
        let nought = columns.iter().fold(zero, |sum, &column| s.add_product(sum, column, zero));
        s.is_zero(nought).then_some(())?;
        // SAFETY: as for the loads.
        unrolled!(p < NARROW => { if p < n { unsafe { s.write(a.at(0, p), mask, columns[p]) } } });
        Some(())
    })
}
