//! Long calls, which release the interpreter and still hear Ctrl-C.

use std::cell::Cell;

use pyo3::prelude::*;
use tilework_runtime::interrupt::{Answer, interruptible};

thread_local! {
    /// What a signal's handler has raised, while the call that it interrupts winds down.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs `work` without the interpreter, unless a signal's handler raises in the meantime.
pub fn detached<R: Send>(py: Python<'_>, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    py.detach(|| interruptible(ask, work)).ok_or_else(|| RAISED.take().expect("`ask` has left it"))
}

fn ask() -> Answer {
    match Python::try_attach(|py| py.check_signals().and_then(|()| is_main_thread(py))) {
        Some(Ok(true)) => Answer::Continue,
        Some(Err(raised)) => {
            RAISED.set(Some(raised));
            Answer::Interrupt
        }
        // Only the main thread runs handlers.
        _ => Answer::Never,
    }
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    threading
        .call_method0("main_thread")?
        .getattr("ident")?
        .eq(threading.call_method0("get_ident")?)
}
