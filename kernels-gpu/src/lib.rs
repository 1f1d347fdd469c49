//! The CUDA device of tilework, and its tile kernels.
//!
//! Nothing is linked: [`Gpus::survey`] finds the libraries when it is first called. A flow
//! [leases](lease()) GPUs, and gives them tasks that carry a [`Kernel`].

#[allow(unsafe_code)]
mod cuda;
#[allow(unsafe_code)]
mod device;
mod error;
mod fork;
mod gpu;
mod kernel;
mod lease;
mod memory;
#[allow(unsafe_code)]
mod pinned;
#[allow(unsafe_code)]
mod routines;
mod search;
mod session;
mod survey;
#[allow(unsafe_code)]
mod transfers;

pub use cuda::custom::compile;
pub use cuda::libraries::Library;
pub use error::GpuError;
pub use gpu::{Gpu, LeaseGuard, nominal_rate};
pub use kernel::{Column, Failure, Kernel, Operation, StoredTile};
pub use lease::{Leased, lease};
pub use pinned::PinnedMatrix;
pub use search::Search;
pub use survey::{Gpus, Survey};
