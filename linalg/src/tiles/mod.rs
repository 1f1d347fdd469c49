//! Matrices cut into tiles, and the graph of tasks that works on them.

mod access;
mod graph;
mod grid;
mod launch;
#[allow(unsafe_code)]
mod movable;
#[allow(unsafe_code)]
mod range;
mod step;
mod task;

pub(crate) use access::{Entries, In, Out, Tile};
pub use graph::{Graph, Share};
pub(crate) use graph::{Owners, Terms};
pub(crate) use grid::ARITY;
pub use grid::{Tiles, TilesMut};
pub(crate) use launch::Launch;
pub(crate) use movable::{SwapList, Swaps, copy_columns};
pub(crate) use range::{
    RangeIn, RangeOut, Rows, joined, joined_mut, whole, whole_mut, with_joined,
};
pub(crate) use step::{Step, Sweep};
pub(crate) use task::{ForDevice, TileTask, described, volume};
