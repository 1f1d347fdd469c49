//! What a table keeps of the plans that were tried at one size.

use tilework_models::tuning::Trial;
use tilework_models::{Plan, rounded};

use super::Search;

/// Past this many trials at a size, each set of devices keeps only its best.
const MOST_TRIALS: usize = 200;

impl Search {
    pub fn gflops(&self, n: usize, seconds: f64) -> f64 {
        rounded(self.routine.flops(self.precision, n) / seconds / 1e9)
    }

    pub fn trial(&self, n: usize, plan: &Plan, seconds: f64) -> Trial {
        Trial::new(n, plan.clone(), self.gflops(n, seconds), rounded(seconds))
    }

    /// The best rate of the usual plan on every device, if that is not the only one tried.
    pub fn every_device(&self, trials: &[Trial]) -> Option<f64> {
        let is_usual =
            |trial: &&Trial| trial.plan == self.space.on_every_device(trial.plan.tile_size);
        let usual = trials.iter().filter(is_usual);
        usual
            .clone()
            .map(|trial| trial.gflops)
            .reduce(f64::max)
            .filter(|_| usual.count() < trials.len())
    }
}

/// The library reads the tuning in every process, so an exhaustive search must not fill it.
pub(super) fn thinned(trials: Vec<Trial>, chosen: &Plan) -> Vec<Trial> {
    let is_kin = |a: &Plan, b: &Plan| a.with_tile_size(b.tile_size) == *b;
    let is_kept = |trial: &&Trial| {
        trials.len() <= MOST_TRIALS
            || is_kin(&trial.plan, chosen)
            || trials
                .iter()
                .all(|other| other.gflops <= trial.gflops || !is_kin(&other.plan, &trial.plan))
    };
    trials.iter().filter(is_kept).cloned().collect()
}
