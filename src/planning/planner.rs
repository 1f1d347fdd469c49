//! A call's plan, from the tuning, the GPUs that there are, and the settings.

use std::ops::RangeInclusive;

use tilework_autotune::{
    default_distribution, gpu_tile_size, is_small, is_worth_a_gpu, is_worth_a_started_gpu,
};
use tilework_models::tuning::MAX_BATCH;
use tilework_models::{Dimensions, Distribution, Plan, pick_gpus};
use tilework_runtime::MIXED_POLICY;

use super::tables::{TableSet, is_too_fine};
use super::{Choice, Source, Tables};
use crate::settings::Settings;
use crate::{Error, Precision, Routine};

/// A GPU's model and its number.
pub(crate) type GpuId<'a> = (&'a str, usize);

/// The GPUs of a machine, real or modelled.
pub(crate) trait GpuInventory {
    /// Those that work among the ones named, or else among all. Whatever is amiss is noted.
    fn working(
        &self,
        named: Option<&[usize]>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<GpuId<'_>>, Error>;

    /// Whether CUDA has yet to start, which only a long call repays. Nothing, for a model.
    fn are_slow_to_start(&self) -> Option<bool>;
}

#[derive(Debug)]
pub(crate) struct Planner {
    pub settings: Settings,
    pub tables: Tables,
    /// The cores that a call may use.
    pub cores: usize,
}

type Chosen = (Choice, Result<Vec<usize>, Error>);

impl Planner {
    /// The plan, and the numbers of its GPUs or why one that was named cannot be had.
    pub fn choose(
        &self,
        inventory: &impl GpuInventory,
        routine: Routine,
        precision: Precision,
        size: Dimensions,
    ) -> Chosen {
        let Settings { tile_size, batch, threads, policy, kernels, .. } = &self.settings;
        let (set, mut notes) = (self.tables.set(routine, precision), Vec::new());
        let (mut choice, gpus) =
            self.tuned_on_gpus(inventory, set, size, &mut notes).unwrap_or_else(|| {
                let mut choice = set.on_cores(size, self.cores);
                choice.notes.splice(0..0, notes);
                let gpus =
                    self.add_gpus(inventory, &mut choice, (routine, precision, size.order()));
                (choice, gpus)
            });
        if let Some(nb) = *tile_size {
            let batch = if choice.plan.gpus.is_empty() { 1 } else { MAX_BATCH };
            (choice.plan.tile_size, choice.plan.batch, choice.source) =
                (nb, batch, Source::Override);
            (choice.plan.blocking.depth, choice.plan.blocking.task_rows) = (None, None);
        }
        let plan = &mut choice.plan;
        plan.batch = batch.unwrap_or(plan.batch);
        plan.cores = threads.filter(|&it| it > 0 || !plan.gpus.is_empty()).unwrap_or(plan.cores);
        if let Some(policy) = policy {
            policy.name().clone_into(&mut plan.policy);
        }
        if let Some(kernels) = kernels {
            kernels.name().clone_into(&mut plan.kernels);
        }
        (choice, gpus)
    }

    /// The plans of the solves that follow a factorisation by this `choice`, if they are not its own, each
    /// for some numbers of vectors.
    pub fn solves(
        &self,
        routine: Routine,
        precision: Precision,
        size: Dimensions,
        Choice { plan, source, .. }: &Choice,
    ) -> Vec<(RangeInclusive<usize>, Plan, Source)> {
        if *source == Source::Override || !plan.gpus.is_empty() {
            return Vec::new();
        }
        let solves = self.tables.set(routine, precision).solves(size, self.cores);
        let threads = self.settings.threads.filter(|&threads| threads > 0);
        let mut solves = Vec::from_iter(solves.map(|(vectors, cores, blocking, source)| {
            let cores = threads.unwrap_or(cores);
            (vectors, plan.with(|plan| (plan.cores, plan.blocking) = (cores, blocking)), source)
        }));
        // Each would cost every factorisation an engine.
        solves.truncate(solves.iter().rposition(|it| it.1 != *plan).map_or(0, |last| last + 1));
        solves
    }

