//! Real runs, two at a time, of the plans whose order is least sure.

use std::time::Instant;

use super::Auto;
use crate::Stop;
use crate::clock::{Activity, Step};
use crate::measure::real_cost;

/// A duel starts only if it could take this many times its prediction.
const MARGIN: f64 = 1.5;
/// A duel that is expected to save less than this part of a call is not fought.
const LEAST_WORTH: f64 = 3e-4;
/// The most duels at one size, for each repeat that was asked for.
const MOST_DUELS: usize = 14;

impl Auto<'_> {
    /// Runs each size's leader against the untuned default, from the smallest size up, and tells
    /// whether the budget reached the last. A size that the user did not name may take only a
    /// third of what is left.
    pub(super) fn confirm(&mut self) -> Result<bool, Stop> {
        for place in 0..self.sizes.len() {
            let allowance = self.clock.left() / if self.search.grid.is_default { 3.0 } else { 1.0 };
            if self.is_runnable(place) && !self.confirm_size(place, allowance)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the size's first duel has been fought within `allowance` seconds.
    pub(super) fn confirm_size(&mut self, place: usize, allowance: f64) -> Result<bool, Stop> {
        let size = &self.sizes[place];
        let leader = self.leader(size);
        let runner_up =
            self.fastest(size.shortlist.iter().copied().filter(|&other| other != leader));
        let pair = [
            leader,
            if leader == size.untuned { runner_up.unwrap_or(leader) } else { size.untuned },
        ];
        let is_affordable = MARGIN * self.cost(pair) <= allowance;
        if is_affordable {
            self.duel(place, pair)?;
        }
        Ok(is_affordable)
    }

    /// Fights the duels that are worth most for their cost, for at most `seconds`.
    pub(super) fn duel_for(&mut self, seconds: f64) -> Result<(), Stop> {
        let end = self.clock.spent() + seconds;
        loop {
            let start = Instant::now();
            let next = self.next_duel(end - self.clock.spent());
            self.clock.charge(start.elapsed().as_secs_f64());
            let Some((place, pair)) = next else { return Ok(()) };
            self.duel(place, pair)?;
        }
    }

    pub(super) fn is_runnable(&self, place: usize) -> bool {
        let size = &self.sizes[place];
        self.stopwatch.is_some() && size.is_tuned && self.search.grid.sizes.last() >= Some(&size.n)
    }

    fn next_duel(&self, allowance: f64) -> Option<(usize, [usize; 2])> {
        let (noise, mut best) = (self.belief.noise(), None);
        for (place, size) in self.sizes.iter().enumerate() {
            if !self.is_runnable(place)
                || size.duels >= self.search.repeats * MOST_DUELS.min(2 * size.shortlist.len())
            {
                continue;
            }
            let leader = self.leader(size);
            // The table takes only plans that have run.
            let is_unproven = size.duels > 0 && !self.is_proven(leader);
            for &other in size.shortlist.iter().filter(|&&other| other != leader) {
                let (worth, cost) =
                    (self.belief.worth(leader, other, noise), self.cost([leader, other]));
                let worth = if is_unproven { worth + 3.0 * LEAST_WORTH } else { worth };
                // A large size is dear, but it also speaks for all above it.
                let value = worth / cost.sqrt();
                if worth >= LEAST_WORTH
                    && MARGIN * cost <= allowance
                    && best.is_none_or(|(most, _, _)| value > most)
                {
                    best = Some((value, place, [leader, other]));
                }
            }
        }
        best.map(|(_, place, pair)| (place, pair))
    }

    fn cost(&self, pair: [usize; 2]) -> f64 {
        let candidates = &self.belief.candidates;
        let seconds = |index: usize| {
            let candidate = &candidates[index];
            let slower = (candidate.mean - candidates[pair[0]].mean).exp();
            (candidates[pair[0]].simulated * slower).max(candidate.simulated)
        };
        self.optimism * pair.into_iter().map(|index| real_cost(seconds(index))).sum::<f64>()
    }

    fn duel(&mut self, place: usize, mut pair: [usize; 2]) -> Result<(), Stop> {
        let (foretold, size) = (self.cost(pair) / self.optimism, &mut self.sizes[place]);
        let stopwatch = self.stopwatch.as_mut().expect("only a size that can run has duels");
        // Neither always has the first run, which may be the colder.
        pair.rotate_left(size.duels % 2);
        let (mut seconds, mut cost) = ([0.0; 2], 0.0);
        for (index, seconds) in pair.into_iter().zip(&mut seconds) {
            let plan = &self.belief.candidates[index].plan;
            self.clock.announce(Step {
                activity: Activity::Running,
                n: size.n,
                nb: plan.tile_size,
                taken: 2 * size.duels,
            })?;
            let sample = stopwatch(size.n, plan)?;
            self.clock.charge(sample.cost);
            (*seconds, cost) = (sample.seconds, cost + sample.cost);
        }
        (size.duels, self.optimism) = (size.duels + 1, (cost / foretold).max(1.0));
        self.belief.observe(pair, seconds);
        match self.widen(place) {
            Err(Stop::OutOfTime) => Ok(()),
            outcome => outcome,
        }
    }
}
