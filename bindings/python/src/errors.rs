//! Our errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tilework::Error;

pyo3::import_exception!(numpy.linalg, LinAlgError);
pyo3::import_exception!(tilework._errors, NotPositiveDefiniteError);
pyo3::import_exception!(tilework._errors, PivotGrowthError);
pyo3::import_exception!(tilework._errors, SingularError);

/// Imports each exception's type now, and not at its first use.
pub fn look_up(py: Python<'_>) {
    py.get_type::<LinAlgError>();
    py.get_type::<NotPositiveDefiniteError>();
    py.get_type::<PivotGrowthError>();
    py.get_type::<SingularError>();
    py.get_type::<pyo3::panic::PanicException>();
}

/// `position` is that of the matrix in its stack.
pub fn exception(error: Error, position: Vec<usize>) -> PyErr {
    let message = error.to_string();
    match error {
        Error::NotPositiveDefinite { minor, .. } => {
            NotPositiveDefiniteError::new_err((minor, position))
        }
        Error::Singular { index, is_zero, .. } => {
            SingularError::new_err((index, position, is_zero))
        }
        Error::PivotGrowth { column, growth, .. } => {
            PivotGrowthError::new_err((column, position, growth))
        }
        Error::NotFinite { .. } | Error::DrownedRow { .. } | Error::NoConvergence { .. } => {
            match position.is_empty() {
                true => LinAlgError::new_err(message),
                false => {
                    LinAlgError::new_err(format!("{message}, in matrix {position:?} of the stack"))
                }
            }
        }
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
