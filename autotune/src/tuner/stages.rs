//! The stages of a run, in their order: the processor's parameters, our own grains, square matrices,
//! other calls, and the confirmation of all that those chose.

use tilework_linalg::OwnGrain;
use tilework_models::record::Job;
use tilework_models::tuning::{Finding, PointRecord, SearchRecord, TunedGrain};
use tilework_models::{Precision, flop_weight};

use super::measurer::Measurer;
use super::run::Run;
use super::{Outcome, Tuner};
use crate::budget::{Activity, Step};
use crate::confirm::{Choices, Confirmation};
use crate::grains::tune_own;
use crate::measure::Testbed;
use crate::race::{Wanted, tune_blocking, tune_case, weigh};
use crate::search::Search;
use crate::{Stop, Strategy};

/// The parts of what is left of the budget that the stages may take. Confirmation has the rest.
const FOR_BLOCKING: f64 = 0.1;
const FOR_GRAINS: f64 = 0.06;
const FOR_CASES: f64 = 0.2;
const FOR_CONFIRMATION: f64 = 0.35;
/// How many shares of a stage `f64` has; any other precision has one.
const F64_SHARES: f64 = 6.0;
/// A shorter budget is better spent on tile sizes than on grains and the usual cases.
const LEAST_FOR_ALL: f64 = 28.0;
/// The calls that a race and its confirmation take, at the least.
const LEAST_CALLS: f64 = 40.0;

pub(super) struct Stages<'a> {
    pub tuner: &'a Tuner,
    pub run: &'a Run<'a>,
    pub measurer: Measurer<'a>,
    pub testbed: &'a dyn Testbed,
    /// Why some of what was asked for is missing.
    pub stop: Option<Stop>,
    pub dropped: usize,
}

