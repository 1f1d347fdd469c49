//! The granularity that was found for a named piece of a program.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Finding;
use crate::message::printable;
use crate::{Granularity, Leaf};

/// What a search found under one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TunedGrain {
    /// The name that the program gave.
    pub name: String,
    /// The cores that the search had.
    pub cores: usize,
    /// The choice.
    #[serde(flatten)]
    pub granularity: Granularity,
    /// The median time of the workload with it.
    #[serde(default)]
    pub seconds: f64,
    /// The same with the default, timed in turn.
    #[serde(default)]
    pub untuned_seconds: f64,
    /// How long the search took.
    #[serde(default)]
    pub search_seconds: f64,
    /// What fresh runs showed, for one of the library's own.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
}

/// A choice that has no times yet.
pub fn new_grain(name: &str, cores: usize, granularity: Granularity) -> TunedGrain {
    let name = name.to_owned();
    let [seconds, untuned_seconds, search_seconds] = [0.0; 3];
    TunedGrain { name, cores, granularity, seconds, untuned_seconds, search_seconds, finding: None }
}

impl TunedGrain {
    /// Reads an entry, which may be damaged or a later version's.
    pub(super) fn from_json(json: &Value) -> Result<Self, String> {
        let grain = Self::deserialize(json).map_err(|error| error.to_string());
        let refusal = |cause| format!("the grain {} is passed over: {cause}", json["name"]);
        grain.and_then(|grain| grain.validated(json)).map_err(|cause| printable(&refusal(cause)))
    }

    fn validated(self, json: &Value) -> Result<Self, String> {
        let known = serde_json::json!(self);
        let mut fields = json.as_object().into_iter().flatten();
        let unknown = fields.find(|(name, value)| !value.is_null() && known.get(name).is_none());
        match (self.granularity.cut_off.map(|cut_off| cut_off.leaf), unknown) {
            // Beside a choice, it is a later version's addition.
            (_, Some((name, _))) if self.granularity == Granularity::default() => {
                Err(format!("unknown field `{name}`"))
            }
            (Some(Leaf::Inlined(levels)), _) if !(1..=Leaf::MOST_INLINED).contains(&levels) => {
                Err(format!("`inlined` must be from 1 to {}", Leaf::MOST_INLINED))
            }
            _ if self.granularity.merge == Some(0) => Err("`merge` must be at least 1".to_owned()),
            _ => Ok(self),
        }
    }
}
