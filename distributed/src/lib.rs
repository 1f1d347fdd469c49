//! Cholesky, LU and QR of matrices that are distributed over MPI ranks. It needs the feature `mpi`.
//!
//! ```no_run
//! # #[cfg(feature = "mpi")]
//! # fn main() -> Result<(), tilework_distributed::Error> {
//! use tilework::{Precision, Routine};
//! use tilework_distributed::{DistributedMatrix, World, cholesky};
//!
//! let (world, n) = (World::start()?, 10_000);
//! let distribution = world.distribution(Routine::Cholesky, Precision::F64, n)?;
//! let mut a = DistributedMatrix::from_fn(&world, distribution, n, n, |i, j| (i.min(j) + 1) as f64)?;
//! let mut b = DistributedMatrix::from_fn(&world, distribution, n, 1, |_, _| 1.0)?;
//! cholesky(&mut a)?.solve_in_place(&mut b)?;
//! assert_eq!(b.gather()?[(0, 0)], 1.0);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "mpi"))]
//! # fn main() {}
//! ```
//!
//! Whatever returns a `Result` is *collective*: all ranks call it, in the same order, and all get the
//! same error.

#![cfg(feature = "mpi")]

mod error;
mod factor;
mod matrix;
mod team;
#[allow(unsafe_code)]
mod transport;
mod world;

pub use error::Error;
pub use factor::{Factor, cholesky, factor, lu, qr};
pub use matrix::DistributedMatrix;
pub use mpi;
pub use tilework::cluster::{Distribution, Grid};
pub use world::World;
