//! The product of two unpacked matrices, added to a third.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::{Strided, Tile};
use crate::band::Band;
use crate::prefetch::{prefetch, prefetch_far};
use crate::vector::blocking::{HEIGHT, strips};
use crate::vector::columns::Columns;
use crate::vector::macro_kernel::Update;
use crate::vector::micro_kernel::claim_column;
use crate::vector::simd::{Factor, Mask, SimdOf};

/// A matrix whose lines are this many bytes apart is taken to be a block of one that is not in cache.
const FAR: usize = 2048;

/// Updates C with A·Bᵀ. The columns of A and of C are contiguous.
#[inline]
pub fn product<S: SimdOf<T>, T: Scalar>(
    s: S,
    update: Update<T>,
    [a, b]: [MatrixRef<'_, T>; 2],
    mut c: MatrixMut<'_, T>,
) {
    let (m, n, depth, band) = (c.rows(), c.cols(), a.cols(), update.band);
    assert!(a.rows() == m && b.rows() == n && b.cols() == depth);
    let (a, b, c) = (Columns::of(a), Strided::of(b), Columns::of_mut(&mut c));
    let kernel = Kernel { s, update, a, b, c, depth };
    for strip in strips(0..m, S::ENTRIES) {
        let mut left = 0;
        while left < n {
            let (mut rows, mut cols) = (strip.clone(), left..n.min(left + S::WIDTH));
            if band != Band::ALL {
                let top = band.rows(left, rows.end).start / S::ENTRIES * S::ENTRIES;
                rows = rows.start.max(top)..band.rows(cols.end - 1, rows.end).end;
            } else if cols.len() == S::WIDTH {
                cols.end = n - n % S::WIDTH;
            }
            left = cols.end;
            if !rows.is_empty() {
                // SAFETY: these rows and columns lie within the matrices, whose shapes were checked.
                unsafe { with_tile!(rows.len(), cols.len(), kernel.tiles(rows, cols)) };
            }
        }
    }
}

struct Kernel<S, T> {
    s: S,
    update: Update<T>,
    a: Columns<T>,
    b: Strided<T>,
    c: Columns<T>,
    depth: usize,
}

impl<S: SimdOf<T>, T: Scalar> Kernel<S, T> {
    /// Updates micro-tiles of one kind, side by side.
    ///
    /// # Safety
    /// The ranges lie within C, and the constants suit them.
    #[inline(always)]
    unsafe fn tiles<const H: usize, const IS_NARROW: bool>(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
    ) {
        // SAFETY: the caller's promise. The lanes that are touched lie in `rows`.
        run!(self.s, move || unsafe {
            let &Self { s, ref update, a, b, depth, .. } = self;
            let (tile, a) =
                (Tile::<S, T, H, IS_NARROW>::new(s, rows.len()), a.block(rows.start, 0));
            let (mut left, is_tall) = (cols.start, self.c.rows * size_of::<T>() > FAR);
            while left < cols.end {
                let (count, c) = (S::WIDTH.min(cols.end - left), self.c.block(rows.start, left));
                // Short sums are over before their own part of C could arrive.
                if H == HEIGHT && is_tall {
                    (0..count).for_each(|j| claim_column::<S, T>(c.at(HEIGHT * S::ENTRIES, j)));
                }
                let (of_b, terms) = ((b.rows(left, count), b.along), (depth, update.conjugation));
                let mut sums = if H == HEIGHT && is_tall {
                    let fetch_next_strip = inlined!(|column: *const T| {
                        unrolled!(v < H => {
                            if (v * size_of::<S::Vector>()).is_multiple_of(64) {
                                prefetch(column.wrapping_add((HEIGHT + v) * S::ENTRIES));
                            }
                        });
                    });
                    tile.product(a, of_b, terms, fetch_next_strip)
                } else if let Some((mut upcoming, step)) = self.upcoming(left) {
                    let mut fetch_ahead = b.fetch_ahead::<S>(left);
                    let fetch_b = inlined!(|_| {
                        prefetch_far(upcoming);
                        upcoming = upcoming.wrapping_offset(step);
                        fetch_ahead();
                    });
                    tile.product(a, of_b, terms, fetch_b)
                } else {
                    tile.product(a, of_b, terms, |_| {})
                };

                macro_rules! each_vector {
                    ($v:ident, $j:ident => $body:expr) => {
                        unrolled!($j < Tile::<S, T, H, IS_NARROW>::WIDTH => {
                            if $j < count {
                                unrolled!($v < H => { $body });
                            }
                        })
                    };
                }
                // All loads come first, as in the packed kernel.
                let (alpha, band) =
                    (Factor::new(s, update.alpha), update.band.from(rows.start, left));
                if band.covers(rows.len(), count) {
                    if update.overwrites {
                        each_vector!(v, j => sums[j][v] = alpha.add_times(s, s.zero(), sums[j][v]));
                    } else {
                        each_vector!(v, j => sums[j][v] = alpha.add_times(s, tile.read(c.at(0, j), v), sums[j][v]));
                    }
                    each_vector!(v, j => tile.write(c.at(0, j), v, sums[j][v]));
                } else {
                    let lanes = inlined!(|v: usize, j: usize| {
                        let bits = S::bits(band.rows(j, rows.len())) >> (v * S::LANES);
                        (bits & S::bits(0..S::ENTRIES)) as u32
                    });
                    each_vector!(v, j => {
                        let mask = Mask::Lanes(if update.overwrites { 0 } else { lanes(v, j) });
                        sums[j][v] = alpha.add_times(s, s.read(c.at(v * S::ENTRIES, j), mask), sums[j][v]);
                    });
                    each_vector!(v, j => s.write(c.at(v * S::ENTRIES, j), Mask::Lanes(lanes(v, j)), sums[j][v]));
                }
                left += S::WIDTH;
            }
        });
    }

    /// Where the micro-tile at column `left` starts to prefetch, and the step for each term. A product with
    /// few rows waits for B, so between them its micro-tiles fetch the square that follows that.
    #[inline(always)]
    fn upcoming(&self, left: usize) -> Option<(*const T, isize)> {
        let b = self.b;
        if b.has_columns_apart() {
            Some((b.at(left, self.depth), b.along))
        } else if b.down.unsigned_abs() * size_of::<T>() >= FAR {
            Some((b.at(0, self.depth + left), b.down))
        } else {
            None
        }
    }
}
