//! A tuning run: one search for each routine and precision, sharing one budget.

mod measurer;
mod planning;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use tilework_linalg::OwnGrain;
use tilework_models::platform::{PlatformModel, Specification};
use tilework_models::tuning::{
    Conditions, Fingerprint, PointRecord, Table, TunedGrain, TuningFile,
};
use tilework_models::{FileError, Precision, Routine, flop_weight};

use self::measurer::Measurer;
pub use self::planning::warm_start;
use crate::budget::{Activity, Budget, Step};
use crate::search::Search;
use crate::{Options, Setup, Stop, Strategy};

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
    setup: Setup,
    /// The machine, with the cores and GPUs that are to be tuned.
    target: Specification,
    searches: Vec<Search>,
    budget: Option<Duration>,
}

/// The sample that a run is about to take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    activity: Activity,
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
        let Self { tables, grains, platform, machine, .. } = self;
        TuningFile::save(path.as_ref(), machine, tables, grains, platform.as_ref()).map(drop)
    }
}

impl Activity {
    /// What kind of sample is about to be taken.
    pub fn of(progress: Progress) -> Self {
        progress.activity
    }
}

/// The conditions under which a tuner's tables will serve.
pub fn tuned_conditions(tuner: &Tuner) -> &Conditions {
    &tuner.setup.conditions
}

/// The machine under which they are to be saved.
pub fn tuned_machine(tuner: &Tuner) -> &Fingerprint {
    &tuner.target.fingerprint
}

impl Tuner {
    /// The time that the run may take.
    pub fn budget(&self) -> Option<Duration> {
        self.budget
    }

    /// Searches, with real calls on threads of its own. `watch` is called before each sample, and
    /// ends the run by returning [`ControlFlow::Break`]; the finished sizes are kept.
    pub fn run(&self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        let start = Instant::now();
        let mut measurer = Measurer::new(&self.setup, &self.target);
        let grains = match self.tune_own_grains(&mut measurer, &mut watch) {
            Ok(grains) => grains,
            Err(stop) => return self.outcome(measurer, Some(stop)),
        };
        let spent = if grains.is_empty() { Duration::ZERO } else { start.elapsed() };
        let (left, mut tables) = (self.budget.map(|all| all.saturating_sub(spent)), Vec::new());
        let stop = self.for_each_search(left, watch, |search, budget| {
            let mut table = search.table();
            // Under the default budget, the default sizes are those that it reaches.
            let is_open_ended = search.grid.is_default && self.setup.options.budget.is_none();
            let outcome = match measurer.fill(search, &mut table, budget) {
                Err(Stop::OutOfTime) if is_open_ended => Ok(()),
                outcome => outcome,
            };
            table.complete = outcome.is_ok();
            if let Some(last) = table.points.last_mut() {
                PointRecord::of_mut(last).stops_short = last.n < search.sufficient_size;
                tables.push(table);
            }
            outcome
        });
        Outcome { tables, grains, ..self.outcome(measurer, stop) }
    }

    /// Only times the kernels and the links, in 25 seconds unless the options have a budget. The
    /// outcome has no tables.
    pub fn calibrate(&self, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        let mut measurer = Measurer::new(&self.setup, &self.target);
        let time = self.setup.options.budget.unwrap_or(CALIBRATION_BUDGET);
        let stop = self.for_each_search(Some(time), watch, |search, budget| {
            measurer.calibrate(search, budget, 0.9 * budget.left()).map(drop)
        });
        self.outcome(measurer, stop)
    }

    fn outcome(&self, measurer: Measurer<'_>, stop: Option<Stop>) -> Outcome {
        let machine = self.target.fingerprint.clone();
        Outcome { tables: vec![], grains: vec![], platform: measurer.models, stop, machine }
    }

    /// A full run on this machine starts with these, since the searches' panels depend on them.
    fn tune_own_grains(
        &self,
        measurer: &mut Measurer<'_>,
        watch: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Vec<TunedGrain>, Stop> {
        let Options { strategy, sizes, tile_sizes, platform, kernels, .. } = &self.setup.options;
        let is_full = *strategy == Strategy::Auto && sizes.is_empty() && tile_sizes.is_empty();
        let is_usual = platform.is_none() && kernels.is_none();
        let time = self.budget.filter(|&time| is_full && is_usual && time >= LEAST_FOR_GRAINS);
        let (Some(time), Some(search)) = (time, self.searches.first()) else { return Ok(vec![]) };
        let step = Step { activity: Activity::TuningGrains, n: 0, nb: 256, taken: 0 };
        let (start, mut grains) = (Instant::now(), Vec::new());
        for own in OwnGrain::ALL.into_iter().take_while(|_| start.elapsed() < time / 8) {
            if watch(progress(search, step, 0.0)).is_break() {
                return Err(Stop::Interrupted);
            }
            grains.push(measurer.tune_own(own, &search.space.on(&[], step.nb))?);
        }
        Ok(grains)
    }

    /// Gives each search its part of the `time`. What one leaves goes to those after it.
    fn for_each_search(
        &self,
        time: Option<Duration>,
        watch: impl FnMut(Progress) -> ControlFlow<()>,
        mut work: impl FnMut(&Search, &Budget<'_>) -> Result<(), Stop>,
    ) -> Option<Stop> {
        let seconds = time.map_or(f64::INFINITY, |time| SPENDABLE * time.as_secs_f64());
        let (watch, done) = (RefCell::new(watch), Cell::new(0.0_f64));
        let (mut spent, mut stop) = (0.0, None);
        for (index, search) in self.searches.iter().enumerate() {
            let report = |step: Step, own: f64| {
                let part = self.work_done(index, step).max((spent + own) / seconds);
                done.set(done.get().max(part).min(1.0));
                watch.borrow_mut()(progress(search, step, done.get()))
            };
            let part = shares(&self.searches[index..=index]) / shares(&self.searches[index..]);
            let budget = Budget::new(part * (seconds - spent), &report);
            stop = work(search, &budget).err().or(stop);
            spent += budget.spent();
            if !matches!(stop, None | Some(Stop::OutOfTime)) {
                break;
            }
        }
        stop
    }

    /// The part of the run that is behind `step` of the search at `index`.
    fn work_done(&self, index: usize, step: Step) -> f64 {
        if self.setup.options.strategy == Strategy::Auto {
            return shares(&self.searches[..index]) / shares(&self.searches);
        }
        let reached = if step.activity == Activity::Calibrating { 0 } else { step.n };
        let (mut done, mut all) = (0.0, 0.0);
        for (at, search) in self.searches.iter().enumerate() {
            for &n in &search.grid.sizes {
                let Search { routine, precision, .. } = *search;
                let real_bytes = precision.bytes() as f64 / flop_weight(precision).sqrt();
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

fn progress(search: &Search, Step { activity, n, nb, .. }: Step, done: f64) -> Progress {
    let Search { routine, precision, .. } = *search;
    Progress { activity, routine, precision, n, tile_size: nb, done }
}

fn shares(searches: &[Search]) -> f64 {
    searches.iter().map(|it| if it.precision == Precision::F64 { F64_SHARES } else { 1.0 }).sum()
}
