//! One search, with the models and the measuring functions that its strategy needs.

use std::rc::Rc;

use tilework_linalg::{Call, Grains, OwnGrain};
use tilework_models::platform::PlatformModel;
use tilework_models::tuning::{Table, TunedGrain};
use tilework_models::{Plan, Precision, Routine, rounded};
use tilework_runtime::Grain;

use super::Tuner;
use crate::auto::Auto;
use crate::calibration::calibrate;
use crate::clock::{Activity, Clock};
use crate::grains::tune_own;
use crate::measure::{Host, Measure, Oracle};
use crate::search::{Meter, Search};
use crate::{Stop, Strategy, TuneError};

/// The part of a search's budget that its calibration may take.
const CALIBRATING: f64 = 0.3;

/// Where the searches of a run take their measurements.
pub(super) struct Lab<'a> {
    pub tuner: &'a Tuner,
    host: Host,
    /// All that has been calibrated.
    pub models: Option<PlatformModel>,
}

impl<'a> Lab<'a> {
    pub fn new(tuner: &'a Tuner) -> Self {
        let host =
            Host::new(tuner.target.cores, tuner.gpus.clone(), tuner.options.own_policy.clone());
        Self { tuner, host, models: tuner.options.platform.clone() }
    }

    /// Tunes one of our own grains, which later searches then run with.
    pub fn tune_own(&mut self, own: OwnGrain, plan: &Plan) -> Result<TunedGrain, TuneError> {
        let tuned = tune_own(own, &self.host.engine(plan)?, plan.cores)?;
        let grain = Grain::in_flow(tuned.granularity.clone());
        self.host.grains = Grains::clone(&self.host.grains).with(own, grain).into();
        Ok(tuned)
    }

    /// Adds each size to `table` as it is finished.
    pub fn fill(
        &mut self,
        search: &Search,
        table: &mut Table,
        clock: &Clock<'_>,
    ) -> Result<(), Stop> {
        let options = &self.tuner.options;
        let can_run = options.platform.is_none() || options.pretends;
        let is_real = match search.strategy {
            Strategy::S1 | Strategy::S2 => true,
            Strategy::S3 | Strategy::S4 => false,
            Strategy::Auto => can_run,
        };
        let needs_models =
            !is_real || search.strategy == Strategy::Auto && search.earlier.is_none();
        // A search of real runs does not use the models, but their policies may.
        let most = if !needs_models {
            1.0
        } else if search.precision == Precision::F64 {
            9.0
        } else {
            3.0
        };
        let platform = self.calibrate(search, clock, f64::min(most, CALIBRATING * clock.left()))?;
        let start = if needs_models { 0.0 } else { clock.spent() };
        let outcome = self.search(search, platform, (is_real, needs_models), table, clock);
        table.seconds = rounded(clock.spent() - start);
        outcome
    }

    pub fn calibrate(
        &mut self,
        search: &Search,
        clock: &Clock<'_>,
        seconds: f64,
    ) -> Result<PlatformModel, Stop> {
        let Tuner { options, target, .. } = self.tuner;
        if let Some(platform) = &options.platform {
            clock.charge(if options.pretends { seconds } else { 0.0 });
            return Ok(platform.clone());
        }
        let new = calibrate(&self.host, search, target.clone(), clock, seconds)?;
        self.models = Some(self.models.as_ref().map_or_else(|| new.clone(), |old| new.over(old)));
        self.host.models = Some(new.clone());
        Ok(new)
    }

    fn search(
        &self,
        search: &Search,
        platform: PlatformModel,
        (is_real, needs_models): (bool, bool),
        table: &mut Table,
        clock: &Clock<'_>,
    ) -> Result<(), Stop> {
        let Search { routine, precision, .. } = *search;
        let own_policy = self.tuner.options.own_policy.clone();
        let exact = Oracle {
            platform,
            routine,
            precision,
            own_policy,
            most_tiles: Call::MAX_TILES_A_SIDE,
            estimated: Rc::default(),
        };
        let estimated = Rc::clone(&exact.estimated);
        let stopwatch = is_real.then(|| self.stopwatch(&exact)).transpose()?;
        let outcome = match stopwatch {
            Some(stopwatch) if !needs_models => {
                search.fill(table, &mut Meter::new(stopwatch, Activity::Running, clock))
            }
            _ if search.strategy != Strategy::Auto || search.earlier.is_some() => {
                search.fill(table, &mut Meter::new(exact.measure(), Activity::Simulating, clock))
            }
            _ => {
                let quick = Oracle { most_tiles: most_tiles(search, clock.left()), ..exact };
                Auto::new(
                    search,
                    clock,
                    Meter::new(quick.measure(), Activity::Simulating, clock),
                    stopwatch,
                )
                .fill(table)
            }
        };
        table.estimated = estimated.take();
        outcome
    }

    fn stopwatch(&self, oracle: &Oracle) -> Result<Box<Measure<'_>>, TuneError> {
        if self.tuner.options.pretends {
            return Ok(oracle.clone().stand_in());
        }
        self.host.stopwatch(oracle.routine, oracle.precision)
    }
}

/// The finest tiling that `auto` simulates whole, so that its shortlists take about a fifth of `seconds`.
fn most_tiles(search: &Search, seconds: f64) -> usize {
    const LARGE_SIMULATIONS: f64 = 200.0;
    let (per_task, least, most) =
        if search.space.gpus.is_empty() { (1e-6, 18.0, 48.0) } else { (5e-6, 27.0, 32.0) };
    let tasks = seconds / 5.0 / LARGE_SIMULATIONS / per_task;
    let per_cube =
        search.routine.flops(Precision::F64, 1) / Routine::Cholesky.flops(Precision::F64, 1) / 6.0;
    (tasks / per_cube).cbrt().clamp(least, most) as usize
}
