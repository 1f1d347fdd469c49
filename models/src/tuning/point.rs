//! What a table has for one size: the plan that was chosen, and those that were tried.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Finding;
use crate::Plan;
use crate::limits::{MAX_BATCH, MAX_CORES, MAX_GPUS, MAX_ORDER, MAX_TILE_SIZE, within};

/// The plan chosen for one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// The order of the matrix.
    pub n: usize,
    /// The choice.
    #[serde(flatten)]
    pub plan: Plan,
    /// Its median rate.
    #[serde(default)]
    pub gflops: f64,
    /// Whether its rates are the simulator's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    #[serde(flatten)]
    record: PointRecord,
}

/// The rest of what a file says of a [`Point`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PointRecord {
    /// The best rate on every device under the usual policy, if subsets were searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub every_device: Option<f64>,
    /// The untuned default, timed in turn with the candidates.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untuned: Option<Baseline>,
    /// A search's raw choice has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
    /// Set if this size was not measured: the smaller size whose plan and rate these are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried_from: Option<usize>,
    /// Whether the search ended here, short of the sizes whose plan suits all larger ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_short: bool,
    /// The fields of later versions.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// What a size gets without tuning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// The default tile size.
    pub nb: usize,
    /// Its median rate.
    pub gflops: f64,
}

/// One plan, timed at one size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The order of the matrix.
    pub n: usize,
    /// The plan.
    #[serde(flatten)]
    pub plan: Plan,
    /// Its median rate.
    #[serde(default)]
    pub gflops: f64,
    /// The median time of one call.
    #[serde(default)]
    pub seconds: f64,
    /// Whether that time is the simulator's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub simulated: bool,
    /// What the simulator gave for a plan that was then run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated_seconds: Option<f64>,
    /// The fields of later versions.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// The point that a trial has won.
pub fn new_point(Trial { n, plan, gflops, simulated, .. }: Trial, record: PointRecord) -> Point {
    Point { n, plan, gflops, simulated, record }
}

/// Whether the plan takes the matrix whole, so that its `nb` says nothing about tiles.
pub fn is_one_tile(point: &Point) -> bool {
    point.plan.tile_size >= point.n
}

/// Checks all of a plan but its tile size.
pub(super) fn check_plan(Plan { batch, cores, gpus, blocking, .. }: &Plan) -> Result<(), String> {
    within("batch", *batch, 1..=MAX_BATCH)?;
    blocking.check()?;
    within("cores", gpus.len().max(*cores), 1..=MAX_CORES)?;
    within("the number of GPUs", gpus.len(), 0..=MAX_GPUS)
}

impl Point {
    /// Whether it was set against the default, and has that one's tile size.
    pub(super) fn follows_formula(&self) -> bool {
        let PointRecord { finding, untuned, .. } = self.record;
        finding.is_some() && untuned.is_some_and(|untuned| untuned.nb == self.plan.tile_size)
    }

    /// Whether it has a finding, and real runs behind it.
    pub(super) fn is_confirmed(&self) -> bool {
        self.record.finding.is_some() && !self.simulated
    }

    pub(super) fn is_untested(&self) -> bool {
        self.record.finding == Some(Finding::Untested)
    }

    pub(super) fn check(&self) -> Result<(), String> {
        within("n", self.n, 1..=MAX_ORDER)?;
        within("nb", self.plan.tile_size, 1..=MAX_TILE_SIZE)?;
        check_plan(&self.plan)?;
        let PointRecord { every_device, untuned, .. } = self.record;
        let rates = [Some(self.gflops), every_device, untuned.map(|it| it.gflops)];
        match rates.into_iter().flatten().find(|rate| !(0.0..f64::INFINITY).contains(rate)) {
            Some(rate) => Err(format!("a rate is {rate}, and must be finite and not negative")),
            None => Ok(()),
        }
    }
}

impl PointRecord {
    /// That of a point.
    pub fn of(point: &Point) -> &Self {
        &point.record
    }

    /// The same, to be changed.
    pub fn of_mut(point: &mut Point) -> &mut Self {
        &mut point.record
    }
}
