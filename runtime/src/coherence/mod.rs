//! Where the replicas of a flow's data are, and the copies that follow from that.
//!
//! Data has one *owner*: the host's memory, or in a distributed flow that of one rank. Any other
//! copy of it is a *replica*, be it in a GPU's memory, on another rank, or packed for a kernel.
//! The same three rules hold for all of them:
//!
//! 1. A task that reads data where there is no valid replica has one made from one that is.
//! 2. A write leaves valid only the copy that it was made in.
//! 3. When an algorithm is [done](crate::Placement::done) with data, its value returns to its
//!    owner, and its replicas give way to others.
//!
//! For GPUs and ranks, [`Holders`] is that state for one piece of data. What differs is when the rules are applied.
//! Every rank must know where all data is without asking, so `ranks` applies them as tasks are
//! submitted. The policy picks a GPU only when a task is ready, so `devices` applies them at each
//! launch. A packed form is made by the task that first wants it (`graph::replica`), and
//! records the versions that it was made from.
//!
//! Nothing here owns a thread or reads a clock.

pub(crate) mod devices;
mod holders;
pub(crate) mod ranks;

use holders::Holders;
