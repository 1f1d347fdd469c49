//! Plain data of tilework and arithmetic on it: plans, kernel timings, platforms, the tuning table,
//! and their files.

mod blocking;
mod dimensions;
mod distribution;
mod fingerprint;
mod grain;
mod history;
mod layout;
mod limits;
mod message;
pub mod output;
mod plan;
pub mod platform;
pub mod record;
mod sharing;
mod store;
pub mod temporary;
pub mod tuning;

pub use blocking::Blocking;
pub use dimensions::Dimensions;
pub use distribution::{Distribution, Grid, NotAGrid, first_tile, grids, tile_owner};
pub use grain::{Axis, CutOff, Fusion, Granularity, Leaf, Stage, Threshold};
pub use history::{DeviceKind, History, KernelKey, Shape};
pub use layout::rounded;
pub use plan::{
    BEST_KERNELS, Plan, Precision, Routine, UnknownName, choose_by_name, flop_weight, pick_gpus,
    square_order,
};
pub use store::{FileError, FileProblem, MAX_FILE_BYTES};
