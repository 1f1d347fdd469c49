//! Our errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tilework::Error;

pyo3::import_exception!(numpy.linalg, LinAlgError);
pyo3::import_exception!(tilework._errors, NotPositiveDefiniteError);
pyo3::import_exception!(tilework._errors, SingularError);

/// `position` is that of the matrix in its stack.
pub fn exception(error: Error, position: Vec<usize>) -> PyErr {
    let message = error.to_string();
    match error {
        Error::NotPositiveDefinite { minor, .. } => {
            NotPositiveDefiniteError::new_err((minor, position))
        }
        Error::Singular { index, .. } => SingularError::new_err((index, position)),
        Error::NotFinite { .. } => LinAlgError::new_err(message),
        Error::NotSquare { .. } | Error::Shape { .. } | Error::Setting { .. } => {
            PyValueError::new_err(message)
        }
        Error::Allocation(_) => PyMemoryError::new_err(message),
        Error::Trace { .. } => PyOSError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

pub fn plain(error: Error) -> PyErr {
    exception(error, Vec::new())
}

pub fn invalid(cause: impl ToString) -> PyErr {
    PyValueError::new_err(cause.to_string())
}
