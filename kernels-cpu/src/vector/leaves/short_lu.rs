//! LU of a few real columns that are one vector each, and stay in registers throughout.

use num_traits::{One, Zero};
use tilework_dense::{MatrixMut, Scalar};

use super::{Columns, check};
use crate::narrow::{NARROW, reciprocal};
use crate::vector::simd::{MOST_LANES, Simd, load_some, store_some, unrolled};

/// Factors `a`, or else leaves it as it was for a more careful kernel: if a pivot has no safe
/// reciprocal, or an entry is not finite.
#[inline(always)]
pub fn lu<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: &mut MatrixMut<'_, T>,
    swaps: &mut [usize],
) -> Option<()> {
    check(a);
    let (m, n, a) = (a.rows(), a.cols(), Columns::of(a, 0));
    assert!(m <= S::LANES && !T::IS_COMPLEX);
    s.run(
        #[inline(always)]
        || {
            let zero = s.splat(S::Real::zero());
            // From the right start, a vector of this has ones from any lane on.
            let mut steps = [S::Real::zero(); 2 * MOST_LANES];
            steps[MOST_LANES..].fill(S::Real::one());
            // SAFETY: the slice is a vector long.
            let from = |lane: usize| unsafe { s.load(steps[MOST_LANES - lane..][..S::LANES].as_ptr()) };
            let mut columns = [zero; NARROW];
            // SAFETY: these are the rows and columns of the matrix.
            unrolled!(p < NARROW => { if p < n { columns[p] = unsafe { load_some(s, a.at(0, p), 0..m) } } });
            unrolled!(j < NARROW => {
                if j < n.min(S::LANES) {
                    let mut entries = [[S::Real::zero(); MOST_LANES]; NARROW];
                    // SAFETY: each array is at least a vector long.
                    unrolled!(p < NARROW => { unsafe { s.store(entries[p].as_mut_ptr(), columns[p]) } });
                    let size = s.if_greater([from(j), zero], s.abs(columns[j]), zero);
                    let row = s.equal_lanes(size, s.largest(size)).trailing_zeros() as usize % MOST_LANES;
                    let scale = s.splat(reciprocal(entries[j][row]).filter(|_| row >= j)?);
                    let [top, chosen] = [j, row].map(|lane| [from(lane), from(lane + 1)]);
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
            (s.equal_lanes(nought, zero) == (1 << S::LANES) - 1).then_some(())?;
            // SAFETY: as for the loads.
            unrolled!(p < NARROW => { if p < n { unsafe { store_some(s, a.at(0, p), 0..m, columns[p]) } } });
            Some(())
        },
    )
}
