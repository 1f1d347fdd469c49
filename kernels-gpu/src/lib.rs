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
#[allow(unsafe_code)]
mod lanes;
mod lease;
#[allow(unsafe_code)]
pub mod matrix;
mod memory;
#[allow(unsafe_code)]
pub mod passes;
#[allow(unsafe_code)]
mod pinned;
#[allow(unsafe_code)]
mod routines;
mod search;
pub mod self_test;
mod session;
mod survey;
#[allow(unsafe_code)]
mod transfers;
mod turn;

pub use cudarc;

pub use cuda::custom::compile;
pub use cuda::libraries::Library;
pub use error::GpuError;
pub use gpu::{Gpu, nominal_rates};
pub use kernel::{Column, Failure, Kernel, Operation, StoredTile};
pub use lease::{Leased, lease};
pub use matrix::{GpuMatrix, GpuView};
pub use pinned::PinnedMatrix;
pub use search::{Search, use_python_path};
pub use survey::{Gpus, Survey};
pub use turn::LeaseGuard;
