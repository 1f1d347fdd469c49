//! What is believed of every candidate's time, after the simulator and the real runs so far.
//!
//! The logarithm of a time is the simulator's plus an error, and the errors are a Gaussian process:
//! alike for similar sizes and tile sizes, and for the same devices, policy or kernel set. So a run
//! at a cheap size also corrects the dear ones. Only the ratio of two runs made back to back is
//! believed, since the machine's speed drifts.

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
/// The noise of a ratio before any has been repeated, and the least that is believed.
const FIRST_NOISE: f64 = 0.03;
const LEAST_NOISE: f64 = 0.004;
/// A ratio further off than this many standard deviations is a disturbance.
const MOST_SURPRISE: f64 = 2.5;

pub(super) struct Candidate {
    pub n: usize,
    pub plan: Plan,
    /// The simulator's seconds.
    pub simulated: f64,
    /// The seconds of its real runs.
    pub times: Vec<f64>,
    /// The expected logarithm of its seconds, but for a constant at each size.
    pub mean: f64,
    /// What `mean` was before any duel.
    prior: f64,
    /// For each duel: how far a surprise of one standard deviation moves `mean`.
    loadings: Vec<f64>,
}

struct Duel {
    pair: [usize; 2],
    log_ratio: f64,
    /// How far that was from what was expected.
    miss: f64,
    deviation: f64,
    surprise: f64,
}

#[derive(Default)]
pub(super) struct Belief {
    pub candidates: Vec<Candidate>,
    duels: Vec<Duel>,
    /// How far each repeated duel was from its last outcome.
    disagreements: Vec<f64>,
    /// The noise that the duels have been weighed with.
    assumed_noise: f64,
}

fn prior_covariance(a: &Candidate, b: &Candidate) -> f64 {
    let closeness =
        |x: usize, y: usize, span: f64| (-0.5 * ((x as f64 / y as f64).ln() / span).powi(2)).exp();
    let when = |is_so: bool, deviation: f64| if is_so { deviation * deviation } else { 0.0 };
    let (p, q) = (&a.plan, &b.plan);
    let (is_tiled, is_other_tiled) = (p.tile_size < a.n, q.tile_size < b.n);
    let are_alike = is_tiled == is_other_tiled && (&p.gpus, p.cores) == (&q.gpus, q.cores);
    let shared = when(is_tiled && is_other_tiled, OF_TILE_SIZE)
        * closeness(p.tile_size, q.tile_size, TILE_SPAN)
        + when(are_alike, OF_DEVICES)
        + when(is_tiled && is_other_tiled && p.policy == q.policy, OF_POLICY)
        + when(
            p.batch == q.batch && p.batch > 1,
            if p.gpus.is_empty() { OF_BATCH } else { OF_DEVICES },
        );
    // Small matrices are harder to simulate.
    let doubt = |n: usize| (1.0 + 400.0 / n as f64).min(4.0);
    closeness(a.n, b.n, ORDER_SPAN)
        * (doubt(a.n) * doubt(b.n) * (shared + when(a.n == b.n && p == q, OF_ITS_OWN))
            + when(p.kernels == q.kernels, OF_KERNELS))
}

fn covariance(a: &Candidate, b: &Candidate) -> f64 {
    prior_covariance(a, b) - a.loadings.iter().zip(&b.loadings).map(|(x, y)| x * y).sum::<f64>()
}

impl Belief {
    /// Adds a candidate that is expected to take `handicap` more than its `simulated` seconds.
    pub fn add(&mut self, n: usize, plan: Plan, simulated: f64, handicap: f64) -> usize {
        let mean = simulated.ln() + handicap;
        let mut new = Candidate {
            n,
            plan,
            simulated,
            times: Vec::new(),
            mean,
            prior: mean,
            loadings: Vec::new(),
        };
        for duel in &self.duels {
            let [a, b] = duel.pair.map(|index| covariance(&new, &self.candidates[index]));
            new.learn((a - b) / duel.deviation, duel.surprise);
        }
        self.candidates.push(new);
        self.candidates.len() - 1
    }

    /// Takes in the seconds of two runs made back to back.
    pub fn observe(&mut self, pair: [usize; 2], seconds: [f64; 2]) {
        let log_ratio = (seconds[0] / seconds[1]).ln();
        let earlier = self.duels.iter().rev().find_map(|duel| match duel.pair {
            same if same == pair => Some(duel.log_ratio),
            [a, b] if [b, a] == pair => Some(-duel.log_ratio),
            _ => None,
        });
        self.disagreements.extend(earlier.map(|earlier| (earlier - log_ratio).abs()));

        pair.into_iter()
            .zip(seconds)
            .for_each(|(index, time)| self.candidates[index].times.push(time));
        let miss = log_ratio - (self.candidates[pair[0]].mean - self.candidates[pair[1]].mean);
        self.duels.push(Duel { pair, log_ratio, miss, deviation: 0.0, surprise: 0.0 });

        // Once the noise turns out otherwise, what the earlier duels taught is learnt again.
        let (noise, mut first) = (self.noise(), self.duels.len() - 1);
        if !(0.7 * noise..1.5 * noise).contains(&self.assumed_noise) {
            (self.assumed_noise, first) = (noise, 0);
            for candidate in &mut self.candidates {
                (candidate.mean, candidate.loadings) = (candidate.prior, Vec::new());
            }
        }
        (first..self.duels.len()).for_each(|duel| self.weigh(duel));
    }

