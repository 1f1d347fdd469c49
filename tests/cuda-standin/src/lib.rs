//! A strict stand-in for the CUDA driver, cuBLAS, cuSOLVER and NVRTC. It is for tests, and uses no
//! GPU: `tests/with-cuda-standin COMMAND…` runs a command on it.
//!
//! It computes for real, but late, taking the streams in a seeded random order. Device addresses
//! cannot be read by the host, and fresh memory is NaN. Times come from a model, not a clock.
//!
//! What a correct program may meet (no device, no memory, a range registered twice) gives CUDA's
//! error code. Any other misuse is a *breach*, which prints `cuda-standin: breach: …` and aborts,
//! so that no fall-back can hide it. Above all, two accesses to one byte, one of them a write, must
//! be ordered by a stream, an event, or a completion that the host has seen before it queues the
//! second. That is judged when work is queued, so the verdict does not depend on the seed.
//!
//! | `CUDA_STANDIN_…` | meaning | default |
//! |---|---|---|
//! | `DEVICES` | 0 to 4 | 2 |
//! | `MEMORY` | bytes per device | 1 GiB |
//! | `SEED` | of the order in which work runs | 0 |
//! | `PEERS` | 1 if devices can reach each other, else 0 | 1 |
//! | `DRIVER_VERSION` | as `cuDriverGetVersion` gives it | 13000 |
//! | `TOOLKIT` | the CUDA of the libraries, 12 or 13; a copy that is not also the driver has 13 | 13 |
//! | `ARCHITECTURE` | of the devices | 90 |
//! | `MISCOMPUTE` | the routine that returns wrong numbers, such as `gemm` | none |
//! | `FAIL_AT` | the call that fails, from 1 | none |
//! | `IGNORE_WAIT` | the `cuStreamWaitEvent` from which on they do nothing, from 1 | none |
//!
//! A program's own streams, which are the default one and those of `cuStreamCreate`, may copy
//! pageable memory. No kernel may run on the default one.
//!
//! Tests steer it with [`standin_fail_at`] and [`standin_count`].
//!
//! # Safety
//!
//! Each `unsafe` function asks of its host pointers what NVIDIA documents for its namesake.

#![allow(unsafe_code, reason = "the crate is a C interface")]
#![allow(clippy::missing_safety_doc, reason = "stated once, above")]
#![allow(non_snake_case, clippy::too_many_arguments, reason = "the signatures are NVIDIA's")]

#[macro_use]
mod breach;

mod arguments;
mod blas;
mod call;
mod control;
mod driver;
mod handle;
mod kernels;
mod math;
mod model;
mod nvrtc;
mod settings;
mod solver;

pub use blas::*;
pub use control::*;
pub use driver::*;
pub use nvrtc::*;
pub use solver::*;

/// A context, stream, event, module, function, program or library handle.
pub type Handle = usize;
/// An address on a device.
pub type Address = u64;
/// What a call returns: 0 for success.
pub type Status = u32;
/// Where a call puts a result.
pub type Out<'a, T> = Option<&'a mut T>;
