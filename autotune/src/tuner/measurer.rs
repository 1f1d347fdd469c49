//! Runs each search with the models and the measuring functions that its strategy needs.

use std::cell::RefCell;

use tilework_linalg::Call;
use tilework_models::platform::{self, PlatformModel, Specification};
use tilework_models::tuning::{SearchRecord, Table};
use tilework_models::{Precision, rounded};

use crate::auto::Auto;
use crate::budget::{Activity, Budget};
use crate::calibration::calibrate;
use crate::measure::{Host, Predictor};
use crate::search::{Sampler, Search};
use crate::{Setup, Stop, Strategy};

/// The part of a search's budget that its calibration may take.
const CALIBRATING: f64 = 0.3;

pub(super) struct Measurer<'a> {
    setup: &'a Setup,
    target: &'a Specification,
    pub host: &'a Host,
    /// All that has been calibrated.
    pub models: Option<PlatformModel>,
}

impl<'a> Measurer<'a> {
    pub fn new(setup: &'a Setup, target: &'a Specification, host: &'a Host) -> Self {
        Self { setup, target, host, models: setup.options.platform.clone() }
    }

    /// Gives each search's routine so many seconds. What is finished before a stop is kept.
    pub fn calibrate(
        &mut self,
        searches: &[(&Search, f64)],
        budget: &Budget<'_>,
    ) -> Result<PlatformModel, Stop> {
        if let Some(platform) = &self.setup.options.platform {
            budget
                .charge(searches.iter().filter(|_| self.setup.emulates_runs).map(|it| it.1).sum());
            return Ok(platform.clone());
        }
        let (mut machine, mut found) = (self.target.clone(), Vec::new());
        machine.memory = self.models.as_ref().and_then(|known| known.memory);
        let outcome = calibrate(self.host, searches, (machine, &mut found), budget);
        let new = found.into_iter().reduce(|old, new| platform::merge(&new, &old));
        if let Some(new) = &new {
            let merged = self.models.as_ref().map(|old| platform::merge(new, old));
            self.models = merged.or_else(|| Some(new.clone()));
            self.host.models.replace(Some(new.clone()));
        }
        outcome.and(new.ok_or(Stop::OutOfTime))
    }

    /// Adds each size to `table` as it is finished.
    pub fn fill(
        &mut self,
        search: &Search,
        table: &mut Table,
        budget: &Budget<'_>,
    ) -> Result<(), Stop> {
        let Search { routine, precision, .. } = *search;
        let has_shortlists = search.strategy == Strategy::Auto && search.earlier.is_none();
        let needs_models = has_shortlists || search.is_simulated;
        let most_seconds: f64 = match (needs_models, precision) {
            // A search of real runs does not use the models, but their policies may.
            (false, _) => 1.0,
            (true, Precision::F64) => 9.0,
            (true, _) => 3.0,
        };
        let seconds = most_seconds.min(CALIBRATING * budget.left());
        let platform = self.calibrate(&[(search, seconds)], budget)?;
        let start = if needs_models { 0.0 } else { budget.spent() };

        let estimated = RefCell::default();
        let exact = Predictor {
            platform: &platform,
            routine,
            precision,
            own_policy: self.setup.options.own_policy.as_ref(),
            most_tiles: Call::MAX_TILES_A_SIDE,
            estimated: &estimated,
        };
        let real_runs = match (search.is_simulated, self.setup.emulates_runs) {
            (true, _) => None,
            (false, true) => Some(exact.emulate_runs()),
            (false, false) => Some(self.host.measure(routine, precision)?),
        };
        let outcome = if has_shortlists {
            let quick =
                Predictor { most_tiles: search.most_simulated_tiles(budget.left()), ..exact };
            let simulator = Sampler::new(quick.measure(), Activity::Simulating, budget);
            Auto::new(search, budget, simulator, real_runs).fill(table)
        } else if let Some(real_runs) = real_runs {
            search.fill(table, &mut Sampler::new(real_runs, Activity::Running, budget))
        } else {
            search.fill(table, &mut Sampler::new(exact.measure(), Activity::Simulating, budget))
        };
        SearchRecord::of_mut(table).estimated = estimated.take();
        table.seconds = rounded(budget.spent() - start);
        outcome
    }
}
