//! From options and a machine to a list of searches.

use std::sync::Arc;
use std::time::Duration;

use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::Gpu;
use tilework_models::platform::{InstalledGpu, PlatformModel, Specification};
use tilework_models::tuning::{Conditions, Fingerprint, Table};
use tilework_models::{Plan, Precision, Routine};
use tilework_runtime::{Machine, PolicyChoice, available_memory};

use super::Tuner;
use crate::grid::{Grid, saturating_size};
use crate::options::invalid;
use crate::search::Search;
use crate::space::Space;
use crate::{Options, Strategy, TuneError};

/// Without GPUs, and with.
const DEFAULT_BUDGETS: [Duration; 2] = [Duration::from_secs(120), Duration::from_secs(300)];
const DEFAULT_REPEATS: usize = 3;

impl Tuner {
    /// Plans a run on this machine's cores, or on the platform of `options`. It refuses options
    /// that are out of range or too large for memory.
    #[doc(hidden)]
    pub fn new(options: &Options, machine: &Machine) -> Result<Self, TuneError> {
        Self::with_gpus(options, machine, Vec::new())
    }

    /// The same, with these of this machine's GPUs.
    #[doc(hidden)]
    pub fn with_gpus(
        options: &Options,
        machine: &Machine,
        mut gpus: Vec<Arc<Gpu>>,
    ) -> Result<Self, TuneError> {
        if let Some(platform) = &options.platform {
            return Self::elsewhere(options, platform);
        }
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        options.check(threads.max(machine.usable_cores()))?;
        let fingerprint = Fingerprint::new(machine.cpu(), machine.cores());
        let mut target =
            Specification::new(fingerprint, options.cores.unwrap_or(machine.usable_cores()));
        (target.l2_bytes, target.memory_bytes) = (machine.l2_bytes(), available_memory());
        gpus.sort_by(|a, b| {
            b.flops_per_second().total_cmp(&a.flops_per_second()).then(a.name().cmp(b.name()))
        });
        target.gpus = gpus.iter().map(|gpu| InstalledGpu::new(gpu.number(), gpu.name())).collect();

        let named = options.kernels.as_deref().map(str::parse::<KernelChoice>).transpose();
        let named = named.map_err(|error| invalid("kernels", error))?;
        let sets = named.map_or_else(KernelChoice::available, |set| vec![set]);
        let sets: Vec<String> = sets.iter().map(|set| set.name().to_owned()).collect();
        target.kernels = Some(sets[0].clone());
        target.source = "Calibrated on this machine by tilework.".to_owned();
        Ok(Self { gpus, ..Self::planned(options, target, &sets)? })
    }

    fn elsewhere(options: &Options, platform: &PlatformModel) -> Result<Self, TuneError> {
        options.check(platform.cores)?;
        if matches!(options.strategy, Strategy::S1 | Strategy::S2) && !options.pretends {
            let cause = format!(
                "{} runs on this machine; for a platform file, use s3, s4 or auto",
                options.strategy
            );
            return Err(invalid("strategy", cause));
        }
        let mut target = Specification::clone(platform);
        target.cores = options.cores.unwrap_or(target.cores);
        if let Some(numbers) = &options.gpus {
            numbers
                .iter()
                .try_for_each(|&number| platform.gpu(number).map(drop))
                .map_err(|cause| invalid("gpus", cause))?;
            target.gpus.retain(|gpu| numbers.contains(&gpu.number));
        }
        let kernels = options.kernels.as_ref().or(platform.kernels.as_ref());
        Self::planned(
            options,
            target,
            &[kernels.map_or(Plan::BEST_KERNELS, String::as_str).to_owned()],
        )
    }

