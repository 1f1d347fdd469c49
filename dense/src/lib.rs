//! Scalars, strided views and the owned [`Matrix`] of tilework.

mod cyclic;
#[allow(unsafe_code)]
mod foreign;
#[allow(unsafe_code)]
pub mod fork;
mod layout;
mod matrix;
pub mod memory;
mod operand;
mod options;
#[allow(unsafe_code)]
mod pages;
mod scalar;
mod storage;
#[allow(unsafe_code)]
mod view;

pub use cyclic::Cyclic;
pub use layout::{Layout, LayoutError};
pub use matrix::Matrix;
pub use memory::AllocationError;
pub use operand::{Op, Triangular};
pub use options::{Diagonal, Side, Triangle};
pub use scalar::{Real, Scalar, c32, c64};
pub use storage::{AsMatrix, AsMatrixMut};
pub use view::{MatrixMut, MatrixRef};
