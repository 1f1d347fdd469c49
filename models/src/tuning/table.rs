//! The tuned plans of one routine in one precision.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Conditions;
use crate::platform::Specification;
use crate::{Plan, Precision, Routine};

/// The largest order that a table may name.
pub const MAX_ORDER: usize = 1 << 24;
/// The largest tile size that a table may name.
pub const MAX_TILE_SIZE: usize = 1 << 16;
/// The most updates that a plan may merge into one task.
pub const MAX_BATCH: usize = 128;
const MAX_CORES: usize = 1 << 16;

/// What one search found for one routine in one precision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The routine.
    pub routine: Routine,
    /// The precision.
    pub precision: Precision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cores: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gpus: Vec<String>,
    /// What the environment imposed on the search.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    #[doc(hidden)]
    pub conditions: Conditions,
    /// Whether the sizes were the default ones. Saved over an older table, they then replace the
    /// sizes between them too.
    #[serde(skip)]
    #[doc(hidden)]
    pub is_sweep: bool,
    /// The name of the search.
    #[serde(default)]
    pub strategy: String,
    /// Whether the search reached every size that it was asked for.
    #[serde(default)]
    pub complete: bool,
    /// How long the search took.
    #[serde(default)]
    pub seconds: f64,
    /// How long the latest run of each other search took.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[doc(hidden)]
    pub earlier_searches: BTreeMap<String, f64>,
    /// The kernels whose times the simulator had to estimate.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[doc(hidden)]
    pub estimated: BTreeSet<String>,
    /// The choices, by ascending size.
    pub points: Vec<Point>,
    /// Every plan that was tried.
    #[serde(default)]
    #[doc(hidden)]
    pub trials: Vec<Trial>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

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
    /// The rate of every device under the usual policy, at its own best tile size, if subsets were searched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub every_device: Option<f64>,
    /// The untuned default, timed in turn with the candidates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub untuned: Option<Baseline>,
    /// Set if this size was not measured: the smaller size whose plan and rate these are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub carried_from: Option<usize>,
    /// Whether the search ended here, short of the sizes whose plan suits all larger ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub stops_short: bool,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

/// What a size gets without tuning.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated_seconds: Option<f64>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Point {
    /// A measured choice.
    #[doc(hidden)]
    pub fn new(n: usize, plan: Plan, gflops: f64) -> Self {
        let unknown = Map::new();
        Self {
            n,
            plan,
            gflops,
            simulated: false,
            every_device: None,
            untuned: None,
            carried_from: None,
            stops_short: false,
            unknown,
        }
    }

    /// Whether the plan takes the matrix whole, so that its `nb` says nothing about tiles.
    #[doc(hidden)]
    pub fn is_one_tile(&self) -> bool {
        self.plan.tile_size >= self.n
    }

    fn check(&self) -> Result<(), String> {
        let fields = [
            ("n", self.n, MAX_ORDER),
            ("nb", self.plan.tile_size, MAX_TILE_SIZE),
            ("batch", self.plan.batch, MAX_BATCH),
            ("cores", self.plan.cores.max(self.plan.gpus.len()), MAX_CORES),
        ];
        fields.into_iter().try_for_each(|(name, value, most)| within(name, value, most))?;
        few_enough(&self.plan.gpus)?;
        let rates = [Some(self.gflops), self.every_device, self.untuned.map(|it| it.gflops)];
        match rates.into_iter().flatten().find(|rate| !(0.0..f64::INFINITY).contains(rate)) {
            Some(rate) => Err(format!("a rate is {rate}, and must be finite and not negative")),
            None => Ok(()),
        }
    }
}

impl Baseline {
    /// The default tile size `nb` ran at `gflops`.
    pub fn new(nb: usize, gflops: f64) -> Self {
        Self { nb, gflops }
    }
}

impl Trial {
    /// A plan that took `seconds` for one call.
    pub fn new(n: usize, plan: Plan, gflops: f64, seconds: f64) -> Self {
        Self {
            n,
            plan,
            gflops,
            seconds,
            simulated: false,
            simulated_seconds: None,
            unknown: Map::new(),
        }
    }
}

impl Table {
    /// The table of a search on `cores` cores and these models of GPU that has found nothing yet.
    #[doc(hidden)]
    pub fn new(
        routine: Routine,
        precision: Precision,
        cores: usize,
        gpus: &[String],
        strategy: &str,
    ) -> Self {
        Self {
            routine,
            precision,
            cores: Some(cores),
            gpus: gpus.to_vec(),
            earlier_searches: BTreeMap::new(),
            estimated: BTreeSet::new(),
            conditions: Conditions::default(),
            is_sweep: false,
            strategy: strategy.to_owned(),
            complete: false,
            seconds: 0.0,
            points: Vec::new(),
            trials: Vec::new(),
            unknown: Map::new(),
        }
    }