    pub(super) fn planned(
        options: &Options,
        target: Specification,
        kernel_sets: &[String],
    ) -> Result<Self, TuneError> {
        let named = options
            .policy
            .as_deref()
            .map(|name| PolicyChoice::named(name, options.own_policy.as_ref()));
        let policy = named
            .transpose()
            .map_err(|error| invalid("policy", error))?
            .or(options.own_policy.clone());
        let (is_auto, is_real) =
            (options.strategy == Strategy::Auto, options.platform.is_none() || options.pretends);
        let is_simulated = !is_real || matches!(options.strategy, Strategy::S3 | Strategy::S4);
        let is_free = is_auto && options.tile_sizes.is_empty();
        let mut searches = Vec::new();
        for precision in precisions(options) {
            let space = Space {
                cores: target.cores,
                gpus: by_power(&target, precision),
                policy: policy.as_ref().map(|policy| policy.name().to_owned()),
                kernel_sets: kernel_sets[..if is_simulated { 1 } else { kernel_sets.len() }]
                    .to_vec(),
                has_batches: !is_simulated && options.platform.is_none(),
            };
            let asked = |routine: &&Routine| {
                options.routines.is_empty() || options.routines.contains(routine)
            };
            for &routine in Routine::ALL.iter().filter(asked) {
                // A grid that the user has chosen is taken at its word, if it is finished.
                let sufficient_size = match options.sizes.iter().max() {
                    Some(&largest) if !is_free => largest,
                    _ => saturating_size(precision, &target),
                };
                searches.push(Search {
                    routine,
                    precision,
                    strategy: options.strategy,
                    grid: Grid::new(options, routine, precision, &target)?,
                    space: space.clone(),
                    repeats: if is_simulated {
                        1
                    } else {
                        options.repeats.unwrap_or(DEFAULT_REPEATS)
                    },
                    refines: options.refine || is_free,
                    tries_subsets: options.subsets || is_free,
                    earlier: None,
                    sufficient_size,
                });
            }
        }
        let default_budget = DEFAULT_BUDGETS[usize::from(!target.gpus.is_empty())];
        let budget = options.budget.or((is_auto && is_real).then_some(default_budget));
        Ok(Self {
            options: options.clone(),
            target,
            gpus: Vec::new(),
            searches,
            budget,
            conditions: Conditions::default(),
        })
    }

    /// Gives the tuner the tables that are stored already. `auto` with [`Options::refine`] and
    /// [`Options::sizes`], and nothing else to search, then only refines their plans.
    #[must_use]
    #[doc(hidden)]
    pub fn after(mut self, stored: &[Table]) -> Self {
        let Options { strategy, refine, subsets, sizes, tile_sizes, .. } = &self.options;
        if *strategy == Strategy::Auto
            && *refine
            && !subsets
            && !sizes.is_empty()
            && tile_sizes.is_empty()
        {
            for search in &mut self.searches {
                let mut new = search.table();
                new.conditions = self.conditions.clone();
                let Space { policy, kernel_sets, .. } = &search.space;
                let can_run = |plan: &Plan| {
                    kernel_sets.contains(&plan.kernels)
                        && policy
                            .as_ref()
                            .map_or(plan.policy.parse::<PolicyChoice>().is_ok(), |only| {
                                *only == plan.policy
                            })
                };
                let is_usable = |old: &&Table| {
                    old.rivals(&new) && old.points.iter().all(|point| can_run(&point.plan))
                };
                search.earlier = stored.iter().find(is_usable).cloned();
                search.tries_subsets &= search.earlier.is_none();
            }
        }
        self
    }
}

/// The models of the GPUs, the most powerful first. Without timings, they are in that order already.
fn by_power(target: &Specification, precision: Precision) -> Vec<String> {
    let mut names: Vec<String> = target.gpus.iter().map(|gpu| gpu.model.clone()).collect();
    let rate =
        |name: &str| target.gpu_model(name).and_then(|model| model.timings.rate(Some(precision)));
    if !target.gpu_models.is_empty() {
        names.sort_by(|a, b| {
            rate(b).unwrap_or(0.0).total_cmp(&rate(a).unwrap_or(0.0)).then(a.cmp(b))
        });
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
