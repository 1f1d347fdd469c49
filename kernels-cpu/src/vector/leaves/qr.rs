//! QR of a few columns.

use std::ops::Range;

use num_traits::Zero;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::{Columns, check};
use crate::level1;
use crate::narrow::{NARROW, householder, reflector};
use crate::strides::column;
use crate::summation::{CompensatedSum, LANE_TERMS};
use crate::vector::reflect::Sums;
use crate::vector::simd::{
    Factor, MOST_LANES, Simd, lanes, load_some, parts, store_some, unrolled,
};
use crate::vector::{Vectorised, corner};

pub fn qr<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    mut a: MatrixMut<'_, T>,
    mut r: MatrixMut<'_, T>,
    mut t: MatrixMut<'_, T>,
) {
    check(&a);
    let n = a.cols();
    let is_short = (a.rows(), n) == (corner::ORDER, corner::ORDER);
    if const { S::HAS_FMA }
        && is_short
        && s.run(
            #[inline(always)]
            || corner::qr(&mut a, &mut r, &mut t),
        )
        .is_some()
    {
        return;
    }
    s.run(
        #[inline(always)]
        || {
            let (mut squares, mut triangle) = (None, [[T::zero(); NARROW]; NARROW]);
            for j in 0..n {
                let x = column(&mut a, j);
                let below = squares.unwrap_or_else(|| level1::sum_of_squares(&x[j + 1..]));
                let (beta, tau, scale) = reflector(x[j], below, false).unwrap_or_else(|| {
                    let (beta, tau) = householder(&Vectorised::<S>(s), &mut x[j..]);
                    (beta, tau, T::one())
                });
                let (all, rows) = (Columns::of(&mut a, 0), j + 1..a.rows());
                let mut dots = in_blocks::<S, T, _, NARROW>(
                    rows.clone(),
                    #[inline(always)]
                    // SAFETY: the matrix has these rows, and so many columns.
                    |rows| unsafe { project(s, (all, rows), [j, n], scale) },
                );
                (0..n).for_each(|p| dots[p] += a[(j, p)]);

                let mut w = [T::zero(); NARROW];
                for p in j + 1..n {
                    w[p - j - 1] = tau.conjugate() * dots[p];
                    r[(j, p)] = std::mem::replace(&mut a[(j, p)], T::zero()) - w[p - j - 1];
                }
                (r[(j, j)], a[(j, j)]) = (beta, T::one());
                let rest = Columns::of(&mut a, j);
                let [below] = in_blocks::<S, T, _, 1>(
                    rows,
                    #[inline(always)]
                    |rows| {
                        let rest = (rest, rows);
                        // SAFETY: as above.
                        [unsafe { with_count!(n - j - 1, reflect::<S, T>(s, rest, j, &w)) }]
                    },
                );
                squares = Some(below);
                let mut new = [T::zero(); NARROW];
                for (earlier, dot) in triangle[..j].iter().zip(dots) {
                    let weight = -tau * dot.conjugate();
                    new.iter_mut().zip(earlier).for_each(|(new, &entry)| *new += entry * weight);
                }
                new[j] = tau;
                triangle[j] = new;
                (0..=j).for_each(|i| t[(i, j)] = new[i]);
            }
        },
    );
}

/// Adds up what `sums` gives for blocks of the rows, which end where vectors do.
#[inline(always)]
fn in_blocks<S: Simd, T: Scalar, V: Scalar, const N: usize>(
    rows: Range<usize>,
    mut sums: impl FnMut(Range<usize>) -> [V; N],
) -> [V; N] {
    let len = 2 * LANE_TERMS * lanes::<S, T>();
    let (mut totals, mut top) = ([CompensatedSum::new(V::zero()); N], rows.start);
    loop {
        let end = rows.end.min((top / len + 1) * len);
        let block = sums(top..end);
        if (top..end) == rows {
            return block;
        }
        totals.iter_mut().zip(block).for_each(|(total, term)| total.add(term));
        if end == rows.end {
            return totals.map(CompensatedSum::total);
        }
        top = end;
    }
}

/// Scales some rows of column `j`, and gives their adjoint times those of each of the `n` columns.
///
/// # Safety
/// Here and below: the rows and columns are there, and nothing else refers to them.
#[inline(always)]
unsafe fn project<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    (a, rows): (Columns<T>, Range<usize>),
    [j, n]: [usize; 2],
    scale: T,
) -> [T; NARROW] {
    let (scale, mut sums) = (Factor::new(s, scale), Sums::new(s));
    let columns: [*mut T; NARROW] = std::array::from_fn(|p| a.at(0, p.min(n - 1)));
    for_rows!(top, some in rows, lanes::<S, T>() => {
        // SAFETY: the caller's promise, and the lanes are rows of the matrix.
        unsafe {
            let v = scale.times(s, load_some(s, a.at(top, j), some.clone()));
            unrolled!(p < NARROW => {
                sums.add::<T>(s, p, v, load_some(s, columns[p].wrapping_add(top), some.clone()));
            });
            store_some(s, a.at(top, j), some, v);
        }
    });
    let dots = sums.dots(s);
    std::array::from_fn(|p| dots[p])
}

/// Subtracts the multiples `w` of the first column from the next `N`, in some rows below `j`. Gives
/// the sum of the squares of those of the second column that lie below its diagonal.
#[inline(always)]
unsafe fn reflect<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    (a, rows): (Columns<T>, Range<usize>),
    j: usize,
    w: &[T; NARROW],
) -> T::Real {
    if N == 0 {
        return T::Real::zero();
    }
    let zero = s.splat(S::Real::zero());
    let (mut factors, mut squares) = ([Factor::new(s, T::zero()); N], zero);
    unrolled!(p < N => { factors[p] = Factor::new(s, w[p]) });
    let half = s.splat(Real::narrow((j + 1) as f64 + 0.5));
    let mut numbers = [S::Real::zero(); MOST_LANES];
    numbers
        .iter_mut()
        .enumerate()
        .for_each(|(lane, row)| *row = Real::narrow((lane / parts::<T>()) as f64));
    // SAFETY: the array is at least a vector long.
    let numbers = unsafe { s.load(numbers.as_ptr()) };
    for_rows!(top, some in rows, lanes::<S, T>() => {
        // SAFETY: the caller's promise, and the lanes are rows of the matrix.
        unsafe {
            let (v, mut updated) = (load_some(s, a.at(top, 0), some.clone()), [zero; N]);
            unrolled!(p < N => { updated[p] = factors[p].sub_times(s, load_some(s, a.at(top, p + 1), some.clone()), v) });
            unrolled!(p < N => { store_some(s, a.at(top, p + 1), some.clone(), updated[p]) });
            let mut x = updated.first().copied().unwrap_or(zero);
            if top <= j + 1 {
                x = s.if_greater([s.add(numbers, s.splat(Real::narrow(top as f64))), half], x, zero);
            }
            squares = s.add_product(squares, x, x);
        }
    });
    unrolled!(_round < S::LANES.ilog2() => {
        let [low, high] = s.zip::<S::Real>(squares, squares);
        squares = s.add(low, high);
    });
    let mut sums = [S::Real::zero(); MOST_LANES];
    // SAFETY: as above.
    unsafe { s.store(sums.as_mut_ptr(), squares) };
    sums[0]
}
