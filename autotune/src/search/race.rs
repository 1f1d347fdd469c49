//! Plans timed in turn at one size, so that a drift in the machine's speed touches all alike.

use tilework_models::Plan;

use super::Meter;
use crate::Stop;
use crate::measure::median;

/// However noisy the machine, times further apart than this are no tie.
const WIDEST_TIE: f64 = 0.03;

pub(crate) struct Race {
    n: usize,
    runners: Vec<Runner>,
}

struct Runner {
    plan: Plan,
    times: Vec<f64>,
    /// How many times it is to have.
    quota: usize,
    /// Whether it has lost whatever its remaining times would be.
    excused: bool,
    /// Whether it could be chosen, and is not timed only as a yardstick.
    is_rival: bool,
}

impl Runner {
    fn owed(&self) -> usize {
        if self.excused { 0 } else { self.quota.saturating_sub(self.times.len()) }
    }

    fn seconds(&self) -> f64 {
        median(self.times.clone())
    }
}

impl Race {
    pub fn new(n: usize) -> Self {
        Self { n, runners: Vec::new() }
    }

    /// Asks that `plan`, new or not, end with at least `quota` times.
    pub fn enter(&mut self, plan: &Plan, quota: usize) {
        match self.runners.iter_mut().find(|runner| runner.plan == *plan) {
            Some(runner) => {
                runner.excused &= quota <= runner.quota;
                runner.quota = runner.quota.max(quota);
            }
            None => self.runners.push(Runner {
                plan: plan.clone(),
                times: Vec::new(),
                quota,
                excused: false,
                is_rival: false,
            }),
        }
    }

    /// Makes `plans` rivals, and times all that are short of their quota.
    pub fn run<'p>(
        &mut self,
        meter: &mut Meter<'_>,
        plans: impl IntoIterator<Item = &'p Plan>,
        quota: usize,
    ) -> Result<(), Stop> {
        for plan in plans {
            self.enter(plan, quota);
            self.runners
                .iter_mut()
                .filter(|runner| runner.plan == *plan)
                .for_each(|runner| runner.is_rival = true);
        }
        while self.owed() > 0 {
            self.lap(meter)?;
        }
        Ok(())
    }

    pub fn n(&self) -> usize {
        self.n
    }

    /// The plans that could be chosen, by their devices and then by tile size.
    pub fn rivals(&self) -> impl Iterator<Item = &Plan> {
        let mut plans: Vec<_> = self
            .runners
            .iter()
            .filter(|runner| runner.is_rival)
            .map(|runner| &runner.plan)
            .collect();
        plans.sort_by_key(|plan| {
            (plan.gpus.len(), &plan.gpus, plan.cores, &plan.policy, &plan.kernels, plan.tile_size)
        });
        plans.into_iter()
    }

    /// Whether one plan is faster than another by more than the noise.
    pub fn beats(&self, one: &Plan, other: &Plan) -> bool {
        self.seconds(one) * (1.0 + self.noise().min(WIDEST_TIE)) < self.seconds(other)
    }

    /// How many samples are still to be taken.
    pub fn owed(&self) -> usize {
        self.runners.iter().map(Runner::owed).sum()
    }

    /// Times once each plan that is short of its quota. One that would run alone has the leader
    /// of the others run after every second sample.
    pub fn lap(&mut self, meter: &mut Meter<'_>) -> Result<(), Stop> {
        let (mut due, done): (Vec<_>, Vec<_>) =
            self.runners.iter_mut().partition(|runner| runner.owed() > 0);
        if matches!(&due[..], [alone] if alone.times.len() % 2 == 1) {
            due.extend(done.into_iter().min_by(|a, b| a.seconds().total_cmp(&b.seconds())));
        }
        for runner in due {
            runner.times.push(meter.sample(self.n, &runner.plan)?);
        }
        Ok(())
    }

    /// Stops timing each plan that has been behind the leader of `plans` in most of its quota,
    /// since no later time can then give it the better median. It resumes if the leader slows.
    pub fn excuse_the_beaten(&mut self, plans: &[Plan]) {
        let best = self.seconds(self.leader(plans));
        for runner in &mut self.runners {
            let behind = runner.times.iter().filter(|&&time| time > best).count();
            runner.excused = behind > runner.quota / 2;
        }
    }

    /// The median time of a plan that has run.
    pub fn seconds(&self, plan: &Plan) -> f64 {
        self.runner(plan).seconds()
    }

    /// The one of `plans` with the lowest median; of equals, the first.
    pub fn leader<'p>(&self, plans: &'p [Plan]) -> &'p Plan {
        let leader = plans.iter().min_by(|a, b| self.seconds(a).total_cmp(&self.seconds(b)));
        leader.expect("a race has runners")
    }

    /// Those of `plans` that the noise cannot tell from their leader, in the order given.
    pub fn contenders<'p>(&self, plans: &'p [Plan]) -> Vec<&'p Plan> {
        let slowest = self.seconds(self.leader(plans)) * (1.0 + self.noise().min(WIDEST_TIE));
        plans.iter().filter(|plan| self.seconds(plan) <= slowest).collect()
    }

    /// The typical relative distance of a time from its plan's median; 0 if times repeat exactly.
    fn noise(&self) -> f64 {
        let mut distances = Vec::new();
        for runner in &self.runners {
            let middle = runner.seconds();
            let mut own: Vec<_> =
                runner.times.iter().map(|time| (time / middle - 1.0).abs()).collect();
            // The nearest time is the median itself, and says nothing.
            own.sort_by(f64::total_cmp);
            distances.extend(own.into_iter().skip(1));
        }
        if distances.is_empty() { 0.0 } else { median(distances) }
    }

    fn runner(&self, plan: &Plan) -> &Runner {
        let runner = self.runners.iter().find(|runner| runner.plan == *plan);
        runner.expect("only plans that were entered are asked for")
    }
}
