//! Solves, inverses and determinants.

use pyo3::prelude::*;
use tilework::{Determinant, MatrixMut, MatrixRef, Op, Real, Routine, Scalar, c64};
use tilework_linalg::lapack::{self, Engines, Solver, Structure, tiny};
use tilework_linalg::{Engine, Refusal, lu};

use super::arguments::Arguments;
use super::each::{Each, Outputs, matrix};
use super::{Manner, Served, common, is_finite, with_copy};
use crate::call::Context;
use crate::stack::{Entry, typed};
use crate::system::{epsilon, structure_named};
use crate::views::{Even, Fresh};

impl Manner {
    /// SciPy warns of an ill-conditioned matrix.
    fn solver<'a, T: Entry>(
        &self,
        (engine, engines): (&Engine, Engines<'_>),
        (a, structure): (MatrixRef<'a, T>, Option<Structure>),
    ) -> Option<Solver<'a, T>> {
        (!self.is_scipy || is_finite(engine, a)).then_some(())?;
        let refusal =
            if self.hands_back { Refusal::Rounding } else { Refusal::like_lapack(a.rows()) };
        let solver = Solver::refusing(refusal, engines, (a, structure), self.is_scipy).ok()?;
        (!self.is_scipy || solver.rcond().ok()? >= epsilon::<T::Real>()).then_some(solver)
    }
}

/// For stacks of one shape, or one matrix and one vector.
#[pyfunction]
pub fn solve<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    assume_a: Option<&str>,
    lower: bool,
) -> Served<'py> {
    let (py, Arguments { arrays: [a, b], results }) = (a.py(), common!(manner.arguments([a, b])?));
    let structure =
        common!(assume_a.map_or(Some(None), |name| structure_named(name, lower).map(Some)));
    typed!(a, {
        let (a, b) = (common!(Even::<T>::square(&a)), common!(Even::<T>::columns(&b)));
        let (shape @ [n, vectors], stack) = (b.shape(), a.stack());
        common!((n == a.shape()[0] && stack == b.stack()).then_some(()));
        let is_by_columns = manner.is_by_columns(stack);
        let mut x = Fresh::<T>::zeros(py, [b.dims(), &[]], is_by_columns)?;
        let each = Each { context, routine: Routine::Lu, shape: [n, n], count: a.count(), vectors };
        common!(each.run(
            py,
            Outputs::of([x.entries()]),
            |engine, engines, k, Outputs { own: [x], .. }| {
                let (given, mut x) = ((a.get(k), structure), matrix(x, shape, is_by_columns));
                (lapack::copy(engine, b.get(k), x.view_mut()).ok()? || !manner.is_scipy)
                    .then_some(())?;
                tiny::solve(engine, given, Op::NONE, x.view_mut())
                    .or_else(|| manner.solver((engine, engines), given)?.solve(Op::NONE, x).ok())
            }
        )?);
        results.give(x).map(Some)
    })
}

#[pyfunction]
pub fn inv<'py>(context: &Context, manner: &Manner, a: &Bound<'py, PyAny>) -> Served<'py> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::square(&a));
        let is_by_columns = manner.is_by_columns(a.stack());
        let (shape, mut x) = (a.shape(), Fresh::<T>::zeros(py, [a.dims(), &[]], is_by_columns)?);
        let each =
            Each { context, routine: Routine::Lu, shape, count: a.count(), vectors: shape[0] };
        common!(each.run(
            py,
            Outputs::of([x.entries()]),
            |engine, engines, k, Outputs { own: [x], .. }| {
                let (given, mut x) = ((a.get(k), None), matrix(x, shape, is_by_columns));
                tiny::invert_into(engine, given, x.view_mut())
                    .or_else(|| manner.solver((engine, engines), given)?.invert_into(x).ok())
            }
        )?);
        results.give(x).map(Some)
    })
}

/// The values, or with `in_parts` their signs and the logarithms of their sizes. They are in double precision.
#[pyfunction]
pub fn det<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    in_parts: bool,
) -> Served<'py> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::square(&a));
        common!((size_of::<<T as Scalar>::Real>() == 8).then_some(()));
        let mut values = Fresh::<T>::zeros(py, [a.stack(), &[]], false)?;
        let mut logarithms =
            in_parts.then(|| Fresh::zeros(py, [a.stack(), &[]], false)).transpose()?;
        let outputs = Outputs {
            own: [values.entries()],
            real: logarithms.as_mut().map_or(&mut [], Fresh::entries),
        };
        let each =
            Each { context, routine: Routine::Lu, shape: a.shape(), count: a.count(), vectors: 0 };
        common!(each.run(py, outputs, |engine, engines, k, Outputs { own: [value], real }| {
            let own = a.get(k);
            let found = tiny::determinant(engine, own)
                .or_else(|| clear_determinant(engine, own))
                .or_else(|| {
                // One singular matrix must not cost a stack all its work.
                (a.count() > 1 && is_finite(engine, own))
                    .then(|| lapack::determinant(engines, own).ok())?
            })?;
            value[0] = if in_parts { found.sign() } else { found.value() }.cast();
            real.iter_mut().for_each(|to| *to = Real::narrow(found.log_abs()));
            value[0].all_finite().then_some(())
        })?);
        let values = results.give(values)?;
        match logarithms {
            Some(logarithms) => {
                Ok(Some((values, results.give(logarithms)?).into_pyobject(py)?.into_any()))
            }
            None => Ok(Some(values)),
        }
    })
}

/// That of a matrix whose LU leaves no doubt.
fn clear_determinant<T: Entry>(engine: &Engine, a: MatrixRef<'_, T>) -> Option<Determinant<c64>> {
    with_copy(engine, a, |copy: MatrixMut<'_, T>| {
        let found = lu::FORM.with_factors(engine, copy, |factors| {
            factors.judge(Refusal::Rounding).and_then(|_| factors.determinant())
        });
        found.ok()
    })
}
