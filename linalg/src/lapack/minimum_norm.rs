//! LAPACK's two drivers for least squares of any rank. They take the rank from a cut-off, in the units that A has.
//!
//! In both, `b` has max(m, n) rows, and the shortest X replaces the first n. NaN or infinity in A is an error.

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixMut, Op, Real, Scalar, Side, Triangle};
use tilework_models::Routine;

use super::leading_rank::leading_rank;
use super::{Reflectors, clear_outside};
use crate::checks::{self, shape};
use crate::svd::{Vectors, svd};
use crate::unit::{SLACK, Unit};
use crate::{Element, Engine, Error, Factorisation, Factors, Operators, Short, blas, qr};

/// The engine for each routine on a matrix of any shape.
pub type EnginesByShape<'a> = &'a dyn Fn(Routine, [usize; 2]) -> Result<Engine, Error>;

/// Brings A and B near 1, lends them to `solve`, and takes B back to the units of X and of the residual.
fn scaled<T: Element, R>(
    engine: &Engine,
    (mut a, mut b): (MatrixMut<'_, T>, MatrixMut<'_, T>),
    solve: impl FnOnce(MatrixMut<'_, T>, MatrixMut<'_, T>, Unit) -> Result<R, Error>,
) -> Result<R, Error> {
    let [m, n] = shape(a.view());
    checks::size("the rows of the right-hand side", b.rows(), m.max(n))?;
    let (of_a, given) =
        (Unit::of(engine.kernels(), (a.view(), None), SLACK)?, b.view_mut().split_rows(m).0);
    // NaN in B goes through the arithmetic.
    let of_b = Unit::of(engine.kernels(), (given.view(), None), 0)
        .map_or(Unit::near(1.0), |own| own.beside::<T>(of_a));
    of_a.divide_matrix((a.view_mut(), None), false);
    of_b.divide_matrix((given, None), false);
    let found = solve(a, b.view_mut(), of_a)?;
    let (x, residual) = b.split_rows(n);
    of_a.over(of_b).divide_matrix((x, None), false);
    of_b.inverse().divide_matrix((residual, None), false);
    Ok(found)
}

/// Gives how many singular values exceed `rcond` times the largest, and sets them all. If that is n, the rows of
/// B after X are the residual's coordinates.
///
/// It makes singular vectors only if the cut-off drops more than rounding errors.
pub fn gelsd<T: Element>(
    engines: EnginesByShape<'_>,
    a_b: (MatrixMut<'_, T>, MatrixMut<'_, T>),
    values: &mut [T::Real],
    rcond: f64,
) -> Result<usize, Error> {
    let [m, n] = shape(a_b.0.view());
    let (count, is_wide, engine) = (m.min(n), m < n, engines(Routine::Qr, [m.max(n), m.min(n)])?);
    checks::size("the singular values", values.len(), count)?;
    scaled(&engine, a_b, |mut a, mut b, unit| {
        // A is Q·R, or Rᴴ·Qᴴ if it is wide.
        if T::IS_COMPLEX && is_wide {
            a.update(|_, _, x| x.conjugate());
        }
        let qr = Factorisation::unchecked(
            engine.clone(),
            &qr::FORM,
            if is_wide { a.transposed() } else { a },
        )?;
        let (factors, op) = (qr.factors(), if is_wide { Op::ADJOINT } else { Op::NONE });
        let found = svd(
            &engines(Routine::Svd, [count; 2])?,
            factors.upper_part()?.view_mut(),
            [Vectors::None; 2],
        )?;
        let found = Short::from_iter(found.values().iter().map(|value| value.widen()));
        values.iter_mut().zip(&found).for_each(|(to, &value)| *to = unit.restore(value));
        let rank = found.partition_point(|&value| value > rcond * found[0]);
        if rank == count && factors.first_zero().is_none() {
            return factors.solve(op, b).map(|()| rank);
        }
        if !is_wide {
            factors.apply(Operators::OWN.adjoint(), b.view_mut())?;
        }
        let square = op.copy(factors.upper_part()?.view())?;
        truncated(engines, square, (&found, rank), b.view_mut().split_rows(count).0)?;
        if is_wide {
            b.view_mut().split_rows(count).1.fill(T::zero());
            factors.apply(Operators::OWN, b)?;
        }
        Ok(rank)
    })
}

