//! Making the package's `Factors`, and working with them.

use std::iter::zip;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use tilework::{Error, MatrixRef, Op, Routine, Scalar, Side};
use tilework_linalg::lapack::Reflectors;
use tilework_linalg::{Factorisation, Factors, Form, Refusal, Short, Trust, cholesky};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::records::from_attributes;
use crate::stack::{Entry, Stack, typed};
use crate::system::set_parts;

/// The parts of a factorisation for each matrix of a stack.
pub struct Given<'py> {
    matrix: Stack<'py>,
    form: String,
    /// Both have a column for each matrix, which is empty if the form has none.
    pivot_columns: Stack<'py>,
    scalar_columns: Stack<'py>,
    /// For one matrix that never changes.
    kept: Option<Bound<'py, Kept>>,
}
from_attributes!(Given { matrix, form, pivot_columns, scalar_columns, kept });

/// Keeps one matrix of factors on GPUs from one call to the next.
#[pyclass(frozen, module = "tilework._native")]
pub struct Kept(tilework_linalg::Kept);

#[pymethods]
impl Kept {
    #[new]
    fn new() -> Self {
        Self(Default::default())
    }
}

impl<'py> Given<'py> {
    fn call<'a, T: Entry>(
        &'a self,
        context: &'a Context,
    ) -> PyResult<(Call<'a, 'py, T>, &'static Form)> {
        let form = Form::named(&self.form);
        let form = form.ok_or_else(|| invalid(format!("no factors are called {}", self.form)))?;
        Ok((Call::new(context, form.routine, &self.matrix)?, form))
    }

    /// Runs `work` on the factors of each matrix, and on what goes with them in `others`. They will
    /// be applied to so many `vectors`.
    fn each<'a, T: Entry, I: Iterator<Item: Send> + Send>(
        &'a self,
        (context, vectors): (&'a Context, usize),
        others: impl FnOnce(&Call<'a, 'py, T>) -> PyResult<I>,
        work: impl Fn(Factors<'_, T>, I::Item) -> Result<(), Error> + Sync,
    ) -> PyResult<()> {
        let (call, form) = self.call::<T>(context)?;
        let columns =
            zip(call.read::<i32>(&self.pivot_columns)?, call.read::<T>(&self.scalar_columns)?);
        let problems = zip(zip(call.read(&self.matrix)?, columns), others(&call)?);
        let kept = self.kept.as_ref().map(|kept| &kept.get().0);
        call.each(problems, |engine, ((a, (pivots, scalars)), other)| {
            let swaps = (0..pivots.rows()).map(|i| pivots[(i, 0)] as usize).collect();
            let scalars = Vec::from_iter((0..scalars.rows()).map(|i| scalars[(i, 0)]));
            let engine = engine.for_applying(form, a, vectors);
            let made = Factorisation::from_parts(engine, form, a, swaps, &scalars)?;
            work(made.kept_by(kept).factors(), other)
        })
    }
}

fn columns(a: &Stack<'_>) -> usize {
    a.shape().last().copied().unwrap_or(0)
}

/// Replaces each matrix with its factors, and sets its columns of pivots and scalars. Gives what
/// keeps a single one on the GPUs that have made it.
#[pyfunction]
pub fn factor(context: &Context, a: Given<'_>) -> PyResult<Option<Kept>> {
    let (kept, is_single) = (OnceLock::new(), a.matrix.ndim() == 2);
    typed!(a.matrix, {
        let (call, form) = a.call::<T>(context)?;
        if form.kind.has_swaps && i32::try_from(call.shape[0]).is_err() {
            return Err(invalid(
                "the pivots of a matrix with 2³¹ rows or more do not fit their type",
            ));
        }
        let columns =
            zip(call.write::<i32>(&a.pivot_columns)?, call.write::<T>(&a.scalar_columns)?);
        call.each(
            zip(call.write::<T>(&a.matrix)?, columns),
            |engine, (a, (mut pivots, mut scalars))| {
                form.with_factors(engine, a, |made| {
                    pivots.update(|i, _, _| made.swaps[i] as i32);
                    made.each_scalar().enumerate().for_each(|(i, scalar)| scalars[(i, 0)] = scalar);
                    made.kept().filter(|_| is_single).map(|own| kept.set(Kept(own)));
                    Ok(())
                })
            },
        )?
    });
    Ok(kept.into_inner())
}

/// Raises for the first pivot that is exactly zero.
#[pyfunction]
pub fn check_pivots(context: &Context, a: Given<'_>) -> PyResult<()> {
    typed!(a.matrix, { a.each::<T, _>((context, 1), |_| Ok(0..), |a, _| a.check_invertible()) })
}

/// Raises for factors that cannot be solved with: by our own rule, or `like_lapack` by SciPy's. Tells
/// whether the solutions of any need [`check_solution`].
#[pyfunction]
pub fn judge(context: &Context, a: Given<'_>, like_lapack: bool) -> PyResult<bool> {
    let refusal =
        if like_lapack { Refusal::like_lapack(columns(&a.matrix)) } else { Refusal::Rounding };
    let is_conditional = AtomicBool::new(false);
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |_| Ok(0..),
            |factors, _| match factors.judge(refusal) {
                Err(Error::NotFinite { .. }) if like_lapack => factors.check_invertible(),
                outcome => outcome
                    .map(|trust| _ = is_conditional.fetch_or(trust == Trust::Conditional, Relaxed)),
            },
        )?
    });
    Ok(is_conditional.into_inner())
}

