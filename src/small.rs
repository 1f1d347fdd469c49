//! The engines of small problems, whose plan would take longer to look up than to run.

use std::fmt;

use once_cell::race::OnceBox;
use tilework_linalg::Engine;
use tilework_models::Dimensions;

use crate::{Precision, Routine};

const ORDERS: usize = 257;

pub(crate) struct SmallEngines(Box<[OnceBox<Engine>]>);

impl SmallEngines {
    /// Where a call's engine is kept, if it is small. Oblong matrices have their own.
    #[inline]
    pub fn place(
        &self,
        routine: Routine,
        precision: Precision,
        size: Dimensions,
    ) -> Option<&OnceBox<Engine>> {
        let kind = routine as usize * Precision::ALL.len() + precision as usize;
        let (n, is_oblong) = (size.order(), usize::from(size.is_oblong()));
        (n < ORDERS).then(|| &self.0[(2 * kind + is_oblong) * ORDERS + n])
    }
}

impl Default for SmallEngines {
    fn default() -> Self {
        let count = 2 * Routine::ALL.len() * Precision::ALL.len() * ORDERS;
        Self((0..count).map(|_| OnceBox::new()).collect())
    }
}

impl fmt::Debug for SmallEngines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SmallEngines").finish_non_exhaustive()
    }
}
