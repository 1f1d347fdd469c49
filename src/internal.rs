//! What our own programs are built on. It is no part of the public surface, and any release may
//! change it.

pub use tilework_autotune::{Activity, Setup, warm_start};
pub use tilework_models::output;
pub use tilework_models::tuning::{
    Fingerprint, PointRecord, SearchRecord, Trial, TunedDistribution, TuningFile, have_same_key,
    size_limit,
};
pub use tilework_runtime::{Machine, available_memory};

pub use crate::tuning::places::{FILE_NAME as TUNING_FILE_NAME, tuning_files};
