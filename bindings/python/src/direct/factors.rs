//! Cholesky, LU and QR, and solves with factors that the caller has.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::PyString;
use tilework::{MatrixMut, Op, Real, Routine, Scalar, Triangle};
use tilework_linalg::lapack::{self, Reflectors, clear_outside, tiny};
use tilework_linalg::{Factors, Form, Refusal, Short};

use super::arguments::Arguments;
use super::each::{Each, Outputs, matrix};
use super::{Manner, Served, common, is_finite, with_copy};
use crate::call::Context;
use crate::stack::{Entry, triangle, typed};
use crate::views::{Even, Fresh};

/// Unless it `clears`, the other triangle is that of A.
#[pyfunction]
pub fn cholesky<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    lower: bool,
    clears: bool,
    is_by_columns: bool,
) -> Served<'py> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    let form = tilework_linalg::cholesky::form(triangle(lower));
    typed!(a, {
        let a = common!(Even::<T>::square(&a));
        common!((!is_by_columns || a.stack().is_empty()).then_some(()));
        let (shape, mut l) = (a.shape(), Fresh::<T>::zeros(py, [a.dims(), &[]], is_by_columns)?);
        let each =
            Each { context, routine: Routine::Cholesky, shape, count: a.count(), vectors: 0 };
        common!(each.run(
            py,
            Outputs::of([l.entries()]),
            |engine, _, k, Outputs { own: [l], .. }| {
                let mut l = matrix(l, shape, is_by_columns);
                // SciPy looks for NaN in the other triangle too.
                if lower
                    && clears
                    && !manner.is_scipy
                    && tiny::cholesky(engine, a.get(k), l.view_mut()).is_some()
                {
                    return Some(());
                }
                lapack::copy(engine, a.get(k), l.view_mut()).ok()?.then_some(())?;
                let judge = |made: Factors<'_, T>| {
                    if manner.hands_back { made.judge(Refusal::Rounding).map(drop) } else { Ok(()) }
                };
                form.with_factors(engine, l.view_mut(), judge).ok()?;
                if clears {
                    clear_outside(triangle(lower), l);
                }
                Some(())
            }
        )?);
        results.give(l).map(Some)
    })
}

/// The factors of one matrix that is not singular, and its swaps.
#[pyfunction]
pub fn lu_factor<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
) -> Served<'py, (Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::of(&a).filter(|a| a.stack().is_empty()));
        let shape @ [m, n] = a.shape();
        common!(i32::try_from(m).ok());
        let mut lu = Fresh::<T>::zeros(py, [a.dims(), &[]], true)?;
        let mut pivots = Fresh::<i32>::zeros(py, [&[m.min(n)], &[]], false)?;
        let swaps = Mutex::new(pivots.entries());
        let each = Each { context, routine: Routine::Lu, shape, count: 1, vectors: 0 };
        common!(each.run(
            py,
            Outputs::of([lu.entries()]),
            |engine, _, _, Outputs { own: [lu], .. }| {
                let mut lu = matrix(lu, shape, true);
                lapack::copy(engine, a.get(0), lu.view_mut()).ok()?.then_some(())?;
                let made = tilework_linalg::lu::FORM.with_factors(engine, lu, |factors| {
                    let mut swaps = swaps.lock().expect("nothing panics under it");
                    swaps.iter_mut().zip(factors.swaps).for_each(|(to, &row)| *to = row as i32);
                    if m == n {
                        factors.judge(Refusal::Rounding).map(drop)
                    } else {
                        check_oblong(factors)
                    }
                });
                made.ok()
            }
        )?);
        Ok(Some((results.give(lu)?, pivots.into_any())))
    })
}

/// Refuses a pivot that LAPACK's rounding might have left zero.
fn check_oblong<T: Entry>(factors: Factors<'_, T>) -> Result<(), tilework::Error> {
    let (lu, share) = (factors.matrix, 16.0 * crate::system::epsilon::<T::Real>());
    let size = |i: usize, j: usize| lu[(i, j)].modulus().widen();
    let is_lost = |&j: &usize| size(j, j) <= share * (0..j).map(|i| size(i, j)).fold(0.0, f64::max);
    (0..lu.rows().min(lu.cols())).find(is_lost).map_or(Ok(()), |j| Err(lapack::lost_pivot(j + 1)))
}

/// For one matrix: the row of L·U that each of its own is, L and U.
#[pyfunction]
pub fn lu<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
) -> Served<'py, (Bound<'py, PyAny>, Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::of(&a).filter(|a| a.stack().is_empty()));
        let shape @ [m, n] = a.shape();
        common!(i32::try_from(m).ok());
        let (count, mut rows) = (m.min(n), Fresh::<i32>::zeros(py, [&[m], &[]], false)?);
        let [l, u] =
            [[m, count], [count, n]].map(|shape| Fresh::<T>::zeros(py, [&shape, &[]], false));
        let (mut l, mut u, places) = (l?, u?, Mutex::new(rows.entries()));
        let each = Each { context, routine: Routine::Lu, shape, count: 1, vectors: 0 };
        common!(each.run(
            py,
            Outputs::of([l.entries(), u.entries()]),
            |engine, _, _, Outputs { own: [l, u], .. }| with_copy(
                engine,
                a.get(0),
                |mut lu: MatrixMut<'_, T>| {
                    let (mut l, mut u) =
                        (matrix(l, [m, count], false), matrix(u, [count, n], false));
                    let order =
                        tilework_linalg::lu::FORM
                            .with_factors(engine, lu.view_mut(), |made| Ok(made.permutation()));
                    let mut places = places.lock().expect("nothing panics under it");
                    order.ok()?.into_iter().zip(0..).for_each(|(row, place)| places[row] = place);
                    lapack::copy(engine, lu.view().block(0..m, 0..count), l.view_mut()).ok()?;
                    lapack::copy(engine, lu.view().block(0..count, 0..n), u.view_mut()).ok()?;
                    (0..count).for_each(|i| l[(i, i)] = T::from_f64(1.0));
                    clear_outside(Triangle::Lower, l);
                    clear_outside(Triangle::Upper, u);
                    Some(())
                }
            )
        )?);
        Ok(Some((rows.into_any(), results.give(l)?, results.give(u)?)))
    })
}

