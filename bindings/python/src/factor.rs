//! Factorisations in place, products with Q, and least squares.

use std::iter::zip;

use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tilework::lapack::{self, Reflectors};
use tilework::{Cholesky, Matrix, Op, Routine, Side, Triangle};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::stack::{Entry, Stack, triangle, typed};

#[pyfunction]
pub fn potrf(context: &Context, a: &Stack<'_>, lower: bool) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        let a = call.write(a)?;
        call.each(a, |engine, a| lapack::potrf(engine, triangle(lower), a)).map(drop)
    })
}

/// Makes a lower factor that of A + X·Xᴴ, or of A − X·Xᴴ.
#[pyfunction]
pub fn modify_cholesky<'py>(
    context: &Context,
    l: &Stack<'py>,
    x: &Stack<'py>,
    adds: bool,
) -> PyResult<()> {
    typed!(l, {
        let call = Call::<T>::new(context, Routine::Cholesky, l)?;
        let (l, x) = (call.write(l)?, call.read(x)?);
        let done = call.each(zip(l, x), |engine, (l, x)| {
            let mut factor = Cholesky::from_parts(engine.clone(), l, Triangle::Lower, 0.0);
            if adds { factor.update(x) } else { factor.downdate(x) }
        });
        done.map(drop)
    })
}

/// Gives the swaps of all the matrices, end to end.
#[pyfunction]
pub fn getrf<'py>(context: &Context, a: &Stack<'py>) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let swaps = typed!(a, {
        let call = Call::<T>::new(context, Routine::Lu, a)?;
        if i32::try_from(call.shape[0]).is_err() {
            return Err(invalid(
                "the pivots of a matrix with 2³¹ rows or more do not fit their type",
            ));
        }
        call.each(call.write(a)?, lapack::getrf)?
    });
    Ok(PyArray1::from_iter(a.py(), swaps.into_iter().flatten().map(|row| row as i32)))
}

/// Gives the reflectors' scalars of all the matrices, end to end.
#[pyfunction]
pub fn geqrf<'py>(context: &Context, a: &Stack<'py>) -> PyResult<Bound<'py, PyAny>> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Qr, a)?;
        let tau = call.each(call.write(a)?, lapack::geqrf)?;
        Ok(tau.concat().into_pyarray(a.py()).into_any())
    })
}

/// Runs `work` on the reflectors that `geqrf` left, and on the matrix of `c` that goes with them.
fn with_reflectors<'py, T: Entry>(
    context: &Context,
    [vectors, tau, c]: [&Stack<'py>; 3],
    work: impl Fn(
        Reflectors<'_, T>,
        &lapack::Engine,
        tilework::MatrixMut<'_, T>,
    ) -> Result<(), tilework::Error>
    + Sync,
) -> PyResult<()> {
    let call = Call::<T>::new(context, Routine::Qr, vectors)?;
    let (vectors, tau, c) =
        (call.read(vectors)?, tau.extract::<PyReadonlyArray1<'_, T>>()?, call.write(c)?);
    let (tau, each) = (tau.as_slice()?, call.shape[0].min(call.shape[1]));
    if tau.len() != call.count() * each {
        return Err(invalid(format!("each matrix needs {each} values of tau")));
    }
    let problems = zip(vectors, c).enumerate();
    let done = call.each(problems, |engine, (k, (vectors, c))| {
        work(Reflectors { vectors, tau: &tau[k * each..][..each] }, engine, c)
    });
    done.map(drop)
}

#[pyfunction]
pub fn form_q<'py>(
    context: &Context,
    vectors: &Stack<'py>,
    tau: &Stack<'py>,
    q: &Stack<'py>,
) -> PyResult<()> {
    typed!(q, {
        with_reflectors::<T>(context, [vectors, tau, q], |reflectors, engine, q| {
            reflectors.form(engine, q)
        })
    })
}

#[pyfunction]
pub fn apply_q<'py>(
    context: &Context,
    vectors: &Stack<'py>,
    tau: &Stack<'py>,
    c: &Stack<'py>,
    adjoint: bool,
) -> PyResult<()> {
    let op = if adjoint { Op::ADJOINT } else { Op::NONE };
    typed!(c, {
        with_reflectors::<T>(context, [vectors, tau, c], |q, engine, c| {
            q.apply(engine, Side::Left, op, c)
        })
    })
}

/// A [`lapack::Fit`], as a dictionary.
#[derive(IntoPyObject)]
pub struct Fit<'py> {
    solution: Bound<'py, PyAny>,
    residual_norms: Vec<f64>,
    rank: usize,
    r: Bound<'py, PyAny>,
    c: Bound<'py, PyAny>,
    unreached: Vec<f64>,
}

#[pyfunction]
pub fn fit<'py>(context: &Context, a: &Stack<'py>, b: &Stack<'py>) -> PyResult<Vec<Fit<'py>>> {
    typed!(a, {
        let (call, py) = (Call::<T>::new(context, Routine::Qr, a)?, a.py());
        let (a, b) = (call.read(a)?, call.read(b)?);
        let fits = call.each(zip(a, b), |engine, (a, b)| lapack::fit(engine, a, b))?;
        let array = |a: Matrix<T>| Array2::from(a).into_pyarray(py).into_any();
        let converted = |lapack::Fit::<T> { solved, r, c, unreached }| Fit {
            residual_norms: solved.residual_norms().to_vec(),
            rank: solved.rank(),
            solution: array(solved.into_solution()),
            r: array(r),
            c: array(c),
            unreached,
        };
        Ok(fits.into_iter().map(converted).collect())
    })
}
