//! From options and a machine to a list of searches.

use std::time::Duration;

use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::nominal_rates;
use tilework_linalg::Description;
use tilework_models::platform::{InstalledGpu, PlatformModel, Specification};
use tilework_models::record::{self, Job};
use tilework_models::tuning::{Fingerprint, Table, have_same_key};
use tilework_models::{BEST_KERNELS, Precision, Routine};
use tilework_runtime::{Machine, available_memory, policy_named};

use super::Tuner;
use crate::grid::{SearchGrid, saturating_size};
use crate::options::invalid;
use crate::race::usual_cases;
use crate::search::Search;
use crate::space::Space;
use crate::{Options, Setup, Strategy, TuneError};

/// Without GPUs, and with.
const DEFAULT_BUDGETS: [Duration; 2] = [Duration::from_secs(90), Duration::from_secs(300)];
const DEFAULT_REPEATS: usize = 3;

/// The machine that is to be tuned, and its kernel sets, the default first.
type Target = (Specification, Vec<String>);

impl Setup {
    /// Plans a run on this machine, or on the platform of the options. It refuses options that are
    /// out of range or too large for memory.
    pub fn into_tuner(mut self, machine: &Machine) -> Result<Tuner, TuneError> {
        self.gpus.sort_by(|a, b| {
            nominal_rates(b)[0].total_cmp(&nominal_rates(a)[0]).then(a.name().cmp(b.name()))
        });
        let (target, kernel_sets) = match &self.options.platform {
            Some(platform) => self.modelled_target(platform)?,
            None => self.local_target(machine)?,
        };
        let workload = self.workload()?;
        let mut searches = self.searches(&target, kernel_sets)?;
        if let Some(calls) = &workload {
            let is_for =
                |search: &Search, job: &Job| search.subject() == (job.routine, job.precision);
            searches.retain(|search| {
                calls.iter().any(|(job, _)| is_for(search, job) && search.has_choices(job.size))
            });
            if searches.is_empty() {
                let cause = "it has no call to tune: one must be of the routines and precisions named, \
                             larger than n = 128, within half the free memory, and square unless it \
                             factors by LU or QR";
                return Err(invalid("workload", cause));
            }
        }
        let has_budget = self.options.strategy == Strategy::Auto && !self.is_simulated();
        let default_budget = DEFAULT_BUDGETS[usize::from(!target.gpus.is_empty())];
        let budget = self.options.budget.or(has_budget.then_some(default_budget));
        Ok(Tuner { setup: self, target, searches, workload, budget })
    }

    /// The calls of the options' record, each with its count.
    fn workload(&self) -> Result<Option<Vec<(Job, u64)>>, TuneError> {
        let Options { workload: Some(path), strategy, sizes, tile_sizes, platform, .. } =
            &self.options
        else {
            return Ok(None);
        };
        if *strategy != Strategy::Auto
            || !sizes.is_empty()
            || !tile_sizes.is_empty()
            || platform.is_some()
        {
            let cause = "its calls are tuned on this machine, so it takes no strategy, sizes, tile sizes or platform";
            return Err(invalid("workload", cause));
        }
        record::read(path).map(Some).map_err(TuneError::Record)
    }

    fn is_simulated(&self) -> bool {
        !self.options.strategy.makes_real_runs()
            || self.options.platform.is_some() && !self.emulates_runs
    }

    fn local_target(&self, machine: &Machine) -> Result<Target, TuneError> {
        let Self { options, gpus, .. } = self;
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        options.check(threads.max(machine.usable_cores()))?;
        let sets = match &options.kernels {
            Some(name) => vec![name.parse().map_err(|error| invalid("kernels", error))?],
            None => KernelChoice::available(),
        };
        let sets: Vec<String> = sets.iter().map(|set| set.name().to_owned()).collect();

        let cores = options.cores.unwrap_or(machine.usable_cores());
        let mut target =
            Specification::new(Fingerprint::new(machine.cpu(), machine.cores()), cores);
        (target.l2_bytes, target.memory_bytes) = (machine.l2_bytes(), available_memory());
        target.gpus = gpus.iter().map(|gpu| InstalledGpu::new(gpu.number(), gpu.name())).collect();
        target.kernels = Some(sets[0].clone());
        target.source = "Calibrated on this machine by tilework.".to_owned();
        Ok((target, sets))
    }

    fn modelled_target(&self, platform: &PlatformModel) -> Result<Target, TuneError> {
        let Options { strategy, cores, gpus, kernels, .. } = &self.options;
        self.options.check(platform.cores)?;
        if matches!(strategy, Strategy::S1 | Strategy::S2) && !self.emulates_runs {
            let help = "for a platform file, use s3, s4 or auto";
            return Err(invalid("strategy", format!("{strategy} runs on this machine; {help}")));
        }
        for &number in gpus.iter().flatten() {
            platform.gpu(number).map_err(|cause| invalid("gpus", cause))?;
        }
        let mut target = Specification::clone(platform);
        target.cores = cores.unwrap_or(target.cores);
        target.gpus.retain(|gpu| gpus.as_ref().is_none_or(|named| named.contains(&gpu.number)));
        let kernels = kernels.as_deref().or(platform.kernels.as_deref());
        Ok((target, vec![kernels.unwrap_or(BEST_KERNELS).to_owned()]))
    }

