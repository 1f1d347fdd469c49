//! What the bindings are built on. It is no part of the public surface, and any release may change it.

pub use tilework_dense::memory::check_room;
pub use tilework_linalg::lapack::*;
pub use tilework_linalg::{Engine, Job, batch};
pub use tilework_runtime::interrupt::{Answer, checkpoint, interruptible};

use crate::{Context, Error, Precision, Routine};

/// The engine that `routine` would have for a matrix of this shape.
#[inline]
pub fn engine(
    context: &Context,
    routine: Routine,
    precision: Precision,
    [rows, cols]: [usize; 2],
) -> Result<Engine, Error> {
    context.engine(routine, precision, Routine::square_order(rows, cols))
}

/// A context that has the installed tuning, and no setting from the environment.
pub fn context_without_settings() -> Context {
    Context::new(Default::default())
}
