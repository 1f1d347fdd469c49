//! Which plan a call gets and why, and the tuning of your own tasks.

mod grains;
pub(crate) mod tuner;

pub use grains::{grain, tune};
pub use tilework_autotune::{Options, Outcome, Progress, Stop, Strategy, TuneError, Tuner};
pub use tilework_models::tuning::{Point, Source, Table, TunedGrain};
pub use tilework_models::{FileError, FileProblem};
use tilework_models::{Precision, Routine};
pub use tuner::tuner;

use crate::Context;
pub use crate::planning::Choice;
pub use crate::planning::places::user_file;

/// The tile size that a call of `routine` uses on an `f64` matrix of order `n`.
///
/// [`Context::plan`] tells the whole plan, in any precision, and where it comes from.
///
/// ```
/// let nb = tilework::tuning::tile_size(tilework::Routine::Cholesky, 3000);
/// assert!(nb >= 1);
/// ```
pub fn tile_size(routine: Routine, n: usize) -> usize {
    let tile_size = |context: &Context| context.plan(routine, Precision::F64, n).plan.tile_size;
    // A bad setting is reported by the calls that would use the answer.
    Context::shared().map_or_else(|_| tile_size(&Context::new(Default::default())), tile_size)
}
