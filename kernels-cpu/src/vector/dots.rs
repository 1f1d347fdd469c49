//! Products whose operands both have contiguous rows, as dot products with nothing packed.

use bytemuck::Zeroable;
use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::parts;
use super::simd::{
    MOST_LANES, Simd, columns, for_vectors, lanes, load_some, prefetch_far, unrolled,
};
use crate::Product;

/// The rows of A in a block of dot products.
const ROWS: usize = 4;
/// The length of the pieces of rows, so that those of B stay in the L1 cache.
const PIECE_BYTES: usize = 4096;

pub fn dots<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let [_, n, depth] = product.shape(&c);
    if product.overwrites {
        c.fill(T::zero());
    }
    if depth == 0 {
        return;
    }
    let piece = if n == 1 { depth } else { PIECE_BYTES / size_of::<T>() };
    for terms in parts(depth, piece, lanes::<S, T>()) {
        let mut left = 0;
        while left < n {
            let (c, terms) = (c.view_mut(), terms.clone());
            // As many rows of B as leave registers for the operands.
            left += if const { columns::<S, T>() >= 8 } && n - left >= 4 {
                strip::<S, T, 4>(s, product, c, left, terms)
            } else if const { columns::<S, T>() >= 4 } && n - left >= 2 {
                strip::<S, T, 2>(s, product, c, left, terms)
            } else {
                strip::<S, T, 1>(s, product, c, left, terms)
            };
        }
    }
}

/// Adds some terms to `N` columns of C, and gives `N`.
fn strip<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    Product { alpha, a, b, .. }: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
    left: usize,
    terms: std::ops::Range<usize>,
) -> usize {
    let m = c.rows();
    let (a_rows, b_rows) = (a.view.block(0..m, terms.clone()), b.view.block(left..left + N, terms));
    let b_rows: [&[T]; N] = std::array::from_fn(|j| row(b_rows, j));
    s.run(
        #[inline(always)]
        || {
            for top in (0..m).step_by(ROWS) {
                // A ragged block repeats its last row.
                let to_next = ROWS as isize * a_rows.row_stride();
                let a_rows = std::array::from_fn(|i| row(a_rows, (top + i).min(m - 1)));
                let block = block::<S, T, N>(
                    s,
                    (a_rows, to_next),
                    b_rows,
                    a.is_conjugated != b.is_conjugated,
                );
                for j in 0..N {
                    for i in 0..ROWS.min(m - top) {
                        let dot = block[j * ROWS + i];
                        c[(top + i, left + j)] +=
                            alpha * if b.is_conjugated { dot.conjugate() } else { dot };
                    }
                }
            }
        },
    );
    N
}

#[inline(always)]
fn row<T: Scalar>(a: MatrixRef<'_, T>, i: usize) -> &[T] {
    a.transposed().column(i).expect("the rows are contiguous")
}

/// The dot products of each row of B with every row of A, or with its conjugate.
#[inline(always)]
fn block<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    (a, to_next): ([&[T]; ROWS], isize),
    b: [&[T]; N],
    conjugates: bool,
) -> [T; MOST_LANES] {
    let len = b[0].len();
    assert!(a.iter().chain(&b).all(|row| row.len() == len));
    let zero = s.splat(Zeroable::zeroed());
    // The products of like parts and, for complex numbers, of unlike parts.
    let (mut like, mut unlike) = ([zero; MOST_LANES], [zero; MOST_LANES]);
    for_vectors!(at, some in len, lanes::<S, T>() => {
        let mut x = [zero; N];
        // SAFETY: the lanes lie within the rows, whose lengths were checked.
        unrolled!(j < N => { x[j] = unsafe { load_some(s, b[j].as_ptr().add(at), some.clone()) } });
        unrolled!(i < ROWS => {
            // A product with one vector waits for memory alone.
            if N == 1 {
                prefetch_far(a[i % ROWS].as_ptr().wrapping_add(at).wrapping_offset(to_next));
            }
            // SAFETY: as above.
            let a = unsafe { load_some(s, a[i % ROWS].as_ptr().add(at), some.clone()) };
            unrolled!(j < N => {
                let k = (j * ROWS + i) % MOST_LANES;
                like[k] = s.add_product(like[k], a, x[j]);
                if T::IS_COMPLEX {
                    unlike[k] = s.add_product(unlike[k], a, s.swap_pairs(x[j]));
                }
            });
        });
    });
    let mut dots = totals::<S, T, N, ROWS>(s, like);
    if T::IS_COMPLEX {
        let unlike = totals::<S, T, N, ROWS>(s, unlike);
        for (dot, other) in dots.iter_mut().zip(unlike).take(N * ROWS) {
            let (like, unlike) =
                if conjugates { (dot.conjugate(), other.conjugate()) } else { (*dot, other) };
            *dot = T::from_parts(like.re() - like.im(), unlike.re() + unlike.im());
        }
    }
    dots
}

/// The sum of the `T`s in each of the first `N`·`M` vectors. A round of the shuffle that
/// transposes vectors, with its halves added, halves their number.
#[inline(always)]
pub fn totals<S: Simd, T: Scalar, const N: usize, const M: usize>(
    s: S,
    sums: [S::Vector; MOST_LANES],
) -> [T; MOST_LANES] {
    let (mut totals, side) = ([T::zero(); MOST_LANES], lanes::<S, T>());
    unrolled!(group < (N * M).div_ceil(lanes::<S, T>()) => {
        let mut x = sums;
        unrolled!(round < lanes::<S, T>().ilog2() => {
            let half = side >> (round + 1);
            unrolled!(k < lanes::<S, T>() / 2 => {
                if k < half {
                    let at = group * side + k;
                    let [low, high] = s.zip::<T>(x[at], x[at + half]);
                    x[at] = s.add(low, high);
                }
            });
        });
        // SAFETY: the slice is one vector long.
        unsafe { s.store(totals[group * side..][..side].as_mut_ptr().cast(), x[group * side]) };
    });
    totals
}