    /// The cores that the search had; where the file does not say, the most that a plan uses.
    pub fn cores(&self) -> usize {
        let used =
            self.points.iter().map(|point| point.plan.cores.saturating_add(point.plan.gpus.len()));
        self.cores.or_else(|| used.max()).unwrap_or(1)
    }

    /// The models of the GPUs that the search had, sorted; where the file does not say, those of
    /// the plan with the most.
    pub fn gpus(&self) -> Vec<&str> {
        let lists = self.points.iter().map(|point| &point.plan.gpus).chain([&self.gpus]);
        let longest = lists.max_by_key(|list| list.len());
        let mut names: Vec<&str> = longest.into_iter().flatten().map(String::as_str).collect();
        names.sort_unstable();
        names
    }

    /// The table tuned on the number of cores nearest to `cores`.
    #[doc(hidden)]
    pub fn nearest<'a>(
        tables: impl IntoIterator<Item = &'a Self>,
        cores: usize,
    ) -> Option<&'a Self> {
        nearest_in_cores(tables, |table| table.cores(), cores)
    }

    /// Sorts the points, and says what is wrong with a table that no search could have made.
    pub(super) fn validated(mut self) -> Result<Self, String> {
        for (index, point) in self.points.iter().enumerate() {
            point.check().map_err(|cause| format!("points[{index}]: {cause}"))?;
        }
        within("cores", self.cores(), MAX_CORES)?;
        few_enough(&self.gpus)?;
        self.points.sort_by_key(|point| point.n);
        match self.points.windows(2).find(|pair| pair[0].n == pair[1].n) {
            Some(pair) => Err(format!("two points have n = {}", pair[0].n)),
            None => Ok(self),
        }
    }

    /// Whether both tables answer the same question, so that a file holds only one of them.
    #[doc(hidden)]
    pub fn rivals(&self, other: &Self) -> bool {
        (self.routine, self.precision, self.cores(), self.gpus())
            == (other.routine, other.precision, other.cores(), other.gpus())
            && self.conditions.kernels == other.conditions.kernels
            && self.conditions.policy == other.conditions.policy
    }

    /// Takes over from `old`, keeping its unknown fields and the sizes that are not replaced.
    pub(super) fn succeed(&mut self, mut old: Self) {
        old.unknown.append(&mut self.unknown);
        self.unknown = old.unknown;
        // Both had the same cores, so whoever the old one served is still served.
        self.conditions.threads = old.conditions.threads.and(self.conditions.threads);
        self.earlier_searches = old.earlier_searches;
        self.earlier_searches.insert(old.strategy, old.seconds);
        self.earlier_searches.retain(|name, _| !name.is_empty() && *name != self.strategy);
        let sizes: Vec<usize> = self.points.iter().map(|point| point.n).collect();
        let swept = sizes.last().copied().filter(|_| self.is_sweep).unwrap_or(0);
        let is_kept = |n: usize| n > swept && !sizes.contains(&n);
        if old.points.iter().any(|old| old.simulated && is_kept(old.n)) {
            self.estimated.extend(old.estimated);
        }
        self.points.extend(old.points.into_iter().filter(|old| is_kept(old.n)));
        self.trials.extend(old.trials.into_iter().filter(|old| is_kept(old.n)));
        self.points.sort_by_key(|point| point.n);
        self.trials.sort_by_key(|trial| trial.n);
    }
}

/// The first of those tuned on the number of cores nearest to `cores`, by ratio. Of two numbers that
/// are equally near it takes the larger, whose plans can be capped.
pub fn nearest_in_cores<T>(
    choices: impl IntoIterator<Item = T>,
    tuned_on: impl Fn(&T) -> usize,
    cores: usize,
) -> Option<T> {
    let ratio = |tuned: usize| tuned.max(cores) as f64 / tuned.min(cores) as f64;
    choices.into_iter().min_by(|a, b| {
        let (a, b) = (tuned_on(a), tuned_on(b));
        ratio(a).total_cmp(&ratio(b)).then(b.cmp(&a))
    })
}

fn few_enough(gpus: &[String]) -> Result<(), String> {
    within("the number of GPUs", gpus.len().max(1), Specification::MAX_GPUS)
}

fn within(name: &str, value: usize, most: usize) -> Result<(), String> {
    if (1..=most).contains(&value) {
        Ok(())
    } else {
        Err(format!("{name} is {value}, and must be from 1 to {most}"))
    }
}
