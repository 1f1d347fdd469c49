//! NVIDIA's libraries, behind thin wrappers.
//!
//! Everything but `libraries` and `devices` needs them loaded, and all but `Context` needs its context to be the
//! thread's current one. A value of any of these types proves the first; `Session` sees to the
//! second. Work that is queued reads and writes memory later, so what queues it is `unsafe`.

pub mod api;
pub mod blas;
pub mod context;
pub mod custom;
pub mod devices;
mod handle;
pub mod libraries;
pub mod solver;
pub mod storage;
pub mod stream;

/// A place in a device's memory.
pub type Address = u64;
