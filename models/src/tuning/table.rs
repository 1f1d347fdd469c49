//! The tuned plans of one routine in one precision.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Case, Conditions, Finding, Point, PointRecord, Trial};
use crate::limits::{MAX_CORES, MAX_GPUS, MAX_TILE_SIZE, within};
use crate::{Precision, Routine};

/// What one search found for one routine in one precision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// The routine.
    pub routine: Routine,
    /// The precision.
    pub precision: Precision,
    #[serde(skip_serializing_if = "Option::is_none")]
    cores: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    gpus: Vec<String>,
    /// The name of the search.
    #[serde(default)]
    pub strategy: String,
    /// Whether the search reached every size that it was asked for.
    #[serde(default)]
    pub complete: bool,
    /// How long the search took.
    #[serde(default)]
    pub seconds: f64,
    /// The choices, by ascending size.
    pub points: Vec<Point>,
    #[serde(flatten)]
    record: SearchRecord,
}

/// The rest of what a file says of a [`Table`]: what its search was under, and what it tried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SearchRecord {
    /// What the environment imposed on the search.
    #[serde(skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// Whether the sizes were the default ones. Saved over an older table, they then replace the
    /// sizes between them too.
    #[serde(skip)]
    pub has_default_sizes: bool,
    /// How long the latest run of each other search took.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub earlier_searches: BTreeMap<String, f64>,
    /// The kernels whose times the simulator had to estimate.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub estimated: BTreeSet<String>,
    /// What the tile sizes between its points are best multiples of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile_step: Option<usize>,
    /// The calls that have plans of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cases: Vec<Case>,
    /// Every plan that was tried.
    pub trials: Vec<Trial>,
    /// The fields of later versions.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// The table of a search on `cores` cores and these models of GPU that has found nothing yet.
pub fn new_table(routine: Routine, precision: Precision, cores: usize, gpus: &[String]) -> Table {
    Table {
        routine,
        precision,
        cores: Some(cores),
        gpus: gpus.to_vec(),
        strategy: String::new(),
        complete: false,
        seconds: 0.0,
        points: Vec::new(),
        record: SearchRecord::default(),
    }
}

/// Whether two tables are for the same routine, precision, devices, kernel set and policy. A file
/// holds only one of them.
pub fn have_same_key(a: &Table, b: &Table) -> bool {
    (a.routine, a.precision, a.cores(), a.gpus()) == (b.routine, b.precision, b.cores(), b.gpus())
        && a.record.conditions.kernels == b.record.conditions.kernels
        && a.record.conditions.policy == b.record.conditions.policy
}

impl Table {
    /// The cores that the search had; where the file does not say, the most that a plan uses.
    pub fn cores(&self) -> usize {
        let used = |point: &Point| point.plan.cores.saturating_add(point.plan.gpus.len());
        self.cores.or_else(|| self.points.iter().map(used).max()).unwrap_or(1)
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

    /// The table, or nothing if it is for a routine or a precision of a later version.
    pub(super) fn from_json(json: &Value) -> Result<Option<Self>, String> {
        let (routine, precision) = (&json["routine"], &json["precision"]);
        if !routine.is_string() || !precision.is_string() {
            return Err("a table must name its routine and its precision".to_owned());
        }
        if Routine::deserialize(routine).is_err() || Precision::deserialize(precision).is_err() {
            return Ok(None);
        }
        Self::deserialize(json).map_err(|error| error.to_string())?.validated().map(Some)
    }

    /// Sorts the points, and says what is wrong with a table that no search could have made.
    pub(super) fn validated(mut self) -> Result<Self, String> {
        for (index, point) in self.points.iter().enumerate() {
            point.check().map_err(|cause| format!("points[{index}]: {cause}"))?;
        }
        for (index, case) in self.record.cases.iter().enumerate() {
            case.check().map_err(|cause| format!("cases[{index}]: {cause}"))?;
        }
        within("tile_step", self.record.tile_step.unwrap_or(1), 1..=MAX_TILE_SIZE)?;
        within("cores", self.cores(), 1..=MAX_CORES)?;
        within("the number of GPUs", self.gpus.len(), 0..=MAX_GPUS)?;
        self.points.sort_by_key(|point| point.n);
        match self.points.windows(2).find(|pair| pair[0].n == pair[1].n) {
            Some(pair) => Err(format!("two points have n = {}", pair[0].n)),
            None => Ok(self),
        }
    }

    /// Takes from an older table its unknown fields, and the sizes that are not replaced. What could
    /// not be tested replaces nothing, and a prediction nothing that real runs have confirmed.
    pub(super) fn merge_with(&mut self, older: Self) {
        let (new, mut old) = (&mut self.record, older.record);
        old.unknown.append(&mut new.unknown);
        new.unknown = old.unknown;
        // Both had the same cores, so whoever the old one served is still served.
        new.conditions.threads = old.conditions.threads.and(new.conditions.threads);
        new.earlier_searches = old.earlier_searches;
        new.earlier_searches.insert(older.strategy, older.seconds);
        new.earlier_searches.retain(|name, _| !name.is_empty() && *name != self.strategy);

        new.tile_step = new.tile_step.or(old.tile_step);
        merge_cases(&mut new.cases, old.cases);

        let is_firm = |point: &&Point| point.is_confirmed() && !point.is_untested();
        let firm_up_to = older.points.iter().rfind(is_firm).map_or(0, |point| point.n);
        let gives_way = |point: &Point| {
            let is_predicted = point.simulated && PointRecord::of(point).finding.is_some();
            point.is_untested() || is_predicted && point.n <= firm_up_to
        };
        let sizes = Vec::from_iter(self.points.iter().map(|point| (point.n, gives_way(point))));
        let replaced_up_to = sizes.last().filter(|_| new.has_default_sizes).map_or(0, |it| it.0);
        let is_kept = |n: usize| match sizes.iter().min_by_key(|size| size.0.abs_diff(n)) {
            Some(&(nearest, false)) => n > replaced_up_to && n != nearest,
            _ => true,
        };
        let kept = Vec::from_iter(older.points.iter().map(|point| point.n).filter(|&n| is_kept(n)));
        let is_covered = |n| kept.first().zip(kept.last()).is_some_and(|(&a, &b)| a <= n && n <= b);
        self.points.retain(|point| !(gives_way(point) && is_covered(point.n)));
        new.trials.retain(|trial| !kept.contains(&trial.n));
        if older.points.iter().any(|point| point.simulated && is_kept(point.n)) {
            new.estimated.extend(old.estimated);
        }
        self.points.extend(older.points.into_iter().filter(|point| is_kept(point.n)));
        self.points.sort_by_key(|point| point.n);
        new.trials.extend(old.trials.into_iter().filter(|trial| is_kept(trial.n)));
        new.trials.sort_by_key(|trial| trial.n);
    }
}

fn merge_cases(new: &mut Vec<Case>, old: Vec<Case>) {
    for old in old {
        let key = |case: &Case| (case.size, case.is_recorded());
        match new.iter_mut().find(|new| key(new) == key(&old)) {
            Some(new) if new.finding == Some(Finding::Untested) => *new = old,
            Some(_) => {}
            None => new.push(old),
        }
    }
}

impl SearchRecord {
    /// That of a table.
    pub fn of(table: &Table) -> &Self {
        &table.record
    }

    /// The same, to be changed.
    pub fn of_mut(table: &mut Table) -> &mut Self {
        &mut table.record
    }
}
