//! Confirmation: no choice of a search replaces the default until fresh runs show it to be faster.
//!
//! The runs that chose a plan flatter it, since the luckiest of many was taken. So gains, too, come
//! only from here.

mod claims;
pub(crate) mod evidence;
mod points;
pub(crate) mod prediction;
#[cfg(test)]
mod tests;
mod untimed;
mod visits;

use std::rc::Rc;

use tilework_linalg::OwnGrain;
use tilework_models::platform::PlatformModel;
use tilework_models::tuning::{Finding, Gain, SearchRecord, Table, TunedGrain};
use tilework_models::{Dimensions, rounded};
use tilework_runtime::PolicyChoice;

use self::evidence::{FAIR_TRIAL, States, Visit};
use self::visits::Claim;
use crate::Stop;
use crate::budget::{Activity, Budget};
use crate::measure::{Host, Testbed, median};
use crate::search::Search;

/// The part of the budget that is kept for simulations.
const PREDICTING: f64 = 0.08;
/// The seconds of runs that confirm a search on the simulator, if there is no budget.
const AFTER_SIMULATION: f64 = 30.0;

/// What a search has chosen.
pub(crate) struct Choices<'a> {
    pub search: &'a Search,
    pub table: Table,
    /// Whether the machine was busy meanwhile, so that finding nothing shows nothing.
    pub is_spoilt: bool,
}

impl Choices<'_> {
    /// A run that is cut short has not shown the default to be best anywhere.
    fn leave_untested(&mut self) {
        self.is_spoilt = true;
        let findings =
            SearchRecord::of_mut(&mut self.table).cases.iter_mut().map(|it| &mut it.finding);
        findings
            .filter(|it| **it == Some(Finding::Default))
            .for_each(|it| *it = Some(Finding::Untested));
    }
}

pub(crate) struct Confirmation<'a> {
    pub testbed: &'a dyn Testbed,
    pub states: States,
    /// This machine, for the grains.
    pub host: &'a Host,
    pub models: Option<&'a PlatformModel>,
    pub own_policy: Option<&'a PolicyChoice>,
    /// Whether the choices are installed ones. Those that cannot be timed then stay as they are.
    pub is_check: bool,
    /// Whether an interrupt or a failure has ended the searches.
    pub is_stopped: bool,
}

/// Where a claim's choice is kept: in which table, and at which index.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Point(usize, usize),
    Case(usize, usize),
    Grain(usize),
}

