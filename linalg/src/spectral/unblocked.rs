//! Reductions in one stage, for a matrix that stays in cache. Its columns start on cache lines.
//!
//! A reflector's update waits for the next reflector, so that one pass makes the update and takes the product
//! with that one. Only the next column is brought up to date beforehand.

use tilework_dense::{MatrixMut, Real, Scalar};
use tilework_kernels_cpu::{LINE, ReductionKernels};
use tilework_runtime::interrupt::checkpoint;

use super::{Diagonals, reflector};
use crate::panel::{column, with_vectors};

/// The steps between looks for an interruption.
const STEPS: usize = 64;

/// A = Q·T·Qᴴ, from the lower triangle. The reflectors of Q go below its first row, as `geqrf` has them.
pub(crate) fn tridiagonalise<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    mut a: MatrixMut<'_, T>,
    Diagonals { d, e, .. }: &mut Diagonals,
    tau: &mut [T],
) {
    let n = a.rows();
    with_vectors(n, |[mut v, mut w, mut next, mut product, rest]: [&mut [T]; 5]| {
        for j in 0..n {
            let x = &mut column(&mut a, j)[j..];
            if j > 0 {
                kernels.axpby(-w[j].conjugate(), &v[j..], T::one(), x);
                kernels.axpby(-v[j].conjugate(), &w[j..], T::one(), x);
            }
            d[j] = x[0].re().widen();
            if j + 1 == n {
                break;
            } else if j % STEPS == STEPS - 1 {
                checkpoint();
            }
            let (beta, scalar) = reflector::make(kernels, &x[1..], &mut next[j + 1..]);
            x[1..].copy_from_slice(&next[j + 1..]);
            (e[j], tau[j]) = (beta.widen(), scalar);
            let last = (j > 0).then_some([&*v, &*w]);
            kernels.update_hermitian((a.view_mut(), j + 1), last, Some((next, [product, rest])));
            reflector::for_both_sides(
                kernels,
                (&next[j + 1..], scalar),
                &mut product[j + 1..],
                &rest[j + 1..],
            );
            (v, next, w, product) = (next, v, product, w);
        }
    });
}

/// A = Q·B·Pᴴ. The reflectors of Q go below the diagonal. Those of P are as Q's above, in the transpose.
pub(crate) fn bidiagonalise<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    mut a: MatrixMut<'_, T>,
    Diagonals { d, e, .. }: &mut Diagonals,
    [left_tau, right_tau]: [&mut [T]; 2],
) {
    let (m, n, line) = (a.rows(), a.cols(), LINE / size_of::<T>());
    let (one, zero) = (T::one(), T::zero());
    // What waits is A ← A − u·fᴴ − y·vᴴ.
    with_vectors(m, |[mut u, mut next, y, f, v, row]: [&mut [T]; 6]| {
        for j in 0..n {
            let x = &mut column(&mut a, j)[j..];
            if j > 0 {
                kernels.axpby(-f[j].conjugate(), &u[j..], one, x);
                kernels.axpby(-v[j].conjugate(), &y[j..], one, x);
            }
            let (beta, tau) = reflector::make(kernels, x, &mut next[j..]);
            x.copy_from_slice(&next[j..]);
            (d[j], left_tau[j]) = (beta.widen(), tau);
            if j + 1 == n {
                break;
            } else if j % STEPS == STEPS - 1 {
                checkpoint();
            }
            // The passes start on a cache line, and zeros leave the rows above as they are.
            let top = j / line * line;
            [&mut *u, &mut *y, &mut *next].into_iter().for_each(|x| x[top..j].fill(zero));
            let (f, v, row) = (&mut f[j + 1..n], &mut v[j + 1..n], &mut row[j + 1..n]);
            let mut rest = a.view_mut().block(top..m, j + 1..n);
            let terms = [[&u[top..], &*f], [&y[top..], &*v]];
            kernels.update(
                rest.view_mut(),
                &terms[..if j > 0 { 2 } else { 0 }],
                Some((&next[top..], row)),
            );
            (u, next) = (next, u);
            kernels.axpby(tau, row, zero, f);

            for (at, (x, &f)) in row.iter_mut().zip(&*f).enumerate() {
                *x = rest[(j - top, at)].conjugate() - f;
            }
            let (beta, tau) = reflector::make(kernels, row, v);
            (e[j], right_tau[j]) = (beta.widen(), tau);
            kernels.multiply(rest.view_mut(), v, &mut y[top..]);
            kernels.axpby(-tau * kernels.dot(f, v), &u[top..], tau, &mut y[top..]);
            v.iter().enumerate().for_each(|(at, &x)| rest[(j - top, at)] = x);
        }
    });
}
