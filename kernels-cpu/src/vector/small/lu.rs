//! LU of a small matrix.

use std::ops::Range;

use tilework_dense::{MatrixMut, Scalar};

use super::block::Block;
use super::pivoting::Pivoting;
use crate::kernels::reciprocal;
use crate::scratch::with_scratch;
use crate::vector::columns::Columns;
use crate::vector::scalar::minus_product;
use crate::vector::simd::{Factor, SimdOf};

const MOST_BYTES: usize = 48 << 10;
const MOST_RANK: usize = 4;

/// As [`SmallKernels::lu`](crate::SmallKernels::lu).
pub fn lu<S: SimdOf<T>, T: Scalar>(s: S, mut a: MatrixMut<T>, swaps: &mut [usize]) -> Option<()> {
    let (m, n) = (a.rows(), a.cols());
    assert_eq!(swaps.len(), m.min(n));
    let len = (Block::<S, T>::stride(m) + MOST_RANK).saturating_mul(n + MOST_RANK);
    (Pivoting::fits::<S, T>(m) && len <= MOST_BYTES / size_of::<T>()).then_some(())?;
    let a = Columns::of_mut(&mut a);
    with_scratch(len, |room| {
        // SAFETY: the block has the shape of the matrix, and room for the multipliers of some columns and for their
        // rows of U. A search gives one of its rows.
        run!(s, move || unsafe {
            let (block, mut pivoting) = (Block::new(s, room, m), Pivoting::new::<S, T>(m));
            block.load(a, n);
            const { assert!(matches!(S::WIDTH, 1 | 2 | 4 | 8), "each rank needs its `catch_up`") };
            let rank = (S::WIDTH / 2).max(1);
            for (first, swaps) in (0..).step_by(rank).zip(swaps.chunks_mut(rank)) {
                // Long columns take several steps in one pass, since storing a vector costs more than using it.
                let is_delayed = rank > 1 && swaps.len() == rank && block.vectors > 2;
                let reach = if is_delayed { first + rank } else { n };
                for (k, swap) in (first..).zip(swaps) {
                    let (row, _) =
                        pivoting.search((block, k), inlined!(|x| SimdOf::<T>::sizes(s, x)))?;
                    let (scale, spare) =
                        (Factor::new(s, reciprocal(*block.at(row, k))?), n + k - first);
                    *swap = pivoting.swap(k, row);
                    pivoting.toggle::<S, T>(row);
                    // The multipliers of the rows of U are zero.
                    for v in 0..block.vectors {
                        let l = scale.times(s, block.get_lanes(v, k, pivoting.open(v)));
                        block.set(v, spare, l);
                        block.set(v, k, s.add(l, block.get_lanes(v, k, !pivoting.open(v))));
                    }
                    block.subtract(0, spare, k + 1..reach, inlined!(|j| [*block.at(row, j)]));
                }
                let row = inlined!(|step: usize| pivoting.row(first + step));
                if const { S::WIDTH == 8 } && reach < n {
                    catch_up::<S, T, 4>(block, [row(0), row(1), row(2), row(3)], reach..n);
                } else if const { S::WIDTH == 4 } && reach < n {
                    catch_up::<S, T, 2>(block, [row(0), row(1)], reach..n);
                }
            }
            // Each column's pivot has been seen. Whatever is not finite has reached a later one, or the last row.
            let last = pivoting.row(m.saturating_sub(1));
            for j in swaps.len().saturating_sub(1)..if m > 0 { n } else { 0 } {
                let rows = if m > n { 0..m } else { last..last + 1 };
                rows.fold(true, |is_finite, i| is_finite & (*block.at(i, j)).all_finite())
                    .then_some(())?;
            }
            for j in (0..n).step_by(4) {
                let cols = [j, j + 1, j + 2, j + 3].map(|j| j.min(n - 1));
                for (i, row) in (0..m).map(|i| (i, pivoting.row(i))) {
                    unrolled!(p < 4 => { *a.at(i, cols[p % 4]) = *block.at(row, cols[p % 4]) });
                }
            }
            Some(())
        })
    })
}

/// Makes the steps whose pivots are in these rows in the matrix's last columns. Their multipliers follow those.
///
/// # Safety
/// The block has these rows, and that room.
#[inline(always)]
unsafe fn catch_up<S: SimdOf<T>, T: Scalar, const RANK: usize>(
    block: Block<S, T>,
    rows: [usize; RANK],
    cols: Range<usize>,
) {
    let (spare, mut l) = (cols.end, [[T::zero(); RANK]; RANK]);
    let u = block.at(0, spare + MOST_RANK).cast::<[T; RANK]>();
    // SAFETY: the caller's promise.
    unsafe {
        unrolled!(r < RANK => { unrolled!(p < RANK => { l[r][p] = *block.at(rows[r], spare + p) }) });
        for j in cols.clone() {
            let mut x = [T::zero(); RANK];
            unrolled!(r < RANK => {
                x[r] = *block.at(rows[r], j);
                unrolled!(p < RANK => { if p < r { x[r] = minus_product(x[r], x[p], l[r][p]) } });
            });
            *u.add(j) = x;
        }
        block.subtract(0, spare, cols, inlined!(|j| *u.add(j)));
    }
}
