//! The tile algorithms of tilework, and what is done with their factors.
//!
//! A routine is a folder with a [`Description`]. Its algorithm submits the tasks of `tasks` on the
//! tiles of `tiles`. An [`Engine`] runs it by a plan that it is handed: nothing here reads a file or
//! the environment.

mod batch;
pub mod blas;
mod checks;
pub mod cholesky;
mod decomposition;
mod description;
pub mod distributed;
pub mod eigh;
mod element;
mod engine;
mod error;
mod factors;
mod grains;
pub mod lapack;
pub mod ldl;
pub mod least_squares;
pub mod lu;
pub mod mixed;
mod operators;
mod panel;
pub mod qr;
pub mod resident;
#[cfg(feature = "serde")]
pub mod saved;
mod self_test;
mod simulation;
mod spectral;
pub mod svd;
mod symmetry;
mod tasks;
mod tiles;
mod transposition;
mod unit;
mod verdict;

pub use batch::{Job, batch};
pub use decomposition::Decomposition;
pub use description::{Description, Input, TileRule};
pub use element::Element;
pub use engine::{Engine, Observer, Recorder, Resources, is_thin};
pub use error::{Error, Place, gpu_error};
pub use factors::{Determinant, Factorisation, Factors, Form, Kept, Kind, TiledFactor, triangle};
pub use grains::{Grains, OwnGrain};
pub use operators::Operators;
pub use self_test::verify_gpu;
pub use simulation::{Call, ClusterSimulation, SimulatedPlan};
pub use symmetry::{Inertia, Symmetry};
pub use tiles::{Graph, Tiles, TilesMut};
pub use verdict::{Refusal, Trust};

/// A list with an item for each row or column, which for a small matrix takes no allocation.
pub type Short<T> = smallvec::SmallVec<[T; 64]>;

/// Every routine, in the order of `Routine::ALL`.
pub const DESCRIPTIONS: &[&Description] = &[
    &cholesky::ROUTINE,
    &lu::ROUTINE,
    &qr::ROUTINE,
    &ldl::ROUTINE,
    &qr::pivoted::ROUTINE,
    &eigh::ROUTINE,
    &svd::ROUTINE,
];
