//! Pivoted QR, one step at a time (Businger and Golub, 1965).
//!
//! A step's update waits for the next reflector, so that one pass makes the update and takes the products with
//! that one. Only the next pivot is brought up to date beforehand.

use std::ops::Range;

use num_traits::Float;
use tilework_dense::{MatrixMut, Real, Scalar};
use tilework_kernels_cpu::{
    Kernels, LINE, Order, ReductionKernels, Term, householder, reflector, with_scratch,
};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use crate::panel::{column, with_lines, with_vectors};
use crate::spectral::tiny::{self, dot, reflect};
use crate::unit::Unit;

/// Squares of lengths under this, in their unit, have lost digits to underflow.
const LEAST_SQUARE: f64 = 1e-200;
/// A matrix of no more bytes is worth copying, so that its columns start on cache lines.
const CACHED_BYTES: usize = 2 << 20;

/// Makes some steps in a matrix with contiguous columns. Gives the number of the next, which is that of all if
/// nothing but zeros is left.
pub(super) fn steps<T: Scalar>(
    kernels: &dyn Kernels<T>,
    mut a: MatrixMut<'_, T>,
    mut steps: Range<usize>,
    lists: (&mut [usize], &mut [T]),
) -> usize {
    let (m, n) = (a.rows(), a.cols());
    if is_tiny::<T>([m, n]) {
        let made = |k: &usize| tiny_step(&mut a, *k, (lists.0, lists.1)).is_some();
        steps.start += steps.clone().take_while(made).count();
        if steps.is_empty() {
            return steps.end;
        }
    }
    let is_aligned = (a.view().as_ptr().addr()
        | (a.view().col_stride().unsigned_abs() * size_of::<T>()))
    .is_multiple_of(LINE);
    if is_aligned || steps.len() < 32 || m * n * size_of::<T>() > CACHED_BYTES {
        return in_place(kernels, a, steps, lists);
    }
    with_lines([m, n], |room| {
        let mut copy = room.split_rows(m).0;
        kernels.copy(a.view(), copy.view_mut());
        let next = in_place(kernels, copy.view_mut(), steps, lists);
        kernels.copy(copy.view(), a.view_mut());
        next
    })
}

/// Whether its columns are too short, or too few, for the vector kernels.
fn is_tiny<T: Scalar>([m, n]: [usize; 2]) -> bool {
    tiny::suits::<T>(m.max(n)) || tiny::suits::<T>(2 * m) || m * n * size_of::<T>() <= 1024
}

/// Step `k` in plain loops, unless a square is too near the ends of the range.
#[inline]
fn tiny_step<T: Scalar>(
    a: &mut MatrixMut<'_, T>,
    k: usize,
    (order, tau): (&mut [usize], &mut [T]),
) -> Option<()> {
    let (m, n, mut best, mut most) = (a.rows(), a.cols(), k, T::Real::neg_infinity());
    for j in k..n {
        let x = &column(a, j)[k..];
        let square = dot(x, x).re();
        if square > most {
            (best, most) = (j, square);
        }
    }
    let x = &column(a, best)[k..];
    // A real entry with none below it stays as it is.
    let is_alone = x.len() == 1 && x[0] == x[0].conjugate();
    let made = reflector(x[0], (x.len() > 1).then(|| dot(&x[1..], &x[1..]).re()))?;
    let (beta, scale);
    (beta, tau[k], scale) = if is_alone { (x[0], T::zero(), T::zero()) } else { made };
    (0..m).for_each(|i| (a[(i, k)], a[(i, best)]) = (a[(i, best)], a[(i, k)]));
    order.swap(k, best);
    let (mut first, mut rest) = a.view_mut().block(k..m, k..n).split_cols(1);
    let v = column(&mut first, 0);
    v.iter_mut().for_each(|x| *x *= scale);
    v[0] = T::one();
    (0..n - k - 1).for_each(|j| reflect(v, tau[k].conjugate(), column(&mut rest, j)));
    v[0] = beta;
    Some(())
}