/// op(A)⁻¹·B from factors of one matrix that have this `form`, where `trans` is 0, 1 or 2.
#[pyfunction]
pub fn substitute<'py>(
    context: &Context,
    manner: &Manner,
    factors: (Bound<'py, PyAny>, Bound<'py, PyString>, Option<Bound<'py, PyAny>>),
    b: &Bound<'py, PyAny>,
    trans: usize,
    check_finite: bool,
) -> Served<'py> {
    let (a, form, pivots) = factors;
    let (py, Arguments { arrays: [a, b], results }) = (a.py(), common!(manner.arguments([&a, b])?));
    let form = common!(Form::named(form.to_str()?));
    let op = *common!([Op::NONE, Op::TRANSPOSE, Op::ADJOINT].get(trans));
    let mut swaps = Short::new();
    if let Some(pivots) = &pivots {
        let pivots = common!(pivots.cast().ok().and_then(Even::<i32>::columns));
        common!((pivots.dims().len() == 1).then_some(()));
        swaps.extend((0..pivots.shape()[0]).map(|i| pivots.get(0)[(i, 0)] as usize));
    }
    typed!(a, {
        let (a, b) = (common!(Even::<T>::square(&a)), common!(Even::<T>::columns(&b)));
        let shape @ [n, vectors] = b.shape();
        common!((n == a.shape()[0] && a.stack().is_empty() && b.stack().is_empty()).then_some(()));
        let mut x = Fresh::<T>::zeros(py, [b.dims(), &[]], true)?;
        let each = Each { context, routine: form.routine, shape: [n, n], count: 1, vectors };
        common!(each.run(
            py,
            Outputs::of([x.entries()]),
            |engine, _, _, Outputs { own: [x], .. }| {
                let (a, mut x) = (a.get(0), matrix(x, shape, true));
                // Any entry of LU that is not finite shows in the solution or on the diagonal.
                let is_sound = match form.kind.has_swaps {
                    true => (0..n).all(|i| a[(i, i)].all_finite()),
                    false => !check_finite || is_finite(engine, a),
                };
                (is_sound && lapack::copy(engine, b.get(0), x.view_mut()).ok()?).then_some(())?;
                form.with_given(engine, (a, &swaps), |factors| factors.solve(op, x.view_mut()))
                    .ok()?;
                // So does a zero pivot, unless all that it divides is zero and the kernel skips that.
                let is_unit = form.kind.name.0.starts_with("unit");
                (is_finite(engine, x.view())
                    && (is_unit || (0..n).all(|i| a[(i, i)] != T::from_f64(0.0))))
                .then_some(())
            }
        )?);
        results.give(x).map(Some)
    })
}

/// Q with as many columns as R has rows, which `is_full` makes all of A's. Without `has_q`, it has none.
#[pyfunction]
pub fn qr<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    is_full: bool,
    has_q: bool,
) -> Served<'py, (Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::of(&a));
        let (shape @ [m, n], is_by_columns) = (a.shape(), manner.is_by_columns(a.stack()));
        let (count, rows) = (m.min(n), if is_full { m } else { m.min(n) });
        let shapes = [[m, if has_q { rows } else { 0 }], [rows, n]];
        let mut q = Fresh::<T>::zeros(py, [a.stack(), &shapes[0]], is_by_columns)?;
        let mut r = Fresh::<T>::zeros(py, [a.stack(), &shapes[1]], false)?;
        let each =
            Each { context, routine: Routine::Qr, shape, count: a.count(), vectors: shapes[0][1] };
        common!(each.run(
            py,
            Outputs::of([q.entries(), r.entries()]),
            |engine, _, k, Outputs { own: [q, r], .. }| {
                with_copy(engine, a.get(k), |mut copy: MatrixMut<'_, T>| {
                    let scalars = |made: Factors<'_, T>| Ok(Short::from_iter(made.each_scalar()));
                    let tau = tilework_linalg::qr::FORM
                        .with_factors(engine, copy.view_mut(), scalars)
                        .ok()?;
                    let mut r = matrix(r, shapes[1], false).split_rows(count).0;
                    lapack::copy(engine, copy.view().block(0..count, 0..n), r.view_mut())
                        .ok()?
                        .then_some(())?;
                    clear_outside(Triangle::Upper, r);
                    let (q, vectors) =
                        (matrix(q, shapes[0], is_by_columns), copy.split_cols(count).0);
                    if !has_q {
                        Some(())
                    } else if rows == count {
                        let mut vectors = vectors;
                        lapack::orgqr(engine, vectors.view_mut(), &tau).ok()?;
                        lapack::copy(engine, vectors.view(), q).ok().map(drop)
                    } else {
                        Reflectors { vectors: vectors.view(), tau: &tau }.form(engine, q).ok()
                    }
                })
            }
        )?);
        Ok(Some((results.give(q)?, results.give(r)?)))
    })
}
