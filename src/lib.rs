//! Dense matrix factorisations as graphs of tile tasks, tuned at install time.
//!
//! ```
//! let n = 300;
//! let mut a = tilework::Matrix::<f64>::from_fn(n, n, |i, j| (i.min(j) + 1) as f64);
//! let factor = tilework::cholesky(&mut a)?;
//! let x = factor.solve(vec![1.0; n])?;
//! assert_eq!((x[(0, 0)], x[(1, 0)], factor.log_det()), (1.0, 0.0, 0.0));
//! assert_eq!(a[(n - 1, 0)], 1.0);
//! # Ok::<(), tilework::Error>(())
//! ```
//!
//! The functions here share one pool of workers, and follow the tuning that `install-tune` has
//! installed. A [`Context`] has a pool and settings of its own. [`runtime`] runs your own tasks.
//!
//! What these pages show keeps working in every later release. Items that they hide, and the
//! `tilework-*` crates under this one, do not.
//!
//! A debug build runs the kernels a hundred times slower, unless your `Cargo.toml` says:
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 3
//! debug-assertions = false
//! ```

pub mod cluster;
mod context;
pub mod gpu;
#[doc(hidden)]
pub mod internal;
mod planning;
mod record;
mod routines;
pub mod runtime;
mod settings;
mod simulation;
mod small;
mod trace;
pub mod tuning;

pub use context::{Context, ContextBuilder};
pub use routines::*;
pub use simulation::SimulatedContext;
pub use tilework_dense::{
    AllocationError, AsMatrix, AsMatrixMut, Diagonal, Layout, LayoutError, Matrix, MatrixMut,
    MatrixRef, Op, Real, Scalar, Side, Triangle, Triangular, c32, c64,
};
pub use tilework_linalg::least_squares::LeastSquares;
pub use tilework_linalg::mixed::{Double, Refined};
pub use tilework_linalg::{
    Determinant, Element, Error, Graph, Place, TiledFactor, Tiles, TilesMut,
};
pub use tilework_models::platform::PlatformModel;
pub use tilework_models::{Blocking, Plan, Precision, Routine, UnknownName};
pub use tilework_runtime::Simulation;

/// Runs the examples of the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/library.md")]
#[doc = include_str!("../docs/accuracy.md")]
#[doc = include_str!("../docs/spectra.md")]
#[doc = include_str!("../docs/gpu.md")]
#[doc = include_str!("../docs/architecture.md")]
#[doc = include_str!("../docs/granularity.md")]
#[doc = include_str!("../docs/switching-rust.md")]
struct Manual;
