//! What is done with the factors of square matrices.

use std::iter::zip;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use tilework::lapack::{self, Engine, Factors, Refusal, Trust};
use tilework::{Cholesky, Error, MatrixRef, Op, Routine, Scalar, Triangle, Triangular};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::records::from_attributes;
use crate::stack::{Entry, Stack, triangle, typed};
use crate::system::set_parts;

/// The package's `Factors`.
pub struct Given<'py> {
    matrix: Stack<'py>,
    kind: String,
    lower: bool,
    /// A column for each matrix, which is empty unless they are from LU.
    pivot_columns: Stack<'py>,
}
from_attributes!(Given { matrix, kind, lower, pivot_columns });

impl<'py> Given<'py> {
    /// Runs `work` on the factors of each matrix, and on what goes with them in `others`.
    fn each<'a, T: Entry, I: Iterator<Item: Send> + Send>(
        &'a self,
        context: &'a Context,
        others: impl FnOnce(&Call<'a, 'py, T>) -> PyResult<I>,
        work: impl Fn(&Engine, Factors<'_, T>, I::Item) -> Result<(), Error> + Sync,
    ) -> PyResult<()> {
        let (kind, triangle) = (self.kind.as_str(), triangle(self.lower));
        let routine = if kind == "lu" { Routine::Lu } else { Routine::Cholesky };
        let call = Call::<T>::new(context, routine, &self.matrix)?;
        let factors = zip(call.read(&self.matrix)?, call.read::<i32>(&self.pivot_columns)?);
        call.each(zip(factors, others(&call)?), |engine, ((a, pivots), other)| {
            let swaps = swaps(pivots)?;
            let factors = match kind {
                "lu" => Factors::Lu(a, &swaps),
                "cholesky" => Factors::Cholesky(a, triangle),
                "unit triangle" => Factors::Triangle(Triangular::new(a, triangle).unit()),
                _ => Factors::Triangle(Triangular::new(a, triangle)),
            };
            work(engine, factors, other)
        })
    }
}

fn swaps(pivots: MatrixRef<'_, i32>) -> Result<Vec<usize>, Error> {
    let (n, swaps) =
        (pivots.rows(), Vec::from_iter((0..pivots.rows()).map(|i| pivots[(i, 0)] as usize)));
    if swaps.iter().all(|&row| row < n) {
        return Ok(swaps);
    }
    Err(Error::Setting {
        name: "pivots",
        cause: format!("each must be a row under {n}, counted from 0"),
    })
}

/// Raises for the first zero on a diagonal.
#[pyfunction]
pub fn check_pivots(context: &Context, a: &Stack<'_>) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Lu, a)?;
        call.each(call.read::<T>(a)?, |_, a| lapack::check_pivots(a))
    })
}

/// Raises for factors that cannot be solved with: by our own rule, or `like_lapack` by SciPy's. Tells
/// whether the solutions of any need [`check_solution`].
#[pyfunction]
pub fn judge(context: &Context, a: Given<'_>, like_lapack: bool) -> PyResult<bool> {
    let refusal = |order| if like_lapack { Refusal::like_lapack(order) } else { Refusal::Rounding };
    let is_conditional = AtomicBool::new(false);
    typed!(a.matrix, {
        let refusals = |call: &Call<'_, '_, T>| Ok(std::iter::repeat(refusal(call.shape[0])));
        a.each(context, refusals, |engine, factors, refusal| {
            match factors.judge(engine, refusal) {
                Err(Error::NotFinite { .. }) if like_lapack => factors.check_invertible(),
                Ok(Trust::Conditional) => {
                    is_conditional.store(true, Relaxed);
                    Ok(())
                }
                outcome => outcome.map(drop),
            }
        })?
    });
    Ok(is_conditional.into_inner())
}

/// Raises if X shows that a row has drowned in the factors.
#[pyfunction]
pub fn check_solution<'py>(context: &Context, a: Given<'py>, x: &Stack<'py>) -> PyResult<()> {
    typed!(x, {
        a.each::<T, _>(context, |call| call.read(x), |engine, a, x| a.check_solution(engine, x))
    })
}

/// B ← op(A)⁻¹·B, where `trans` is 0 for A, 1 for its transpose and 2 for its adjoint.
#[pyfunction]
pub fn solve<'py>(context: &Context, a: Given<'py>, b: &Stack<'py>, trans: usize) -> PyResult<()> {
    let op = *[Op::NONE, Op::TRANSPOSE, Op::ADJOINT]
        .get(trans)
        .ok_or_else(|| invalid("trans must be 0, 1 or 2"))?;
    typed!(b, {
        a.each::<T, _>(context, |call| call.write(b), |engine, a, b| a.solve(engine, op, b))
    })
}

#[pyfunction]
pub fn invert<'py>(context: &Context, a: Given<'py>, x: &Stack<'py>) -> PyResult<()> {
    typed!(x, {
        a.each::<T, _>(context, |call| call.write(x), |engine, a, x| a.invert_into(engine, x))
    })
}

/// From a lower Cholesky factor that has been judged, into a column.
#[pyfunction]
pub fn inverse_diagonal<'py>(context: &Context, l: &Stack<'py>, into: &Stack<'py>) -> PyResult<()> {
    typed!(l, {
        let call = Call::<T>::new(context, Routine::Cholesky, l)?;
        let problems = zip(call.read::<T>(l)?, call.write::<<T as Scalar>::Real>(into)?);
        call.each(problems, |engine, (l, mut into)| {
            let factor = Cholesky::from_parts(engine.clone(), l, Triangle::Lower, 0.0);
            let diagonal = factor.without_pivot_check().inverse_diagonal()?;
            into.copy_from(MatrixRef::from_column(&diagonal));
            Ok(())
        })
    })
}

/// Of one matrix.
#[pyfunction]
pub fn rcond(context: &Context, a: Given<'_>) -> PyResult<f64> {
    let mut rcond = 0.0;
    let only = std::iter::once(&mut rcond);
    typed!(a.matrix, {
        a.each::<T, _>(
            context,
            |_| Ok(only),
            |engine, a, rcond| a.rcond(engine, None).map(|found| *rcond = found),
        )?
    });
    Ok(rcond)
}

/// As [`determinant`](crate::system::determinant), from LU factors.
#[pyfunction]
pub fn determinant_of_lu<'py>(
    context: &Context,
    a: Given<'py>,
    parts: &Stack<'py>,
) -> PyResult<()> {
    if a.kind != "lu" {
        return Err(invalid("a determinant needs LU factors"));
    }
    typed!(a.matrix, {
        a.each::<T, _>(
            context,
            |call| call.write(parts),
            |_, factors, parts| {
                let Factors::Lu(lu, swaps) = factors else { unreachable!("their kind is known") };
                Factors::determinant(lu, swaps).map(|found| set_parts(found, parts))
            },
        )
    })
}
