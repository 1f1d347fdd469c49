//! Least squares: our own, and what the package needs for the cut-offs of SciPy and NumPy.

use std::iter::zip;

use numpy::IntoPyArray;
use numpy::ndarray::Array2;
use pyo3::prelude::*;
use tilework::{Error, Matrix, Routine};
use tilework_linalg::lapack;

use crate::call::{Call, Context};
use crate::errors::{invalid, plain};
use crate::records::from_attributes;
use crate::signals::detached;
use crate::stack::{Entry, Stack, typed};

/// The fields of the package's `LeastSquares`, in order.
type Parts<'py> = (Bound<'py, PyAny>, Vec<f64>, usize, f64, Option<Bound<'py, PyAny>>);

fn array<T: Entry>(py: Python<'_>, x: Matrix<T>) -> Bound<'_, PyAny> {
    Array2::from(x).into_pyarray(py).into_any()
}

/// Of one matrix.
#[pyfunction]
pub fn least_squares<'py>(
    context: &Context,
    a: &Stack<'py>,
    b: &Stack<'py>,
    tolerance: Option<f64>,
) -> PyResult<Parts<'py>> {
    typed!(a, {
        let (call, py) = (Call::<T>::new(context, Routine::Qr, a)?, a.py());
        let problem = zip(call.read::<T>(a)?, call.read::<T>(b)?).next();
        let (a, b) = problem.ok_or_else(|| invalid("there is no matrix"))?;
        let fitted = detached(py, || {
            let fit = match tolerance {
                Some(tolerance) => context.0.least_squares_with_tolerance(a, b, tolerance),
                None => context.0.least_squares(a, b),
            }?;
            match fit.standard_errors() {
                Err(Error::Underdetermined { .. }) => Ok((fit, None)),
                errors => Ok((fit, Some(errors?))),
            }
        });
        let (fit, errors) = fitted?.map_err(plain)?;
        let (norms, rank, rcond) = (fit.residual_norms().to_vec(), fit.rank(), fit.rcond());
        Ok((array(py, fit.into_solution()), norms, rank, rcond, errors.map(|it| array(py, it))))
    })
}

/// The package's `_Reduced`, to be filled in.
pub struct Reduced<'py> {
    solution: Stack<'py>,
    r: Stack<'py>,
    c: Stack<'py>,
    lengths: Stack<'py>,
    summary: Stack<'py>,
}
from_attributes!(Reduced { solution, r, c, lengths, summary });

#[pyfunction]
pub fn fit<'py>(
    context: &Context,
    a: &Stack<'py>,
    b: &Stack<'py>,
    into: Reduced<'py>,
) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Qr, a)?;
        let given = zip(call.read::<T>(a)?, call.read::<T>(b)?);
        let matrices = zip(
            call.write::<T>(&into.solution)?,
            zip(call.write::<T>(&into.r)?, call.write::<T>(&into.c)?),
        );
        let numbers = zip(call.write::<f64>(&into.lengths)?, call.write::<f64>(&into.summary)?);
        call.each(zip(given, zip(matrices, numbers)), |engine, ((a, b), results)| {
            let ((mut x, (mut r, mut c)), (mut lengths, mut summary)) = results;
            let fit = lapack::fit(engine, a, b)?;
            if let Some([of_r, of_c]) = &fit.reduced {
                r.copy_from(of_r.view());
                c.copy_from(of_c.view());
            }
            let solved =
                fit.solved.as_ref().inspect(|solved| x.copy_from(solved.solution().view()));
            let residual = |j: usize| solved.map_or(f64::NAN, |solved| solved.residual_norms()[j]);
            lengths.update(|i, j, _| if i == 0 { residual(j) } else { fit.unreached[j] });
            let found = solved.map_or([f64::INFINITY, 0.0], |it| {
                [it.rank() as f64, tilework_linalg::least_squares::unscaled_rcond(it)]
            });
            summary.update(|_, j, _| found[j]);
            Ok(())
        })
    })
}
