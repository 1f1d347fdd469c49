//! QR of a few columns.

use num_traits::Zero;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::{Columns, check};
use crate::level1;
use crate::narrow::{NARROW, householder, reflector};
use crate::strides::column;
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
    if is_short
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
                // SAFETY: the matrix has so many columns.
                let mut dots = unsafe { project(s, Columns::of(&mut a, 0), [j, n], scale) };
                (0..n).for_each(|p| dots[p] += a[(j, p)]);

                let mut w = [T::zero(); NARROW];
                for p in j + 1..n {
                    w[p - j - 1] = tau.conjugate() * dots[p];
                    r[(j, p)] = std::mem::replace(&mut a[(j, p)], T::zero()) - w[p - j - 1];
                }
                (r[(j, j)], a[(j, j)]) = (beta, T::one());
                let rest = Columns::of(&mut a, j);
                // SAFETY: as above.
                squares = Some(unsafe { with_count!(n - j - 1, reflect::<S, T>(s, rest, j, &w)) });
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

/// Scales column `j` below its diagonal, and gives its adjoint there times each of the `n` columns.
///
/// # Safety
/// Here and below: the columns are there, and nothing else refers to them.
#[inline(always)]
unsafe fn project<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: Columns<T>,
    [j, n]: [usize; 2],
    scale: T,
) -> [T; MOST_LANES] {
    let (scale, mut sums) = (Factor::new(s, scale), Sums::new(s));
    let columns: [*mut T; NARROW] = std::array::from_fn(|p| a.at(0, p.min(n - 1)));
    for_rows!(top, some in j + 1..a.rows, lanes::<S, T>() => {
        // SAFETY: the caller's promise, and the lanes are rows of the matrix.
        unsafe {
            let v = scale.times(s, load_some(s, a.at(top, j), some.clone()));
            unrolled!(p < NARROW => {
                sums.add::<T>(s, p, v, load_some(s, columns[p].wrapping_add(top), some.clone()));
            });
            store_some(s, a.at(top, j), some, v);
        }
    });
    sums.dots(s)
}

/// Subtracts the multiples `w` of the first column from the next `N`, below row `j`. Gives the sum
/// of the squares of the second column below its diagonal.
#[inline(always)]
unsafe fn reflect<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    a: Columns<T>,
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
    for_rows!(top, some in j + 1..a.rows, lanes::<S, T>() => {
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
        let [low, high] = s.zip(squares, squares, size_of::<S::Real>());
        squares = s.add(low, high);
    });
    let mut sums = [S::Real::zero(); MOST_LANES];
    // SAFETY: as above.
    unsafe { s.store(sums.as_mut_ptr(), squares) };
    sums[0]
}
