//! `auto`: the simulator draws up a shortlist at each size, and real runs decide where it is least
//! sure.

mod belief;
mod duels;
mod gaps;
mod shortlist;

use tilework_models::tuning::{Baseline, Point, Table};
use tilework_models::{Plan, rounded};

use self::belief::{Belief, Candidate};
use crate::Stop;
use crate::clock::Clock;
use crate::measure::{Measure, median};
use crate::search::{Meter, Search};

const VARIANT_RUNS: usize = 4;

pub(crate) struct Auto<'a> {
    search: &'a Search,
    clock: &'a Clock<'a>,
    simulator: Meter<'a>,
    /// There is none if the machine is elsewhere.
    stopwatch: Option<Box<Measure<'a>>>,
    belief: Belief,
    /// Ascending.
    sizes: Vec<Size>,
    /// What the last real run cost, over what the simulator foretold.
    optimism: f64,
}

/// An order that has a shortlist.
struct Size {
    n: usize,
    /// Whether the table is to have it.
    is_tuned: bool,
    /// The numbers of the candidates that may be chosen.
    shortlist: Vec<usize>,
    /// That of the untuned default, which may not be among them.
    untuned: usize,
    every_device: Option<f64>,
    duels: usize,
}

impl<'a> Auto<'a> {
    pub fn new(
        search: &'a Search,
        clock: &'a Clock<'a>,
        simulator: Meter<'a>,
        stopwatch: Option<Box<Measure<'a>>>,
    ) -> Self {
        Self {
            search,
            clock,
            simulator,
            stopwatch,
            belief: Belief::default(),
            sizes: Vec::new(),
            optimism: 1.0,
        }
    }

    /// Whatever stops the search, `table` gets each size that has a shortlist.
    pub fn fill(mut self, table: &mut Table) -> Result<(), Stop> {
        let outcome = self.search();
        for size in self.tuned() {
            table.points.push(self.point(size));
            let yardstick = (!size.shortlist.contains(&size.untuned)).then_some(size.untuned);
            let tried = self.belief.candidates.iter().enumerate().filter(|(index, candidate)| {
                // The simulator has no opinion of another kernel set, or of a policy on cores.
                let is_known = !candidate.times.is_empty()
                    || self.as_simulated(&candidate.plan) == candidate.plan;
                candidate.n == size.n && is_known && Some(*index) != yardstick
            });
            table.trials.extend(tried.map(|(_, candidate)| {
                let mut trial = self.search.trial(size.n, &candidate.plan, seconds(candidate));
                trial.simulated = candidate.times.is_empty();
                let is_foretold =
                    !trial.simulated && self.as_simulated(&candidate.plan) == candidate.plan;
                trial.simulated_seconds = is_foretold.then(|| rounded(candidate.simulated));
                trial
            }));
        }
        outcome
    }

    fn search(&mut self) -> Result<(), Stop> {
        let grid = &self.search.grid;
        for &n in grid.sizes.iter().chain(&grid.beyond) {
            let index = self.shortlist(n)?;
            self.sizes[index].is_tuned = true;
        }
        let is_confirmed = self.confirm()?;
        // What follows only improves a table that is whole, so it may well end with the budget.
        let improved = self.duel_for(self.clock.left() / 2.0).and_then(|()| self.fill_gaps());
        match improved.and_then(|()| self.duel_for(self.clock.left())) {
            Ok(()) | Err(Stop::OutOfTime) if is_confirmed || grid.is_default => Ok(()),
            Ok(()) => Err(Stop::OutOfTime),
            stop => stop,
        }
    }

    fn tuned(&self) -> impl Iterator<Item = &Size> {
        self.sizes.iter().filter(|size| size.is_tuned)
    }

    fn plan(&self, candidate: usize) -> &Plan {
        &self.belief.candidates[candidate].plan
    }

    /// The candidate that is believed fastest; of equals, the first.
    fn fastest(&self, among: impl Iterator<Item = usize>) -> Option<usize> {
        among.min_by(|&a, &b| {
            self.belief.candidates[a].mean.total_cmp(&self.belief.candidates[b].mean)
        })
    }

    fn leader(&self, size: &Size) -> usize {
        self.fastest(size.shortlist.iter().copied()).expect("a shortlist is not empty")
    }

    /// Whether a candidate has run often enough to be chosen. The simulator does not vouch for
    /// another kernel set, or another policy on cores.
    fn is_proven(&self, candidate: usize) -> bool {
        let Candidate { plan, times, .. } = &self.belief.candidates[candidate];
        times.len() >= if self.as_simulated(plan) == *plan { 1 } else { VARIANT_RUNS }
    }

    /// At a size that has had real runs, only a plan that has run is chosen.
    fn point(&self, size: &Size) -> Point {
        let candidates = &self.belief.candidates;
        let listed = || size.shortlist.iter().copied();
        let usual =
            listed().filter(|&index| self.as_simulated(self.plan(index)) == *self.plan(index));
        let chosen = self
            .fastest(listed().filter(|&index| self.is_proven(index)))
            .or_else(|| self.fastest(usual));
        let chosen = &candidates[chosen.unwrap_or_else(|| self.leader(size))];
        let mut point =
            Point::new(size.n, chosen.plan.clone(), self.search.gflops(size.n, seconds(chosen)));
        // Runs that are minutes apart cannot be compared, so the gain comes from the duels.
        let untuned = &candidates[size.untuned];
        let gflops =
            self.search.gflops(size.n, seconds(chosen) * (untuned.mean - chosen.mean).exp());
        point.untuned = Some(Baseline::new(untuned.plan.tile_size, gflops));
        point.simulated = chosen.times.is_empty();
        point.every_device = size.every_device.filter(|_| point.simulated);
        point
    }
}

fn seconds(candidate: &Candidate) -> f64 {
    if candidate.times.is_empty() { candidate.simulated } else { median(candidate.times.clone()) }
}
