//! One factorisation on one random machine, under every policy.

use tilework_linalg::{Call, Error, SimulatedPlan};
use tilework_models::tuning::MAX_BATCH;
use tilework_models::{Precision, Routine};
use tilework_runtime::{MIXED_POLICY, PolicyChoice};

use super::generator::Node;

/// Those that run on GPUs.
pub const ROUTINES: [Routine; 3] = [Routine::Cholesky, Routine::Lu, Routine::Qr];

/// The seconds that each policy takes.
pub struct Cell(pub Vec<(&'static str, f64)>);

impl Cell {
    /// For a matrix of so many tiles a side. A core drives each GPU, and the others compute.
    pub fn simulate(
        node: &Node,
        routine: Routine,
        tiles: usize,
        policies: impl Iterator<Item = PolicyChoice>,
    ) -> Result<Self, Error> {
        let call = Call::square(routine, Precision::F32, tiles * node.tile_size);
        let gpus = Vec::from_iter(node.model.gpus.iter().map(|gpu| gpu.number));
        let time = |policy: PolicyChoice| {
            let plan = SimulatedPlan {
                platform: &node.model,
                tile_size: node.tile_size,
                batch: MAX_BATCH,
                blocking: Default::default(),
                cores: node.model.cores - gpus.len(),
                gpus: &gpus,
                policy,
            };
            Ok((plan.policy.name(), call.simulate_on(&node.actual, &plan)?.time.as_secs_f64()))
        };
        policies.map(time).collect::<Result<_, _>>().map(Self)
    }

    /// How many times as fast as `dmda` the default policy is.
    pub fn over_dmda(&self) -> f64 {
        self.least(|name| name == "dmda") / self.least(|name| name == MIXED_POLICY)
    }

    /// The same for the best of the other policies.
    pub fn over_best(&self) -> f64 {
        self.least(|name| name != MIXED_POLICY) / self.least(|name| name == MIXED_POLICY)
    }

    fn least(&self, which: impl Fn(&str) -> bool) -> f64 {
        self.0.iter().filter(|time| which(time.0)).fold(f64::INFINITY, |least, it| least.min(it.1))
    }
}

pub fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}
