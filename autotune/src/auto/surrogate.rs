//! The surrogate model: every candidate's expected time, after the simulator and the real runs so far.
//!
//! The logarithm of a time is the simulator's plus an error, and the errors are a Gaussian process:
//! alike for similar sizes and tile sizes, and for the same devices, policy or kernel set. So a run
//! at a cheap size also corrects the dear ones. Only the ratio of two runs made back to back is
//! used, since the machine's speed drifts.

use tilework_models::Plan;

use crate::measure::median;

/// The standard deviations of the simulator's errors, by their cause.
const OF_TILE_SIZE: f64 = 0.03;
const OF_DEVICES: f64 = 0.06;
const OF_POLICY: f64 = 0.015;
const OF_BATCH: f64 = 0.015;
const OF_KERNELS: f64 = 0.1;
const OF_ITS_OWN: f64 = 0.01;
/// How far apart in their logarithms two orders, or two tile sizes, have unrelated errors.
const ORDER_SPAN: f64 = 1.2;
const TILE_SPAN: f64 = 0.7;
/// The noise of a ratio before any has been repeated, and the least that is assumed.
const FIRST_NOISE: f64 = 0.03;
const LEAST_NOISE: f64 = 0.004;
/// A ratio further off than this many standard deviations is a disturbance.
const LARGEST_RESIDUAL: f64 = 2.5;

pub(super) struct Candidate {
    pub n: usize,
    pub plan: Plan,
    /// The simulator's seconds.
    pub simulated: f64,
    /// The seconds of its real runs.
    pub times: Vec<f64>,
    /// The expected logarithm of its seconds, but for a constant at each size.
    mean: f64,
    /// What `mean` was before any observation.
    prior: f64,
    /// For each observation: how far a residual of one standard deviation moves `mean`.
    loadings: Vec<f64>,
}

/// The outcome of a paired trial.
struct Observation {
    pair: [usize; 2],
    log_ratio: f64,
    /// How far that was from what was expected when it was made.
    error: f64,
    /// The standard deviation of `log_ratio`, given the observations before it.
    deviation: f64,
    /// Its distance from their prediction, in such deviations.
    residual: f64,
}

#[derive(Default)]
pub(super) struct Surrogate {
    pub candidates: Vec<Candidate>,
    observations: Vec<Observation>,
    /// How far each repeated trial was from its last outcome.
    disagreements: Vec<f64>,
    /// The noise that the observations have been weighed with.
    assumed_noise: f64,
}

fn prior_covariance(a: &Candidate, b: &Candidate) -> f64 {
    let closeness =
        |x: usize, y: usize, span: f64| (-0.5 * ((x as f64 / y as f64).ln() / span).powi(2)).exp();
    let when = |is_so: bool, deviation: f64| if is_so { deviation * deviation } else { 0.0 };
    let (p, q) = (&a.plan, &b.plan);
    let (is_tiled, is_other_tiled) = (p.tile_size < a.n, q.tile_size < b.n);
    let are_alike = is_tiled == is_other_tiled && (&p.gpus, p.cores) == (&q.gpus, q.cores);
    let of_batch = if p.gpus.is_empty() { OF_BATCH } else { OF_DEVICES };
    let shared = when(is_tiled && is_other_tiled, OF_TILE_SIZE)
        * closeness(p.tile_size, q.tile_size, TILE_SPAN)
        + when(are_alike, OF_DEVICES)
        + when(is_tiled && is_other_tiled && p.policy == q.policy, OF_POLICY)
        + when(p.batch == q.batch && p.batch > 1, of_batch);
    // Small matrices are harder to simulate.
    let doubt = |n: usize| (1.0 + 400.0 / n as f64).min(4.0);
    closeness(a.n, b.n, ORDER_SPAN)
        * (doubt(a.n) * doubt(b.n) * (shared + when(a.n == b.n && p == q, OF_ITS_OWN))
            + when(p.kernels == q.kernels, OF_KERNELS))
}

