//! Programs whose task size is tuned: recursions, chains of loops, and graphs of small tasks.
//! `tilework::runtime` exports what users need of this, and `docs/granularity.md` introduces it.

mod chain;
mod coarsening;
mod grain;
mod identity;
mod recursion;

pub use chain::{
    Array, ArrayMut, Block, Chain, ChainError, Dependences, Input, Operands, Output, Part,
};
pub use coarsening::{MergeError, TaskGraph, TaskId};
pub use grain::{Grain, Usage, in_flow, on_trial, usage};
pub use recursion::{Recurse, Recursion};
pub use tilework_models::{Axis, CutOff, Fusion, Granularity, Leaf, Stage, Threshold};
