//! Replicas in the memories of GPUs.
//!
//! A [`DeviceDirectory`] is the state of all of a flow's data, and a [`Driver`] makes one device's
//! next move whenever it is asked to.
//!
//! A task on a device counts as finished once it is *launched*, so the graph releases its
//! successors at once. The directory remembers what is not yet *complete*. A kernel on the same
//! device is told to follow those operations; everything else waits here until they are over.

mod costs;
mod directory;
#[allow(unsafe_code)]
mod driver;
mod memory;

pub(crate) use costs::Route;
pub(crate) use directory::DeviceDirectory;
pub(crate) use driver::{Client, DeviceTask, Driver};
