//! LDLᵀ and pivoted Cholesky of a small matrix.
//!
//! The copy has both triangles, so that any row is also a column. A column is brought up to date only when it
//! is wanted, by subtracting W·Lᴴ, where W = L·D.

use num_traits::{Float, One};
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar};

use super::block::Block;
use super::pivoting::Pivoting;
use crate::bunch_kaufman::{ALPHA, Storage, is_moderate, pair_inverse, size};
use crate::kernels::reciprocal;
use crate::scratch::with_scratch;
use crate::vector::simd::{Factor, SimdOf};

/// Of W, which every step reads.
const MOST_BYTES: usize = 36 << 10;

/// As [`SmallKernels::ldl`](crate::SmallKernels::ldl).
pub fn ldl<S: SimdOf<T>, T: Scalar>(
    s: S,
    a: MatrixMut<'_, T>,
    (mirror, storage): (Op, Storage),
    swaps: &mut [usize],
    below: &mut [T],
) -> Option<()> {
    let n = a.rows();
    assert!(a.cols() == n && swaps.len() == n && below.len() == n);
    with_scratch(Elimination::<S, T>::room(n)?, |room| {
        // SAFETY: the columns are counted up to the order, and the rows come from the pivoting.
        run!(s, move || unsafe {
            let (mut a, mut pivoting) = (a.block(0..n, 0..n), Pivoting::new::<S, T>(n));
            let work = Elimination::new(s, room, a.view(), mirror);
            let sizes = inlined!(|x| SimdOf::<T>::sizes(s, x));
            let mut k = 0;
            while k < n {
                let mut row = pivoting.row(k);
                let mut pivot = work.fetch(row, k, k);
                pivoting.toggle::<S, T>(row);
                let largest = pivoting.search((work.w, k), sizes).map(|(at, it)| (at, it.widen()));
                if let Some((other, largest)) = largest.filter(|it| size(pivot) < ALPHA * it.1) {
                    let second = work.fetch(other, k, k + 1);
                    let trade = inlined!(|pivoting: &mut Pivoting| {
                        pivoting.toggle::<S, T>(row);
                        pivoting.toggle::<S, T>(other);
                    });
                    trade(&mut pivoting);
                    let other_largest = pivoting.search((work.w, k + 1), sizes)?.1.widen();
                    if size(pivot) >= ALPHA * largest * (largest / other_largest)
                        && !pivot.is_zero()
                    {
                        trade(&mut pivoting);
                    } else if size(second) >= ALPHA * other_largest {
                        for v in 0..work.w.vectors {
                            work.w.set(v, k, work.w.get(v, k + 1));
                        }
                        (row, pivot) = (other, second);
                    } else {
                        pivoting.toggle::<S, T>(row);
                        let entry = *work.w.at(other, k);
                        work.divide_pair(
                            k,
                            pair_inverse([[pivot, work.image(entry)], [entry, second]])?,
                        );
                        (*work.diagonal(k), *work.diagonal(k + 1)) = (pivot, second);
                        (swaps[k], swaps[k + 1]) = (k, pivoting.swap(k + 1, other));
                        (below[k], below[k + 1]) = (entry, T::zero());
                        k += 2;
                        continue;
                    }
                }
                is_moderate(pivot).then_some(())?;
                work.divide(k, reciprocal(pivot)?);
                (*work.diagonal(k), swaps[k], below[k]) = (pivot, pivoting.swap(k, row), T::zero());
                k += 1;
            }

            let (mut order, mut made) = match storage {
                Storage::Permuted => (pivoting, n),
                Storage::Interleaved => (Pivoting::new::<S, T>(n), 0),
            };
            for k in 0..n {
                let top = k + 1 + usize::from(!below[k].is_zero());
                while made < top {
                    order.swap(made, order.row(swaps[made]));
                    made += 1;
                }
                a[(top - 1, k)] = T::zero();
                a[(k, k)] = *work.diagonal(k);
                (top..n).for_each(|i| a[(i, k)] = work.image(*work.images.at(order.row(i), k)));
            }
            Some(())
        })
    })
}

/// As [`SmallKernels::pivoted_cholesky`](crate::SmallKernels::pivoted_cholesky). The matrix is finite.
pub fn pivoted_cholesky<S: SimdOf<T>, T: Scalar>(
    s: S,
    a: MatrixMut<'_, T>,
    tolerance: f64,
    order: &mut [usize],
) -> Option<usize> {
    let n = a.rows();
    assert!(a.cols() == n && order.len() == n);
    with_scratch(Elimination::<S, T>::room(n)?, |room| {
        // SAFETY: as above.
        run!(s, move || unsafe {
            let (mut a, mut pivoting) = (a.block(0..n, 0..n), Pivoting::new::<S, T>(n));
            let work @ Elimination { w, .. } = Elimination::new(s, room, a.view(), Op::ADJOINT);
            // The last column of W has what is left of the diagonal, in both parts of each entry.
            w.set(w.vectors.max(1) - 1, n, s.zero());
            (0..n).for_each(|i| *w.at(i, n) = T::from_parts(a[(i, i)].re(), a[(i, i)].re()));
            let mut rank = 0;
            while let Some((row, pivot)) = pivoting.search((w, n), inlined!(|x| x))
                && pivot.widen() > tolerance
            {
                let root = pivot.sqrt();
                let scale = s.splat(root.recip());
                work.fetch(row, rank, rank);
                pivoting.swap(rank, row);
                pivoting.toggle::<S, T>(row);
                for v in 0..w.vectors {
                    let l = s.mul(w.get_lanes(v, rank, pivoting.open(v)), scale);
                    let left = s.sub_product(w.get(v, n), l, l);
                    let other = s.swap_pairs(l);
                    // The two parts must stay equal, so they lose the same sum.
                    let squares = s.add(s.mul(l, l), s.mul(other, other));
                    let both = s.sub_product(w.get(v, n), squares, s.constant(1.0));
                    w.set(v, n, if T::IS_COMPLEX { both } else { left });
                    w.set(v, rank, l);
                    work.set_l(v, rank, l);
                }
                *work.diagonal(rank) = T::from_real(root);
                rank += 1;
            }
            for k in 0..n {
                order[k] = pivoting.row(k);
                a[(k, k)] =
                    if k < rank { *work.diagonal(k) } else { work.fetch(order[k], rank, k) };
                (k + 1..n).for_each(|i| a[(i, k)] = *w.at(pivoting.row(i), k));
            }
            Some(rank)
        })
    })
}

