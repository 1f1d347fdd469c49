//! Eigenvalues, singular values and pivoted QR. Each routine spoils its matrices, and writes its results into
//! arrays of the right size. A list is a matrix of one column.

use std::iter::zip;

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use tilework::{Error, MatrixMut, MatrixRef, Routine, Scalar, Subset, Vectors};
use tilework_linalg::eigh::{Pencil, Request, generalised};
use tilework_linalg::svd::CutOff;
use tilework_linalg::{Engine, Short, lapack, qr};

use crate::call::{Call, Context};
use crate::records::from_attributes;
use crate::stack::{Entry, Stack, triangle, typed};

/// The package's `Eigenproblem`.
pub struct Eigenproblem<'py> {
    a: Stack<'py>,
    b: Option<Stack<'py>>,
    /// LAPACK's `itype`.
    kind: usize,
    lower: bool,
    /// The first place, and the one after the last.
    places: Option<(usize, usize)>,
    interval: Option<(f64, f64)>,
}

from_attributes!(Eigenproblem { a, b, kind, lower, places, interval });

/// Copies a matrix to the first columns of another.
fn deliver<T: tilework::Element>(
    engine: &Engine,
    from: MatrixRef<'_, T>,
    to: MatrixMut<'_, T>,
) -> Result<(), Error> {
    lapack::copy(engine, from, to.split_cols(from.cols()).0).map(drop)
}

/// It makes no vectors if their matrices have no columns, and sets how many values it has found.
#[pyfunction]
pub fn eigh<'py>(
    context: &Context,
    problem: Eigenproblem<'py>,
    values: &Stack<'py>,
    vectors: &Stack<'py>,
    counts: &Stack<'py>,
) -> PyResult<()> {
    let Eigenproblem { a, b, kind, lower, places, interval } = &problem;
    let by_value = interval.map_or(Subset::All, |(above, up_to)| Subset::Values { above, up_to });
    let subset = places.map_or(by_value, |(start, end)| Subset::Indices(start..end));
    let request = Request {
        triangle: triangle(*lower),
        subset,
        has_vectors: vectors.shape().last() != Some(&0),
    };
    let pencil =
        [Pencil::Quotient, Pencil::Product, Pencil::ReversedProduct][kind.clamp(&1, &3) - 1];
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Eigh, a)?;
        let mut others = b.as_ref().map(|b| call.write::<T>(b)).transpose()?;
        let given = call.write::<T>(a)?.map(move |a| (a, others.as_mut().and_then(Iterator::next)));
        let lists = zip(call.write::<<T as Scalar>::Real>(values)?, call.write::<i64>(counts)?);
        let results = zip(lists, call.write::<T>(vectors)?);
        call.each_with_engines(
            zip(given, results),
            |engine, engines, ((a, b), ((values, mut count), vectors))| {
                let found = match b {
                    Some(b) => generalised(
                        [&engines(Routine::Cholesky)?, engine],
                        (a.view(), b),
                        pencil,
                        &request,
                    ),
                    None => tilework_linalg::eigh::eigh(engine, a, &request),
                }?;
                count[(0, 0)] = found.values().len() as i64;
                values
                    .split_rows(found.values().len())
                    .0
                    .copy_from(MatrixRef::from_column(found.values()));
                deliver(engine, found.vectors().view(), vectors)
            },
        )
    })
}

/// The columns of `u` and `v` tell which vectors are wanted. `v` gets the conjugate of V.
#[pyfunction]
pub fn svd<'py>(
    context: &Context,
    a: &Stack<'py>,
    values: &Stack<'py>,
    u: &Stack<'py>,
    v: &Stack<'py>,
) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Svd, a)?;
        let given = zip(call.write::<T>(a)?, call.write::<<T as Scalar>::Real>(values)?);
        call.each(
            zip(given, zip(call.write::<T>(u)?, call.write::<T>(v)?)),
            |engine, ((a, mut values), (u, v))| {
                let wanted = [u.cols(), v.cols()].map(|cols| match cols {
                    0 => Vectors::None,
                    _ if cols == values.rows() => Vectors::Thin,
                    _ => Vectors::Full,
                });
                let (left, found, mut right) =
                    tilework_linalg::svd::svd(engine, a, wanted)?.into_parts();
                values.copy_from(MatrixRef::from_column(&found));
                if T::IS_COMPLEX {
                    right.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
                }
                [(left, u), (right, v)]
                    .into_iter()
                    .try_for_each(|(from, to)| deliver(engine, from.view(), to))
            },
        )
    })
}

/// Each matrix has a row of its absolute cut-off and its relative one. With `lower`, they are Hermitian.
#[pyfunction]
pub fn pseudo_inverse<'py>(
    context: &Context,
    a: &Stack<'py>,
    lower: Option<bool>,
    cut_offs: &Stack<'py>,
    x: &Stack<'py>,
    ranks: &Stack<'py>,
) -> PyResult<()> {
    typed!(a, {
        let call =
            Call::<T>::new(context, if lower.is_some() { Routine::Eigh } else { Routine::Svd }, a)?;
        let given = zip(call.write::<T>(a)?, call.read::<f64>(cut_offs)?);
        call.each(
            zip(given, zip(call.write::<T>(x)?, call.write::<i64>(ranks)?)),
            |engine, ((a, cuts), (x, mut rank))| {
                let cut_off = CutOff { absolute: cuts[(0, 0)], relative: cuts[(0, 1)] };
                rank[(0, 0)] = tilework_linalg::svd::pseudo_inverse(
                    engine,
                    (a, lower.map(triangle)),
                    cut_off,
                    x,
                )? as i64;
                Ok(())
            },
        )
    })
}

#[pyfunction]
pub fn qr_pivoted<'py>(
    context: &Context,
    a: &Stack<'py>,
    scalars: &Stack<'py>,
    order: &Stack<'py>,
) -> PyResult<()> {
    fn factor<T: Entry>(
        engine: &Engine,
        a: MatrixMut<'_, T>,
        (mut scalars, mut columns): (MatrixMut<'_, T>, MatrixMut<'_, i32>),
    ) -> Result<(), Error> {
        let (mut tau, mut order) =
            (Short::from_elem(T::zero(), scalars.rows()), Short::from_iter(0..a.cols()));
        qr::pivoted::factor(engine, a, (&mut order, 0), &mut tau)?;
        scalars.copy_from(MatrixRef::from_column(&tau));
        columns.update(|i, _, _| order[i] as i32);
        Ok(())
    }
    typed!(a, {
        let call = Call::<T>::new(context, Routine::QrPivoted, a)?;
        let lists = zip(call.write::<T>(scalars)?, call.write::<i32>(order)?);
        call.each(zip(call.write::<T>(a)?, lists), |engine, (a, lists)| factor(engine, a, lists))
    })
}
