//! The part of a plan whose best values differ from one processor to the next.

use serde::{Deserialize, Serialize};

use crate::limits::within;

/// How work on cores is cut and packed. A field that is absent has a default for this processor.
///
/// `depth` and `task_rows` order sums, so a call with an explicit tile size ignores them. The others
/// change no bit of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Blocking {
    /// The terms of a product that are summed in registers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<usize>,
    /// The rows of one update of LU or QR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_rows: Option<usize>,
    /// The size of the cache that a core's blocks are cut for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_bytes: Option<usize>,
    /// Up to so many rows of a product, its right operand is read where it lies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unpacked_rows: Option<usize>,
    /// Whether packed tiles that other cores will read are written past the caches.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub streams: Option<bool>,
    /// The multiply-adds of `f64` from which work that is not cut into tiles is shared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub least_shared: Option<usize>,
}

impl Blocking {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let limits = [
            ("depth", self.depth, 64..=1024),
            ("task_rows", self.task_rows, 1..=1 << 14),
            ("cache_bytes", self.cache_bytes, 1 << 15..=1 << 26),
        ];
        limits.into_iter().try_for_each(|(name, value, range)| {
            value.map_or(Ok(()), |value| within(name, value, range))
        })
    }
}
