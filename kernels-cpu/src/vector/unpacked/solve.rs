//! A solve with a small triangle, in which each right-hand side has a lane to itself.

use std::mem::MaybeUninit;
use std::ops::Range;

use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle, Triangular};

use super::{Strided, Tile};
use crate::kernels::{Conjugation, Operand, order, reciprocal};
use crate::vector::blocking::strips;
use crate::vector::columns::Columns;
use crate::vector::simd::{Factor, SimdOf};

/// The largest order.
pub const ORDER: usize = 128;

/// X ← X·L⁻ᵀ, where the columns of X are contiguous. Nothing, and no change, if the diagonal lacks safe
/// reciprocals.
pub fn solve<S: SimdOf<T>, T: Scalar>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    x: MatrixMut<'_, T>,
) -> Option<()> {
    let (n, is_conjugated) = (order(l, &x), l.square.is_conjugated);
    let (entries, mut x) = match l.triangle {
        Triangle::Lower => (l.square.view, x),
        Triangle::Upper => (l.square.view.rows_reversed().cols_reversed(), x.cols_reversed()),
    };
    let mut room = [MaybeUninit::<T>::uninit(); ORDER];
    for (j, to) in room[..n].iter_mut().enumerate() {
        to.write(if l.diagonal == Diagonal::Unit {
            T::one()
        } else {
            reciprocal(entries[(j, j)])?
        });
    }
    let (l, x, reciprocals) = (Strided::of(entries), Columns::of_mut(&mut x), room.as_ptr().cast());
    let kernel = Kernel { s, l, is_conjugated, reciprocals, x };
    let whole = n - n % S::WIDTH;
    for rows in strips(0..x.rows, S::ENTRIES) {
        for cols in [0..whole, whole..n].into_iter().filter(|cols| !cols.is_empty()) {
            // SAFETY: these rows and columns lie within X, and the shapes were checked.
            unsafe { with_tile!(rows.len(), cols.len(), kernel.tiles(rows.clone(), cols)) };
        }
    }
    Some(())
}

struct Kernel<S, T> {
    s: S,
    /// It is lower.
    l: Strided<T>,
    is_conjugated: bool,
    reciprocals: *const T,
    x: Columns<T>,
}

impl<S: SimdOf<T>, T: Scalar> Kernel<S, T> {
    /// Finishes micro-tiles of one kind from left to right, once those before them are.
    ///
    /// # Safety
    /// The ranges lie within X, and the constants suit them. L has a row and a reciprocal for each column.
    #[inline(always)]
    #[allow(unused_assignments, reason = "in unrolled branches that are never taken")]
    unsafe fn tiles<const H: usize, const IS_NARROW: bool>(
        &self,
        rows: Range<usize>,
        cols: Range<usize>,
    ) {
        // SAFETY: the caller's promise.
        run!(self.s, move || unsafe {
            let &Self { s, l, is_conjugated, reciprocals, x } = self;
            let (tile, x) =
                (Tile::<S, T, H, IS_NARROW>::new(s, rows.len()), x.block(rows.start, 0));
            let (count, conjugation) =
                (S::WIDTH.min(cols.len()), Conjugation { a: false, b: is_conjugated });
            let factor =
                inlined!(|x: T| Factor::new(s, if is_conjugated { x.conjugate() } else { x }));
            let mut left = cols.start;
            while left < cols.end {
                let of_l = l.rows(left, count);
                let mut sums = if l.has_columns_apart() {
                    let mut fetch_ahead = l.fetch_ahead::<S>(left);
                    let fetch = inlined!(|_| fetch_ahead());
                    tile.product(x, (of_l, l.along), (left, conjugation), fetch)
                } else {
                    tile.product(x, (of_l, l.along), (left, conjugation), |_| {})
                };
                unrolled!(j < Tile::<S, T, H, IS_NARROW>::WIDTH => {
                    let column = x.at(0, left + j.min(count - 1));
                    unrolled!(v < H => { sums[j][v] = s.sub_product(tile.read(column, v), sums[j][v], s.constant(1.0)) });
                });
                unrolled!(j < Tile::<S, T, H, IS_NARROW>::WIDTH => {
                    // A micro-tile that is not whole is the last.
                    if j == count {
                        return;
                    }
                    let (scale, offset) = (factor(*reciprocals.add(left + j)), (left + j) as isize * l.along);
                    unrolled!(v < H => {
                        sums[j][v] = scale.times(s, sums[j][v]);
                        tile.write(x.at(0, left + j), v, sums[j][v]);
                    });
                    unrolled!(later < Tile::<S, T, H, IS_NARROW>::WIDTH => {
                        if later > j {
                            let entry = factor(*of_l[later].offset(offset));
                            unrolled!(v < H => { sums[later][v] = entry.sub_times(s, sums[later][v], sums[j][v]) });
                        }
                    });
                });
                left += S::WIDTH;
            }
        });
    }
}
