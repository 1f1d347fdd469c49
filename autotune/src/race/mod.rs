//! Races between a plan and its variants, for what the simulator does not model.

mod cases;
mod processor;
#[cfg(test)]
mod tests;
mod workload;

use fastrand::Rng;
use tilework_models::{Blocking, Plan};

pub(crate) use self::cases::{Wanted, tune_case, usual_cases};
pub(crate) use self::processor::tune_blocking;
pub(crate) use self::workload::weigh;
use crate::Stop;
use crate::budget::{Budget, Step};
use crate::confirm::evidence::{Estimate, LEAST_GAIN};
use crate::measure::{Stopwatch, Testbed, Work};

/// A race has at most so many rounds, in which each plan that is still in it runs once.
const MOST_ROUNDS: usize = 12;
/// A plan that takes this many times the leader's time is out after its second round.
const FAR_BEHIND: f64 = 1.15;
const MOST_MOVES: usize = 4;

/// Times plans on some pieces of work, which count alike.
struct Race<'a> {
    stopwatches: Vec<Box<Stopwatch<'a>>>,
    budget: &'a Budget<'a>,
    step: Step,
    rng: Rng,
}

impl<'a> Race<'a> {
    fn new(
        testbed: &'a dyn Testbed,
        works: &[Work],
        budget: &'a Budget<'a>,
        step: Step,
    ) -> Result<Self, Stop> {
        let stopwatches =
            works.iter().map(|&work| testbed.stopwatch(work)).collect::<Result<_, _>>()?;
        Ok(Self { stopwatches, budget, step, rng: Rng::with_seed(2) })
    }

    /// Moves to the best of a plan's `variants` for as long as one wins, within `seconds`.
    fn descend(
        &mut self,
        mut best: Plan,
        variants: impl Fn(&Plan) -> Vec<Plan>,
        seconds: f64,
    ) -> Result<Plan, Stop> {
        let (end, mut left_behind) = (self.budget.spent() + seconds, Vec::new());
        for _ in 0..MOST_MOVES {
            let mut rivals = Vec::new();
            for plan in variants(&best) {
                let is_new =
                    plan != best && !left_behind.contains(&plan) && !rivals.contains(&plan);
                rivals.extend(is_new.then_some(plan));
            }
            // Half the time is kept for the moves that may follow.
            let first = self.winner(&best, &rivals, (self.budget.spent() + end) / 2.0)?;
            // The first of many may only have been lucky, so it has to win again on its own.
            let Some(winner) = self.winner(&best, first.as_slice(), end)? else { break };
            left_behind.extend(rivals.into_iter().chain([std::mem::replace(&mut best, winner)]));
        }
        Ok(best)
    }

    /// The rival that is ahead of `best`, if any is clearly so.
    fn winner(&mut self, best: &Plan, rivals: &[Plan], end: f64) -> Result<Option<Plan>, Stop> {
        let mut field = Vec::from_iter(rivals.iter().map(|plan| (plan, Vec::new())));
        for round in 1..=MOST_ROUNDS {
            // The race may overrun its time, but not the budget, for the rounds that make it mean anything.
            if field.is_empty() || self.budget.spent() >= end && round > 3 {
                break;
            }
            self.rng.shuffle(&mut field);
            // Every rival's lead rests on the best's time, which is therefore taken between them too.
            let mut of_best = vec![self.time(best)?];
            let mut times = Vec::new();
            for group in field.chunks(4) {
                group
                    .iter()
                    .try_for_each(|(plan, _)| self.time(plan).map(|time| times.push(time)))?;
                of_best.push(self.time(best)?);
            }
            for (index, ((_, leads), time)) in field.iter_mut().zip(times).enumerate() {
                leads.push((of_best[index / 4] + of_best[index / 4 + 1]) / 2.0 - time);
            }
            let top = field.iter().map(|(_, leads)| Estimate::of(leads).mean).fold(0.0, f64::max);
            field.retain(|(_, leads)| {
                let is_far = round > 1 && leads.iter().all(|lead| top - lead > FAR_BEHIND.ln());
                !is_far && !Estimate::of(leads).is_hopeless(top.max(LEAST_GAIN))
            });
        }
        let estimates = field.iter().map(|(plan, leads)| (*plan, Estimate::of(leads)));
        let clear = estimates.filter(|(_, it)| it.mean > LEAST_GAIN.max(2.0 * it.error));
        Ok(clear.max_by(|a, b| a.1.mean.total_cmp(&b.1.mean)).map(|(plan, _)| plan.clone()))
    }

    /// The mean logarithm of a plan's times.
    fn time(&mut self, plan: &Plan) -> Result<f64, Stop> {
        let mut sum = 0.0;
        for stopwatch in &mut self.stopwatches {
            self.budget.announce(Step { nb: plan.tile_size, ..self.step })?;
            let sample = stopwatch(plan)?;
            self.budget.charge(sample.cost);
            sum += sample.seconds.ln();
        }
        Ok(sum / self.stopwatches.len() as f64)
    }
}

/// A plan with each of these values in one field of its blocking.
fn with_each<V: Copy>(
    plan: &Plan,
    field: fn(&mut Blocking) -> &mut Option<V>,
    values: &[V],
) -> Vec<Plan> {
    values.iter().map(|&value| plan.with(|plan| *field(&mut plan.blocking) = Some(value))).collect()
}
