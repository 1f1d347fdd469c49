//! One pass over a matrix that updates it and multiplies it by vectors, and operations on the vectors alone.

use tilework_dense::{MatrixMut, Real, Scalar};

use super::columns::Columns;
use super::dots::DotProducts;
use super::simd::{Factor, MOST_COLUMNS, MOST_LANES, Mask, SimdOf};
use crate::kernels::Conjugation;
use crate::reductions::Term;

const FIRST: Conjugation = Conjugation { a: true, b: false };

/// xᴴ·y.
pub fn dot<S: SimdOf<T>, T: Scalar>(s: S, x: &[T], y: &[T]) -> T {
    assert_eq!(x.len(), y.len());
    run!(s, move || {
        let mut sums = DotProducts::new(s);
        for_vectors!(top, mask in 0..x.len() => {
            // SAFETY: the entries lie within the slices.
            unsafe { sums.add(0, s.read(x.as_ptr().add(top), mask), s.read(y.as_ptr().add(top), mask)) };
        });
        sums.totals::<1, 1>(FIRST)[0]
    })
}

/// y ← α·x + β·y.
pub fn axpby<S: SimdOf<T>, T: Scalar>(s: S, alpha: T, x: &[T], beta: T, y: &mut [T]) {
    assert_eq!(x.len(), y.len());
    run!(s, move || {
        let (alpha, beta) = (Factor::new(s, alpha), Factor::new(s, beta));
        for_vectors!(top, mask in 0..x.len() => {
            // SAFETY: the entries lie within the slices.
            unsafe {
                let kept = beta.times(s, s.read(y.as_ptr().add(top), mask));
                let sum = alpha.add_times(s, kept, s.read(x.as_ptr().add(top), mask));
                s.write(y.as_mut_ptr().add(top), mask, sum);
            }
        });
    });
}

/// The vectors of a [`pass`]. Those that it has no use for are empty.
pub struct Vectors<'a, T> {
    pub terms: &'a [Term<'a, T>],
    pub x: &'a [T],
    pub y: &'a mut [T],
    pub z: &'a [T],
    pub dots: &'a mut [T],
}

impl<T> Vectors<'_, T> {
    #[inline(always)]
    pub fn none() -> Self {
        Self { terms: &[], x: &[], y: &mut [], z: &[], dots: &mut [] }
    }
}

/// The columns that are taken together, if each keeps so many numbers in registers.
const fn group<S: SimdOf<T>, T: Scalar>(numbers: usize) -> usize {
    match 3 * S::WIDTH / numbers {
        0 => 1,
        MOST_COLUMNS.. => MOST_COLUMNS,
        fit => 1 << fit.ilog2(),
    }
}

/// Subtracts `RANK` terms from the columns of A from `first` on. Then y ← A·x if `PRODUCT`, and dots ← Aᴴ·z
/// if `DOTS`. If `LOWER`, A is the lower triangle, and the dots leave its diagonal out.
#[inline]
pub fn pass<
    S: SimdOf<T>,
    T: Scalar,
    const RANK: usize,
    const PRODUCT: bool,
    const DOTS: bool,
    const LOWER: bool,
