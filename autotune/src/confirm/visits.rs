//! The runs that confirm a search's choices.
//!
//! They come after every search is over, and go round all the choices, so that each meets the states
//! that the machine passes through in that time.

use std::time::Duration;

use fastrand::Rng;

use super::evidence::{LEAST_GAIN, States, Visit, estimate};
use crate::budget::{Budget, Step};
use crate::measure::Testbed;
use crate::{Stop, TuneError};

/// A choice has enough visits with the first number; or with the second, once they have taken the span.
const ENOUGH: [usize; 2] = [40, 6];
/// The seconds that a choice's visits span at the least. After long searches it is a third of their time.
const SPAN: f64 = 4.0;
/// Choices whose visits are cheaper than this are all visited equally often.
const CHEAP: f64 = 0.03;
/// The seconds between two looks at the load. Visits count only between two that find it idle.
const WINDOW: f64 = 0.5;
/// A busy machine is waited for, in so many pauses.
const PAUSES: (usize, Duration) = (5, Duration::from_millis(200));

/// Makes a visit, and gives the seconds that it cost too.
type Visitor<'a> = dyn FnMut(&mut Rng) -> Result<(Visit, f64), TuneError> + 'a;

/// A choice that is to be confirmed.
pub(crate) struct Claim<'a> {
    pub step: Step,
    /// The seconds that a visit is expected to take.
    pub cost: f64,
    pub visit: Box<Visitor<'a>>,
}

#[derive(Default)]
struct Tally {
    visits: Vec<Visit>,
    /// How many of them are known to have had an idle machine.
    counted: usize,
    spent: f64,
}

impl Tally {
    fn wants_more(&self, elapsed: f64, states: &States) -> bool {
        let (count, span) = (self.visits.len(), SPAN.max(states.seconds / 3.0));
        let is_enough =
            count >= ENOUGH[0] && elapsed >= span || count >= ENOUGH[1] && self.spent >= span;
        let is_done = is_enough && (elapsed >= 3.0 * span || states.are_met_by(&self.visits));
        !is_done && (count < ENOUGH[1] || !estimate(&self.visits).is_hopeless(LEAST_GAIN))
    }
}

/// Each claim's visits, within `seconds`. They are kept whatever ends the runs, unless the machine was often busy.
pub(super) fn gather(
    claims: &mut [Claim<'_>],
    (testbed, states): (&dyn Testbed, &States),
    (budget, seconds): (&Budget<'_>, f64),
) -> (Vec<Vec<Visit>>, Result<(), Stop>) {
    let tallies = Vec::from_iter(claims.iter().map(|_| Tally::default()));
    let end = budget.spent() + seconds;
    let mut round =
        Rounds { testbed, states, budget, end, tallies, looks: [0; 2], rng: Rng::with_seed(1) };
    let outcome = if claims.is_empty() { Ok(()) } else { round.run(claims) };
    let [idle, busy] = round.looks;
    let kept = |mut tally: Tally| {
        tally.visits.truncate(if 2 * busy < idle { tally.counted } else { 0 });
        tally.visits
    };
    (round.tallies.into_iter().map(kept).collect(), outcome)
}

struct Rounds<'a> {
    testbed: &'a dyn Testbed,
    states: &'a States,
    budget: &'a Budget<'a>,
    /// The seconds of the budget that will be spent when they end.
    end: f64,
    tallies: Vec<Tally>,
    /// How many looks found the machine idle, and how many busy.
    looks: [usize; 2],
    rng: Rng,
}

impl Rounds<'_> {
    fn run(&mut self, claims: &mut [Claim<'_>]) -> Result<(), Stop> {
        let start = self.budget.spent();
        while self.wait_for_idle(claims[0].step)? {
            let (end, elapsed) = (self.budget.spent() + WINDOW, self.budget.spent() - start);
            let mut open = Vec::from_iter(0..claims.len());
            open.retain(|&index| self.tallies[index].wants_more(elapsed, self.states));
            if self.next(claims, &open).is_none() {
                break;
            }
            while let Some(index) = self.next(claims, &open).filter(|_| self.budget.spent() < end) {
                let (claim, tally) = (&mut claims[index], &mut self.tallies[index]);
                self.budget.report(Step { taken: tally.visits.len(), ..claim.step })?;
                let pace = self.testbed.pace()?;
                let (visit, cost) = (claim.visit)(&mut self.rng)?;
                self.budget.charge(pace.cost + cost);
                tally.visits.push(Visit { pace: pace.seconds, ..visit });
                tally.spent += cost;
                claim.cost = tally.spent / tally.visits.len() as f64;
            }
        }
        Ok(())
    }

    /// Settles the visits since the last look, and tells whether more can be made.
    fn wait_for_idle(&mut self, step: Step) -> Result<bool, Stop> {
        for _ in 0..PAUSES.0 {
            let (is_busy, cost) = self.testbed.load();
            self.budget.charge(cost);
            self.looks[usize::from(is_busy)] += 1;
            for tally in &mut self.tallies {
                tally.visits.truncate(if is_busy { tally.counted } else { usize::MAX });
                tally.counted = tally.visits.len();
            }
            if !is_busy || self.budget.left() < PAUSES.1.as_secs_f64() {
                return Ok(!is_busy);
            }
            self.budget.report(step)?;
            self.budget.charge(self.testbed.pause(PAUSES.1));
        }
        Ok(false)
    }

    /// The claim that is furthest behind. Visits go as the inverse root of their cost.
    fn next(&self, claims: &[Claim<'_>], open: &[usize]) -> Option<usize> {
        let fits = |&index: &usize| self.budget.spent() + 2.0 * claims[index].cost < self.end;
        let open = open.iter().copied().filter(fits);
        let ahead = |&index: &usize| {
            (self.tallies[index].visits.len() as f64 + 0.5) * claims[index].cost.max(CHEAP).sqrt()
        };
        open.min_by(|a, b| ahead(a).total_cmp(&ahead(b)))
    }
}
