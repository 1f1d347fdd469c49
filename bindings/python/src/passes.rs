//! Passes over matrices that NumPy would make on one core, or with a temporary array.

use std::iter::zip;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use tilework::{Error, Routine};
use tilework_linalg::{Engine, lapack};

use crate::call::{Call, Context};
use crate::stack::{Entry, Stack, triangle, typed};

/// Whether `holds` for every problem. It sees them all.
fn all<T: Entry, P: Send>(
    call: &Call<'_, '_, T>,
    problems: impl Iterator<Item = P> + Send,
    holds: impl Fn(&Engine, P) -> Result<bool, Error> + Sync,
) -> PyResult<bool> {
    let all = AtomicBool::new(true);
    call.each(problems, |engine, problem| {
        if !holds(engine, problem)? {
            all.store(false, Relaxed);
        }
        Ok(())
    })?;
    Ok(all.into_inner())
}

/// Tells whether all that it copied is finite.
#[pyfunction]
pub fn copy<'py>(context: &Context, source: &Stack<'py>, target: &Stack<'py>) -> PyResult<bool> {
    typed!(target, {
        let call = Call::<T>::new(context, Routine::Cholesky, target)?;
        let pairs = zip(call.read::<T>(source)?, call.write(target)?);
        all(&call, pairs, |engine, (from, to)| lapack::copy(engine, from, to))
    })
}

#[pyfunction]
pub fn all_finite(context: &Context, a: &Stack<'_>) -> PyResult<bool> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        all(&call, call.read::<T>(a)?, lapack::all_finite)
    })
}

#[pyfunction]
pub fn clear_outside(context: &Context, a: &Stack<'_>, lower: bool) -> PyResult<()> {
    typed!(a, {
        let call = Call::<T>::new(context, Routine::Cholesky, a)?;
        call.each(call.write::<T>(a)?, |_, a| {
            lapack::clear_outside(triangle(lower), a);
            Ok(())
        })
    })
}
