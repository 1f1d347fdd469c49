//! QR of a few columns.

use std::ops::Range;

use num_traits::Zero;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::parts::{Parts, Shared};
use crate::householder::{householder, reflector};
use crate::kernels::{Conjugation, Join, Kernels, NARROW};
use crate::strides::column;
use crate::summation::{CompensatedSum, LANE_TERMS};
use crate::vector::columns::Columns;
use crate::vector::dots::DotProducts;
use crate::vector::simd::{Factor, MOST_LANES, Mask, SimdOf};
use crate::vector::{level1, scalar};

/// Columns near the ends of the range are left to `set`'s operations on vectors.
pub fn qr<S: SimdOf<T>, T: Scalar>(
    s: S,
    set: &dyn Kernels<T>,
    mut matrices: [MatrixMut<T>; 3],
    join: Join,
) {
    let (m, n) = (matrices[0].rows(), matrices[0].cols());
    assert!(n <= NARROW.min(m));
    let is_square = (m, n) == (scalar::ORDER, scalar::ORDER);
    if const { S::HAS_FMA } && is_square && run!(s, || scalar::qr(&mut matrices)).is_some() {
        return;
    }
    run!(s, move || {
        let [mut a, mut r, mut t] = matrices;
        let (mut squares, mut triangle) = (None, [[T::zero(); NARROW]; NARROW]);
        let parts = Parts::new::<T>(join, m);
        for j in 0..n {
            let x = column(&mut a, j);
            let below = squares.unwrap_or_else(|| {
                parts.run(j + 1, &|rows| level1::sum_of_squares(s, &x[rows]), |a, b| a + b)
            });
            let (beta, tau, scale) = reflector(x[j], Some(below)).unwrap_or_else(|| {
                let (beta, tau) = householder(set, &mut x[j..]);
                (beta, tau, T::one())
            });
            let all = Shared(Columns::of_mut(&mut a));
            // SAFETY: the matrix has these rows, and so many columns. No two parts have the same row.
            let sums = inlined!(|rows| unsafe { project(s, (all.get(), rows), [j, n], scale) });
            let pass = |rows| run!(s, || in_blocks::<S, T, _, NARROW>(rows, sums));
            let mut dots = parts.run(j + 1, &pass, |a, b| std::array::from_fn(|p| a[p] + b[p]));
            (0..n).for_each(|p| dots[p] += a[(j, p)]);

            let mut w = [T::zero(); NARROW];
            for p in j + 1..n {
                w[p - j - 1] = tau.conjugate() * dots[p];
                r[(j, p)] = std::mem::replace(&mut a[(j, p)], T::zero()) - w[p - j - 1];
            }
            (r[(j, j)], a[(j, j)]) = (beta, T::one());
            let sums = inlined!(|rows| {
                let rest = (all.get().block(0, j), rows);
                // SAFETY: as above.
                [unsafe { with_count!(n - j - 1, reflect(s, rest, j, &w)) }]
            });
            let pass = |rows| run!(s, || in_blocks::<S, T, _, 1>(rows, sums)[0]);
            squares = (j + 1 < n).then(|| parts.run(j + 1, &pass, |a, b| a + b));
            let mut new = [T::zero(); NARROW];
            for (earlier, dot) in triangle[..j].iter().zip(dots) {
                let weight = -tau * dot.conjugate();
                new.iter_mut().zip(earlier).for_each(|(new, &entry)| *new += entry * weight);
            }
            new[j] = tau;
            triangle[j] = new;
            (0..=j).for_each(|i| t[(i, j)] = new[i]);
        }
    });
}

/// Adds up what `sums` gives for blocks of the rows, which end where vectors do.
#[inline(always)]
fn in_blocks<S: SimdOf<T>, T: Scalar, V: Scalar, const N: usize>(
    rows: Range<usize>,
    mut sums: impl FnMut(Range<usize>) -> [V; N],
) -> [V; N] {
    let len = 2 * LANE_TERMS * S::ENTRIES;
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
unsafe fn project<S: SimdOf<T>, T: Scalar>(
    s: S,
    (a, rows): (Columns<T>, Range<usize>),
    [j, n]: [usize; 2],
    scale: T,
) -> [T; NARROW] {
    let (scale, mut sums) = (Factor::new(s, scale), DotProducts::new(s));
    for_vectors!(top, mask in rows => {
        // SAFETY: the caller's promise, and the entries are in rows of the matrix.
        unsafe {
            let v = scale.times(s, s.read(a.at(top, j), mask));
            unrolled!(p < NARROW => { sums.add(p, s.read(a.at(top, p.min(n - 1)), mask), v) });
            s.write(a.at(top, j), mask, v);
        }
    });
    let dots = sums.totals::<NARROW, 1>(Conjugation { a: false, b: true });
    std::array::from_fn(|p| dots[p])
}

/// Subtracts the multiples `w` of the first column from the next `N`, in some rows below `j`. Gives
/// the sum of the squares of those of the second column that lie below its diagonal.
#[inline(always)]
unsafe fn reflect<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    (a, rows): (Columns<T>, Range<usize>),
    j: usize,
    w: &[T; NARROW],
) -> T::Real {
    if N == 0 {
        return T::Real::zero();
    }
    let (mut factors, mut squares) = ([Factor::new(s, T::zero()); N], s.zero());
    unrolled!(p < N => { factors[p] = Factor::new(s, w[p]) });
    let numbers: [S::Real; MOST_LANES] =
        std::array::from_fn(|k| Real::narrow((k / S::PARTS) as f64));
    let (numbers, diagonal) = (s.copy_from(&numbers), s.constant((j + 1) as f64 + 0.5));
    for_vectors!(top, mask in rows => {
        // SAFETY: the caller's promise, and the entries are in rows of the matrix.
        unsafe {
            let (v, mut updated) = (s.read(a.at(top, 0), mask), [s.zero(); N]);
            unrolled!(p < N => { updated[p] = factors[p].sub_times(s, s.read(a.at(top, p + 1), mask), v) });
            unrolled!(p < N => { s.write(a.at(top, p + 1), mask, updated[p]) });
            let mut x = updated.first().copied().unwrap_or(s.zero());
            if top <= j + 1 {
                x = s.if_greater([s.add(numbers, s.constant(top as f64)), diagonal], x, s.zero());
            }
            squares = s.add_product(squares, x, x);
        }
    });
    unrolled!(_round < S::LANES.ilog2() => {
        let [low, high] = s.zip::<S::Real>(squares, squares);
        squares = s.add(low, high);
    });
    s.lanes(squares)[0]
}
