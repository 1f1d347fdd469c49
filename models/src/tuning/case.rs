//! A call that has a plan of its own: an oblong matrix, a solve, or one that a program really makes.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Finding;
use super::point::check_plan;
use crate::limits::within;
use crate::{Dimensions, Plan};

/// The plan of one size of call, which also serves those near it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The size.
    #[serde(flatten)]
    pub size: Dimensions,
    /// It serves calls up to this [distance](Dimensions::distance) away.
    pub reach: f64,
    /// The choice.
    #[serde(flatten)]
    pub plan: Plan,
    /// The tile size that the call has without tuning.
    pub untuned_nb: usize,
    /// A search's raw choice has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// The fields of later versions.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Case {
    /// That of the shapes and solves which a default tuning tries.
    pub const USUAL_REACH: f64 = 2.0;

    /// Whether its plan is any other than the default.
    #[inline]
    pub fn is_tuned(&self) -> bool {
        !self.finding.is_some_and(Finding::is_default)
    }

    /// Whether it is a call of a program's. Only the usual cases reach as far as [`Case::USUAL_REACH`].
    #[inline]
    pub fn is_recorded(&self) -> bool {
        self.reach < Self::USUAL_REACH
    }

    /// Whether it decides the plan of the calls that it reaches. A program's call on which the default has
    /// won keeps that, whatever the points say.
    #[inline]
    pub fn serves(&self) -> bool {
        self.is_tuned() || self.is_recorded() && self.finding == Some(Finding::Default)
    }

    /// Whether a call is within its reach.
    #[inline]
    pub fn reaches(&self, size: Dimensions) -> bool {
        self.size.distance(size) <= self.reach
    }

    /// The values within its reach of one of its sizes.
    pub fn around(&self, centre: usize) -> RangeInclusive<usize> {
        (centre as f64 / self.reach).ceil() as usize..=(centre as f64 * self.reach) as usize
    }

    /// Its plan for a call nearby, whose tile size without tuning is `untuned_nb`.
    pub fn plan_for(&self, size: Dimensions, untuned_nb: usize) -> Plan {
        self.plan.with_tile_size(match self.plan.tile_size {
            nb if nb == self.untuned_nb => untuned_nb,
            nb if nb >= self.size.long() => size.long(),
            nb => nb,
        })
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.size.check()?;
        within("reach", self.reach, 1.0..=4.0)?;
        within("nb", self.plan.tile_size, 1..=usize::MAX)?;
        check_plan(&self.plan)
    }
}
