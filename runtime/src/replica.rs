//! Copies of data in another form, such as packed for a kernel, which tasks share.
//!
//! They come from a bounded pool. A task that gets none does without, or makes its own.

pub use crate::graph::{PackedAs, publish, shared};
