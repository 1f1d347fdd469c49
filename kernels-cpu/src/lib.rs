//! The single-threaded tile kernels of tilework.
//!
//! A [`KernelChoice`] names a set that this processor can run, and gives its [`Kernels`].

mod band;
mod choice;
mod kernels;
mod level1;
mod narrow;
#[cfg(feature = "openblas")]
#[allow(unsafe_code)]
mod openblas;
mod plain;
mod scratch;
#[allow(unsafe_code)]
mod sharing;
mod strides;
mod summation;
mod vector;

pub use choice::{HasKernels, KernelChoice, KernelChoiceError};
pub use kernels::{Breakdown, Kernels, Operand, Product};
pub use narrow::{NARROW, householder};
pub use scratch::with_scratch;
pub use sharing::claim_line;
pub use strides::{column, with_columns, with_matrix};
pub use summation::CompensatedSum;