    /// How a matrix is best spread over so many ranks like this one, and where that comes from.
    pub fn distribution(
        &self,
        problem @ (routine, precision, n): (Routine, Precision, usize),
        ranks: usize,
    ) -> (Distribution, Source) {
        let tuned =
            self.tables.distributions.iter().filter(|it| it.key() == (routine, precision, ranks));
        let untuned = default_distribution(problem, ranks, self.cores);
        let tuned =
            tuned.filter(|it| !is_too_fine(n, it.distribution.tile_size, || untuned.tile_size));
        let apart = |other: usize| (other.max(1) as f64 / n.max(1) as f64).ln().abs();
        // Another size's choice is worse than the formula if that size is far away.
        let nearest =
            tuned.filter(|it| apart(it.n) < 0.8).min_by(|a, b| apart(a.n).total_cmp(&apart(b.n)));
        let (found, source) = match nearest {
            Some(it) if it.n == n => (it.distribution, Source::Simulated),
            Some(it) => (it.distribution, Source::Clamped),
            None => (untuned, Source::Default),
        };
        let given = |nb| (Distribution::new(found.grid, nb), Source::Override);
        self.settings.tile_size.map_or((found, source), given)
    }

    /// The GPUs that the settings name, unless the problem is too small for any.
    fn named(&self, n: usize) -> Option<&[usize]> {
        let is_large_enough = !is_small(n) || self.settings.tile_size.is_some();
        self.settings.gpus.as_deref().map(|numbers| if is_large_enough { numbers } else { &[] })
    }

    /// The plan of a table that was tuned with GPUs, on as many of its GPUs as there are. GPUs that
    /// the settings name are all used, so the plan then serves only if it has just those.
    fn tuned_on_gpus(
        &self,
        inventory: &impl GpuInventory,
        set: &TableSet,
        size: Dimensions,
        notes: &mut Vec<String>,
    ) -> Option<Chosen> {
        let named = self.named(size.order());
        for mut choice in set.beside_gpus(size, self.cores) {
            let wanted = choice.plan.gpus.len();
            if named.is_some_and(|numbers| numbers.len() != wanted) {
                continue;
            }
            if wanted == 0 {
                return Some((choice, Ok(Vec::new())));
            }
            let working = inventory.working(named, &mut choice.notes).ok()?;
            while let Err(model) = pick_gpus(&choice.plan, working.iter().copied()) {
                let note = format!("the tuned plan needs a GPU {model} that is not available");
                choice.notes.extend((!choice.notes.contains(&note)).then_some(note));
                let place = choice.plan.gpus.iter().rposition(|name| name == model)?;
                choice.plan.gpus.remove(place);
            }
            let numbers = pick_gpus(&choice.plan, working.into_iter()).ok()?;
            if numbers.len() == wanted || !numbers.is_empty() && named.is_none() {
                return Some((choice, Ok(numbers)));
            }
            notes.extend(choice.notes.pop());
        }
        None
    }

    /// Turns the cores' plan into one with GPUs, if the call is to have any, and gives them.
    fn add_gpus(
        &self,
        inventory: &impl GpuInventory,
        choice: &mut Choice,
        (routine, precision, n): (Routine, Precision, usize),
    ) -> Result<Vec<usize>, Error> {
        let (Choice { plan, source, notes, .. }, named) = (choice, self.named(n));
        let is_wanted = match named {
            Some(numbers) => !numbers.is_empty(),
            None => match inventory.are_slow_to_start() {
                Some(true) => is_worth_a_gpu(routine, precision, n, self.cores),
                Some(false) => is_worth_a_started_gpu(routine, precision, n, self.cores),
                None => !is_small(n),
            },
        };
        let Some(nb) = gpu_tile_size(routine, n).filter(|_| is_wanted) else {
            notes.extend(
                is_wanted
                    .then(|| format!("{routine} does not run on GPUs"))
                    .filter(|_| named.is_some()),
            );
            return Ok(Vec::new());
        };
        let of_tuning = notes.len();
        let gpus =
            inventory.working(named, notes).inspect_err(|error| notes.push(error.to_string()))?;
        if !gpus.is_empty() {
            // What was noted of the tuning concerns the cores' plan.
            notes.drain(..of_tuning);
            let is_modelled = inventory.are_slow_to_start().is_none();
            if is_modelled && named.is_none() && !is_worth_a_gpu(routine, precision, n, self.cores)
            {
                let note = "untuned, that machine would use its GPUs for this size only if they \
                            were named";
                notes.push(note.to_owned());
            }
            (plan.tile_size, plan.batch, *source) = (nb, MAX_BATCH, Source::Default);
            plan.cores = self.cores.saturating_sub(gpus.len()).max(1);
            plan.policy = MIXED_POLICY.to_owned();
            plan.gpus = gpus.iter().map(|gpu| gpu.0.to_owned()).collect();
        }
        Ok(gpus.into_iter().map(|gpu| gpu.1).collect())
    }
}