/// Its unsafe methods need rows and columns within its order. W has one column more.
#[derive(Clone, Copy)]
struct Elimination<S, T> {
    a: Block<S, T>,
    w: Block<S, T>,
    /// Those of the entries of L, and then a column for the diagonal.
    images: Block<S, T>,
    conjugates: bool,
}

impl<S: SimdOf<T>, T: Scalar> Elimination<S, T> {
    /// Nothing, if the order is too large.
    #[inline(always)]
    fn room(order: usize) -> Option<usize> {
        let len = || Block::<S, T>::stride(order) * (order + 1);
        (Pivoting::fits::<S, T>(order) && len() * size_of::<T>() <= MOST_BYTES).then(|| 3 * len())
    }

    /// For the lower triangle of a square matrix, in the room for its order.
    #[inline(always)]
    unsafe fn new(s: S, room: &mut [T], given: MatrixRef<'_, T>, mirror: Op) -> Self {
        let (n, a) = (given.rows(), Block::new(s, room, given.rows()));
        let from = |j: usize| Block { entries: a.entries.block(0, j), ..a };
        let this =
            Self { a, w: from(n + 1), images: from(2 * n + 2), conjugates: mirror.conjugates };
        // SAFETY: the caller's promise.
        unsafe {
            for j in 0..n {
                a.set(a.vectors - 1, j, s.zero());
            }
            for j in 0..n {
                for i in j..n {
                    (*a.at(j, i), *a.at(i, j)) = (this.image(given[(i, j)]), given[(i, j)]);
                }
            }
        }
        this
    }

    #[inline(always)]
    fn image(self, x: T) -> T {
        if self.conjugates { x.conjugate() } else { x }
    }

    #[inline(always)]
    fn diagonal(self, k: usize) -> *mut T {
        self.images.at(k, self.a.entries.rows)
    }

    /// Sets column `into` of W to what `done` steps have left of the column of this `row`. Gives its entry on
    /// the diagonal.
    #[inline(always)]
    unsafe fn fetch(self, row: usize, done: usize, into: usize) -> T {
        // SAFETY: the caller's promise.
        let entry = unsafe {
            in_runs!(0..self.a.vectors, self.fetch_run(row, done, into));
            *self.w.at(row, into)
        };
        if self.conjugates { T::from_real(entry.re()) } else { entry }
    }

    #[inline(always)]
    unsafe fn fetch_run<const ACROSS: usize>(
        self,
        first: usize,
        row: usize,
        done: usize,
        into: usize,
    ) {
        let (s, mut x) = (self.a.s, [self.a.s.zero(); ACROSS]);
        // SAFETY: the caller's promise.
        unsafe {
            unrolled!(v < ACROSS => { x[v] = self.a.get(first + v, row) });
            for p in 0..done {
                let weight = Factor::new(s, *self.images.at(row, p));
                unrolled!(v < ACROSS => { x[v] = weight.sub_times(s, x[v], self.w.get(first + v, p)) });
            }
            unrolled!(v < ACROSS => { self.w.set(first + v, into, x[v]) });
        }
    }

    #[inline(always)]
    unsafe fn set_l(self, v: usize, k: usize, l: S::Vector) {
        let (s, one) = (self.a.s, S::Real::one());
        let signs = s.pairs(one, if self.conjugates { -one } else { one });
        // SAFETY: the caller's promise.
        unsafe { self.images.set(v, k, if T::IS_COMPLEX { s.mul(l, signs) } else { l }) }
    }

    /// Makes column `k` of L, given the inverse of its pivot.
    #[inline(always)]
    unsafe fn divide(self, k: usize, inverse: T) {
        let (s, inverse) = (self.a.s, Factor::new(self.a.s, inverse));
        for v in 0..self.a.vectors {
            // SAFETY: the caller's promise.
            unsafe { self.set_l(v, k, inverse.times(s, self.w.get(v, k))) };
        }
    }

    /// The same for two columns.
    #[inline(always)]
    unsafe fn divide_pair(self, k: usize, inverse: [[T; 2]; 2]) {
        let s = self.a.s;
        for v in 0..self.a.vectors {
            for (j, (top, bottom)) in inverse[0].into_iter().zip(inverse[1]).enumerate() {
                // SAFETY: the caller's promise.
                unsafe {
                    let first = Factor::new(s, top).times(s, self.w.get(v, k));
                    self.set_l(
                        v,
                        k + j,
                        Factor::new(s, bottom).add_times(s, first, self.w.get(v, k + 1)),
                    );
                }
            }
        }
    }
}
