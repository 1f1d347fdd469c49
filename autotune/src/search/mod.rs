//! The exhaustive and the pruned search over a grid. They see only a measuring function.

mod climb;
mod contest;
mod meter;
mod race;
mod record;
pub(crate) mod refine;
pub(crate) mod subsets;
#[cfg(test)]
mod tests;

use tilework_models::tuning::{Baseline, Point, Table};
use tilework_models::{Plan, Precision, Routine};

use self::climb::climb;
pub(crate) use self::contest::Contest;
pub(crate) use self::meter::Meter;
pub(crate) use self::race::Race;
use self::refine::refine;
use crate::grid::Grid;
use crate::space::Space;
use crate::{Activity, Stop, Strategy, gpu_tile_size};

/// The untuned default is not timed where it has more tiles a side than this.
const MOST_UNTUNED_TILES: usize = 256;

/// The search for one routine in one precision.
#[derive(Clone, Debug)]
pub(crate) struct Search {
    pub routine: Routine,
    pub precision: Precision,
    pub strategy: Strategy,
    pub grid: Grid,
    pub space: Space,
    pub repeats: usize,
    /// Whether tile sizes off the grid are tried.
    pub refines: bool,
    /// Whether devices, policies and kernel sets are.
    pub tries_subsets: bool,
    /// If there is one, the search only refines the plans of this table.
    pub earlier: Option<Table>,
    /// A search that ends below this size has no plan for larger ones.
    pub sufficient_size: usize,
}