/// C ← A⁺·C for a square A with these singular values, of which only `rank` count.
fn truncated<T: Element>(
    engines: EnginesByShape<'_>,
    mut a: Matrix<T>,
    (values, rank): (&[f64], usize),
    mut c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    /// Pivoting is tried only if the last value that counts is so many times the rounding errors.
    const GAP: f64 = 100.0;
    let n = a.rows();
    let rounding = (n as f64).sqrt().max(4.0) * T::Real::epsilon().widen() * values[0];
    if rank > 0 && rank < n && values[rank] <= rounding && values[rank - 1] > GAP * rounding {
        let (engine, mut copy) =
            (engines(Routine::QrPivoted, [n; 2])?, Matrix::try_from_view(a.view())?);
        let (mut order, mut tau) = (Vec::from_iter(0..n), vec![T::zero(); n]);
        qr::pivoted::factor(&engine, copy.view_mut(), (&mut order, 0), &mut tau)?;
        if copy[(rank, rank)].modulus().widen() <= rounding {
            Reflectors { vectors: copy.view(), tau: &tau }.apply(
                &engine,
                Side::Left,
                Op::ADJOINT,
                c.view_mut(),
            )?;
            return shortest(engines, copy.view_mut().split_rows(rank).0, &order, c);
        }
    }
    let engine = engines(Routine::Svd, [n; 2])?;
    let (u, values, v) = svd(&engine, a.view_mut(), [Vectors::Thin; 2])?.into_parts();
    let ([u, v], mut y) =
        ([&u, &v].map(|z| z.view().block(0..n, 0..rank)), Matrix::try_zeros(rank, c.cols())?);
    blas::gemm(
        &engine,
        [T::one(), T::zero()],
        [(u, Op::ADJOINT), (c.view(), Op::NONE)],
        y.view_mut(),
    )?;
    y.view_mut().update(|i, _, x| {
        if values[i].is_zero() { T::zero() } else { x.divided(T::from_real(values[i])) }
    });
    blas::gemm(&engine, [T::one(), T::zero()], [(v, Op::NONE), (y.view(), Op::NONE)], c)
}

/// Gives the order of the largest leading triangle of the pivoted R whose condition number is under 1/`rcond`.
/// That corner of A is left with a triangle that has the singular values of its rows of R. `order` and `fixed`
/// are as for [`qr::pivoted::factor`].
pub fn gelsy<T: Element>(
    engines: EnginesByShape<'_>,
    a_b: (MatrixMut<'_, T>, MatrixMut<'_, T>),
    (order, fixed): (&mut [usize], usize),
    rcond: f64,
) -> Result<usize, Error> {
    let [m, n] = shape(a_b.0.view());
    let (engine, mut tau) =
        (engines(Routine::QrPivoted, [m, n])?, Short::from_elem(T::zero(), m.min(n)));
    scaled(&engine, a_b, |mut a, mut b, unit| {
        qr::pivoted::factor(&engine, a.view_mut(), (order, fixed), &mut tau)?;
        let (rank, q) =
            (leading_rank(a.view(), rcond), Reflectors { vectors: a.view(), tau: &tau });
        q.apply(&engine, Side::Left, Op::ADJOINT, b.view_mut().split_rows(m).0)?;
        let mut r = a.split_rows(rank).0;
        shortest(engines, r.view_mut(), order, b.split_rows(n).0)?;
        unit.inverse().divide_matrix((r.split_cols(rank).0, Some(Triangle::Upper)), false);
        Ok(rank)
    })
}

/// Replaces C, in the first rows of `x`, with the shortest X for which R·Pᵀ·X = C. R is an upper trapezoid, and
/// its triangle is replaced with the T of R = [T 0]·Z.
fn shortest<T: Element>(
    engines: EnginesByShape<'_>,
    mut r: MatrixMut<'_, T>,
    order: &[usize],
    mut x: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let [rank, n] = shape(r.view());
    let engine = engines(Routine::Qr, [n, rank])?;
    let flipped = |i: usize| if i < rank { rank - 1 - i } else { i };
    if rank == n {
        Factors::upper(&engine, r.view()).solve(Op::NONE, x.view_mut())?;
    } else if rank == 0 {
        x.fill(T::zero());
    } else {
        // With the triangle's rows and columns reversed, QR of the adjoint leaves an upper T.
        let mut adjoint = Matrix::try_zeros(n, rank)?;
        adjoint.view_mut().update(|i, j, _| r[(flipped(j), flipped(i))].conjugate());
        clear_outside(Triangle::Upper, adjoint.view_mut().split_rows(rank).0);
        let qr = Factorisation::unchecked(engine, &qr::FORM, adjoint)?;
        permute(&mut x, flipped);
        qr.factors().solve(Op::ADJOINT, x.view_mut())?;
        permute(&mut x, flipped);
        let t = qr.factors().matrix;
        (0..rank).for_each(|j| {
            (0..=j).for_each(|i| r[(i, j)] = t[(flipped(j), flipped(i))].conjugate())
        });
    }
    permute(&mut x, |i| order[i]);
    Ok(())
}

/// Moves each row `i` to row `to(i)`.
fn permute<T: Scalar>(x: &mut MatrixMut<'_, T>, to: impl Fn(usize) -> usize) {
    for j in 0..x.cols() {
        let column = Short::from_iter((0..x.rows()).map(|i| x[(i, j)]));
        column.into_iter().enumerate().for_each(|(i, entry)| x[(to(i), j)] = entry);
    }
}
