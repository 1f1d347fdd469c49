//! A search's results, as its table keeps them.

use tilework_models::tuning::{SearchRecord, Table, Trial, new_table};
use tilework_models::{Plan, rounded};

use super::Search;

/// Past this many trials at a size, each set of devices keeps only its best.
const MOST_TRIALS: usize = 200;

impl Search {
    /// Its table, with no size yet.
    pub fn table(&self) -> Table {
        let mut table = new_table(self.routine, self.precision, self.space.cores, &self.space.gpus);
        table.strategy = self.strategy.to_string();
        SearchRecord::of_mut(&mut table).conditions = self.conditions.clone();
        SearchRecord::of_mut(&mut table).has_default_sizes = self.grid.is_default;
        SearchRecord::of_mut(&mut table).tile_step = self.tile_step();
        table
    }

    pub fn gflops(&self, n: usize, seconds: f64) -> f64 {
        rounded(self.routine.flops(self.precision, n) / seconds / 1e9)
    }

    pub fn trial(&self, n: usize, plan: &Plan, seconds: f64) -> Trial {
        Trial {
            n,
            plan: plan.clone(),
            gflops: self.gflops(n, seconds),
            seconds: rounded(seconds),
            simulated: self.is_simulated,
            simulated_seconds: None,
            unknown: Default::default(),
        }
    }

    /// The best rate of the usual plan on every device, if that is not the only one `tried`.
    pub fn every_device(&self, n: usize, tried: &[(Plan, f64)]) -> Option<f64> {
        let (usual, others): (Vec<_>, Vec<_>) =
            tried.iter().partition(|(plan, _)| *plan == self.space.on_every_device(plan.tile_size));
        let rates = usual.iter().map(|(_, seconds)| self.gflops(n, *seconds));
        rates.reduce(f64::max).filter(|_| !others.is_empty())
    }
}

/// The library reads the tuning in every process, so an exhaustive search must not fill it.
pub(super) fn thinned(trials: Vec<Trial>, chosen: &Plan) -> Vec<Trial> {
    // Plans of a kind differ only in their tile size.
    let is_kind = |trial: &Trial, of: &Plan| trial.plan.with_tile_size(of.tile_size) == *of;
    let is_beaten = |trial: &Trial| {
        trials.iter().any(|other| other.gflops > trial.gflops && is_kind(other, &trial.plan))
    };
    let is_kept =
        |it: &&Trial| trials.len() <= MOST_TRIALS || is_kind(it, chosen) || !is_beaten(it);
    trials.iter().filter(is_kept).cloned().collect()
}
