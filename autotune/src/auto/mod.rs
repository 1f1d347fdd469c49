//! `auto`: the simulator draws up a shortlist at each size, and real runs decide where it is least
//! sure. A size's *incumbent* is the candidate that is expected to be fastest.

mod gaps;
mod paired_trials;
mod shortlist;
mod smoothing;
mod surrogate;

use tilework_models::tuning::{
    Baseline, Point, PointRecord, SearchRecord, Table, Trial, new_point,
};
use tilework_models::{Plan, rounded};

use self::surrogate::{Candidate, Surrogate};
use crate::Stop;
use crate::budget::Budget;
use crate::measure::Measure;
use crate::search::{Sampler, Search};

/// The real runs that a plan needs to be chosen, if the simulator does not model it.
const UNMODELLED_RUNS: usize = 4;

pub(crate) struct Auto<'a> {
    search: &'a Search,
    budget: &'a Budget<'a>,
    simulator: Sampler<'a>,
    /// There are none if the machine is elsewhere.
    real_runs: Option<Box<Measure<'a>>>,
    model: Surrogate,
    /// Ascending.
    sizes: Vec<Size>,
    /// What the last paired trial cost, over what the simulator predicted.
    cost_overrun: f64,
}

/// An order that has a shortlist. Candidates are given by their index in the surrogate model.
struct Size {
    n: usize,
    /// Whether the table is to have it.
    is_tuned: bool,
    /// The candidates that may be chosen.
    shortlist: Vec<usize>,
    /// The untuned default, which may not be among them.
    untuned: usize,
    every_device: Option<f64>,
    paired_trials: usize,
}

impl<'a> Auto<'a> {
    pub fn new(
        search: &'a Search,
        budget: &'a Budget<'a>,
        simulator: Sampler<'a>,
        real_runs: Option<Box<Measure<'a>>>,
    ) -> Self {
        let (model, sizes) = (Surrogate::default(), Vec::new());
        Self { search, budget, simulator, real_runs, model, sizes, cost_overrun: 1.0 }
    }

    /// Whatever stops the search, `table` gets each size that has a shortlist.
    pub fn fill(mut self, table: &mut Table) -> Result<(), Stop> {
        let outcome = self.search();
        table.points = self.points();
        for size in self.tuned() {
            for (index, candidate) in self.model.candidates.iter().enumerate() {
                let has_time = !candidate.times.is_empty() || self.is_modelled(index);
                let is_only_baseline = index == size.untuned && !size.shortlist.contains(&index);
                if candidate.n == size.n && has_time && !is_only_baseline {
                    SearchRecord::of_mut(table).trials.push(self.trial(index));
                }
            }
        }
        outcome
    }

    fn search(&mut self) -> Result<(), Stop> {
        let grid = &self.search.grid;
        for &n in grid.sizes.iter().chain(&grid.beyond) {
            let place = self.shortlist(n)?;
            self.sizes[place].is_tuned = true;
        }
        let is_reached = self.first_trials()?;
        // On this machine, the trials at the sizes that are added may call for more.
        let passes: &[f64] = if self.search.tunes_blocking { &[3.0, 2.0] } else { &[2.0] };
        // What follows only improves a table that is whole, so it may well end with the budget.
        let improved = passes.iter().try_for_each(|parts| {
            self.run_trials(self.budget.left() / parts).and_then(|()| self.fill_gaps())
        });
        match improved.and_then(|()| self.run_trials(self.budget.left())) {
            Ok(()) | Err(Stop::OutOfTime) if is_reached || grid.is_default => Ok(()),
            Ok(()) => Err(Stop::OutOfTime),
            stop => stop,
        }
    }

    fn tuned(&self) -> impl Iterator<Item = &Size> {
        self.sizes.iter().filter(|size| size.is_tuned)
    }

    fn plan(&self, candidate: usize) -> &Plan {
        &self.model.candidates[candidate].plan
    }

    fn incumbent(&self, size: &Size) -> usize {
        self.model.fastest(&size.shortlist, |_| true).expect("a shortlist is not empty")
    }

    /// The simulator knows nothing of a batch, another kernel set, or another policy on cores.
    fn is_modelled(&self, candidate: usize) -> bool {
        self.search.space.as_simulated(self.plan(candidate)) == *self.plan(candidate)
    }

    /// Whether a candidate has run often enough to be chosen.
    fn is_proven(&self, candidate: usize) -> bool {
        let runs = self.model.candidates[candidate].times.len();
        runs >= if self.is_modelled(candidate) { 1 } else { UNMODELLED_RUNS }
    }

    fn trial(&self, index: usize) -> Trial {
        let candidate @ Candidate { n, plan, times, .. } = &self.model.candidates[index];
        let has_both_times = !times.is_empty() && self.is_modelled(index);
        Trial {
            simulated: times.is_empty(),
            simulated_seconds: has_both_times.then(|| rounded(candidate.simulated)),
            ..self.search.trial(*n, plan, candidate.seconds())
        }
    }

    /// The candidates that may be chosen. At a size that has had real runs, those are plans that have run.
    fn eligible(&self, size: &Size) -> Vec<usize> {
        let such = |test: fn(&Self, usize) -> bool| {
            Vec::from_iter(size.shortlist.iter().copied().filter(|&index| test(self, index)))
        };
        let lists = [such(Self::is_proven), such(Self::is_modelled)];
        lists.into_iter().find(|list| !list.is_empty()).unwrap_or_else(|| size.shortlist.clone())
    }

    /// Sizes that the user has named each get their own best plan.
    fn points(&self) -> Vec<Point> {
        let best = |size| {
            self.model.fastest(&self.eligible(size), |_| true).expect("a shortlist is not empty")
        };
        let choices = match self.search.grid.is_default && self.search.refines {
            true => self.smooth_choices(),
            false => self.tuned().map(best).collect(),
        };
        self.tuned().zip(choices).map(|(size, chosen)| self.point(size, chosen)).collect()
    }

    fn point(&self, size: &Size, chosen: usize) -> Point {
        // Runs that are minutes apart cannot be compared, so the gain comes from the paired trials.
        let slowdown = self.model.log_ratio([size.untuned, chosen]).exp();
        let gflops = self.search.gflops(size.n, self.model.candidates[chosen].seconds() * slowdown);
        let trial = self.trial(chosen);
        let record = PointRecord {
            every_device: size.every_device.filter(|_| trial.simulated),
            untuned: Some(Baseline { nb: self.plan(size.untuned).tile_size, gflops }),
            ..PointRecord::default()
        };
        new_point(trial, record)
    }
}
