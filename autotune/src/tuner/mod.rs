//! A tuning run: one search for each routine and precision, sharing one budget.

mod lab;
mod planning;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tilework_kernels_gpu::Gpu;
use tilework_linalg::OwnGrain;
use tilework_models::platform::{PlatformModel, Specification};
use tilework_models::tuning::{Conditions, Fingerprint, Table, TunedGrain, TuningFile};
use tilework_models::{FileError, Precision, Routine};

use self::lab::Lab;
use crate::clock::{Activity, Clock, Step};
use crate::search::Search;
use crate::{Options, Strategy, TuneError};

/// The rest of a budget is for starting, saving, and a last sample that is slower than expected.
const SPENDABLE: f64 = 0.95;
/// How many shares of the remaining budget a routine in `f64` may take; any other search has one.
const F64_SHARES: f64 = 6.0;
/// A shorter budget is better spent on tile sizes.
const LEAST_FOR_GRAINS: Duration = Duration::from_secs(30);
const CALIBRATION_BUDGET: Duration = Duration::from_secs(25);

/// A tuning run whose options have been checked against its machine.
#[derive(Clone, Debug)]
pub struct Tuner {
    options: Options,
    /// The machine, with the cores and GPUs that are to be tuned.
    target: Specification,
    gpus: Vec<Arc<Gpu>>,
    searches: Vec<Search>,
    budget: Option<Duration>,
    conditions: Conditions,
}

/// The sample that a run is about to take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// What kind of sample it is.
    #[doc(hidden)]
    pub activity: Activity,
    /// The routine.
    pub routine: Routine,
    /// The precision.
    pub precision: Precision,
    /// The order of the matrix.
    pub n: usize,
    /// The tile size.
    pub tile_size: usize,
    /// An estimate of the part of the run that is done, from 0 to 1. It never falls.
    pub done: f64,
}

/// What a run found.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// A table for each routine and precision that has at least one finished size.
    pub tables: Vec<Table>,
    /// The granularity of our own recursions and chains, after a full run of [`Strategy::Auto`].
    pub grains: Vec<TunedGrain>,
    /// The models of the machine, as far as they were calibrated or given.
    pub platform: Option<PlatformModel>,
    /// Why some of what was asked for is missing, if it is.
    pub stop: Option<Stop>,
    machine: Fingerprint,
}

impl Outcome {
    /// Adds all that was found to a tuning file, atomically. One that is not understood is left as
    /// it is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let (found, platform) = ((&self.tables[..], &self.grains[..]), self.platform.as_ref());
        TuningFile::save_with_grains(path.as_ref(), &self.machine, found, platform).map(drop)
    }
}

/// Why a run left sizes untuned.
#[derive(Debug)]
#[non_exhaustive]
pub enum Stop {
    /// They would not fit in the budget.
    OutOfTime,
    /// The caller ended the run.
    Interrupted,
    /// A measurement failed.
    Failed(TuneError),
}

impl From<TuneError> for Stop {
    fn from(error: TuneError) -> Self {
        Self::Failed(error)
    }
}

impl Tuner {
    /// Marks the tables as serving only under these conditions.
    #[must_use]
    #[doc(hidden)]
    pub fn under(self, conditions: Conditions) -> Self {
        Self { conditions, ..self }
    }

    /// The conditions under which the tables will serve.
    #[doc(hidden)]
    pub fn conditions(&self) -> &Conditions {
        &self.conditions
    }

    /// The machine under which the tables are to be saved.
    #[doc(hidden)]
    pub fn machine(&self) -> &Fingerprint {
        &self.target.fingerprint
    }

    /// The time that the run may take.
    pub fn budget(&self) -> Option<Duration> {
        self.budget
    }

    /// Searches, with real calls on threads of its own. `watch` is called before each sample, and
    /// ends the run by returning [`ControlFlow::Break`]; the finished sizes are kept.
    pub fn run(&self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        let (mut lab, mut tables, start) = (Lab::new(self), Vec::new(), Instant::now());
        let grains = match self.own_grains(&mut lab, &mut watch) {
            Ok(grains) => grains,
            Err(stop) => {
                return Outcome {
                    tables,
                    grains: vec![],
                    platform: None,
                    stop: Some(stop),
                    machine: self.machine().clone(),
                };
            }
        };
        let spent = if grains.is_empty() { Duration::ZERO } else { start.elapsed() };
        let stop = self.share(
            self.budget.map(|budget| budget.saturating_sub(spent)),
            watch,
            |search, clock| {
                let mut table = search.table();
                let outcome = lab.fill(search, &mut table, clock);
                // Under the default budget, the default sizes are those that it reaches.
                let is_open_ended = search.grid.is_default && self.options.budget.is_none();
                let outcome = outcome.or_else(|stop| match stop {
                    Stop::OutOfTime if is_open_ended => Ok(()),
                    stop => Err(stop),
                });
                (table.complete, table.is_sweep) = (outcome.is_ok(), search.grid.is_default);
                table.conditions = self.conditions.clone();
                if let Some(last) = table.points.last_mut() {
                    last.stops_short = last.n < search.sufficient_size;
                    tables.push(table);
                }
                outcome
            },
        );
        Outcome { tables, grains, platform: lab.models, stop, machine: self.machine().clone() }
    }