impl Confirmation<'_> {
    /// Gives every choice its finding, whatever stops the runs. Tells how many the runs have refuted.
    pub fn run(
        &self,
        all: &mut [Choices<'_>],
        grains: &mut [TunedGrain],
        budget: &Budget<'_>,
    ) -> (usize, Result<(), Stop>) {
        let seconds = (1.0 - PREDICTING) * budget.left();
        // A search that spares real runs is not to be followed by hours of them.
        let spares_runs = seconds.is_infinite() && all.iter().all(|it| it.search.is_simulated);
        let seconds = if spares_runs { AFTER_SIMULATION } else { seconds };
        let timed = self.affordable_points(all, seconds);
        let (subjects, mut claims): (Vec<_>, Vec<_>) =
            self.claims(all, grains, &timed).into_iter().unzip();
        let (visits, mut outcome) =
            visits::gather(&mut claims, (self.testbed, &self.states), (budget, seconds));
        let pools =
            Vec::from_iter(subjects.iter().map(|&subject| pool(all, subject, &subjects, &visits)));
        let mut dropped = 0;
        for ((subject, own), pool) in subjects.into_iter().zip(&visits).zip(pools) {
            let finding = match evidence::judge(own, &pool) {
                Finding::Faster(_) if !self.states.are_met_by(own) => Finding::Untested,
                finding => finding,
            };
            dropped += usize::from(finding == Finding::Default);
            if finding != Finding::Untested || !self.is_check {
                self.settle(all, grains, subject, (finding, own));
            }
        }
        let is_stopped = self.is_stopped || !matches!(outcome, Ok(()) | Err(Stop::OutOfTime));
        for choices in all {
            if self.is_check {
                points::settle_unchanged(choices.search, &mut choices.table);
            } else {
                if is_stopped {
                    choices.leave_untested();
                }
                let models = self.models.filter(|_| outcome.is_ok());
                outcome = outcome.and(untimed::settle(choices, (models, self.own_policy), budget));
            }
            if !choices.is_spoilt {
                points::join(choices.search, &mut choices.table);
            }
        }
        (dropped, outcome)
    }

    /// The changed points that real runs are to confirm, with the cost of a visit to each: the cheapest,
    /// as far as each can have a fair trial.
    fn affordable_points(&self, all: &[Choices<'_>], seconds: f64) -> Vec<(Subject, f64)> {
        let mut timed = Vec::new();
        for (t, Choices { search, table, .. }) in all.iter().enumerate() {
            for (index, point) in table.points.iter().enumerate() {
                let runs = !search.is_elsewhere && search.grid.fits(point.n);
                if runs && points::is_changed(search, point) {
                    let orders = self.orders(search, table, index);
                    let size = Dimensions::square((orders.start() + 2 * orders.end()) / 3);
                    let call = search.job(size).flops() / 1e9 / point.gflops.max(1e-3);
                    timed.push((Subject::Point(t, index), claims::visit_cost(call)));
                }
            }
        }
        timed.sort_by(|a, b| a.1.total_cmp(&b.1));
        let mut left = seconds;
        timed.retain(|(_, cost)| {
            left -= FAIR_TRIAL as f64 * cost;
            left >= 0.0
        });
        timed
    }

    /// Those at which a point is timed. A size that the user has named is taken as it is.
    fn orders(
        &self,
        search: &Search,
        table: &Table,
        index: usize,
    ) -> std::ops::RangeInclusive<usize> {
        let point = &table.points[index];
        match points::finding(point).and_then(Finding::gain) {
            Some(Gain { sizes: None, .. }) if !point.simulated => point.n..=point.n,
            _ if search.grid.is_default => points::served(search, &table.points, index),
            _ => point.n..=point.n,
        }
    }

    fn claims<'c>(
        &'c self,
        all: &[Choices<'c>],
        grains: &[TunedGrain],
        timed: &[(Subject, f64)],
    ) -> Vec<(Subject, Claim<'c>)> {
        let mut claims = Vec::new();
        for (t, &Choices { search, ref table, .. }) in all.iter().enumerate() {
            let (on, confirmed) =
                ((search, self.testbed), Rc::new(points::as_confirmed(search, table)));
            for (index, point) in table.points.iter().enumerate() {
                if let Some(&(subject, cost)) =
                    timed.iter().find(|it| it.0 == Subject::Point(t, index))
                {
                    let step = search.step(Activity::Confirming, point.n, point.plan.tile_size);
                    let orders = self.orders(search, table, index);
                    claims.push((
                        subject,
                        claims::of_point(on, Rc::clone(&confirmed), orders, step, cost),
                    ));
                }
            }
            let cases = SearchRecord::of(table).cases.iter().enumerate();
            for (index, case) in
                cases.filter(|(_, case)| case.is_tuned() && search.can_time(case.size))
            {
                claims.push((Subject::Case(t, index), claims::of_case(on, case.clone())));
            }
        }
        for (index, grain) in grains.iter().enumerate() {
            let own = OwnGrain::named(&grain.name).filter(|own| own.untuned() != grain.granularity);
            if let Some((own, choices)) = own.zip(all.first()) {
                let claim =
                    claims::of_grain((choices.search, self.host), own, grain.granularity.clone());
                claims.push((Subject::Grain(index), claim));
            }
        }
        claims
    }

    fn settle(
        &self,
        all: &mut [Choices<'_>],
        grains: &mut [TunedGrain],
        subject: Subject,
        (finding, visits): (Finding, &[Visit]),
    ) {
        let untuned =
            (!visits.is_empty()).then(|| median(visits.iter().map(|it| it.untuned).collect()));
        match subject {
            Subject::Point(t, index) => {
                let Choices { search, table, .. } = &mut all[t];
                let orders = self.orders(search, table, index).into_inner();
                let (sizes, point) =
                    ((orders.0 < orders.1).then(|| orders.into()), &mut table.points[index]);
                let finding =
                    finding.gain().map_or(finding, |gain| Finding::Faster(Gain { sizes, ..gain }));
                point.simulated &= untuned.is_none();
                points::settle(search, point, finding, untuned.map(|seconds| 1e-9 / seconds));
            }
            Subject::Case(t, index) => {
                let Choices { search, table, .. } = &mut all[t];
                let case = &mut SearchRecord::of_mut(table).cases[index];
                if finding.is_default() {
                    case.plan = search.default_plan(case.size);
                }
                case.finding = Some(finding);
            }
            Subject::Grain(index) => {
                let grain = &mut grains[index];
                if let Some(own) = OwnGrain::named(&grain.name).filter(|_| finding.is_default()) {
                    grain.granularity = own.untuned();
                }
                grain.untuned_seconds = rounded(untuned.unwrap_or(grain.untuned_seconds));
                let speed = 1.0 + finding.gain().map_or(0.0, |gain| gain.gain);
                (grain.seconds, grain.finding) =
                    (rounded(grain.untuned_seconds / speed), Some(finding));
            }
        }
    }
}

/// The visits to a subject, and to the points next to it that have the same change.
fn pool(
    all: &[Choices<'_>],
    subject: Subject,
    subjects: &[Subject],
    visits: &[Vec<Visit>],
) -> Vec<Visit> {
    let is_pooled = |other: Subject| match (subject, other) {
        (Subject::Point(t, a), Subject::Point(u, b)) if t == u && a.abs_diff(b) == 1 => {
            points::are_alike(all[t].search, [a, b].map(|index| &all[t].table.points[index]))
        }
        _ => subject == other,
    };
    let pooled = subjects.iter().zip(visits).filter(|(other, _)| is_pooled(**other));
    pooled.flat_map(|(_, visits)| visits).copied().collect()
}