    fn weigh(&mut self, duel: usize) {
        let Duel { pair, log_ratio, .. } = self.duels[duel];
        let [a, b] = pair.map(|index| &self.candidates[index]);
        let deviation = (self.variance(pair) + self.assumed_noise.powi(2)).sqrt();
        let surprise =
            ((log_ratio - (a.mean - b.mean)) / deviation).clamp(-MOST_SURPRISE, MOST_SURPRISE);
        let loading = |other| (covariance(other, a) - covariance(other, b)) / deviation;
        let loadings: Vec<f64> = self.candidates.iter().map(loading).collect();
        self.candidates
            .iter_mut()
            .zip(loadings)
            .for_each(|(other, loading)| other.learn(loading, surprise));
        (self.duels[duel].deviation, self.duels[duel].surprise) = (deviation, surprise);
    }

    /// The part of the time that a few duels with the leader are expected to save, by showing that
    /// the other is better.
    pub fn worth(&self, leader: usize, other: usize, noise: f64) -> f64 {
        const DUELS: f64 = 3.0;
        let variance = self.variance([leader, other]);
        let movement = variance / (variance + noise * noise / DUELS).sqrt();
        let behind = (self.candidates[other].mean - self.candidates[leader].mean).abs() / movement;
        // The mean excess of a normal variable over `behind`, to within a few percent.
        movement * 0.4 * (-1.22 * behind - 0.37 * behind * behind).exp()
    }

    /// The standard deviation of the logarithm of a duel's ratio.
    pub fn noise(&self) -> f64 {
        // The median distance of two normal values is about their standard deviation.
        let repeated = median([&[FIRST_NOISE; 2], &self.disagreements[..]].concat());
        // Few duels are repeated, but surprises that go on are noise too.
        let misses: f64 = self.duels.iter().map(|duel| duel.miss.abs()).sum();
        repeated.max(misses / (self.duels.len() + 1) as f64).max(LEAST_NOISE)
    }

    fn variance(&self, pair: [usize; 2]) -> f64 {
        let [a, b] = pair.map(|index| &self.candidates[index]);
        (covariance(a, a) + covariance(b, b) - 2.0 * covariance(a, b)).max(1e-12)
    }
}

impl Candidate {
    fn learn(&mut self, loading: f64, surprise: f64) {
        self.mean += loading * surprise;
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
            let mut belief = Belief::default();
            let mut add = |nb, kernels, handicap| {
                belief.add(2000, Plan::new(nb, 2, "lws", kernels), 1.0, handicap)
            };
            let (slow, usual) = (
                add(96, "faer", 0.2),
                Vec::from_iter((12..24).map(|eighth| add(8 * eighth, "avx2", 0.0))),
            );
            for round in 1..usual.len() {
                let (other, time) = if round % 5 == 0 { (slow, 1.15) } else { (usual[round], 1.0) };
                belief.observe([usual[0], other], [1.0, time].map(|time| time * (1.0 + rng.f64())));
            }
            belief.candidates[slow].mean < belief.candidates[usual[0]].mean
        });
        assert!(fooled.count() <= 2);
    }

    #[test]
    fn duels_correct_the_nearby_sizes_whenever_those_are_added() {
        let plan = |nb| Plan::new(nb, 2, "lws", "faer");
        let mut belief = Belief::default();
        let add = |belief: &mut Belief, n| [96, 384].map(|nb| belief.add(n, plan(nb), 1.0, 0.0));
        let (timed, before) = (add(&mut belief, 2000), add(&mut belief, 3000));
        // The machine's speed drifts, and the ratio holds.
        (1..20)
            .for_each(|drift| belief.observe(timed, [1.05 * f64::from(drift), f64::from(drift)]));
        let (after, far) = (add(&mut belief, 3001), add(&mut belief, 200_000));
        let lead = |[a, b]: [usize; 2]| belief.candidates[a].mean - belief.candidates[b].mean;
        assert!((lead(timed) - 1.05_f64.ln()).abs() < 1e-3);
        assert!((0.03..0.05).contains(&lead(before)) && (lead(before) - lead(after)).abs() < 1e-4);
        assert!(lead(far).abs() < 1e-3);
        assert!(belief.worth(timed[1], timed[0], 0.03) < 1e-6 * belief.worth(far[1], far[0], 0.03));
    }
}