impl Stages<'_> {
    pub fn tune(mut self) -> Outcome {
        let Tuner { setup, workload, searches, .. } = self.tuner;
        let (mut searches, is_full) = (searches.clone(), self.run.left() >= LEAST_FOR_ALL);
        self.tune_blocking(&mut searches);
        let has_grains = searches.iter().any(|it| it.grid.is_default && it.tunes_blocking);
        let has_grains =
            has_grains && is_full && workload.is_none() && setup.options.kernels.is_none();
        let mut grains = if has_grains { self.tune_grains(&searches[0]) } else { Vec::new() };

        let mut all = Vec::from_iter(searches.iter().map(|search| Choices {
            search,
            table: search.table(),
            is_spoilt: false,
        }));
        let confirming = if setup.options.raw { 0.0 } else { FOR_CONFIRMATION };
        if let Some(calls) = workload {
            self.tune_workload(calls, &searches, &mut all, 1.0 - confirming);
        } else {
            let usual = searches
                .iter()
                .enumerate()
                .flat_map(|(index, it)| it.cases.iter().map(move |&case| (index, case)));
            let cases = Vec::from_iter(usual.filter(|_| is_full));
            let for_cases = if cases.is_empty() { 0.0 } else { FOR_CASES };
            self.tune_squares(&searches, &mut all, 1.0 - confirming - for_cases);
            self.tune_cases(&cases, &mut all, for_cases / (for_cases + confirming));
        }
        all.retain(|it| {
            !it.table.points.is_empty() || !SearchRecord::of(&it.table).cases.is_empty()
        });
        if !setup.options.raw {
            self.confirm(&mut all, &mut grains, false);
        }
        self.outcome(all, grains)
    }

    pub fn outcome(self, all: Vec<Choices<'_>>, mut grains: Vec<TunedGrain>) -> Outcome {
        grains.retain(|grain| grain.finding != Some(Finding::Untested));
        let (options, was_busy) = (&self.tuner.setup.options, self.run.was_busy());
        let is_spoilt = !options.raw && all.iter().any(|choices| choices.is_spoilt) && was_busy;
        Outcome {
            tables: all.into_iter().map(|choices| choices.table).collect(),
            grains,
            platform: self.measurer.models.filter(|_| !is_spoilt),
            stop: self.stop,
            machine: self.tuner.target.fingerprint.clone(),
            was_busy,
            dropped: self.dropped,
        }
    }

    /// Whether the run goes on after a stage that has ended so.
    pub fn goes_on(&mut self, outcome: Result<(), Stop>) -> bool {
        if matches!(self.stop, None | Some(Stop::OutOfTime)) {
            self.stop = outcome.err().or(self.stop.take());
        }
        matches!(self.stop, None | Some(Stop::OutOfTime))
    }

    fn tune_blocking(&mut self, searches: &mut [Search]) {
        let end = (1.0 - FOR_BLOCKING) * self.run.left();
        let mut groups = Vec::from_iter(searches.chunk_by_mut(|a, b| a.precision == b.precision));
        groups.retain(|group| group[0].tunes_blocking);
        // The work is the same in each precision.
        let count = groups.len();
        for (index, group) in groups.into_iter().enumerate() {
            let (seconds, mut found) =
                ((self.run.left() - end) / (count - index) as f64, group[0].space.blocking);
            let (outcome, _) = self.run.stage(
                seconds,
                group[0].subject(),
                |_| 0.0,
                |budget| tune_blocking(&group[0], self.testbed, budget, &mut found),
            );
            group.iter_mut().for_each(|search| search.space.blocking = found);
            if !self.goes_on(unless_out_of_time(outcome)) {
                break;
            }
        }
    }

    fn tune_grains(&mut self, search: &Search) -> Vec<TunedGrain> {
        let (mut grains, end) = (Vec::new(), (1.0 - FOR_GRAINS) * self.run.left());
        for own in OwnGrain::ALL {
            if self.run.left() <= end || !self.goes_on(Ok(())) {
                break;
            }
            let (tuned, is_spoilt) = self.run.stage(
                self.run.left(),
                search.subject(),
                |_| 0.0,
                |budget| {
                    budget.report(search.step(Activity::TuningGrains, 0, 256))?;
                    Ok(tune_own(own, self.measurer.host, search)?)
                },
            );
            let outcome = tuned.map(|mut grain: TunedGrain| {
                let kept = if is_spoilt { Finding::Untested } else { Finding::Default };
                grain.finding = (grain.granularity == own.untuned()).then_some(kept);
                grains.push(grain);
            });
            self.goes_on(outcome);
        }
        grains
    }

    /// Gives each search its share of a `part` of the time. What one leaves goes to those after it.
    fn tune_squares(&mut self, searches: &[Search], all: &mut [Choices<'_>], part: f64) {
        let mut left = part * self.run.left();
        for (index, Choices { search, table, is_spoilt }) in all.iter_mut().enumerate() {
            if !self.goes_on(Ok(())) {
                break;
            }
            let seconds = left * shares(&searches[index..=index]) / shares(&searches[index..]);
            let (done, before) = (|step| part * work_done(searches, index, step), self.run.left());
            let outcome;
            (outcome, *is_spoilt) = self.run.stage(seconds, search.subject(), done, |budget| {
                self.measurer.fill(search, table, budget)
            });
            left -= if left.is_finite() { before - self.run.left() } else { 0.0 };
            // Under the default budget, the default sizes are those that it reaches.
            let is_open_ended = search.grid.is_default && self.tuner.setup.options.budget.is_none();
            let outcome = if is_open_ended { unless_out_of_time(outcome) } else { outcome };
            table.complete = outcome.is_ok();
            if let Some(last) = table.points.last_mut() {
                PointRecord::of_mut(last).stops_short = last.n < search.sufficient_size;
            }
            self.goes_on(outcome);
        }
    }

    fn tune_workload(
        &mut self,
        calls: &[(Job, u64)],
        searches: &[Search],
        all: &mut [Choices<'_>],
        part: f64,
    ) {
        if !self.goes_on(Ok(())) {
            return;
        }
        let (weighed, _) = self.run.stage(
            self.run.left(),
            searches[0].subject(),
            |_| 0.0,
            |budget| weigh(calls, searches, self.testbed, budget),
        );
        let (mut cases, mut left) = (Vec::new(), part * self.run.left());
        let outcome = weighed.and_then(|weighed| {
            let count = weighed.len();
            for (index, wanted, seconds) in weighed {
                if LEAST_CALLS * seconds <= left {
                    left -= LEAST_CALLS * seconds;
                    cases.push((index, wanted));
                }
            }
            if cases.len() < count { Err(Stop::OutOfTime) } else { Ok(()) }
        });
        let is_complete = outcome.is_ok();
        all.iter_mut().for_each(|choices| choices.table.complete = is_complete);
        self.goes_on(outcome);
        self.tune_cases(&cases, all, part);
    }

    /// Gives each case its share of a `part` of the time, by its weight.
    fn tune_cases(&mut self, cases: &[(usize, Wanted)], all: &mut [Choices<'_>], part: f64) {
        let end = (1.0 - part) * self.run.left();
        for (place, &(index, wanted)) in cases.iter().enumerate() {
            let left = self.run.left() - end;
            if !self.goes_on(Ok(())) || left <= 0.0 {
                break;
            }
            let seconds =
                left * wanted.weight / cases[place..].iter().map(|it| it.1.weight).sum::<f64>();
            let Choices { search, table, .. } = &mut all[index];
            let ((mut case, outcome), is_spoilt) = self.run.stage(
                left,
                search.subject(),
                |_| 0.0,
                |budget| tune_case(search, wanted, self.testbed, (budget, seconds)),
            );
            case.finding =
                case.finding.map(|kept| if is_spoilt { Finding::Untested } else { kept });
            SearchRecord::of_mut(table).cases.push(case);
            self.goes_on(unless_out_of_time(outcome));
        }
    }

    /// After an interrupt or a failure nothing more is run, and every choice is left untested.
    pub fn confirm(&mut self, all: &mut [Choices<'_>], grains: &mut [TunedGrain], is_check: bool) {
        let Some(subject) = all.first().map(|choices| choices.search.subject()) else { return };
        let is_stopped = !self.goes_on(Ok(()));
        let seconds = if is_stopped { 0.0 } else { self.run.left() };
        let confirmation = Confirmation {
            testbed: self.testbed,
            states: self.run.states(),
            host: self.measurer.host,
            models: self.measurer.models.as_ref(),
            own_policy: self.tuner.setup.options.own_policy.as_ref(),
            is_check,
            is_stopped,
        };
        let done = |_| if is_check { 0.0 } else { 1.0 - FOR_CONFIRMATION };
        let ((dropped, outcome), _) =
            self.run.stage(seconds, subject, done, |budget| confirmation.run(all, grains, budget));
        self.dropped = dropped;
        self.goes_on(outcome);
    }
}

/// For work that only improves on what is there, and so may well end with its budget.
fn unless_out_of_time(outcome: Result<(), Stop>) -> Result<(), Stop> {
    outcome.or_else(|stop| if matches!(stop, Stop::OutOfTime) { Ok(()) } else { Err(stop) })
}

pub(super) fn shares(searches: &[Search]) -> f64 {
    searches.iter().map(|it| if it.precision == Precision::F64 { F64_SHARES } else { 1.0 }).sum()
}

/// The part of the searches that is behind `step` of the one at `index`.
fn work_done(searches: &[Search], index: usize, step: Step) -> f64 {
    if searches[index].strategy == Strategy::Auto {
        return shares(&searches[..index]) / shares(searches);
    }
    let reached = if step.activity == Activity::Calibrating { 0 } else { step.n };
    let (mut done, mut all) = (0.0, 0.0);
    for (at, search) in searches.iter().enumerate() {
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
