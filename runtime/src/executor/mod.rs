//! The threaded executor: a pool of threads that run the tasks of many flows.
//!
//! Worker 0 of a flow is its caller. Pool thread `i` *attaches* to a flow as worker `i` while it
//! looks for or runs a task there. Otherwise that worker is *detached*: it has a queue and no thread.
//!
//! # Why a flow always finishes
//!
//! Only the caller is needed. When idle, with no thread attached, it asks the policy for work in the
//! name of every worker. So it can finish alone, and a lost wake-up of a pool thread costs time and
//! nothing else. The caller sleeps only after it has announced that it will, and then found some thread
//! attached and no task for itself. A pool thread wakes it as it detaches, as it reports finished tasks,
//! and when no other thread can be woken for a task. Both sides write, fence, then read what the other
//! wrote, so at least one sees the other: either the caller finds the change and stays up, or the thread
//! finds the announcement and wakes it.

#[allow(unsafe_code)]
mod copiers;
#[allow(unsafe_code)]
mod devices;
#[allow(unsafe_code)]
mod execution;
#[allow(unsafe_code)]
mod forks;
mod host;
mod idle;
#[allow(unsafe_code)]
mod offload;
mod pinning;
mod pool;
mod sleep;
mod waits;

pub(crate) use devices::Devices;
pub(crate) use execution::Execution;
pub use forks::{has_company, is_work_wanted, join};
pub(crate) use host::Host;
pub(crate) use pool::{Pool, Pools};
pub(crate) use waits::Waits;
