//! The measuring function, behind a budget that predicts each sample's cost before paying it.

use tilework_models::Plan;

use crate::Stop;
use crate::budget::{Activity, Budget, Step};
use crate::measure::{Measure, Sample, median};

/// A sample starts only if it could take this many times its prediction.
const MARGIN: f64 = 2.0;
/// No plan is slow enough at this order to endanger a budget.
const FIRST_PILOT: usize = 256;
/// A call this long runs near its final rate, so larger sizes can be predicted from it.
const RELIABLE_SECONDS: f64 = 0.2;

/// A search's only way to the measuring function.
pub(crate) struct Sampler<'a> {
    measure: Box<Measure<'a>>,
    activity: Activity,
    budget: &'a Budget<'a>,
    /// The latest size, and its samples.
    n: usize,
    samples: Vec<Sample>,
}

impl<'a> Sampler<'a> {
    pub fn new(measure: Box<Measure<'a>>, activity: Activity, budget: &'a Budget<'a>) -> Self {
        Self { measure, activity, budget, n: 0, samples: Vec::new() }
    }

    /// The time of one call.
    pub fn sample(&mut self, n: usize, plan: &Plan) -> Result<f64, Stop> {
        let taken = if n == self.n { self.samples.len() } else { 0 };
        self.budget.announce(Step { taken, ..Step::new(self.activity, n, plan.tile_size) })?;
        if !self.affords(n, 1) {
            return Err(Stop::OutOfTime);
        }
        let sample = (self.measure)(n, plan)?;
        self.samples.truncate(taken);
        self.samples.push(sample);
        self.n = n;
        self.budget.charge(sample.cost);
        Ok(sample.seconds)
    }

    /// Whether `count` more samples at order `n` are expected to fit in the budget.
    pub fn affords(&self, n: usize, count: usize) -> bool {
        (count as f64 - 1.0 + MARGIN) * self.expected_cost(n) <= self.budget.left()
    }

    /// Stops the search unless `count` samples at order `n` fit. A prediction from a much smaller
    /// size is too gloomy, so pilot runs of `plan` double that size until the answer is known.
    pub fn admit(&mut self, n: usize, plan: &Plan, count: usize) -> Result<(), Stop> {
        if self.samples.is_empty() && self.budget.left().is_finite() && n > FIRST_PILOT {
            self.sample(FIRST_PILOT, plan)?;
        }
        while !self.affords(n, count) {
            let near = self.samples.is_empty() || 3 * self.n > n;
            if near || self.typical(|sample| sample.growing) > RELIABLE_SECONDS {
                return Err(Stop::OutOfTime);
            }
            self.sample(2 * self.n, plan)?;
        }
        Ok(())
    }

    /// The latest size's cost, grown as n³.
    fn expected_cost(&self, n: usize) -> f64 {
        if self.samples.is_empty() || self.budget.left().is_infinite() {
            return 0.0;
        }
        let growth = (n as f64 / self.n as f64).powi(3);
        self.typical(|sample| sample.cost + sample.growing * (growth - 1.0))
    }

    fn typical(&self, of: impl Fn(&Sample) -> f64) -> f64 {
        median(self.samples.iter().map(of).collect())
    }
}
