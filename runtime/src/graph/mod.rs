//! The live task graph: data, the order of accesses to it, and the tasks in flight.
//!
//! This is the runtime's unsafe core. It rests on three facts.
//!
//! 1. An [`Arena`] owns every cell and slot, at a fixed address, and is dropped only when no task
//!    runs or can start. Handles cannot outlive it, or reach another flow, because of their brand.
//! 2. A task becomes [`Ready`] once, when every earlier access that conflicts with one of its own
//!    has finished. The cell's lock and the task's counter order those accesses before its body.
//! 3. A `Ready` cannot be copied or forged, and is followed only by the flow that made it.

mod access;
mod body;
mod cell;
mod merge;
mod pool;
mod replica;
mod slot;
mod task;

pub(crate) use access::Brand;
pub use access::{Accesses, Data, Mut, Read, Ref, Write, publish, shared};
pub(crate) use body::Body;
pub use cell::Mode;
pub(crate) use cell::{Links, Use, Uses};
pub(crate) use pool::{Region, ReplicaPool, set_domain};
pub use replica::PackedAs;
pub use slot::Ready;
pub(crate) use slot::{Arena, FlowId, Latch, Vacant};
pub use task::{Description, Task, uses, with_kernel};
