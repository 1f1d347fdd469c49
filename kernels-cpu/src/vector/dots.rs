//! Products whose operands both have contiguous rows, as dot products with nothing packed.

use std::ops::Range;

use tilework_dense::{MatrixMut, Scalar};

use super::blocking::blocks;
use super::columns::Columns;
use super::simd::{MOST_LANES, Mask, SimdOf};
use crate::kernels::{Conjugation, Product};
use crate::prefetch::prefetch_far;

/// The rows of A in a block of dot products.
const ROWS: usize = 4;
/// The length of the pieces of rows, so that those of B stay in the L1 cache.
const PIECE_BYTES: usize = 4096;

pub fn dots<S: SimdOf<T>, T: Scalar>(s: S, product: Product<'_, T>, mut c: MatrixMut<'_, T>) {
    let [_, n, depth] = product.shape(&c);
    if product.overwrites {
        c.fill(T::zero());
    }
    if depth == 0 {
        return;
    }
    let piece = if n == 1 { depth } else { PIECE_BYTES / size_of::<T>() };
    for terms in blocks(depth, piece, S::ENTRIES) {
        let mut left = 0;
        while left < n {
            // As many rows of B as leave registers for the operands.
            left += if const { S::WIDTH >= 8 } && n - left >= 4 {
                add_terms::<S, T, 4>(s, &product, &mut c, left, terms.clone())
            } else if const { S::WIDTH >= 4 } && n - left >= 2 {
                add_terms::<S, T, 2>(s, &product, &mut c, left, terms.clone())
            } else {
                add_terms::<S, T, 1>(s, &product, &mut c, left, terms.clone())
            };
        }
    }
}

/// Adds some terms to `N` columns of C, and gives `N`.
fn add_terms<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    &Product { alpha, a, b, .. }: &Product<'_, T>,
    c: &mut MatrixMut<'_, T>,
    left: usize,
    terms: Range<usize>,
) -> usize {
    let (m, conjugation) =
        (c.rows(), Conjugation { a: a.is_conjugated != b.is_conjugated, b: false });
    let a_rows = Columns::of(a.view.block(0..m, terms.clone()).transposed());
    let b_rows = Columns::of(b.view.block(left..left + N, terms).transposed());
    run!(s, move || for top in (0..m).step_by(ROWS) {
        let mut sums = DotProducts::new(s);
        for_vectors!(at, mask in 0..a_rows.rows => {
            let mut x = [s.zero(); N];
            // SAFETY: the entries lie within the blocks, whose bounds were checked.
            unrolled!(j < N => { x[j] = unsafe { s.read(b_rows.at(at, j), mask) } });
            unrolled!(i < ROWS => {
                // A ragged block repeats its last row.
                let row = (top + i).min(m - 1);
                // A product with one vector waits for memory alone.
                if N == 1 {
                    prefetch_far(a_rows.at(at, row + ROWS));
                }
                // SAFETY: as above.
                let a = unsafe { s.read(a_rows.at(at, row), mask) };
                unrolled!(j < N => { sums.add((j * ROWS + i) % MOST_LANES, a, x[j]) });
            });
        });
        let dots = sums.totals::<N, ROWS>(conjugation);
        for j in 0..N {
            for i in 0..ROWS.min(m - top) {
                let dot = dots[j * ROWS + i];
                c[(top + i, left + j)] +=
                    alpha * if b.is_conjugated { dot.conjugate() } else { dot };
            }
        }
    });
    N
}

/// Dot products in the making, lane by lane: the products of like parts and, for complex numbers,
/// of unlike ones.
#[derive(Clone, Copy)]
pub struct DotProducts<S: SimdOf<T>, T: Scalar> {
    s: S,
    like: [S::Vector; MOST_LANES],
    unlike: [S::Vector; MOST_LANES],
    entries: std::marker::PhantomData<T>,
}

impl<S: SimdOf<T>, T: Scalar> DotProducts<S, T> {
    #[inline(always)]
    pub fn new(s: S) -> Self {
        let zeros = [s.zero(); MOST_LANES];
        Self { s, like: zeros, unlike: zeros, entries: std::marker::PhantomData }
    }

    /// Adds terms to product `k`. It is `b` that takes a shuffle, so products had best share that.
    #[inline(always)]
    pub fn add(&mut self, k: usize, a: S::Vector, b: S::Vector) {
        self.like[k] = self.s.add_product(self.like[k], a, b);
        if T::IS_COMPLEX {
            self.unlike[k] = self.s.add_product(self.unlike[k], a, self.s.swap_pairs(b));
        }
    }

    /// The first `N`·`M` products.
    #[inline(always)]
    pub fn totals<const N: usize, const M: usize>(
        self,
        conjugation: Conjugation,
    ) -> [T; MOST_LANES] {
        let mut dots = Self::add_across::<N, M>(self.s, self.like);
        if T::IS_COMPLEX {
            let (Conjugation { a, b }, unlike) =
                (conjugation, Self::add_across::<N, M>(self.s, self.unlike));
            let signed = |is_negated: bool, x: T::Real| if is_negated { -x } else { x };
            for (dot, unlike) in dots.iter_mut().zip(unlike).take(N * M) {
                let im = signed(b, unlike.re()) + signed(a, unlike.im());
                *dot = T::from_parts(dot.re() - signed(a != b, dot.im()), im);
            }
        }
        dots
    }

    /// The sum of the entries in each vector. A round of the shuffle that transposes vectors, with
    /// its halves added, halves their number.
    #[inline(always)]
    fn add_across<const N: usize, const M: usize>(
        s: S,
        mut x: [S::Vector; MOST_LANES],
    ) -> [T; MOST_LANES] {
        const { assert!(N * M <= MOST_LANES) };
        let mut totals = [T::zero(); MOST_LANES];
        unrolled!(group < (N * M).div_ceil(S::ENTRIES) => {
            let first = group * S::ENTRIES;
            unrolled!(round < S::ENTRIES.ilog2() => {
                let half = S::ENTRIES >> (round + 1);
                unrolled!(k < S::ENTRIES / 2 => {
                    if k < half {
                        let [low, high] = s.zip::<T>(x[first + k], x[first + k + half]);
                        x[first + k] = s.add(low, high);
                    }
                });
            });
            s.copy_to(&mut totals[first..], x[first]);
        }, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        totals
    }
}