/// Raises if X shows that a row has drowned in the factors.
#[pyfunction]
pub fn check_solution<'py>(context: &Context, a: Given<'py>, x: &Stack<'py>) -> PyResult<()> {
    typed!(x, { a.each::<T, _>((context, 1), |call| call.read(x), |a, x| a.check_solution(x)) })
}

/// 0 is for A, 1 for its transpose and 2 for its adjoint.
pub fn op_of(trans: usize) -> PyResult<Op> {
    let op = [Op::NONE, Op::TRANSPOSE, Op::ADJOINT].get(trans).copied();
    op.ok_or_else(|| invalid("trans must be 0, 1 or 2"))
}

/// B ← op(A)⁻¹·B.
#[pyfunction]
pub fn solve<'py>(context: &Context, a: Given<'py>, b: &Stack<'py>, trans: usize) -> PyResult<()> {
    let op = op_of(trans)?;
    typed!(b, {
        a.each::<T, _>((context, columns(b)), |call| call.write(b), |a, b| a.solve(op, b))
    })
}

#[pyfunction]
pub fn invert<'py>(context: &Context, a: Given<'py>, x: &Stack<'py>) -> PyResult<()> {
    typed!(x, {
        a.each::<T, _>((context, columns(x)), |call| call.write(x), |a, x| a.invert_into(x))
    })
}

/// From a Cholesky factor that has been judged, into a column.
#[pyfunction]
pub fn inverse_diagonal<'py>(context: &Context, a: Given<'py>, into: &Stack<'py>) -> PyResult<()> {
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |call| call.write::<<T as Scalar>::Real>(into),
            |l, mut into| {
                cholesky::inverse_diagonal(l)
                    .map(|found| into.copy_from(MatrixRef::from_column(&found)))
            },
        )
    })
}

/// Of one matrix.
#[pyfunction]
pub fn rcond(context: &Context, a: Given<'_>) -> PyResult<f64> {
    let mut rcond = 0.0;
    let only = std::iter::once(&mut rcond);
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |_| Ok(only),
            |a, rcond| a.rcond(None).map(|found| *rcond = found),
        )?
    });
    Ok(rcond)
}

/// Sets each column of `rows` to the order in which the factors have the rows of A.
#[pyfunction]
pub fn permutation<'py>(context: &Context, a: Given<'py>, rows: &Stack<'py>) -> PyResult<()> {
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |call| call.write::<i32>(rows),
            |a, mut rows| {
                let order = a.permutation();
                rows.update(|i, _, _| order[i] as i32);
                Ok(())
            },
        )
    })
}

/// The counts of one matrix's positive, negative and zero eigenvalues, if its factors tell them.
#[pyfunction]
pub fn inertia(context: &Context, a: Given<'_>) -> PyResult<Option<(usize, usize, usize)>> {
    let mut inertia = None;
    let only = std::iter::once(&mut inertia);
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |_| Ok(only),
            |a, inertia| {
                *inertia = a.inertia();
                Ok(())
            },
        )?
    });
    Ok(inertia.map(|it| (it.positive, it.negative, it.zero)))
}

/// As [`determinant`](crate::system::determinant), from the factors.
#[pyfunction]
pub fn determinant_of_factors<'py>(
    context: &Context,
    a: Given<'py>,
    parts: &Stack<'py>,
) -> PyResult<()> {
    typed!(a.matrix, {
        a.each::<T, _>(
            (context, 1),
            |call| call.write(parts),
            |a, parts| a.determinant().map(|found| set_parts(found, parts)),
        )
    })
}

/// Makes a lower Cholesky factor that of A + X·Xᴴ, or of A − X·Xᴴ.
#[pyfunction]
pub fn modify_cholesky<'py>(
    context: &Context,
    l: &Stack<'py>,
    x: &Stack<'py>,
    adds: bool,
) -> PyResult<()> {
    typed!(l, {
        let call = Call::<T>::new(context, Routine::Cholesky, l)?;
        call.each(zip(call.write::<T>(l)?, call.read::<T>(x)?), |engine, (l, x)| {
            let mut factor =
                Factorisation::from_parts(engine.clone(), &cholesky::LOWER, l, vec![], &[])?;
            if adds { cholesky::update(&mut factor, x) } else { cholesky::downdate(&mut factor, x) }
        })
    })
}

/// C ← Q·C or Qᴴ·C. If `adjoint` is not given, C becomes the first columns of Q.
#[pyfunction]
pub fn apply_q<'py>(
    context: &Context,
    a: Given<'py>,
    c: &Stack<'py>,
    adjoint: Option<bool>,
) -> PyResult<()> {
    typed!(c, {
        let (call, _) = a.call::<T>(context)?;
        let problems =
            zip(zip(call.read(&a.matrix)?, call.read::<T>(&a.scalar_columns)?), call.write(c)?);
        call.each(problems, |engine, ((vectors, tau), c)| {
            let tau = Short::from_iter((0..tau.rows()).map(|i| tau[(i, 0)]));
            let q = Reflectors { vectors, tau: &tau };
            match adjoint {
                Some(adjoint) => {
                    q.apply(engine, Side::Left, if adjoint { Op::ADJOINT } else { Op::NONE }, c)
                }
                None => q.form(engine, c),
            }
        })
    })
}