fn covariance(a: &Candidate, b: &Candidate) -> f64 {
    prior_covariance(a, b) - a.loadings.iter().zip(&b.loadings).map(|(x, y)| x * y).sum::<f64>()
}

impl Surrogate {
    /// Adds a candidate that is expected to take `penalty` more than its `simulated` seconds.
    pub fn add(&mut self, n: usize, plan: Plan, simulated: f64, penalty: f64) -> usize {
        let (mean, times) = (simulated.ln() + penalty, Vec::new());
        let mut new = Candidate { n, plan, simulated, times, mean, prior: mean, loadings: vec![] };
        for observation in &self.observations {
            new.update(self.loading(&new, observation), observation.residual);
        }
        self.candidates.push(new);
        self.candidates.len() - 1
    }

    /// The candidate that has this plan. All plans of one tile and one kernel set are the same.
    pub fn find(&self, n: usize, plan: &Plan) -> Option<usize> {
        let is_same = |it: &Plan| {
            it == plan || it.tile_size.min(plan.tile_size) >= n && it.kernels == plan.kernels
        };
        self.candidates.iter().position(|other| other.n == n && is_same(&other.plan))
    }

    /// Of the listed candidates that qualify, the one that is expected to be fastest; of equals,
    /// the first.
    pub fn fastest(&self, list: &[usize], qualifies: impl Fn(usize) -> bool) -> Option<usize> {
        let qualified = list.iter().copied().filter(|&index| qualifies(index));
        qualified.min_by(|&a, &b| self.candidates[a].mean.total_cmp(&self.candidates[b].mean))
    }

    /// The expected logarithm of the first one's time over the second's.
    pub fn log_ratio(&self, [a, b]: [usize; 2]) -> f64 {
        self.candidates[a].mean - self.candidates[b].mean
    }

    /// Takes in the seconds of two runs made back to back.
    pub fn observe(&mut self, pair: [usize; 2], seconds: [f64; 2]) {
        let log_ratio = (seconds[0] / seconds[1]).ln();
        let earlier = self.observations.iter().rev().find_map(|it| match it.pair {
            same if same == pair => Some(it.log_ratio),
            [a, b] if [b, a] == pair => Some(-it.log_ratio),
            _ => None,
        });
        self.disagreements.extend(earlier.map(|earlier| (earlier - log_ratio).abs()));
        for (index, time) in pair.into_iter().zip(seconds) {
            self.candidates[index].times.push(time);
        }
        let error = log_ratio - self.log_ratio(pair);
        self.observations.push(Observation {
            pair,
            log_ratio,
            error,
            deviation: 0.0,
            residual: 0.0,
        });

        // Once the noise turns out otherwise, the earlier observations are weighed again.
        let (noise, mut first) = (self.noise(), self.observations.len() - 1);
        if !(0.7 * noise..1.5 * noise).contains(&self.assumed_noise) {
            (self.assumed_noise, first) = (noise, 0);
            for candidate in &mut self.candidates {
                (candidate.mean, candidate.loadings) = (candidate.prior, Vec::new());
            }
        }
        (first..self.observations.len()).for_each(|index| self.condition_on(index));
    }

    fn condition_on(&mut self, index: usize) {
        let Observation { pair, log_ratio, .. } = self.observations[index];
        let deviation = (self.variance(pair) + self.assumed_noise.powi(2)).sqrt();
        let residual = (log_ratio - self.log_ratio(pair)) / deviation;
        let residual = residual.clamp(-LARGEST_RESIDUAL, LARGEST_RESIDUAL);
        self.observations[index].deviation = deviation;
        self.observations[index].residual = residual;
        let loading = |candidate| self.loading(candidate, &self.observations[index]);
        let loadings: Vec<f64> = self.candidates.iter().map(loading).collect();
        for (candidate, loading) in self.candidates.iter_mut().zip(loadings) {
            candidate.update(loading, residual);
        }
    }

