//! A tuner under the settings of the environment.

use tilework_autotune::{Options, Setup, TuneError, Tuner};
use tilework_models::tuning::Conditions;
use tilework_runtime::Machine;

use crate::gpu::Inventory;
use crate::planning::GpuInventory;
use crate::settings::Settings;

/// A tuner for this machine and its GPUs, or for the platform of `options`.
///
/// For this machine, the cores, GPUs, policy and kernel set that `options` leaves open come from the
/// environment, so that what is tuned is what calls will run. Its tables then serve only under the
/// same variables.
pub fn tuner(options: Options) -> Result<Tuner, TuneError> {
    tuner_with_notes(options, &mut Vec::new())
}

/// The same, which adds to `notes` why any GPU is left out.
pub fn tuner_with_notes(mut options: Options, notes: &mut Vec<String>) -> Result<Tuner, TuneError> {
    let machine = Machine::detect();
    if options.platform.is_some() {
        return Setup { options, ..Setup::default() }.into_tuner(&machine);
    }
    let settings = Settings::from_environment()?;
    let (set, usual) = (settings.conditions(&machine), Settings::default().conditions(&machine));
    let has_policy = options.policy.is_some() || options.own_policy.is_some();
    let has_kernels = options.kernels.is_some();
    let conditions = Conditions {
        threads: set.threads.filter(|_| options.cores.is_none() && set.threads < usual.threads),
        policy: set.policy.filter(|name| !has_policy && usual.policy.as_ref() != Some(name)),
        kernels: set.kernels.filter(|name| !has_kernels && usual.kernels.as_ref() != Some(name)),
    };
    options.cores = options.cores.or(conditions.threads);
    options.policy = options.policy.or(conditions.policy.clone());
    options.kernels = options.kernels.or(conditions.kernels.clone());

    let inventory = Inventory::new(&settings);
    let working = match options.gpus.clone().or(settings.gpus).as_deref() {
        Some([]) => Vec::new(),
        named => inventory.working(named, notes)?,
    };
    let gpus =
        working.iter().filter_map(|gpu| inventory.cuda.survey().gpu(gpu.1).ok().cloned()).collect();
    Setup { options, gpus, conditions, ..Setup::default() }.into_tuner(&machine)
}