>(
    s: S,
    (mut a, first): (MatrixMut<'_, T>, usize),
    Vectors { terms, x, y, z, dots }: Vectors<'_, T>,
) {
    macro_rules! group {
        () => {
            group::<S, T>(RANK + PRODUCT as usize + DOTS as usize)
        };
    }
    let (m, n, a) = (a.rows(), a.cols(), Columns::of_mut(&mut a));
    let terms: [Term<'_, T>; RANK] = terms.try_into().expect("the rank is that of the terms");
    assert!(terms.iter().all(|[u, v]| (u.len(), v.len()) == (m, n)) && (!LOWER || m == n));
    assert!(!PRODUCT || (y.len(), x.len()) == (m, n));
    assert!(!DOTS || (z.len(), dots.len()) == (m, n));
    let y = y.as_mut_ptr();
    // SAFETY: the lengths were checked. Each mask keeps within the rows, and within any triangle.
    run!(s, move || unsafe {
        if PRODUCT {
            for_vectors!(top, mask in 0..m => { s.write(y.add(top), mask, s.zero()) });
        }
        let numbers: [S::Real; MOST_LANES] =
            std::array::from_fn(|lane| Real::narrow((lane / S::PARTS) as f64));
        let (numbers, zero) = (s.copy_from(&numbers), Factor::new(s, T::zero()));
        for left in (first..n).step_by(const { group!() }) {
            let (mut columns, mut sums) = ([a.first; MOST_COLUMNS], DotProducts::new(s));
            let (mut by_term, mut by_x) = ([[zero; MOST_COLUMNS]; RANK], [zero; MOST_COLUMNS]);
            // A ragged group repeats its last column, with factors of zero.
            unrolled!(j < group!() => {
                columns[j] = a.at(0, (left + j).min(n - 1));
                if left + j < n {
                    unrolled!(r < RANK => {
                        by_term[r][j] = Factor::new(s, terms[r][1].get_unchecked(left + j).conjugate());
                    });
                    if PRODUCT {
                        by_x[j] = Factor::new(s, *x.get_unchecked(left + j));
                    }
                }
            });
            let mut rows = inlined!(|top: usize, mask: Mask, meets_diagonal: bool| {
                let mut u = [s.zero(); RANK];
                unrolled!(r < RANK => { u[r] = s.read(terms[r][0].as_ptr().add(top), mask) });
                let z = if DOTS { s.read(z.as_ptr().add(top), mask) } else { s.zero() };
                let mut sum = if PRODUCT { s.read(y.add(top), mask) } else { s.zero() };
                let row = s.add(numbers, s.constant((top as isize - left as isize) as f64));
                unrolled!(j < group!() => {
                    let own = match mask {
                        Mask::Lanes(lanes) if meets_diagonal => {
                            Mask::Lanes(lanes & u32::MAX << ((left + j).saturating_sub(top) * S::PARTS))
                        }
                        _ => mask,
                    };
                    let mut entries = s.read(columns[j].add(top), own);
                    unrolled!(r < RANK => { entries = by_term[r][j].sub_times(s, entries, u[r]) });
                    if RANK > 0 {
                        s.write(columns[j].add(top), own, entries);
                    }
                    let below = inlined!(|limit: f64| match meets_diagonal {
                        true => s.if_greater([row, s.constant(limit)], entries, s.zero()),
                        false => entries,
                    });
                    if PRODUCT {
                        sum = by_x[j].add_times(s, sum, if RANK > 0 { below(j as f64 - 1.0) } else { entries });
                    }
                    if DOTS {
                        sums.add(j, below(j as f64), z);
                    }
                });
                if PRODUCT {
                    s.write(y.add(top), mask, sum);
                }
            });
            let lanes = |top: usize| Mask::Lanes(S::bits(0..S::ENTRIES.min(m - top)) as u32);
            let mut top = if LOWER { left / S::ENTRIES * S::ENTRIES } else { 0 };
            while LOWER && top < m.min(left + const { group!() }) {
                rows(top, lanes(top), true);
                top += S::ENTRIES;
            }
            while top + S::ENTRIES <= m {
                rows(top, Mask::All, false);
                top += S::ENTRIES;
            }
            if top < m {
                rows(top, lanes(top), false);
            }
            if DOTS {
                let totals = sums.totals::<MOST_COLUMNS, 1>(FIRST);
                if left + const { group!() } <= n {
                    dots[left..][..const { group!() }]
                        .copy_from_slice(&totals[..const { group!() }]);
                } else {
                    unrolled!(j < group!() => { if left + j < n { dots[left + j] = totals[j] } });
                }
            }
        }
    });
}
