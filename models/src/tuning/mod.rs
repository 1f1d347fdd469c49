//! The tuning file: its content, and the plans that it gives.

mod choices;
mod conditions;
mod distributions;
mod file;
mod grains;
mod interpolation;
mod table;

pub use choices::{Choices, MachineChoices, UnreadModels};
pub use conditions::Conditions;
pub use distributions::TunedDistribution;
pub use file::{Fingerprint, TuningFile};
pub use grains::TunedGrain;
pub use interpolation::Fit;
pub use table::{
    Baseline, MAX_BATCH, MAX_ORDER, MAX_TILE_SIZE, Point, Table, Trial, nearest_in_cores,
};
