//! Matrices cut into tiles, as data of a flow.

mod access;
mod graph;
mod grid;
#[allow(unsafe_code)]
mod movable;
#[allow(unsafe_code)]
mod run;
mod shares;

pub(crate) use access::{Entries, In, Out, Tile};
pub use graph::Graph;
pub(crate) use graph::Tiling;
pub use grid::{Tiles, TilesMut};
pub(crate) use movable::{SwapList, copy_columns};
pub(crate) use run::{RunIn, RunOut, joined, joined_mut, whole, with_joined};
pub(crate) use shares::Owners;
