//! What was found when a search's choice was set against the default.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a table has the plan that it has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Finding {
    /// Fresh runs showed the plan to be faster than the default.
    Faster(Gain),
    /// The simulator did, also on perturbed models.
    Predicted(Gain),
    /// The size is too large to be timed, and has the blocking of the largest that was.
    Inherited,
    /// No plan was shown to be faster, so this is the default.
    Default,
    /// This is the default, since the machine was busy or the time ran out.
    #[serde(other)]
    Untested,
}

/// By how much a plan is faster than the default: 0.1 is 1.1 times its rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    /// The estimate.
    pub gain: f64,
    /// How far from that it may be found again.
    pub uncertainty: f64,
    /// The pairs of runs that it comes from.
    pub pairs: usize,
    /// The least and the greatest order that they were drawn from, if they were not all of one size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizes: Option<[usize; 2]>,
}

impl Finding {
    /// The gain, if one is claimed.
    pub fn gain(self) -> Option<Gain> {
        match self {
            Self::Faster(gain) | Self::Predicted(gain) => Some(gain),
            _ => None,
        }
    }

    /// Whether the plan is the default.
    pub fn is_default(self) -> bool {
        matches!(self, Self::Default | Self::Untested)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Faster(gain) => gain.to_string(),
            Self::Predicted(gain) => format!("{gain}, predicted"),
            Self::Inherited => "inherited".to_owned(),
            Self::Default => "none".to_owned(),
            Self::Untested => "not tested".to_owned(),
        })
    }
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:+.1}% ± {:.1}", 100.0 * self.gain, 100.0 * self.uncertainty))
    }
}
