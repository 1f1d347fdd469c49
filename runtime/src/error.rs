//! Why a flow did not finish.

use std::any::Any;

use tilework_dense::AllocationError;

/// The error of a task that fails.
pub type TaskError = Box<dyn std::error::Error + Send + Sync>;

/// The first failure in a flow. It cancels the tasks that have not started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FlowError {
    /// A task returned an error.
    #[error("task `{kernel}` failed: {source}")]
    #[non_exhaustive]
    Task {
        /// The task's kernel.
        kernel: &'static str,
        /// What it returned.
        source: TaskError,
    },
    /// A task panicked.
    #[error("task `{kernel}` panicked: {message}")]
    #[non_exhaustive]
    Panic {
        /// The task's kernel.
        kernel: &'static str,
        /// The panic's message.
        message: String,
    },
    /// A task lists data that it writes a second time.
    #[error("task `{kernel}` lists data that it writes more than once; one write also reads")]
    #[non_exhaustive]
    AliasedAccess {
        /// The task's kernel.
        kernel: &'static str,
    },
    /// The policy panicked, kept a ready task from every worker, or gave out another flow's.
    #[error("the scheduling policy failed: {cause}")]
    #[non_exhaustive]
    Policy {
        /// What it did.
        cause: String,
    },
    /// A device, such as a GPU, could not go on.
    #[error("device {number} failed: {source}")]
    #[non_exhaustive]
    Device {
        /// Which device.
        number: usize,
        /// What it reported.
        source: TaskError,
    },
    /// [`Flow::cancel`](crate::Flow::cancel) was called.
    #[error("the flow was cancelled")]
    Cancelled,
}

/// The text of a panic.
pub(crate) fn panic_message(payload: Box<dyn Any + Send>) -> String {
    let literal = payload.downcast_ref::<&str>().copied();
    let text = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let text = text.unwrap_or("(no message)").to_owned();
    discard(payload);
    text
}

/// Drops a user's value on a worker, which must not unwind even if the destructor does.
pub(crate) fn discard<T>(value: T) {
    std::mem::forget(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| drop(value))));
}

/// The failure of one part of a task, which the flow reports in place of the task's.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct OfPart(FlowError);

/// Runs one of the parts that a task is made of, so that a failure has the part's name.
pub fn run_part(
    kernel: &'static str,
    part: impl FnOnce() -> Result<(), TaskError>,
) -> Result<(), TaskError> {
    let error = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(part)) {
        Ok(Ok(())) => return Ok(()),
        Ok(Err(source)) => task_failure(kernel, source),
        Err(panic) => task_panic(kernel, panic),
    };
    Err(Box::new(OfPart(error)))
}

pub(crate) fn task_failure(kernel: &'static str, source: TaskError) -> FlowError {
    source
        .downcast()
        .map_or_else(|source| FlowError::Task { kernel, source }, |it: Box<OfPart>| it.0)
}

/// A kernel that gives up for want of memory has failed, and is not at fault.
pub(crate) fn task_panic(kernel: &'static str, payload: Box<dyn Any + Send>) -> FlowError {
    match payload.downcast::<AllocationError>() {
        Ok(source) => FlowError::Task { kernel, source },
        Err(panic) => FlowError::Panic { kernel, message: panic_message(panic) },
    }
}
