//! Passes over matrices that NumPy would make on one core, or with a temporary array.

use std::iter::zip;

use pyo3::prelude::*;
use tilework::{Routine, lapack};

use crate::call::{Call, Context};
use crate::stack::{Stack, triangle, typed};

/// Tells whether all that it copied is finite.
#[pyfunction]
pub fn copy<'py>(context: &Context, source: &Stack<'py>, target: &Stack<'py>) -> PyResult<bool> {
    typed!(target, {
        let call = Call::<T>::new(context, Routine::Cholesky, target)?;
        let (source, target) = (call.read(source)?, call.write(target)?);
        let pairs = zip(source, target);
        Ok(!call.each(pairs, |engine, (from, to)| lapack::copy(engine, from, to))?.contains(&false))
    })
}

#[pyfunction]
pub fn all_finite(context: &Context, a: &Stack<'_>) -> PyResult<bool> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        Ok(!call.each(call.read(a)?, lapack::all_finite)?.contains(&false))
    })
}

#[pyfunction]
pub fn norm_1(context: &Context, a: &Stack<'_>) -> PyResult<Vec<f64>> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        call.each(call.read(a)?, lapack::norm_1)
    })
}

#[pyfunction]
pub fn clear_outside(context: &Context, a: &Stack<'_>, lower: bool) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        let done = call.each(call.write(a)?, |_, a| {
            lapack::clear_outside(triangle(lower), a);
            Ok(())
        });
        done.map(drop)
    })
}
