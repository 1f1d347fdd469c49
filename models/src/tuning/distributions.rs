//! The distribution that was found for a call on a cluster.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::printable;
use crate::{Distribution, Precision, Routine};

/// What a search found for one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TunedDistribution {
    /// The call's routine.
    pub routine: Routine,
    /// Its precision.
    pub precision: Precision,
    /// The order of its matrix.
    pub n: usize,
    /// The choice.
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Its simulated rate.
    #[serde(default)]
    pub gflops: f64,
}

impl TunedDistribution {
    /// A choice, and its rate.
    pub fn new(
        routine: Routine,
        precision: Precision,
        n: usize,
        choice: (Distribution, f64),
    ) -> Self {
        Self { routine, precision, n, distribution: choice.0, gflops: choice.1 }
    }

    /// The calls that it is for.
    pub fn key(&self) -> (Routine, Precision, usize) {
        (self.routine, self.precision, self.distribution.grid.ranks())
    }

    /// Reads an entry, which may be damaged or a later version's.
    pub(super) fn from_json(json: &Value) -> Result<Self, String> {
        let refusal = |cause: String| printable(&format!("a distribution is passed over: {cause}"));
        let tuned = Self::deserialize(json).map_err(|error| refusal(error.to_string()))?;
        if (1..=Distribution::MAX_TILE_SIZE).contains(&tuned.distribution.tile_size) {
            return Ok(tuned);
        }
        Err(refusal(format!("`nb` must be from 1 to {}", Distribution::MAX_TILE_SIZE)))
    }
}
