//! What is done with the factors of square matrices.

use std::iter::zip;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use tilework::lapack::{self, Factors};
use tilework::{Cholesky, MatrixRef, Op, Routine, Triangle, Triangular, c64};

use crate::call::{Call, Context};
use crate::errors::invalid;
use crate::stack::{Entry, Stack, triangle, typed};

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// The package's `Factors`, with the pivots of all the matrices end to end.
#[derive(FromPyObject)]
pub struct Given<'py> {
    matrix: Stack<'py>,
    kind: String,
    lower: bool,
    flat_pivots: PyReadonlyArray1<'py, i32>,
}

/// The same, borrowed and checked.
struct Opened<'a, 'py, T: Entry> {
    given: &'a Given<'py>,
    call: Call<'a, 'py, T>,
    matrices: Vec<MatrixRef<'a, T>>,
    swaps: Vec<usize>,
}

impl<'py> Given<'py> {
    fn open<'a, T: Entry>(&'a self, context: &'a Context) -> PyResult<Opened<'a, 'py, T>> {
        let is_lu = self.kind == "lu";
        let call =
            Call::new(context, if is_lu { Routine::Lu } else { Routine::Cholesky }, &self.matrix)?;
        let swaps = Vec::from_iter(self.flat_pivots.as_slice()?.iter().map(|&row| row as usize));
        let n = call.shape[0];
        if is_lu && (swaps.len() != call.count() * n || swaps.iter().any(|&row| row >= n)) {
            return Err(invalid(format!("each matrix needs {n} pivots, counted from 0")));
        }
        Ok(Opened { given: self, matrices: call.read(&self.matrix)?, call, swaps })
    }
}

impl<T: Entry> Opened<'_, '_, T> {
    fn swaps(&self, k: usize) -> &[usize] {
        &self.swaps[k * self.call.shape[0]..][..self.call.shape[0]]
    }

    fn factors(&self) -> Vec<Factors<'_, T>> {
        let triangle = triangle(self.given.lower);
        let factors = |(k, a)| match self.given.kind.as_str() {
            "lu" => Factors::Lu(a, self.swaps(k)),
            "cholesky" => Factors::Cholesky(a, triangle),
            "unit triangle" => Factors::Triangle(Triangular::new(a, triangle).unit()),
            _ => Factors::Triangle(Triangular::new(a, triangle)),
        };
        self.matrices.iter().copied().enumerate().map(factors).collect()
    }
}

/// Raises for the first zero on a diagonal.
#[pyfunction]
pub fn check_pivots(context: &Context, a: &Stack<'_>) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Lu, a)?;
        call.each(call.read(a)?, |_, a| lapack::check_pivots(a)).map(drop)
    })
}

/// B ← op(A)⁻¹·B, where `trans` is 0 for A, 1 for its transpose and 2 for its adjoint.
#[pyfunction]
pub fn solve<'py>(context: &Context, a: Given<'py>, b: &Stack<'py>, trans: usize) -> PyResult<()> {
    let op = *[Op::NONE, Op::TRANSPOSE, Op::ADJOINT]
        .get(trans)
        .ok_or_else(|| invalid("trans must be 0, 1 or 2"))?;
    typed!(b, {
        let a = a.open::<T>(context)?;
        let b = a.call.write(b)?;
        a.call.each(zip(a.factors(), b), |engine, (a, b)| a.solve(engine, op, b)).map(drop)
    })
}

#[pyfunction]
pub fn invert<'py>(context: &Context, a: Given<'py>, x: &Stack<'py>) -> PyResult<()> {
    typed!(x, {
        let a = a.open::<T>(context)?;
        let x = a.call.write(x)?;
        a.call.each(zip(a.factors(), x), |engine, (a, x)| a.invert_into(engine, x)).map(drop)
    })
}

/// From one lower Cholesky factor.
#[pyfunction]
pub fn inverse_diagonal<'py>(context: &Context, l: &Stack<'py>) -> PyResult<Bound<'py, PyAny>> {
    typed!(l, {
        let call = Call::<T>::new(context, Routine::Cholesky, l)?;
        let diagonals = call.each(call.read(l)?, |engine, l| {
            Cholesky::from_parts(engine.clone(), l, Triangle::Lower, 0.0).inverse_diagonal()
        })?;
        Ok(diagonals.concat().into_pyarray(l.py()).into_any())
    })
}

/// `norms` has each matrix's ‖A‖₁, or is empty.
#[pyfunction]
pub fn rcond(context: &Context, a: Given<'_>, norms: Vec<f64>) -> PyResult<Vec<f64>> {
    typed!(a.matrix, {
        let a = a.open::<T>(context)?;
        a.call.each(a.factors().into_iter().enumerate(), |engine, (k, a)| {
            a.rcond(engine, norms.get(k).copied())
        })
    })
}

/// From LU factors: the values, the signs and the logarithms of the absolute values.
#[pyfunction]
pub fn determinant<'py>(
    context: &Context,
    a: Given<'py>,
) -> PyResult<(Vector<'py, c64>, Vector<'py, c64>, Vector<'py, f64>)> {
    if a.kind != "lu" {
        return Err(invalid("a determinant needs LU factors"));
    }
    let all = typed!(a.matrix, {
        let a = a.open::<T>(context)?;
        let problems: Vec<(MatrixRef<'_, T>, _)> =
            zip(a.matrices.iter().copied(), (0..).map(|k| a.swaps(k))).collect();
        a.call.each(problems, |_, (lu, swaps)| {
            lapack::determinant(lu, swaps)
                .map(|found| (found.value(), found.sign(), found.log_abs()))
        })?
    });
    let ((values, signs, logarithms), py): ((Vec<_>, Vec<_>, Vec<_>), _) =
        (all.into_iter().collect(), a.matrix.py());
    Ok((values.into_pyarray(py), signs.into_pyarray(py), logarithms.into_pyarray(py)))
}
