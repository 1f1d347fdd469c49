//! The tile algorithms and factor objects of tilework.
//!
//! An algorithm submits the tasks of `tasks` on the tiles of `tiles`. An [`Engine`] runs it by a
//! plan that it is handed: nothing here reads a file or the environment.

mod batch;
pub mod blas;
mod checks;
mod cholesky;
mod element;
mod engine;
mod error;
mod factors;
mod grains;
pub mod lapack;
mod least_squares;
mod lu;
mod mixed;
mod panel;
mod qr;
mod rehearsal;
#[cfg(feature = "serde")]
pub mod saved;
pub mod spread;
mod tasks;
mod tiles;
mod transposition;
mod verdict;

pub use batch::{Job, batch};
pub use cholesky::{Cholesky, PivotedCholesky};
pub use element::Element;
pub use engine::{Engine, Equipment};
pub use error::{Error, Place};
pub use factors::{Determinant, TiledFactor};
pub use grains::{Grains, OwnGrain};
pub use least_squares::LeastSquares;
pub use lu::Lu;
pub use mixed::{Double, Refined, Structure, System};
pub use qr::Qr;
pub use rehearsal::{Call, Staging};
pub use tiles::{Graph, Tiles, TilesMut};
