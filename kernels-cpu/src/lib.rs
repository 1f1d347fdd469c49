//! The single-threaded tile kernels of tilework.
//!
//! A [`KernelChoice`] names a set that this processor can run, and gives its [`Kernels`].

#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod band;
mod choice;
#[allow(unsafe_code)]
mod faer;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod kernels;
mod level1;
mod narrow;
#[cfg(feature = "openblas")]
#[allow(unsafe_code)]
mod openblas;
mod plain;
mod scratch;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
#[allow(unsafe_code)]
mod sharing;
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
mod strides;
mod summation;
#[cfg(target_arch = "x86_64")]
mod vector;

pub use choice::{HasKernels, KernelChoice, KernelChoiceError};
pub use kernels::{Breakdown, Kernels, Operand, Product};
pub use narrow::{NARROW, householder};
pub use scratch::with_scratch;
pub use sharing::claim_line;
pub use strides::{column, with_columns, with_matrix};
pub use summation::CompensatedSum;
