//! The searches that tune tilework, the calibration of their models, and the formula that serves
//! until they have run.
//!
//! A [`Setup`] gives a [`Tuner`], which has one search for each routine and precision. A search
//! sees only a measuring function, from a size and a plan to a time. What it chooses replaces the
//! default only once fresh runs have confirmed it.

mod auto;
mod budget;
mod calibration;
mod cluster;
mod confirm;
mod error;
mod formula;
mod grains;
mod grid;
mod measure;
mod options;
mod race;
mod search;
mod space;
mod tuner;

pub use budget::Activity;
pub use cluster::{default_distribution, tune_distribution};
pub use error::{Stop, TuneError};
pub use formula::{
    default_tile_size, gpu_tile_size, is_small, is_worth_a_gpu, is_worth_a_started_gpu,
};
pub use grains::tune_grain;
pub use options::{Options, Setup, Strategy};
pub use space::untuned_plan;
pub use tuner::{
    Outcome, Progress, Tuner, check_tuning, dropped, is_busy, tuned_conditions, tuned_machine,
    warm_start, was_busy,
};
