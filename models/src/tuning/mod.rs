//! The tuning file: its content, and the plans that it gives.
//!
//! `tilework` shows [`Table`] and [`Point`] to its users. So what only our own crates may do with
//! them is in free functions, and in [`SearchRecord`] and [`PointRecord`].

mod case;
mod conditions;
mod distributions;
mod entry;
mod file;
mod finding;
mod grains;
mod lookup;
mod point;
mod table;

pub use crate::fingerprint::Fingerprint;
pub use crate::limits::{MAX_BATCH, MAX_ORDER, MAX_TILE_SIZE};
pub use case::Case;
pub use conditions::Conditions;
pub use distributions::TunedDistribution;
pub use entry::{LazyPlatform, MachineEntry, read_entries};
pub use file::TuningFile;
pub use finding::{Finding, Gain};
pub use grains::{TunedGrain, new_grain};
pub use lookup::{Source, case_for, is_confirmed, look_up, nearest_in_cores, plan_for, size_limit};
pub use point::{Baseline, Point, PointRecord, Trial, is_one_tile, new_point};
pub use table::{SearchRecord, Table, have_same_key, new_table};
