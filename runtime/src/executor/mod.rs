//! The threaded executor: a pool of threads that run the tasks of many flows.
//!
//! A flow has one *seat* for each of its workers. Seat 0 is the caller's. Pool thread `i` takes
//! seat `i` of a flow while it looks for or runs a task there, and otherwise leaves it vacant.
//!
//! # Why a flow always finishes
//!
//! Only the caller is needed. When idle it asks the policy for work in the name of every vacant
//! seat, so it can finish alone, and a lost wake-up of a pool thread costs time and nothing else.
//! The caller sleeps only after it has announced that it will, and then found some seat taken and
//! no task for itself. A pool thread wakes it after each task, and on leaving its seat. Both sides
//! write, fence, then read what the other wrote, so at least one sees the other: either the caller
//! finds the change and stays up, or the thread finds the announcement and wakes it.

mod bed;
#[allow(unsafe_code)]
mod devices;
#[allow(unsafe_code)]
mod execution;
#[allow(unsafe_code)]
mod forks;
mod host;
#[allow(unsafe_code)]
mod offload;
mod placement;
mod pool;

pub(crate) use devices::{Leased, Value};
pub(crate) use execution::Execution;
pub use forks::join;
pub(crate) use forks::{has_company, is_work_wanted};
pub(crate) use host::{Host, Models};
pub(crate) use pool::{Pool, Pools};
