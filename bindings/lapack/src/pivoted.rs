//! The routines that find a rank. Each checks its arguments in LAPACK's order.

use num_traits::Float;
use tilework::{Element, MatrixMut, Real, Routine, Triangle};
use tilework_linalg::{Short, cholesky, lapack, qr};

use crate::arguments::{Array, Letter, Number, Strided, Value, nan};
use crate::engine::{engine, engine_for};
use crate::integers::{Integers, IntegersMut};
use crate::stop::{Outcome, Stop};
use crate::workspace::{Lengths, Workspace, quadratic};

/// LAPACK's ε.
fn roundoff<T: Element>() -> f64 {
    T::Real::epsilon().widen() / 2.0
}

/// Moves the columns that `jpvt` marks to the front, and lends `work` the order of all and the number of those.
fn with_order<T: Element, R>(
    mut a: MatrixMut<'_, T>,
    mut jpvt: IntegersMut,
    work: impl FnOnce(MatrixMut<'_, T>, (&mut [usize], usize)) -> R,
) -> R {
    let (mut order, mut fixed) = (Short::from_iter(0..a.cols()), 0);
    for j in (0..a.cols()).filter(|&j| !jpvt.is_zero(j)) {
        (0..a.rows()).for_each(|i| (a[(i, fixed)], a[(i, j)]) = (a[(i, j)], a[(i, fixed)]));
        order.swap(fixed, j);
        fixed += 1;
    }
    let outcome = work(a, (&mut order, fixed));
    jpvt.assign(order.iter().map(|column| column + 1));
    outcome
}

pub fn geqp3<T: Element>(
    m: Number,
    n: Number,
    a: Strided<T>,
    jpvt: Integers,
    tau: Array<T>,
    work: Workspace<T>,
) -> Outcome {
    let (m, n) = (m.size()?, n.size()?);
    let a = a.shaped(m, n)?;
    let least = if m.min(n) == 0 { 1 } else { 1 + n * if T::IS_COMPLEX { 1 } else { 3 } };
    work.run([least, if m.min(n) == 0 { 1 } else { 34 * n + 32 }], || {
        let (a, jpvt, tau) = (a.write(None)?, jpvt.output(n)?, tau.output(m.min(n))?);
        tau.fill(nan());
        let engine = engine(Routine::QrPivoted, a.view())?;
        with_order(a, jpvt, |a, order| qr::pivoted::factor(&engine, a, order, tau))
            .map_err(Stop::passing_nan)
    })
}

pub fn pstrf<T: Element>(
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    piv: Integers,
    rank: Integers,
    tol: Value<&T::Real>,
    _: Workspace<T>,
) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?.write(Some(triangle))?;
    if n == 0 {
        return Ok(());
    }
    let (a, mut piv, mut rank) = (
        if triangle == Triangle::Upper { a.transposed() } else { a },
        piv.pivots(n)?,
        rank.output(1)?,
    );
    let largest = (0..n).map(|i| a[(i, i)].re().widen()).fold(0.0, f64::max);
    let tolerance = Some(tol.value.widen())
        .filter(|&it| it >= 0.0)
        .unwrap_or(n as f64 * roundoff::<T>() * largest);
    let (mut order, engine) = (Short::from_iter(0..n), engine(Routine::Cholesky, a.view())?);
    rank.assign([0]);
    let found = cholesky::pivoted::factor_and_keep_remainder(&engine, a, &mut order, tolerance)
        .map_err(Stop::unconverged)?;
    piv.assign(order.iter().map(|row| row + 1));
    rank.assign([found]);
    if found < n { Err(Stop::Info(1)) } else { Ok(()) }
}

pub fn gelsy<T: Element>(
    m: Number,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    b: Strided<T>,
    jpvt: Integers,
    rcond: Value<&T::Real>,
    rank: Integers,
    work: Workspace<T>,
) -> Outcome {
    let (m, n, count) = (m.size()?, n.size()?, nrhs.size()?);
    let (a, b, short) = (a.shaped(m, n)?, b.shaped(m.max(n), count)?, m.min(n));
    let is_empty = short == 0 || count == 0;
    let least = short + (2 * short).max(n + 1).max(short + count);
    let best = least + 2 * n + 32 * (n + 1).max(count);
    work.run(if is_empty && !T::IS_COMPLEX { [1, 1] } else { [least, best] }, || {
        let (a, b, mut rank) = (a.write(None)?, b.write(None)?, rank.output(1)?);
        rank.assign([0]);
        if !is_empty {
            let fit = |a: MatrixMut<'_, T>, order: (&mut [usize], usize)| {
                lapack::gelsy(&engine_for::<T>, (a, b), order, rcond.value.widen())
            };
            rank.assign([with_order(a, jpvt.output(n)?, fit).map_err(Stop::passing_nan)?]);
        }
        Ok(())
    })
}

pub fn gelsd<T: Element>(
    m: Number,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    b: Strided<T>,
    s: Array<T::Real>,
    rcond: Value<&T::Real>,
    rank: Integers,
    work: Workspace<T>,
) -> Outcome {
    let (m, n, count) = (m.size()?, n.size()?, nrhs.size()?);
    let (a, b, short) = (a.shaped(m, n)?, b.shaped(m.max(n), count)?, m.min(n));
    // The documented lengths, for leaves of 25.
    let levels = (short / 26).checked_ilog2().map_or(0, |levels| levels as usize + 1);
    let of_tree = |more| quadratic(short, 62 + 8 * levels + count, 676 + more);
    let long = m.max(n);
    let best = if T::IS_COMPLEX { quadratic(short, 2 + count, long) } else { of_tree(long) };
    let lengths = Lengths {
        least: 3 * short,
        best,
        reals: of_tree(77 * count),
        integers: short * (3 * levels + 11),
    };
    work.run_with(lengths, || {
        let (a, b, s, mut rank) =
            (a.write(None)?, b.write(None)?, s.output(short)?, rank.output(1)?);
        rank.assign([0]);
        s.fill(nan());
        if short > 0 {
            let rcond = Some(rcond.value.widen())
                .filter(|&it| it > 0.0 && it < 1.0)
                .unwrap_or(roundoff::<T>());
            let found = lapack::gelsd(&engine_for::<T>, (a, b), s, rcond);
            rank.assign([found.map_err(Stop::unconverged)?]);
        }
        Ok(())
    })
}
