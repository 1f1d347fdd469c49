//! The exhaustive and the pruned search over a grid. They see only a measuring function.

mod comparison;
mod local;
pub(crate) mod refine;
mod results;
mod sampler;
pub(crate) mod subsets;
#[cfg(test)]
pub(crate) mod tests;

use tilework_linalg::{Description, Input};
use tilework_models::record::Job;
use tilework_models::tuning::{Baseline, Conditions, PointRecord, SearchRecord, Table};
use tilework_models::tuning::{look_up, new_point};
use tilework_models::{Dimensions, Plan, Precision, Routine};

pub(crate) use self::comparison::Comparison;
use self::refine::refine;
pub(crate) use self::sampler::Sampler;
use crate::budget::{Activity, Step};
use crate::formula::tile_step;
use crate::grid::SearchGrid;
use crate::race::Wanted;
use crate::space::Space;
use crate::{Stop, Strategy, gpu_tile_size, is_small};

/// The untuned default is not timed where it has more tiles a side than this.
const MOST_UNTUNED_TILES: usize = 256;

/// The search for one routine in one precision.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub routine: Routine,
    pub precision: Precision,
    pub strategy: Strategy,
    pub grid: SearchGrid,
    pub space: Space,
    pub conditions: Conditions,
    pub repeats: usize,
    /// Whether it makes no real run.
    pub is_simulated: bool,
    /// Whether none can be made, not even to confirm its choices.
    pub is_elsewhere: bool,
    /// Whether tile sizes off the grid are tried.
    pub refines: bool,
    /// Whether devices, policies and kernel sets are.
    pub tries_subsets: bool,
    /// Whether the processor's parameters are.
    pub tunes_blocking: bool,
    /// The calls that are to have plans of their own, if the time allows.
    pub cases: Vec<Wanted>,
    /// If there is one, the search only refines the plans of this table.
    pub earlier: Option<Table>,
    /// The stored tables for its devices, in the order in which the library reads them.
    pub installed: Vec<Table>,
    /// A search that ends below this size has no plan for larger ones.
    pub sufficient_size: usize,
}

impl Search {
    pub fn subject(&self) -> (Routine, Precision) {
        (self.routine, self.precision)
    }

    pub fn job(&self, size: Dimensions) -> Job {
        Job { routine: self.routine, precision: self.precision, size }
    }

    pub fn step(&self, activity: Activity, n: usize, nb: usize) -> Step {
        Step { subject: Some(self.subject()), ..Step::new(activity, n, nb) }
    }

    /// What the library does without any tuning.
    pub fn default_plan(&self, size: Dimensions) -> Plan {
        let plan = self.space.untuned(self.routine, self.precision, size);
        plan.with(|plan| plan.blocking = self.space.untuned_blocking)
    }

    /// Whether a call of this size can be made here.
    pub fn can_time(&self, size: Dimensions) -> bool {
        let is_valid = size.rows == size.cols
            || !size.is_solve() && Description::of(self.routine).input >= Input::Square;
        let copies = 1 + usize::from(size.is_solve());
        let entries =
            size.rows.saturating_mul(size.cols.saturating_mul(copies).saturating_add(size.vectors));
        is_valid && self.grid.fits(entries.isqrt())
    }

    /// Whether it is valid, and long enough for a plan of its own to repay its look-up.
    pub fn has_choices(&self, size: Dimensions) -> bool {
        let is_long = !is_small(size.order()) || size.is_oblong() && self.job(size).flops() >= 4e6;
        is_long && self.can_time(size)
    }

    /// What tile sizes are multiples of, if they are ours to choose and have to serve the sizes between.
    pub fn tile_step(&self) -> Option<usize> {
        (self.tunes_blocking && self.grid.is_default).then(|| tile_step(self.precision))
    }

    /// The finest tiling that is simulated whole, so that a search's simulations take about a fifth of `seconds`.
    pub fn most_simulated_tiles(&self, seconds: f64) -> usize {
        const LARGE_SIMULATIONS: f64 = 200.0;
        let (per_task, least, most) =
            if self.space.gpus.is_empty() { (1e-6, 18.0, 48.0) } else { (5e-6, 27.0, 32.0) };
        let tasks = seconds / 5.0 / LARGE_SIMULATIONS / per_task;
        // An update of one tile is 2·nb³ operations.
        let per_cube = self.routine.flops(Precision::F64, 1) / 2.0;
        (tasks / per_cube).cbrt().clamp(least, most) as usize
    }

    /// About how many samples a size takes, at the least.
    pub fn samples_per_size(&self) -> usize {
        let tile_sizes = self.grid.tile_sizes.len();
        let candidates = if self.is_pruned() { tile_sizes.min(2) } else { tile_sizes };
        (candidates + 1) * self.repeats
    }

    fn is_pruned(&self) -> bool {
        !matches!(self.strategy, Strategy::S1 | Strategy::S3)
    }