    /// A full run on this machine starts with these, since the searches' panels depend on them.
    fn own_grains(
        &self,
        lab: &mut Lab<'_>,
        watch: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<TunedGrain>, Stop> {
        let Options { strategy, sizes, tile_sizes, platform, kernels, .. } = &self.options;
        let is_full = *strategy == Strategy::Auto && sizes.is_empty() && tile_sizes.is_empty();
        let is_usual = platform.is_none() && kernels.is_none();
        let budget =
            self.budget.filter(|&budget| is_full && is_usual && budget >= LEAST_FOR_GRAINS);
        let (Some(budget), Some(search)) = (budget, self.searches.first()) else {
            return Ok(vec![]);
        };
        let (plan, start, mut grains) = (search.space.on(&[], 256), Instant::now(), Vec::new());
        for own in OwnGrain::ALL.into_iter().take_while(|_| start.elapsed() < budget / 8) {
            let (activity, Search { routine, precision, .. }) = (Activity::TuningGrains, search);
            let progress = Progress {
                activity,
                routine: *routine,
                precision: *precision,
                n: 0,
                tile_size: plan.tile_size,
                done: 0.0,
            };
            if watch(progress).is_break() {
                return Err(Stop::Interrupted);
            }
            grains.push(lab.tune_own(own, &plan)?);
        }
        Ok(grains)
    }

    /// Only times the kernels and the links, in 25 seconds unless the options have a budget. The
    /// outcome has no tables.
    pub fn calibrate(&self, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        let (mut lab, budget) = (Lab::new(self), self.options.budget.unwrap_or(CALIBRATION_BUDGET));
        let stop = self.share(Some(budget), watch, |search, clock| {
            lab.calibrate(search, clock, 0.9 * clock.left()).map(drop)
        });
        Outcome {
            tables: Vec::new(),
            grains: Vec::new(),
            platform: lab.models,
            stop,
            machine: self.machine().clone(),
        }
    }

    /// Gives each search its part of the budget. What one leaves goes to those after it.
    fn share(
        &self,
        budget: Option<Duration>,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
        mut work: impl FnMut(&Search, &Clock<'_>) -> Result<(), Stop>,
    ) -> Option<Stop> {
        let budget = budget.map_or(f64::INFINITY, |budget| SPENDABLE * budget.as_secs_f64());
        let (watch, done, mut spent, mut stop) =
            (RefCell::new(watch), Cell::new(0.0_f64), 0.0, None);
        for (index, search) in self.searches.iter().enumerate() {
            let report = |step: Step, own: f64| {
                done.update(|done| {
                    done.max(self.work_done(index, step)).max((spent + own) / budget).min(1.0)
                });
                let (&Search { routine, precision, .. }, Step { activity, n, nb, .. }) =
                    (search, step);
                watch.borrow_mut()(Progress {
                    activity,
                    routine,
                    precision,
                    n,
                    tile_size: nb,
                    done: done.get(),
                })
            };
            let part = shares(search) / self.searches[index..].iter().map(shares).sum::<f64>();
            let clock = Clock::new(part * (budget - spent), &report);
            stop = work(search, &clock).err().or(stop);
            spent += clock.spent();
            if !matches!(stop, None | Some(Stop::OutOfTime)) {
                break;
            }
        }
        stop
    }

    /// The part of the run that is behind `step` of the search at `index`.
    fn work_done(&self, index: usize, step: Step) -> f64 {
        if self.options.strategy == Strategy::Auto {
            let sum = |searches: &[Search]| searches.iter().map(shares).sum::<f64>();
            return sum(&self.searches[..index]) / sum(&self.searches);
        }
        let reached = if step.activity == Activity::Calibrating { 0 } else { step.n };
        let (mut done, mut all) = (0.0, 0.0);
        for (at, search) in self.searches.iter().enumerate() {
            for &n in &search.grid.sizes {
                let Search { routine, precision, .. } = *search;
                let real_bytes = precision.bytes() as f64 / precision.flop_weight().sqrt();
                let work = routine.flops(precision, n) * real_bytes;
                all += work;
                if (at, n) < (index, reached) {
                    done += work;
                } else if (at, n) == (index, reached) {
                    // A climb usually goes past its least number of samples.
                    let expected = search.samples_per_size() + search.repeats;
                    done += work * (step.taken as f64 / expected as f64).min(1.0);
                }
            }
        }
        done / all
    }
}

fn shares(search: &Search) -> f64 {
    if search.precision == Precision::F64 { F64_SHARES } else { 1.0 }
}
