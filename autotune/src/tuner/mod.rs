//! A tuning run: one search for each routine and precision, sharing one budget.

mod measurer;
mod planning;
mod run;
mod stages;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use tilework_linalg::OwnGrain;
use tilework_models::platform::{PlatformModel, Specification};
use tilework_models::record::Job;
use tilework_models::tuning::{
    Conditions, Fingerprint, Table, TunedGrain, TuningFile, have_same_key,
};
use tilework_models::{FileError, Precision, Routine};

use self::measurer::Measurer;
pub use self::planning::warm_start;
use self::run::Run;
use self::stages::{Stages, shares};
use crate::budget::{Activity, Budget};
use crate::confirm::Choices;
use crate::measure::{Emulation, Host, Testbed};
use crate::search::Search;
use crate::{Setup, Stop};

const CALIBRATION_BUDGET: Duration = Duration::from_secs(25);
const CHECK_BUDGET: Duration = Duration::from_secs(40);

/// A tuning run whose options have been checked against its machine.
#[derive(Clone, Debug)]
pub struct Tuner {
    setup: Setup,
    /// The machine, with the cores and GPUs that are to be tuned.
    target: Specification,
    searches: Vec<Search>,
    /// The calls of a program and their counts, if only those are tuned.
    workload: Option<Vec<(Job, u64)>>,
    budget: Option<Duration>,
}

/// The sample that a run is about to take.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    activity: Activity,
    is_busy: bool,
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
    /// The granularity of our own recursions and chains, after a full run of [`Auto`](crate::Strategy::Auto).
    pub grains: Vec<TunedGrain>,
    /// The models of the machine, as far as they were given, or calibrated while it was idle.
    pub platform: Option<PlatformModel>,
    /// Why some of what was asked for is missing, if it is.
    pub stop: Option<Stop>,
    machine: Fingerprint,
    was_busy: bool,
    dropped: usize,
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

/// Whether something else is taking the cores.
pub fn is_busy(progress: Progress) -> bool {
    progress.is_busy
}

/// Whether something did for a good part of a run.
pub fn was_busy(outcome: &Outcome) -> bool {
    outcome.was_busy
}

/// How many choices were timed afresh, and gave way to the default.
pub fn dropped(outcome: &Outcome) -> usize {
    outcome.dropped
}

/// Sets stored plans against the defaults again. The outcome has the tables and the grains that are for
/// the tuner's routines and devices, without the plans that no longer win.
pub fn check_tuning(
    tuner: &Tuner,
    (tables, grains): (&[Table], &[TunedGrain]),
    watch: impl FnMut(Progress) -> ControlFlow<()>,
) -> Outcome {
    let stored = |search| {
        let table = tables.iter().find(|table| have_same_key(table, &Search::table(search)))?;
        Some(Choices { search, table: table.clone(), is_spoilt: false })
    };
    let mut all = Vec::from_iter(tuner.searches.iter().filter_map(stored));
    let is_own =
        |it: &&TunedGrain| OwnGrain::named(&it.name).is_some() && it.cores == tuner.target.cores;
    let mut grains = Vec::from_iter(grains.iter().filter(is_own).cloned());
    tuner.staged(Some(tuner.setup.options.budget.unwrap_or(CHECK_BUDGET)), watch, |mut stages| {
        stages.confirm(&mut all, &mut grains, true);
        stages.outcome(all, grains)
    })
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

    /// Searches, with real calls on threads of its own, and then confirms what it has chosen. `watch` is
    /// called before each sample, and ends the run by returning [`ControlFlow::Break`]. The finished sizes
    /// are then kept, with the default plan where nothing better has been confirmed.
    pub fn run(&self, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        self.staged(self.budget, watch, |stages| stages.tune())
    }

    /// Only times the kernels and the links, in 25 seconds unless the options have a budget. The
    /// outcome has no tables.
    pub fn calibrate(&self, watch: impl FnMut(Progress) -> ControlFlow<()>) -> Outcome {
        let time = self.setup.options.budget.unwrap_or(CALIBRATION_BUDGET);
        self.staged(Some(time), watch, |mut stages| {
            let (seconds, subject) = (stages.run.left(), self.searches[0].subject());
            let each = 0.9 * seconds / shares(&self.searches);
            let timed = |search| (search, each * shares(std::slice::from_ref(search)));
            let searches = Vec::from_iter(self.searches.iter().map(timed));
            let work = |budget: &Budget<'_>| stages.measurer.calibrate(&searches, budget).map(drop);
            let (outcome, _) = stages.run.stage(seconds, subject, |_| 0.0, work);
            stages.goes_on(outcome);
            stages.outcome(Vec::new(), Vec::new())
        })
    }

    /// Gives `work` the machine, and a run of at most this `time`.
    fn staged(
        &self,
        time: Option<Duration>,
        mut watch: impl FnMut(Progress) -> ControlFlow<()>,
        work: impl FnOnce(Stages<'_>) -> Outcome,
    ) -> Outcome {
        let (options, own_policy) = (&self.setup.options, self.setup.options.own_policy.as_ref());
        let host = Host::new(&self.target, self.setup.gpus.clone(), own_policy.cloned());
        let emulation = options.platform.as_ref().map(|platform| Emulation {
            platform,
            own_policy,
            estimated: Default::default(),
        });
        let testbed: &dyn Testbed = emulation.as_ref().map_or(&host, |emulation| emulation);
        let run = Run::new(time, emulation.is_none().then_some(testbed), &mut watch);
        let measurer = Measurer::new(&self.setup, &self.target, &host);
        work(Stages { tuner: self, run: &run, measurer, testbed, stop: None, dropped: 0 })
    }
}