impl Search {
    pub fn table(&self) -> Table {
        Table::new(
            self.routine,
            self.precision,
            self.space.cores,
            &self.space.gpus,
            self.strategy.name(),
        )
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
    pub fn fill(&self, table: &mut Table, meter: &mut Meter<'_>) -> Result<(), Stop> {
        let mut start = 0;
        for &n in &self.grid.sizes {
            let best = self.settle(n, start, table, meter)?;
            // One tile, or one and a part, wins by sparing the runtime. That says nothing of
            // larger matrices.
            if self.is_pruned() && 2 * best <= n {
                start = best;
                let is_last = self.grid.tile_sizes.last() == Some(&best);
                if is_last && !self.refines && !self.tries_subsets {
                    self.carry(table);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Races the plans at order `n`, records the outcome, and returns the grid's best tile size.
    fn settle(
        &self,
        n: usize,
        start: usize,
        table: &mut Table,
        meter: &mut Meter<'_>,
    ) -> Result<usize, Stop> {
        let usable = self.grid.usable(n);
        let open = &usable[usable.partition_point(|&nb| nb < start)..];
        let plans: Vec<Plan> = open.iter().map(|&nb| self.space.on_every_device(nb)).collect();
        meter.admit(n, &plans[0], self.samples_per_size())?;
        let (mut race, untuned) = (Race::new(n), self.yardstick(n));
        untuned.iter().for_each(|plan| race.enter(plan, self.repeats));
        let is_simulated = meter.activity() == Activity::Simulating;

        let ladder = self.grid.ladder(n);
        let mut contest = Contest { race: &mut race, meter, repeats: self.repeats, ladder };
        let earlier = self.earlier.as_ref().and_then(|table| table.plan(n, self.space.cores));
        let coarse = match (earlier, self.tries_subsets, self.is_pruned()) {
            (Some((plan, _)), ..) => plan,
            (None, true, true) => {
                let devices = subsets::guided(&mut contest, &self.space, start)?;
                subsets::adjust_software(&mut contest, &self.space, devices)?
            }
            (None, true, false) => subsets::exhaustive(&mut contest, &self.space)?,
            (None, false, _) => {
                let best = self.race_tile_sizes(&mut contest, &plans)?;
                self.cross_valley(&mut contest, best, untuned.as_ref())?
            }
        };
        let chosen = if self.refines { refine(&mut contest, &coarse)? } else { coarse.clone() };

        let mut trials: Vec<_> =
            race.rivals().map(|plan| self.trial(n, plan, race.seconds(plan))).collect();
        trials.iter_mut().for_each(|trial| trial.simulated = is_simulated);
        let gflops = |plan: &Plan| self.gflops(n, race.seconds(plan));
        let mut point = Point::new(n, chosen.clone(), gflops(&chosen));
        point.untuned = untuned.map(|plan| Baseline::new(plan.tile_size, gflops(&plan)));
        (point.simulated, point.every_device) = (is_simulated, self.every_device(&trials));
        table.points.push(point);
        table.trials.extend(record::thinned(trials, &chosen));
        Ok(coarse.tile_size)
    }

    /// The untuned default, which is timed to give the gain.
    fn yardstick(&self, n: usize) -> Option<Plan> {
        let plan = if self.tries_subsets || self.space.gpus.is_empty() {
            self.space.untuned(self.routine, self.precision, n)
        } else {
            self.space.on_every_device(gpu_tile_size(self.routine, n))
        };
        (n.div_ceil(plan.tile_size) <= MOST_UNTUNED_TILES).then_some(plan)
    }

    fn race_tile_sizes(&self, contest: &mut Contest<'_, '_>, plans: &[Plan]) -> Result<Plan, Stop> {
        let Contest { race, meter, .. } = contest;
        let n = race.n();
        let ladder =
            &plans[..plans.len().min(plans.partition_point(|plan| plan.tile_size < n) + 1)];
        let mut tried = plans.to_vec();
        if self.is_pruned() {
            // A single tile is tried however far the climb gets, since no slope leads to it.
            let single_tile = ladder.last().filter(|plan| plan.tile_size >= n);
            single_tile.into_iter().for_each(|plan| race.enter(plan, self.repeats));
            let height = climb(race, meter, n, ladder, self.repeats)?;
            let beyond = single_tile.filter(|_| height < ladder.len());
            tried = ladder[..height].iter().chain(beyond).cloned().collect();
        }
        race.run(meter, &tried, if self.is_pruned() { 0 } else { self.repeats })?;
        tried.retain(|plan| ladder.contains(plan));
        Ok(self.break_tie(&race.contenders(&tried)).clone())
    }

    /// Beside GPUs the rate has two hills, one where the cores do the work and one where the GPUs
    /// do. A climb that ends well below the default was on the wrong one.
    fn cross_valley(
        &self,
        contest: &mut Contest<'_, '_>,
        best: Plan,
        untuned: Option<&Plan>,
    ) -> Result<Plan, Stop> {
        let seconds = |plan| contest.race.seconds(plan);
        match untuned.filter(|plan| {
            self.is_pruned() && !plan.gpus.is_empty() && 1.05 * seconds(plan) < seconds(&best)
        }) {
            Some(untuned) => contest.walk(untuned).and_then(|other| contest.best(&best, &[other])),
            None => Ok(best),
        }
    }

    /// The middle of a tie, which suits the sizes around it best. Of two middles it is the one
    /// nearer the middle of the grid.
    fn break_tie<'p>(&self, tied: &[&'p Plan]) -> &'p Plan {
        let (low, high) = (tied[(tied.len() - 1) / 2], tied[tied.len() / 2]);
        let below = self.grid.tile_sizes.iter().filter(|&&nb| nb < low.tile_size).count();
        let above = self.grid.tile_sizes.iter().filter(|&&nb| nb > high.tile_size).count();
        if below < above { high } else { low }
    }

    /// The largest tile size has won, and serves the remaining sizes unmeasured.
    fn carry(&self, table: &mut Table) {
        let done = table.points.len();
        let last = table.points[done - 1].clone();
        for &n in &self.grid.sizes[done..] {
            let mut point = Point::new(n, last.plan.clone(), last.gflops);
            (point.carried_from, point.simulated) = (Some(last.n), last.simulated);
            table.points.push(point);
        }
    }
}
