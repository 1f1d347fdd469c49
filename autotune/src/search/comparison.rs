//! Plans timed in turn at one size, so that a drift in the machine's speed touches all alike.

use tilework_models::Plan;

use super::Sampler;
use crate::Stop;
use crate::measure::median;

/// However noisy the machine, times further apart than this are no tie.
const WIDEST_TIE: f64 = 0.03;

pub(crate) struct Comparison<'c, 's> {
    pub n: usize,
    /// The tile sizes of the grid that suit this size, ascending.
    pub tile_sizes: &'c [usize],
    /// How many samples a plan gets.
    pub repeats: usize,
    pub sampler: &'c mut Sampler<'s>,
    series: Vec<Series>,
}

/// The samples of one plan.
struct Series {
    plan: Plan,
    times: Vec<f64>,
    /// How many times it is to have.
    quota: usize,
    /// Whether it has lost whatever its remaining times would be.
    is_eliminated: bool,
    /// Whether it could be chosen, and is not timed only as a baseline.
    is_candidate: bool,
}

impl Series {
    fn pending(&self) -> usize {
        if self.is_eliminated { 0 } else { self.quota.saturating_sub(self.times.len()) }
    }

    fn seconds(&self) -> f64 {
        median(self.times.clone())
    }
}

impl<'c, 's> Comparison<'c, 's> {
    pub fn new(
        n: usize,
        tile_sizes: &'c [usize],
        repeats: usize,
        sampler: &'c mut Sampler<'s>,
    ) -> Self {
        Self { n, tile_sizes, repeats, sampler, series: Vec::new() }
    }

    /// Asks that `plan`, new or not, end with at least `quota` times.
    pub fn request(&mut self, plan: &Plan, quota: usize) {
        let index = self.index(plan);
        if index == self.series.len() {
            let (plan, times) = (plan.clone(), Vec::new());
            self.series.push(Series {
                plan,
                times,
                quota,
                is_eliminated: false,
                is_candidate: false,
            });
        }
        let series = &mut self.series[index];
        series.is_eliminated &= quota <= series.quota;
        series.quota = series.quota.max(quota);
    }

    /// Makes `plans` candidates, and times all that are short of their quota.
    pub fn run<'p>(&mut self, plans: impl IntoIterator<Item = &'p Plan>) -> Result<(), Stop> {
        for plan in plans {
            self.request(plan, self.repeats);
            let index = self.index(plan);
            self.series[index].is_candidate = true;
        }
        while self.pending() > 0 {
            self.run_round()?;
        }
        Ok(())
    }

    /// Times once each plan that is short of its quota. One that would run alone has the fastest
    /// of the others run after every second sample.
    pub fn run_round(&mut self) -> Result<(), Stop> {
        let (mut due, done): (Vec<_>, Vec<_>) =
            self.series.iter_mut().partition(|series| series.pending() > 0);
        if matches!(&due[..], [alone] if alone.times.len() % 2 == 1) {
            due.extend(done.into_iter().min_by(|a, b| a.seconds().total_cmp(&b.seconds())));
        }
        for series in due {
            series.times.push(self.sampler.sample(self.n, &series.plan)?);
        }
        Ok(())
    }

    /// How many samples are still to be taken.
    pub fn pending(&self) -> usize {
        self.series.iter().map(Series::pending).sum()
    }

    /// Stops timing each plan that has been behind the fastest of `plans` in most of its quota,
    /// since no later time can then give it the better median. It resumes if the fastest slows.
    pub fn eliminate_slower_than(&mut self, plans: &[Plan]) {
        let best = self.seconds(self.fastest(plans));
        for series in &mut self.series {
            let behind = series.times.iter().filter(|&&time| time > best).count();
            series.is_eliminated = behind > series.quota / 2;
        }
    }

    /// The plans that could be chosen and their median times, by their devices and then by tile size.
    pub fn candidates(&self) -> Vec<(Plan, f64)> {
        let mut all: Vec<_> = self.series.iter().filter(|series| series.is_candidate).collect();
        all.sort_by_key(|Series { plan, .. }| {
            (plan.gpus.len(), &plan.gpus, plan.cores, &plan.policy, &plan.kernels, plan.tile_size)
        });
        all.iter().map(|series| (series.plan.clone(), series.seconds())).collect()
    }

    /// The median time of a plan that has run.
    pub fn seconds(&self, plan: &Plan) -> f64 {
        self.series[self.index(plan)].seconds()
    }

    /// The one of `plans` with the lowest median; of equals, the first.
    pub fn fastest<'p>(&self, plans: &'p [Plan]) -> &'p Plan {
        let fastest = plans.iter().min_by(|a, b| self.seconds(a).total_cmp(&self.seconds(b)));
        fastest.expect("there is a plan to compare")
    }

    /// Those of `plans` that the noise cannot tell from the fastest, in the order given.
    pub fn tied<'p>(&self, plans: &'p [Plan]) -> Vec<&'p Plan> {
        let fastest = self.fastest(plans);
        plans.iter().filter(|plan| !self.beats(fastest, plan)).collect()
    }

    /// Whether one plan is faster than another by more than the noise.
    pub fn beats(&self, one: &Plan, other: &Plan) -> bool {
        self.seconds(one) * (1.0 + self.noise().min(WIDEST_TIE)) < self.seconds(other)
    }

    /// The typical relative distance of a time from its plan's median; 0 if times repeat exactly.
    fn noise(&self) -> f64 {
        let mut distances = Vec::new();
        for series in &self.series {
            let middle = series.seconds();
            let mut own: Vec<_> =
                series.times.iter().map(|time| (time / middle - 1.0).abs()).collect();
            // The nearest time is the median itself, and says nothing.
            own.sort_by(f64::total_cmp);
            distances.extend(own.into_iter().skip(1));
        }
        if distances.is_empty() { 0.0 } else { median(distances) }
    }

    /// Where a plan's series is, or will be once it is requested.
    fn index(&self, plan: &Plan) -> usize {
        self.series.iter().take_while(|series| series.plan != *plan).count()
    }
}
