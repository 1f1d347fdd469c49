//! Tuning, and what it chose.

use std::fmt::Display;
use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use tilework::internal::{TuningFile, tuned_conditions, was_busy};
use tilework::tuning::{self, FileError, Options, Stop, TuneError};

use crate::call::Context;
use crate::errors::{invalid, plain};

#[pyfunction]
pub fn tile_size(
    py: Python<'_>,
    context: &Context,
    routine: &str,
    precision: &str,
    n: usize,
) -> PyResult<usize> {
    let (routine, precision) = (named(routine)?, named(precision)?);
    Ok(py.detach(|| context.0.plan(routine, precision, n).plan.tile_size))
}

/// Gives the file that it wrote, and what the caller should be warned of.
#[pyfunction]
pub fn tune(
    py: Python<'_>,
    routines: Vec<String>,
    precisions: Vec<String>,
    sizes: Vec<usize>,
    budget: Option<f64>,
    output: Option<PathBuf>,
) -> PyResult<(PathBuf, Vec<String>)> {
    let mut options = Options::default();
    options.routines = routines.iter().map(|name| named(name)).collect::<PyResult<_>>()?;
    options.precisions = precisions.iter().map(|name| named(name)).collect::<PyResult<_>>()?;
    options.sizes = sizes;
    let budget = budget.map(Duration::try_from_secs_f64).transpose();
    options.budget =
        budget.map_err(|_| invalid("the budget must be a positive number of seconds"))?;
    py.detach(|| run(options, output))
}

fn run(options: Options, output: Option<PathBuf>) -> PyResult<(PathBuf, Vec<String>)> {
    let tuner = tuning::tuner(options).map_err(failure)?;
    let path = output.map_or_else(installed_file, Ok)?;
    TuningFile::check_writable(&path).map_err(unwritable)?;
    let mut signal = Ok(());
    let outcome = tuner.run(|_| {
        if signal.is_ok() {
            signal = Python::attach(|py| py.check_signals());
        }
        if signal.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    if !outcome.tables.is_empty() {
        outcome.save(&path).map_err(unwritable)?;
    }
    signal?;
    let busy = "the machine was busy, so plans could not be confirmed; tune again when it is idle";
    let mut warnings = Vec::from_iter(was_busy(&outcome).then(|| busy.to_owned()));
    match outcome.stop {
        Some(Stop::Failed(error)) => return Err(failure(error)),
        _ if outcome.tables.is_empty() => {
            return Err(invalid("no size can be tuned within the budget"));
        }
        Some(_) => warnings.push("the larger sizes could not be timed within the budget".into()),
        None => {}
    }
    if !tuned_conditions(&tuner).is_empty() {
        warnings.push(format!("this tuning will serve only under {}", tuned_conditions(&tuner)));
    }
    Ok((path, warnings))
}

fn installed_file() -> PyResult<PathBuf> {
    let missing =
        || PyOSError::new_err("there is no configuration folder: set HOME or XDG_CONFIG_HOME");
    let path = tuning::user_file().ok_or_else(missing)?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| {
            PyOSError::new_err(format!("cannot create {}: {error}", folder.display()))
        })?;
    }
    Ok(path)
}

fn named<T: FromStr<Err: Display>>(name: &str) -> PyResult<T> {
    name.parse().map_err(invalid)
}

fn unwritable(error: FileError) -> PyErr {
    PyOSError::new_err(format!("cannot write {error}"))
}

fn failure(error: TuneError) -> PyErr {
    match error {
        TuneError::Call(error) => plain(error),
        TuneError::Option { .. } => invalid(error),
        TuneError::Memory { .. } | TuneError::Allocation(_) => {
            PyMemoryError::new_err(error.to_string())
        }
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}
