//! Eigenvalues, singular values, and least squares with a cut-off on those.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use tilework::{Element, MatrixMut, Routine, Scalar, Subset, Vectors, internal};
use tilework_linalg::eigh::Request;
use tilework_linalg::lapack;

use super::arguments::Arguments;
use super::each::{Each, Outputs, matrix};
use super::{Manner, Served, common, with_copy};
use crate::call::Context;
use crate::stack::{triangle, typed};
use crate::views::{Even, Fresh};

/// The values, and if it `has_vectors` the pair of those and the vectors.
#[pyfunction]
pub fn eigh<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    lower: bool,
    has_vectors: bool,
) -> Served<'py> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::square(&a));
        let (shape @ [n, _], is_by_columns) = (a.shape(), manner.is_by_columns(a.stack()));
        let mut values = Fresh::zeros(py, [a.stack(), &[n]], false)?;
        let mut vectors = has_vectors
            .then(|| Fresh::<T>::zeros(py, [a.dims(), &[]], is_by_columns))
            .transpose()?;
        let outputs = Outputs {
            own: [vectors.as_mut().map_or(&mut [][..], Fresh::entries)],
            real: values.entries(),
        };
        // The copy is made in the order of memory.
        let is_turned = !T::IS_COMPLEX && a.get(0).row_stride() != 1;
        let request =
            Request { triangle: triangle(lower != is_turned), subset: Subset::All, has_vectors };
        let each = Each { context, routine: Routine::Eigh, shape, count: a.count(), vectors: 64 };
        common!(each.run(py, outputs, |engine, _, k, Outputs { own: [vectors], real }| {
            let own = if is_turned { a.get(k).transposed() } else { a.get(k) };
            let solve =
                |copy: MatrixMut<'_, T>| tilework_linalg::eigh::eigh(engine, copy, &request).ok();
            if !has_vectors {
                return with_copy(engine, own, solve)
                    .map(|found| real.copy_from_slice(found.values()));
            }
            lapack::copy(engine, own, matrix(vectors, shape, true)).ok()?.then_some(())?;
            let found = solve(matrix(vectors, shape, true))?;
            real.copy_from_slice(found.values());
            lapack::copy(engine, found.vectors().view(), matrix(vectors, shape, is_by_columns))
                .ok()
                .map(drop)
        })?);
        let values = results.give(values)?;
        match vectors {
            Some(vectors) => {
                Ok(Some((values, results.give(vectors)?).into_pyobject(py)?.into_any()))
            }
            None => Ok(Some(values)),
        }
    })
}

/// U, the values and Vᴴ, or if `is_full` is not given the values alone.
#[pyfunction]
pub fn svd<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    is_full: Option<bool>,
) -> Served<'py> {
    let (py, Arguments { arrays: [a], results }) = (a.py(), common!(manner.arguments([a])?));
    typed!(a, {
        let a = common!(Even::<T>::of(&a));
        let (shape @ [m, n], is_by_columns) = (a.shape(), manner.is_by_columns(a.stack()));
        let (wanted, [left, right]) = match is_full {
            None => (Vectors::None, [0, 0]),
            Some(false) => (Vectors::Thin, [m.min(n); 2]),
            Some(true) => (Vectors::Full, shape),
        };
        let mut values = Fresh::zeros(py, [a.stack(), &[m.min(n)]], false)?;
        let side = |shape: [usize; 2]| {
            is_full.map(|_| Fresh::<T>::zeros(py, [a.stack(), &shape], is_by_columns)).transpose()
        };
        let mut sides = [side([m, left])?, side([right, n])?];
        let own = sides.each_mut().map(|side| side.as_mut().map_or(&mut [][..], Fresh::entries));
        let each = Each {
            context,
            routine: Routine::Svd,
            shape,
            count: a.count(),
            vectors: 64 + left + right,
        };
        common!(each.run(
            py,
            Outputs { own, real: values.entries() },
            |engine, _, k, Outputs { own: [u, vh], real }| {
                let solve = |copy: MatrixMut<'_, T>| {
                    tilework_linalg::svd::svd(engine, copy, [wanted; 2]).ok()
                };
                let (own_u, found, mut v) = with_copy(engine, a.get(k), solve)?.into_parts();
                real.copy_from_slice(&found);
                if T::IS_COMPLEX {
                    v.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
                }
                if is_full.is_some() {
                    lapack::copy(engine, own_u.view(), matrix(u, [m, left], is_by_columns)).ok()?;
                    lapack::copy(
                        engine,
                        v.view().transposed(),
                        matrix(vh, [right, n], is_by_columns),
                    )
                    .ok()?;
                }
                Some(())
            }
        )?);
        let values = results.give(values)?;
        let [Some(u), Some(vh)] = sides else { return Ok(Some(values)) };
        Ok(Some((results.give(u)?, values, results.give(vh)?).into_pyobject(py)?.into_any()))
    })
}

/// As LAPACK's `gelsd`, for one matrix: B with the solution in its first rows, the rank and the values. The
/// cut-off is `relative`, or the manner's default.
#[pyfunction]
pub fn gelsd<'py>(
    context: &Context,
    manner: &Manner,
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    relative: Option<f64>,
) -> Served<'py, (Bound<'py, PyAny>, usize, Bound<'py, PyAny>)> {
    let (py, Arguments { arrays: [a, b], results }) = (a.py(), common!(manner.arguments([a, b])?));
    typed!(a, {
        let (a, b) = (common!(Even::<T>::of(&a)), common!(Even::<T>::columns(&b)));
        let (shape @ [m, n], [rows, vectors]) = (a.shape(), b.shape());
        common!((rows == m && a.stack().is_empty() && b.stack().is_empty()).then_some(()));
        let epsilon = crate::system::epsilon::<<T as Scalar>::Real>();
        let cut_off =
            relative.unwrap_or(if manner.is_scipy { epsilon } else { epsilon * m.max(n) as f64 });
        common!((cut_off > 0.0 && cut_off < 1.0).then_some(()));
        let mut x = Fresh::<T>::zeros(py, [&[m.max(n)], &b.dims()[1..]], true)?;
        let (mut values, rank) =
            (Fresh::zeros(py, [&[m.min(n)], &[]], false)?, AtomicUsize::new(0));
        let outputs = Outputs { own: [x.entries()], real: values.entries() };
        let each = Each { context, routine: Routine::Svd, shape, count: 1, vectors };
        common!(each.run(py, outputs, |engine, _, _, Outputs { own: [x], real }| {
            let mut x = matrix(x, [m.max(n), vectors], true);
            lapack::copy(engine, b.get(0), x.view_mut().split_rows(m).0).ok()?.then_some(())?;
            let engines =
                |routine, shape| internal::engine(&context.0, routine, T::PRECISION, shape);
            let solve =
                |copy: MatrixMut<'_, T>| lapack::gelsd(&engines, (copy, x), real, cut_off).ok();
            with_copy(engine, a.get(0), solve).map(|found| rank.store(found, Relaxed))
        })?);
        Ok(Some((results.give(x)?, rank.into_inner(), results.give(values)?)))
    })
}
