//! Paired trials: two real runs back to back, of the plans whose order is least sure.

use std::time::Instant;

use super::Auto;
use crate::Stop;
use crate::budget::{Activity, Step};
use crate::measure::real_cost;

/// A trial starts only if it could take this many times its prediction.
const MARGIN: f64 = 1.5;
/// A trial that is expected to save less than this part of a call is not run.
const LEAST_IMPROVEMENT: f64 = 1e-3;
/// The most trials at one size, for each repeat that was asked for.
const MOST_TRIALS: usize = 14;

impl Auto<'_> {
    /// Runs each size's incumbent against the untuned default, from the smallest size up, and tells
    /// whether the budget reached the last. A size that the user did not name may take only a
    /// sixth of what is left.
    pub(super) fn first_trials(&mut self) -> Result<bool, Stop> {
        let parts = if self.search.grid.is_default { 6.0 } else { 1.0 };
        for place in 0..self.sizes.len() {
            if !self.first_trial(place, self.budget.left() / parts)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs a size's first trial, if it is to have any. False if that takes over `allowance` seconds.
    pub(super) fn first_trial(&mut self, place: usize, allowance: f64) -> Result<bool, Stop> {
        if !self.is_runnable(place) {
            return Ok(true);
        }
        let size = &self.sizes[place];
        let incumbent = self.incumbent(size);
        let second = self.model.fastest(&size.shortlist, |other| other != incumbent);
        let other = second.filter(|_| incumbent == size.untuned).unwrap_or(size.untuned);
        let is_affordable = MARGIN * self.cost([incumbent, other]) <= allowance;
        if is_affordable {
            self.run_trial(place, [incumbent, other])?;
        }
        Ok(is_affordable)
    }

    /// Runs the trials that promise most for their cost, for at most `seconds`.
    pub(super) fn run_trials(&mut self, seconds: f64) -> Result<(), Stop> {
        let end = self.budget.spent() + seconds;
        loop {
            let start = Instant::now();
            let next = self.next_trial(end - self.budget.spent());
            self.budget.charge(start.elapsed().as_secs_f64());
            let Some((place, pair)) = next else { return Ok(()) };
            self.run_trial(place, pair)?;
        }
    }

    fn is_runnable(&self, place: usize) -> bool {
        let size = &self.sizes[place];
        self.real_runs.is_some() && size.is_tuned && size.n <= self.search.grid.largest_size()
    }

    fn next_trial(&self, allowance: f64) -> Option<(usize, [usize; 2])> {
        let (noise, mut best) = (self.model.noise(), None);
        for (place, size) in self.sizes.iter().enumerate() {
            let most_trials = self.search.repeats * MOST_TRIALS.min(2 * size.shortlist.len());
            if !self.is_runnable(place) || size.paired_trials >= most_trials {
                continue;
            }
            let incumbent = self.incumbent(size);
            // The table takes only plans that have run.
            let is_unproven = size.paired_trials > 0 && !self.is_proven(incumbent);
            let bonus = if is_unproven { 3.0 * LEAST_IMPROVEMENT } else { 0.0 };
            for &other in size.shortlist.iter().filter(|&&other| other != incumbent) {
                let pair = [incumbent, other];
                let improvement = self.model.expected_improvement(pair, noise) + bonus;
                // A large size is dear, but it also speaks for all above it.
                let value = improvement / self.cost(pair).sqrt();
                if improvement >= LEAST_IMPROVEMENT
                    && MARGIN * self.cost(pair) <= allowance
                    && best.is_none_or(|(most, _)| value > most)
                {
                    best = Some((value, (place, pair)));
                }
            }
        }
        best.map(|(_, trial)| trial)
    }

    fn cost(&self, pair: [usize; 2]) -> f64 {
        let simulated = |index: usize| self.model.candidates[index].simulated;
        let seconds = |index| {
            let slowdown = self.model.log_ratio([index, pair[0]]).exp();
            (simulated(pair[0]) * slowdown).max(simulated(index))
        };
        self.cost_overrun * (real_cost(seconds(pair[0])) + real_cost(seconds(pair[1])))
    }

    fn run_trial(&mut self, place: usize, mut pair: [usize; 2]) -> Result<(), Stop> {
        let predicted_cost = self.cost(pair) / self.cost_overrun;
        let (n, done) = (self.sizes[place].n, self.sizes[place].paired_trials);
        let measure = self.real_runs.as_mut().expect("only a size that can run has trials");
        // Neither always has the first run, which may be the colder.
        pair.rotate_left(done % 2);
        let (mut seconds, mut cost) = ([0.0; 2], 0.0);
        for (index, seconds) in pair.into_iter().zip(&mut seconds) {
            let plan = &self.model.candidates[index].plan;
            let step = Step { taken: 2 * done, ..Step::new(Activity::Running, n, plan.tile_size) };
            self.budget.announce(step)?;
            let sample = measure(n, plan)?;
            self.budget.charge(sample.cost);
            (*seconds, cost) = (sample.seconds, cost + sample.cost);
        }
        self.sizes[place].paired_trials += 1;
        self.cost_overrun = (cost / predicted_cost).max(1.0);
        self.model.observe(pair, seconds);
        match self.widen(place) {
            Err(Stop::OutOfTime) => Ok(()),
            outcome => outcome,
        }
    }
}