    fn searches(
        &self,
        target: &Specification,
        mut kernel_sets: Vec<String>,
    ) -> Result<Vec<Search>, TuneError> {
        let (options, is_simulated) = (&self.options, self.is_simulated());
        let own_policy = options.own_policy.as_ref();
        let named = options.policy.as_deref().map(|name| policy_named(name, own_policy));
        let named = named.transpose().map_err(|error| invalid("policy", error))?;
        let policy = named.as_ref().or(own_policy).map(|policy| policy.name().to_owned());
        if is_simulated {
            kernel_sets.truncate(1);
        }
        let repeats = if is_simulated { 1 } else { options.repeats.unwrap_or(DEFAULT_REPEATS) };
        let is_free = options.strategy == Strategy::Auto && options.tile_sizes.is_empty();
        // A grid that the user has chosen is taken at its word, if it is finished.
        let given_size = options.sizes.iter().max().copied().filter(|_| !is_free);
        let is_asked = |it: &&Routine| options.routines.is_empty() || options.routines.contains(it);

        let mut searches = Vec::new();
        for precision in precisions(options) {
            let space = Space {
                cores: target.cores,
                gpus: by_power(target, precision),
                policy: policy.clone(),
                kernel_sets: kernel_sets.clone(),
                has_batches: !is_simulated && options.platform.is_none(),
                blocking: self.untuned_blocking,
                untuned_blocking: self.untuned_blocking,
            };
            let tunes_blocking = is_free && options.platform.is_none();
            let has_cases = tunes_blocking
                && options.sizes.is_empty()
                && (precision == Precision::F64 || !options.precisions.is_empty());
            for &routine in Routine::ALL.iter().filter(is_asked) {
                let mut space = space.clone();
                space.gpus.retain(|_| Description::of(routine).tiles.on_gpus.is_some());
                searches.push(Search {
                    routine,
                    precision,
                    strategy: options.strategy,
                    grid: SearchGrid::new(options, routine, precision, target)?,
                    space,
                    conditions: self.conditions.clone(),
                    repeats,
                    is_simulated,
                    is_elsewhere: options.platform.is_some() && !self.emulates_runs,
                    refines: options.refine || is_free,
                    tries_subsets: options.subsets || is_free,
                    tunes_blocking,
                    cases: if has_cases { usual_cases(routine) } else { Vec::new() },
                    earlier: None,
                    installed: Vec::new(),
                    sufficient_size: given_size.unwrap_or(saturating_size(precision, target)),
                });
            }
        }
        Ok(searches)
    }
}

/// Gives a tuner the tables that are stored already, from whose plans its races start. `auto` with [`Options::refine`] and
/// [`Options::sizes`], and nothing else to search, then only refines their plans.
pub fn warm_start(tuner: &mut Tuner, stored: &[Table]) {
    for search in &mut tuner.searches {
        let own = search.table();
        search.installed = stored.iter().filter(|old| have_same_key(old, &own)).cloned().collect();
    }
    let Options { strategy, refine, subsets, sizes, tile_sizes, .. } = &tuner.setup.options;
    let only_refines = *refine && !subsets && !sizes.is_empty() && tile_sizes.is_empty();
    if *strategy != Strategy::Auto || !only_refines {
        return;
    }
    for search in &mut tuner.searches {
        let is_usable = |old: &&Table| {
            have_same_key(old, &search.table())
                && old.points.iter().all(|point| search.space.can_run(&point.plan))
        };
        search.earlier = stored.iter().find(is_usable).cloned();
        search.tries_subsets &= search.earlier.is_none();
        search.tunes_blocking &= search.earlier.is_none();
    }
}

/// The models of the GPUs, the most powerful first. Without timings, they are in that order already.
fn by_power(target: &Specification, precision: Precision) -> Vec<String> {
    let mut names: Vec<String> = target.gpus.iter().map(|gpu| gpu.model.clone()).collect();
    let rate = |name: &str| {
        target.gpu_model(name).and_then(|model| model.timings.rate(Some(precision))).unwrap_or(0.0)
    };
    if !target.gpu_models.is_empty() {
        names.sort_by(|a, b| rate(b).total_cmp(&rate(a)).then(a.cmp(b)));
    }
    names
}

/// The precisions to tune, `f64` first.
fn precisions(options: &Options) -> Vec<Precision> {
    let asked = match &options.precisions[..] {
        [] if options.strategy == Strategy::Auto && options.sizes.is_empty() => Precision::ALL,
        [] => &[Precision::F64],
        asked => asked,
    };
    let mut precisions = Precision::ALL.to_vec();
    precisions.retain(|precision| asked.contains(precision));
    precisions.sort_by_key(|&precision| precision != Precision::F64);
    precisions
}