    /// Adds each size to `table` as it is finished.
    pub fn fill(&self, table: &mut Table, sampler: &mut Sampler<'_>) -> Result<(), Stop> {
        let mut start = 0;
        for &n in &self.grid.sizes {
            let best = self.tune_size(n, start, table, sampler)?;
            // One tile, or one and a part, wins by sparing the runtime. That says nothing of
            // larger matrices.
            if self.is_pruned() && 2 * best <= n {
                start = best;
                let is_last = self.grid.tile_sizes.last() == Some(&best);
                if is_last && !self.refines && !self.tries_subsets {
                    self.carry_last_point(table);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Searches at order `n` from the tile size `start`, records the outcome, and returns the best
    /// tile size before refinement.
    fn tune_size(
        &self,
        n: usize,
        start: usize,
        table: &mut Table,
        sampler: &mut Sampler<'_>,
    ) -> Result<usize, Stop> {
        let usable = self.grid.usable(n);
        let open = &usable[usable.partition_point(|&nb| nb < start).min(usable.len() - 1)..];
        let plans: Vec<Plan> = open.iter().map(|&nb| self.space.on_every_device(nb)).collect();
        sampler.admit(n, &plans[0], self.samples_per_size())?;
        let comparison = &mut Comparison::new(n, self.grid.distinct(n), self.repeats, sampler);
        let untuned = self.baseline(n);
        untuned.iter().for_each(|plan| comparison.request(plan, self.repeats));

        let earlier = self.earlier.as_ref().and_then(|table| look_up(table, n, self.space.cores));
        let coarse = match (earlier, self.tries_subsets, self.is_pruned()) {
            (Some((plan, _)), ..) => plan,
            (None, true, true) => {
                let devices = subsets::guided(comparison, &self.space, start)?;
                subsets::adjust_software(comparison, &self.space, devices)?
            }
            (None, true, false) => subsets::exhaustive(comparison, &self.space)?,
            (None, false, true) => self.pruned(comparison, plans, untuned.as_ref())?,
            (None, false, false) => {
                comparison.run(&plans)?;
                self.choose(comparison, &plans[..comparison.tile_sizes.len()])
            }
        };
        let chosen = if self.refines { refine(comparison, &coarse)? } else { coarse.clone() };

        let (candidates, trial) =
            (comparison.candidates(), |plan: &Plan| self.trial(n, plan, comparison.seconds(plan)));
        let record = PointRecord {
            every_device: self.every_device(n, &candidates),
            untuned: untuned.map(|it| Baseline { nb: it.tile_size, gflops: trial(&it).gflops }),
            ..PointRecord::default()
        };
        table.points.push(new_point(trial(&chosen), record));
        let trials = candidates.iter().map(|(plan, _)| trial(plan)).collect();
        SearchRecord::of_mut(table).trials.extend(results::thinned(trials, &chosen));
        Ok(coarse.tile_size)
    }

    /// The untuned default, which is timed to give the gain.
    fn baseline(&self, n: usize) -> Option<Plan> {
        let plan = match gpu_tile_size(self.routine, n) {
            Some(nb) if !self.tries_subsets && !self.space.gpus.is_empty() => {
                self.space.on_every_device(nb)
            }
            _ => self.space.untuned(self.routine, self.precision, Dimensions::square(n)),
        };
        (n.div_ceil(plan.tile_size) <= MOST_UNTUNED_TILES).then_some(plan)
    }

    fn pruned(
        &self,
        comparison: &mut Comparison,
        mut plans: Vec<Plan>,
        untuned: Option<&Plan>,
    ) -> Result<Plan, Stop> {
        plans.truncate(plans.partition_point(|plan| plan.tile_size < comparison.n) + 1);
        // A single tile is tried however far the climb gets, since no slope leads to it.
        let single_tile = plans.last().filter(|plan| plan.tile_size >= comparison.n);
        single_tile.into_iter().for_each(|plan| comparison.request(plan, self.repeats));
        let count = comparison.hill_climb(&plans)?;
        let beyond = single_tile.filter(|_| count < plans.len());
        let tried: Vec<Plan> = plans[..count].iter().chain(beyond).cloned().collect();
        comparison.run(&tried)?;
        let best = self.choose(comparison, &tried);

        // Beside GPUs the rate has two peaks, one where the cores do the work and one where the
        // GPUs do. A climb that ends well below the default has found the wrong one.
        let is_far_better = |plan| 1.05 * comparison.seconds(plan) < comparison.seconds(&best);
        match untuned.filter(|plan| !plan.gpus.is_empty() && is_far_better(plan)) {
            Some(untuned) => {
                let other = comparison.line_search(untuned)?;
                comparison.best(&best, &[other])
            }
            None => Ok(best),
        }
    }

    /// The middle of the plans that tie for the best time, which suits the sizes around it best. Of
    /// two middles it is the one nearer the middle of the grid.
    fn choose(&self, comparison: &Comparison, plans: &[Plan]) -> Plan {
        let tied = comparison.tied(plans);
        let (low, high) = (tied[(tied.len() - 1) / 2], tied[tied.len() / 2]);
        let below = self.grid.tile_sizes.iter().filter(|&&nb| nb < low.tile_size).count();
        let above = self.grid.tile_sizes.iter().filter(|&&nb| nb > high.tile_size).count();
        if below < above { high } else { low }.clone()
    }

    /// The largest tile size has won, and serves the remaining sizes unmeasured.
    fn carry_last_point(&self, table: &mut Table) {
        let done = table.points.len();
        let mut point = table.points[done - 1].clone();
        *PointRecord::of_mut(&mut point) =
            PointRecord { carried_from: Some(point.n), ..PointRecord::default() };
        for &n in &self.grid.sizes[done..] {
            point.n = n;
            table.points.push(point.clone());
        }
    }
}
