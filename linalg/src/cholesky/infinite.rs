//! Cholesky, with LAPACK's answer to entries that are not finite.

use num_traits::Float;
use tilework_dense::{MatrixMut, Op, Side, Triangle, Triangular};

use super::{Cholesky, LOWER};
use crate::checks::NonFinite;
use crate::factors::{Parts, factor_in_place};
use crate::{Element, Engine, Error, Place, blas};

/// Factors a lower triangle. NaN fails its minor like a negative pivot, and a pivot of +∞ passes. After
/// a failure, the leading block before that minor holds its factor, unless GPUs took part.
pub(super) fn potrf<T: Element>(engine: &Engine, mut parts: Parts<'_, T>) -> Result<(), Error> {
    let (n, a) = (parts.matrix.rows(), &mut parts.matrix);
    let mut done = 0;
    for j in 0..n {
        let pivot = T::from_real(a[(j, j)].re());
        if !a[(j, j)].all_finite() {
            a[(j, j)] = pivot;
        }
        if pivot.re() == T::Real::infinity() {
            let rest = a.view_mut().block(done..n, done..n);
            through_infinity(engine, rest, j - done).map_err(|error| error.after_minor(done))?;
            done = j + 1;
        }
    }
    let rest = if done == 0 { parts } else { Parts::of(parts.matrix.block(done..n, done..n)) };
    factor(engine, rest).map_err(|error| error.after_minor(done))
}

#[inline]
fn factor<T: Element>(engine: &Engine, lower: Parts<'_, T>) -> Result<(), Error> {
    factor_in_place(&Cholesky, engine, &LOWER, lower, NonFinite::Fails).1.map_err(|error| {
        match error {
            Error::NotFinite { place: Place::Minor(minor), .. } => {
                Error::NotPositiveDefinite { minor }
            }
            error => error,
        }
    })
}

/// Finishes the columns up to `j`, whose diagonal entry is +∞, and updates the others. The kernels
/// refuse such a pivot.
#[cold]
fn through_infinity<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    j: usize,
) -> Result<(), Error> {
    let (left, right) = a.split_cols(j);
    let ((mut l, mut below), mut rest) = (left.split_rows(j), right.split_rows(j).1);
    factor(engine, Parts::of(l.view_mut()))?;
    let l = (Triangular::lower(l.view()), Op::ADJOINT);
    blas::trsm(engine, Side::Right, T::one(), l, below.view_mut())?;
    let (weights, below) = ([-T::one(), T::one()], (below.view(), Op::NONE));
    blas::gram(engine, Triangle::Lower, weights, below, Op::ADJOINT, rest.view_mut())?;
    if rest[(0, 0)].re().is_nan() {
        return Err(Error::NotPositiveDefinite { minor: j + 1 });
    }
    rest[(0, 0)] = T::from_real(T::Real::infinity());
    for i in 1..rest.rows() {
        // Each quotient is zero, or else NaN, which its own row's pivot then shows.
        let quotient = rest[(i, 0)] * T::zero();
        rest[(i, 0)] = quotient;
        rest[(i, i)] -= T::from_real(quotient.modulus_squared());
    }
    Ok(())
}