fn in_place<T: Scalar>(
    kernels: &dyn Kernels<T>,
    mut a: MatrixMut<'_, T>,
    Range { start, end }: Range<usize>,
    (order, tau): (&mut [usize], &mut [T]),
) -> usize {
    let (m, n, line, passes) = (a.rows(), a.cols(), LINE / size_of::<T>(), kernels.reductions());
    // An updated square is measured again once it has lost half its digits (Drmač and Bujanović, 2008).
    let cancelled = T::Real::epsilon().widen().sqrt();
    with_scratch(2 * n, |room: &mut [f64]| {
        let (squares, floors) = room.split_at_mut(n);
        // What waits is A ← A − v·fᴴ.
        with_vectors(m.max(n), |[v, next, f, dots]: [&mut [T]; 4]| {
            let (mut v, mut next, mut scale) = (&mut v[..m], &mut next[..m], 0.0);
            // Brings a column up to date from row k down.
            let catch_up = |x: &mut [T], k: usize, v: &[T], f: &mut T| {
                if !f.is_zero() {
                    passes.axpby(-std::mem::take(f).conjugate(), &v[k..], T::one(), &mut x[k..]);
                }
            };
            squares.fill(0.0);
            for k in start..end {
                if k % 64 == 63 || m * n * size_of::<T>() > CACHED_BYTES {
                    checkpoint();
                }
                let mut best = longest(squares, k);
                if squares[best] < LEAST_SQUARE {
                    for j in k..n {
                        catch_up(column(&mut a, j), k, v, &mut f[j]);
                        squares[j] = kernels.norm(&column(&mut a, j)[k..]).widen();
                    }
                    let most = squares[longest(squares, k)];
                    if most == 0.0 {
                        tau[k..].fill(T::zero());
                        return tau.len();
                    }
                    scale = Unit::near(most.max(f64::MIN_POSITIVE)).divide(1.0);
                    for j in k..n {
                        squares[j] = (scale * squares[j]).powi(2);
                        floors[j] = cancelled * squares[j];
                    }
                    best = longest(squares, k);
                }
                kernels.swap_columns(a.view_mut().split_cols(k).1, (&[best], k), Order::Forwards);
                order.swap(k, best);
                (squares[best], floors[best]) = (squares[k], floors[k]);
                f.swap(k, best);

                catch_up(column(&mut a, k), k, v, &mut f[k]);
                let x = &mut column(&mut a, k)[k..];
                let beta;
                (beta, tau[k]) = match reflector(x[0], Some(passes.dot(&x[1..], &x[1..]).re())) {
                    Some((beta, tau, scale)) => {
                        passes.axpby(scale, x, T::zero(), &mut next[k..]);
                        next[k] = T::one();
                        (beta, tau)
                    }
                    None => {
                        next[k..].copy_from_slice(x);
                        householder(kernels, &mut next[k..])
                    }
                };
                x.copy_from_slice(&next[k..]);
                x[0] = beta;
                if k + 1 == n {
                    break;
                }

                // The pass starts on a cache line, and zeros leave the rows above as they are.
                let top = k / line * line;
                [&mut *v, &mut *next].into_iter().for_each(|x| x[top..k].fill(T::zero()));
                let (f, dots) = (&mut f[k + 1..n], &mut dots[k + 1..n]);
                pass(
                    passes,
                    a.view_mut().block(top..m, k + 1..n),
                    [&v[top..], f],
                    (&next[top..], dots),
                );
                passes.axpby(tau[k], dots, T::zero(), f);
                (v, next) = (next, v);
                let mut is_any_spent = false;
                let mut row = a.view_mut().block(k..k + 1, k + 1..n);
                for (j, ((square, &floor), f)) in
                    squares[k + 1..].iter_mut().zip(&floors[k + 1..]).zip(&*f).enumerate()
                {
                    let entry = row[(0, j)] - f.conjugate();
                    row[(0, j)] = entry;
                    *square -= (scale * entry.re().widen()).powi(2)
                        + if T::IS_COMPLEX { (scale * entry.im().widen()).powi(2) } else { 0.0 };
                    is_any_spent |= *square < floor;
                }
                for j in (k + 1..n).take_while(|_| is_any_spent && k + 1 < end) {
                    if squares[j] < floors[j] {
                        catch_up(column(&mut a, j), k + 1, v, &mut f[j - k - 1]);
                        squares[j] =
                            (scale * kernels.norm(&column(&mut a, j)[k + 1..]).widen()).powi(2);
                        floors[j] = cancelled * squares[j];
                    }
                }
            }
            if end < m.min(n) {
                passes.update(a.block(end..m, end..n), &[[&v[end..], &f[end..n]]], None);
            }
            end
        })
    })
}

/// A ← A − v·fᴴ, and then y ← Aᴴ·z. Idle workers share a matrix that is not in cache.
fn pass<T: Scalar>(
    passes: &dyn ReductionKernels<T>,
    a: MatrixMut<'_, T>,
    [v, f]: Term<'_, T>,
    (z, y): (&[T], &mut [T]),
) {
    let cut = (a.cols() / 2).next_multiple_of(LINE);
    if cut >= a.cols() || a.rows() * a.cols() * size_of::<T>() <= CACHED_BYTES / 2 {
        return passes.update(a, &[[v, f]], Some((z, y)));
    }
    let ((left, right), (first, second)) = (a.split_cols(cut), y.split_at_mut(cut));
    join(
        || pass(passes, left, [v, &f[..cut]], (z, first)),
        || pass(passes, right, [v, &f[cut..]], (z, second)),
    );
}

/// The first of the largest, from place `k` on.
#[inline]
fn longest(squares: &[f64], k: usize) -> usize {
    let (mut best, mut most) = (k, squares[k]);
    for (j, &square) in squares.iter().enumerate().skip(k + 1) {
        if square > most {
            (best, most) = (j, square);
        }
    }
    best
}
