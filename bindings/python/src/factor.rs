//! Factorisations in place, and products with Q.

use std::iter::zip;

use pyo3::prelude::*;
use tilework::lapack::{self, Engine, Reflectors, Trust};
use tilework::{Cholesky, Error, MatrixMut, MatrixRef, Op, Routine, Side, Triangle};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::stack::{Entry, Stack, triangle, typed};

#[pyfunction]
pub fn potrf(context: &Context, a: &Stack<'_>, lower: bool) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        call.each(call.write::<T>(a)?, |engine, a| lapack::potrf(engine, triangle(lower), a))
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
        let (l, x) = (call.write::<T>(l)?, call.read::<T>(x)?);
        call.each(zip(l, x), |engine, (l, x)| {
            let mut factor = Cholesky::from_parts(engine.clone(), l, Triangle::Lower, 0.0);
            if adds { factor.update(x) } else { factor.downdate(x) }
        })
    })
}

/// Sets a column of `pivots` for each matrix.
#[pyfunction]
pub fn getrf<'py>(context: &Context, a: &Stack<'py>, pivots: &Stack<'py>) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Lu, a)?;
        if i32::try_from(call.shape[0]).is_err() {
            return Err(invalid(
                "the pivots of a matrix with 2³¹ rows or more do not fit their type",
            ));
        }
        call.each(zip(call.write::<T>(a)?, call.write(pivots)?), |engine, (a, mut pivots)| {
            lapack::getrf(engine, a).map(|swaps| pivots.update(|i, _, _| swaps[i] as i32))
        })
    })
}

/// Sets a column of `tau` for each matrix.
#[pyfunction]
pub fn geqrf<'py>(context: &Context, a: &Stack<'py>, tau: &Stack<'py>) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Qr, a)?;
        call.each(zip(call.write::<T>(a)?, call.write(tau)?), |engine, (a, mut tau)| {
            lapack::geqrf(engine, a).map(|found| tau.copy_from(MatrixRef::from_column(&found)))
        })
    })
}

/// Runs `work` on the reflectors that `geqrf` left, and on the matrix of `c` that goes with them.
fn with_reflectors<'py, T: Entry>(
    context: &Context,
    [vectors, tau, c]: [&Stack<'py>; 3],
    work: impl Fn(Reflectors<'_, T>, &Engine, MatrixMut<'_, T>) -> Result<(), Error> + Sync,
) -> PyResult<()> {
    let call = Call::<T>::new(context, Routine::Qr, vectors)?;
    let problems = zip(zip(call.read(vectors)?, call.read::<T>(tau)?), call.write(c)?);
    call.each(problems, |engine, ((vectors, tau), c)| {
        work(Reflectors { vectors, tau: tau.to_matrix().as_slice() }, engine, c)
    })
}

/// As [`judge`](crate::solve::judge) for one matrix, or with `x` as
/// [`check_solution`](crate::solve::check_solution).
#[pyfunction]
pub fn judge_qr<'py>(
    context: &Context,
    vectors: &Stack<'py>,
    tau: &Stack<'py>,
    x: Option<&Stack<'py>>,
) -> PyResult<bool> {
    let mut trust = Trust::Full;
    typed!(vectors, {
        let call = Call::<T>::new(context, Routine::Qr, vectors)?;
        let x = x.map(|x| call.read::<T>(x)).transpose()?.and_then(|mut x| x.next());
        let problem = zip(zip(call.read(vectors)?, call.read::<T>(tau)?), [&mut trust]);
        call.each(problem, |engine, ((vectors, tau), trust)| {
            let tau = tau.to_matrix();
            let q = Reflectors { vectors, tau: tau.as_slice() };
            match x {
                Some(x) => q.check_solution(engine, x),
                None => q.judge(engine).map(|found| *trust = found),
            }
        })?
    });
    Ok(trust == Trust::Conditional)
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
