//! What our own programs are built on. It is no part of the public surface, and any release may
//! change it.

pub use tilework_autotune::Activity;
pub use tilework_models::output;
pub use tilework_models::tuning::{Conditions, Fingerprint, Trial, TunedDistribution, TuningFile};
pub use tilework_runtime::{Machine, available_memory};

pub use crate::tuning::environment::files as tuning_files;
pub use crate::tuning::places::FILE_NAME as TUNING_FILE_NAME;
