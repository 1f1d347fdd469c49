//! This machine's tables, read once and consulted on every call.

mod set;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tilework_kernels_cpu::KernelChoice;
use tilework_models::tuning::{
    Conditions, Fingerprint, LazyPlatform, MachineEntry, Table, TunedDistribution, TunedGrain,
    nearest_in_cores, read_entries,
};
use tilework_models::{BEST_KERNELS, Plan, Precision, Routine};
use tilework_runtime::{Machine, PlatformModel, PolicyChoice};

use self::set::Process;
pub(super) use self::set::{TableSet, is_too_fine};
use super::places::search_path;
use crate::settings::Settings;

/// Everything comes from the first file that has any of its kind.
#[derive(Debug)]
pub(crate) struct Tables {
    /// One for each routine and precision, in the order of their lists.
    sets: Vec<TableSet>,
    models: Option<LazyPlatform>,
    /// Each name is a kind of its own.
    grains: Vec<TunedGrain>,
    /// These come from all the files, in their order.
    pub(super) distributions: Vec<TunedDistribution>,
}

impl Tables {
    /// Reads the file of the settings, then the user's, then the system's. What cannot be used
    /// becomes a note on the choices that it would have served.
    pub(crate) fn load(settings: &Settings, machine: &Machine) -> Self {
        let process = Process {
            machine: &Fingerprint::new(machine.cpu(), machine.cores()),
            // A bad variable is reported by the context that would use it.
            conditions: Settings::from_environment().unwrap_or_default().conditions(machine),
            own_policy: settings.policy.as_ref(),
            best_kernels: KernelChoice::best().name(),
            kernel_sets: Some(KernelChoice::available().iter().map(KernelChoice::name).collect()),
        };
        Self::from_files(&search_path(settings), &process)
    }

    /// The same for a machine that is only modelled.
    pub(crate) fn load_for(settings: &Settings, platform: &PlatformModel) -> Self {
        let process = Process {
            machine: &platform.fingerprint,
            conditions: Conditions::default(),
            own_policy: settings.policy.as_ref(),
            best_kernels: platform.kernels.as_deref().unwrap_or(BEST_KERNELS),
            kernel_sets: None,
        };
        Self::from_files(&search_path(settings), &process)
    }

    fn from_files(paths: &[PathBuf], process: &Process<'_>) -> Self {
        let mut all = Self { sets: vec![], models: None, grains: vec![], distributions: vec![] };
        for &routine in Routine::ALL {
            let set = |&precision| TableSet::new(routine, precision, process.best_kernels);
            all.sets.extend(Precision::ALL.iter().map(set));
        }
        for path in paths {
            let found = entries_of(process.machine, path).map(|entries| all.unpack(entries, path));
            for set in all.sets.iter_mut().filter(|set| !set.has_points()) {
                match &found {
                    Ok(tables) => set.fill(tables, path, process),
                    Err(note) => set.notes.push(note.clone()),
                }
            }
        }
        all.sets.iter_mut().for_each(TableSet::complete);
        for set in all.sets.iter_mut().filter(|set| set.is_empty()) {
            let TableSet { routine, precision, .. } = *set;
            set.notes.push(format!("{routine} in {precision} is not tuned; run install-tune"));
        }
        all
    }

    /// Takes the models, grains and distributions of one file's entries, and gives their tables.
    fn unpack(&mut self, entries: Vec<MachineEntry>, path: &Path) -> Vec<Table> {
        let taken: HashSet<_> = self.grains.iter().map(|grain| grain.name.clone()).collect();
        let mut refuse = |cause: String| self.sets.iter_mut().for_each(|it| it.note(path, &cause));
        let mut tables = Vec::new();
        for entry in entries {
            let grains = entry.grains().flat_map(|grain| grain.map_err(&mut refuse));
            self.grains.extend(grains.filter(|grain| !taken.contains(&grain.name)));
            self.distributions.extend(entry.distributions().flat_map(|it| it.map_err(&mut refuse)));
            self.models = self.models.take().or(entry.platform);
            tables.extend(entry.tables);
        }
        tables
    }

    #[inline]
    pub(crate) fn set(&self, routine: Routine, precision: Precision) -> &TableSet {
        &self.sets[routine as usize * Precision::ALL.len() + precision as usize]
    }

    pub(crate) fn grain(&self, name: &str, cores: usize) -> Option<&TunedGrain> {
        let named = self.grains.iter().filter(|grain| grain.name == name);
        nearest_in_cores(named, |grain| grain.cores, cores)
    }

    /// The kernels' times, unless the plan's policy is sure not to ask for them.
    pub(crate) fn models(&self, plan: &Plan) -> Option<PlatformModel> {
        let is_idle = plan.gpus.is_empty() && plan.policy == PolicyChoice::default().name();
        self.models.as_ref().filter(|_| !is_idle)?.get().cloned()
    }
}

/// A file's entries for a machine, or a note on why it has none. An absent file needs no note.
fn entries_of(machine: &Fingerprint, path: &Path) -> Result<Vec<MachineEntry>, String> {
    let Some(all) = read_entries(path).map_err(|it| it.to_string())? else { return Ok(vec![]) };
    let (own, others): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|it| it.fingerprint == *machine);
    if !own.is_empty() {
        return Ok(own);
    }
    let other = others.first().map(|other| format!("; it was tuned on {}", other.fingerprint));
    let (path, other) = (path.display(), other.unwrap_or_default());
    Err(format!("{path}: no tuning for this machine, {machine}{other}"))
}
