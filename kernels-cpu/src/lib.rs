//! The single-threaded tile kernels of tilework.
//!
//! A [`KernelChoice`] names a set that this processor can run, and gives its [`Kernels`].

mod band;
pub mod bunch_kaufman;
mod choice;
mod fallback;
mod householder;
mod kernels;
#[cfg(feature = "openblas")]
#[allow(unsafe_code)]
mod openblas;
mod packed;
mod parameters;
#[allow(unsafe_code)]
mod prefetch;
mod reductions;
mod scratch;
pub mod secular;
mod small;
#[allow(unsafe_code)]
mod streaming;
mod strides;
mod summation;
mod vector;

pub use choice::{HasKernels, KernelChoice, KernelChoiceError};
pub use householder::{householder, reflector};
pub use kernels::{Breakdown, Join, Kernels, NARROW, Operand, Order, Product};
pub use packed::PackedMatrix;
pub use parameters::Parameters;
pub use prefetch::{claim_line, prefetch_far};
pub use reductions::{ReductionKernels, Sweeps, Term, WIDEST_BAND, sweep_start};
pub use scratch::{LINE, with_matrix, with_scratch};
pub use small::{SmallKernels, is_small_for_q, is_small_for_qr};
pub use streaming::Stores;
pub use strides::{column, with_columns};
pub use summation::{CompensatedSum, PRODUCT_TERMS};
