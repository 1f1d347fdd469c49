//! Whole calls, from Python's arguments to its results, for the common case.
//!
//! Each gives `None` for anything else: another type or shape, an empty array, NaN, a failure, or a result that
//! would need a warning. It has changed nothing then, and its caller takes the general way.

mod arguments;
mod each;
pub mod factors;
pub mod spectra;
pub mod systems;

pub use arguments::{Manner, as_array};
use pyo3::prelude::*;
use tilework::{Element, MatrixMut, MatrixRef};
use tilework_dense::memory;
use tilework_kernels_cpu::with_matrix;
use tilework_linalg::{Engine, lapack};

/// A result, unless this is not the common case.
type Served<'py, R = Bound<'py, PyAny>> = PyResult<Option<R>>;

/// Leaves a call that is not the common case.
macro_rules! common {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return Ok(None),
        }
    };
}
use common;

fn is_finite<T: Element>(engine: &Engine, a: MatrixRef<'_, T>) -> bool {
    lapack::all_finite(engine, a).unwrap_or(false)
}

/// Lends `work` a copy in Fortran's order, if that is finite.
#[inline]
fn with_copy<T: Element, R>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    work: impl FnOnce(MatrixMut<'_, T>) -> Option<R>,
) -> Option<R> {
    let on_copy = |mut copy: MatrixMut<'_, T>| {
        lapack::copy(engine, a, copy.view_mut()).ok()?.then(|| work(copy))?
    };
    memory::catching(|| with_matrix(a.rows(), a.cols(), on_copy)).ok()?
}