    fn loading(&self, candidate: &Candidate, observation: &Observation) -> f64 {
        let [a, b] = observation.pair.map(|index| covariance(candidate, &self.candidates[index]));
        (a - b) / observation.deviation
    }

    /// The part of the time that a few trials of a pair are expected to save, by showing that the
    /// one that seems slower is better.
    pub fn expected_improvement(&self, pair: [usize; 2], noise: f64) -> f64 {
        const TRIALS: f64 = 3.0;
        let variance = self.variance(pair);
        let movement = variance / (variance + noise * noise / TRIALS).sqrt();
        let behind = self.log_ratio(pair).abs() / movement;
        // The mean excess of a normal variable over `behind`, to within a few percent.
        movement * 0.4 * (-1.22 * behind - 0.37 * behind * behind).exp()
    }

    /// The standard deviation of the logarithm of a trial's ratio.
    pub fn noise(&self) -> f64 {
        // The median distance of two normal values is about their standard deviation.
        let repeated = median([&[FIRST_NOISE; 2], &self.disagreements[..]].concat());
        // Few trials are repeated, but errors of prediction that go on are noise too.
        let errors: f64 = self.observations.iter().map(|it| it.error.abs()).sum();
        repeated.max(errors / (self.observations.len() + 1) as f64).max(LEAST_NOISE)
    }

    fn variance(&self, pair: [usize; 2]) -> f64 {
        let [a, b] = pair.map(|index| &self.candidates[index]);
        (covariance(a, a) + covariance(b, b) - 2.0 * covariance(a, b)).max(1e-12)
    }
}

impl Candidate {
    /// Its median time, or the simulator's if it has not run.
    pub fn seconds(&self) -> f64 {
        if self.times.is_empty() { self.simulated } else { median(self.times.clone()) }
    }

    fn update(&mut self, loading: f64, residual: f64) {
        self.mean += loading * residual;
        self.loadings.push(loading);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wild_times_do_not_make_a_slow_kernel_set_the_favourite() {
        let mut rng = fastrand::Rng::with_seed(1);
        let fooled = (0..100).filter(|_| {
            let mut model = Surrogate::default();
            let mut add = |nb, kernels, penalty| {
                model.add(2000, Plan::new(nb, 2, "lws", kernels), 1.0, penalty)
            };
            let (slow, usual) = (
                add(96, "faer", 0.2),
                Vec::from_iter((12..24).map(|eighth| add(8 * eighth, "avx2", 0.0))),
            );
            for round in 1..usual.len() {
                let (other, time) = if round % 5 == 0 { (slow, 1.15) } else { (usual[round], 1.0) };
                model.observe([usual[0], other], [1.0, time].map(|time| time * (1.0 + rng.f64())));
            }
            model.candidates[slow].mean < model.candidates[usual[0]].mean
        });
        assert!(fooled.count() <= 2);
    }

    #[test]
    fn trials_correct_the_nearby_sizes_whenever_those_are_added() {
        let plan = |nb| Plan::new(nb, 2, "lws", "faer");
        let mut model = Surrogate::default();
        let add = |model: &mut Surrogate, n| [96, 384].map(|nb| model.add(n, plan(nb), 1.0, 0.0));
        let (timed, before) = (add(&mut model, 2000), add(&mut model, 3000));
        // The machine's speed drifts, and the ratio holds.
        (1..20).for_each(|drift| model.observe(timed, [1.05 * f64::from(drift), f64::from(drift)]));
        let (after, far) = (add(&mut model, 3001), add(&mut model, 200_000));
        let lead = |[a, b]: [usize; 2]| model.candidates[a].mean - model.candidates[b].mean;
        assert!((lead(timed) - 1.05_f64.ln()).abs() < 1e-3);
        assert!((0.03..0.05).contains(&lead(before)) && (lead(before) - lead(after)).abs() < 1e-4);
        assert!(lead(far).abs() < 1e-3);
        let improvement = |pair| model.expected_improvement(pair, 0.03);
        assert!(improvement(timed) < 1e-6 * improvement(far));
    }
}
