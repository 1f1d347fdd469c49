//! Other crates' matrices as views, and our [`Matrix`](crate::Matrix) as theirs.
//!
//! Each of those crates promises of its matrices what a view needs: that the entries lie in one
//! allocation, and that those of a mutable one are distinct and borrowed exclusively.

#[cfg(feature = "faer")]
mod faer;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
