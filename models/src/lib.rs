//! Plain data of tilework and arithmetic on it: plans, kernel timings, platforms, the tuning table,
//! and their files.

mod distribution;
pub mod draft;
mod fingerprint;
mod grain;
mod history;
mod layout;
mod limits;
mod message;
pub mod output;
mod plan;
pub mod platform;
mod store;
pub mod tuning;

pub use distribution::{Distribution, Grid, NotAGrid};
pub use grain::{Axis, CutOff, Fusion, Granularity, Leaf, Stage, Threshold};
pub use history::{DeviceKind, History, KernelKey, Shape};
pub use layout::rounded;
pub use plan::{Plan, Precision, Routine, UnknownName};
pub use store::{FileError, FileProblem, MAX_FILE_BYTES};
