//! This machine's tables, read once and consulted on every call.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use tilework_autotune::default_tile_size;
use tilework_kernels_cpu::KernelChoice;
use tilework_linalg::Call;
use tilework_models::tuning::{
    Choices, Conditions, Fingerprint, Fit, MachineChoices, Table, TunedDistribution, TunedGrain,
    UnreadModels, nearest_in_cores,
};
use tilework_models::{Plan, Precision, Routine};
use tilework_runtime::{Machine, PlatformModel, PolicyChoice};

use super::{Choice, Source, environment, places};
use crate::settings::Settings;

/// For each routine and precision, the tables of the first file that has any.
#[derive(Debug)]
pub(crate) struct Tables {
    shelves: Vec<Shelf>,
    kernels: String,
    /// Those of the first file that has any.
    models: Option<UnreadModels>,
    /// For each name, those of the first file that has any.
    grains: Vec<TunedGrain>,
    /// Those of all files, in their order.
    pub(crate) distributions: Vec<TunedDistribution>,
}

/// The process that tables are to serve.
struct Client<'a> {
    machine: &'a Fingerprint,
    conditions: Conditions,
    own_policy: Option<&'a PolicyChoice>,
    /// The kernel sets that it can run, the best first. Any will do if it is only simulated.
    kernel_sets: Option<Vec<&'static str>>,
}

/// The tables of one routine in one precision, one for each number of cores tuned on.
#[derive(Debug)]
struct Shelf {
    routine: Routine,
    precision: Precision,
    tables: Vec<Table>,
    notes: Vec<String>,
}

impl Tables {
    /// Reads the file of the settings, then the user's, then the system's. What cannot be used
    /// becomes a note on the choices that it would have served.
    pub(crate) fn load(settings: &Settings, machine: &Machine) -> Self {
        let client = Client {
            machine: &Fingerprint::new(machine.cpu(), machine.cores()),
            conditions: environment::conditions(machine),
            own_policy: settings.policy.as_ref(),
            kernel_sets: Some(KernelChoice::available().iter().map(KernelChoice::name).collect()),
        };
        Self::from_files(settings.tuning.as_deref(), &places::installed_files(), &client)
    }

    /// The same for a machine that is only modelled.
    pub(crate) fn load_for(settings: &Settings, platform: &PlatformModel) -> Self {
        let (machine, own_policy) = (&platform.fingerprint, settings.policy.as_ref());
        let client =
            Client { machine, conditions: Conditions::default(), own_policy, kernel_sets: None };
        let kernels = platform.kernels.clone().unwrap_or(Plan::BEST_KERNELS.to_owned());
        Self {
            kernels,
            ..Self::from_files(settings.tuning.as_deref(), &places::installed_files(), &client)
        }
    }

    fn from_files(explicit: Option<&Path>, installed: &[PathBuf], client: &Client<'_>) -> Self {
        let mut shelves = Vec::new();
        for &routine in Routine::ALL {
            let shelf = |&precision| Shelf { routine, precision, tables: vec![], notes: vec![] };
            shelves.extend(Precision::ALL.iter().map(shelf));
        }
        let kernels = KernelChoice::best().name().to_owned();
        let mut all =
            Self { shelves, kernels, models: None, grains: vec![], distributions: vec![] };
        for path in explicit.into_iter().chain(installed.iter().map(PathBuf::as_path)) {
            let found = match Choices::read(path) {
                Err(error) if error.problem.is_absence() => continue,
                Err(error) => Err(error.to_string()),
                Ok(file) => entries_of(file, client.machine, path),
            };
            let found = found.map(|entries| all.unpack(entries, path));
            for shelf in all.shelves.iter_mut().filter(|shelf| shelf.tables.is_empty()) {
                match &found {
                    Ok(tables) => shelf.fill(tables, path, client),
                    Err(note) => shelf.notes.push(note.clone()),
                }
            }
        }
        for shelf in all.shelves.iter_mut().filter(|shelf| shelf.tables.is_empty()) {
            let Shelf { routine, precision, .. } = *shelf;
            shelf.notes.push(format!("{routine} in {precision} is not tuned; run install-tune"));
        }
        all
    }

    /// Takes the models, grains and distributions of one file's entries, and gives their tables.
    fn unpack(&mut self, entries: Vec<MachineChoices>, path: &Path) -> Vec<Table> {
        let taken: HashSet<_> = self.grains.iter().map(|grain| grain.name.clone()).collect();
        let mut refuse =
            |cause: String| self.shelves.iter_mut().for_each(|shelf| shelf.note(path, &cause));
        let mut tables = Vec::new();
        for entry in entries {
            let grains = entry.grains().flat_map(|grain| grain.map_err(&mut refuse));
            self.grains.extend(grains.filter(|grain| !taken.contains(&grain.name)));
            self.distributions.extend(entry.distributions().flat_map(|it| it.map_err(&mut refuse)));
            self.models = self.models.take().or(entry.models);
            tables.extend(entry.tables);
        }
        tables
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

    /// The plans of the tables that were tuned with GPUs, those with the most first.
    pub(crate) fn choices_beside_gpus(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
        cores: usize,
    ) -> impl Iterator<Item = Choice> {
        let (shelf, mut fleets) = (self.shelf(routine, precision), BTreeMap::<_, Vec<_>>::new());
        for table in &shelf.tables {
            let gpus = table.gpus();
            if !gpus.is_empty() {
                fleets.entry((Reverse(gpus.len()), gpus)).or_default().push(table);
            }
        }
        fleets.into_values().filter_map(move |tables| {
            let (table, mut notes) = (Table::nearest(tables, cores)?, shelf.notes.clone());
            // That GPUs pay at the first tuned size says nothing of much smaller ones.
            let is_reached = n >= table.points.first()?.n.div_ceil(2);
            let (plan, source) = consult(table, n, cores, &mut notes)
                .filter(|(plan, _)| is_reached || plan.gpus.is_empty())?;
            Some(Choice { plan, source, notes })
        })
    }

    fn shelf(&self, routine: Routine, precision: Precision) -> &Shelf {
        let shelf = self
            .shelves
            .iter()
            .find(|shelf| (shelf.routine, shelf.precision) == (routine, precision));
        shelf.expect("every routine and precision has a shelf")
    }

    /// The plan for order `n` on at most `cores` cores, and no GPU.
    pub(crate) fn choose(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
        cores: usize,
    ) -> Choice {
        let shelf = self.shelf(routine, precision);
        let table =
            Table::nearest(shelf.tables.iter().filter(|table| table.gpus().is_empty()), cores);
        let mut notes = shelf.notes.clone();
        let tuned = table.and_then(|table| consult(table, n, cores, &mut notes));
        let (plan, source) = tuned.unwrap_or_else(|| {
            let nb = default_tile_size(routine, precision, n, cores);
            (Plan::new(nb, cores, PolicyChoice::default().name(), &self.kernels), Source::Default)
        });
        Choice { plan, source, notes }
    }
}

/// A table's plan for a call, if it has one that can run. Whatever is amiss is noted.
fn consult(
    table: &Table,
    n: usize,
    cores: usize,
    notes: &mut Vec<String>,
) -> Option<(Plan, Source)> {
    notes.extend(shortfall(table, n, cores));
    let (plan, fit) = table.plan(n, cores)?;
    if is_too_fine(n, plan.tile_size, || {
        default_tile_size(table.routine, table.precision, n, cores)
    }) {
        notes.push(format!(
            "the tuned tile size {} cuts n = {n} into too many tiles",
            plan.tile_size
        ));
        return None;
    }
    let source = match fit {
        Fit::Exact => Source::Measured,
        Fit::Simulated => Source::Simulated,
        Fit::Between => Source::Interpolated,
        Fit::Outside => Source::Clamped,
    };
    Some((plan, source))
}

/// Whether a tile size gives more tiles than a search tries, and than the untuned one does. A call
/// would refuse so many, or spend its time on their tasks.
pub(super) fn is_too_fine(n: usize, nb: usize, untuned: impl FnOnce() -> usize) -> bool {
    // A small order may stand for a thin matrix of millions of rows.
    let most = if nb < 8 { 32 } else { Call::MAX_TILES_A_SIDE };
    n.div_ceil(nb) > most && nb < untuned()
}

/// How a table falls short of a call, if it does.
fn shortfall(table: &Table, n: usize, cores: usize) -> Option<String> {
    if let Some(reach) = table.reach().filter(|&reach| n > reach) {
        return Some(format!(
            "the tuning ends at n = {reach}, whose plan does not suit larger sizes; \
             install-tune --routine {} --precision {} --sizes {n} adds this one",
            table.routine, table.precision
        ));
    }
    if let Some(last) = table.points.last().filter(|last| last.simulated && n > 4 * last.n) {
        return Some(format!(
            "the tuning ends at n = {}, whose plan may not suit this size",
            last.n
        ));
    }
    let tuned = table.cores();
    (tuned < cores).then(|| {
        format!("the tuning is for {tuned} of this process's {cores} cores; run install-tune again")
    })
}

fn entries_of(
    file: Choices,
    machine: &Fingerprint,
    path: &Path,
) -> Result<Vec<MachineChoices>, String> {
    let (own, others): (Vec<_>, Vec<_>) =
        file.0.into_iter().partition(|entry| entry.fingerprint == *machine);
    if !own.is_empty() {
        return Ok(own);
    }
    let other = others.first().map(|other| format!("; it was tuned on {}", other.fingerprint));
    let (path, other) = (path.display(), other.unwrap_or_default());
    Err(format!("{path}: no tuning for this machine, {machine}{other}"))
}

impl Shelf {
    /// Each call copies the notes, and a file may have a million faults.
    const MOST_NOTES: usize = 16;

    fn note(&mut self, path: &Path, text: &str) {
        if self.notes.len() < Self::MOST_NOTES {
            let note = format!("{}: {text}", path.display());
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    fn fill(&mut self, tables: &[Table], path: &Path, client: &Client<'_>) {
        let key = (self.routine, self.precision);
        for table in tables.iter().filter(|table| (table.routine, table.precision) == key) {
            if !table.conditions.are_met_by(&client.conditions) {
                self.note(path, &format!("a table serves only under {}", table.conditions));
            } else if !table.points.is_empty() {
                let mut table = table.clone();
                for point in &mut table.points {
                    make_runnable(&mut point.plan, client, |text| self.note(path, &text));
                }
                self.tables.push(table);
            }
        }
        // Of tables for the same cores the first is taken, which is the one made for these settings.
        self.tables.sort_by_key(|Table { conditions, .. }| {
            (conditions.kernels.is_none(), conditions.policy.is_none())
        });
    }
}

/// Another build may have tuned with a kernel set or a policy that this one lacks. Its tile
/// sizes are still a better guess than the formula's.
fn make_runnable(plan: &mut Plan, client: &Client<'_>, mut note: impl FnMut(String)) {
    if let Some(sets) = client.kernel_sets.as_ref().filter(|sets| !sets.contains(&&*plan.kernels)) {
        if plan.kernels != Plan::BEST_KERNELS {
            note(format!("the kernel set `{}` cannot run here; using {}", plan.kernels, sets[0]));
        }
        plan.kernels = sets[0].to_owned();
    }
    if PolicyChoice::named(&plan.policy, client.own_policy).is_err() {
        let instead =
            if plan.gpus.is_empty() { PolicyChoice::default().name() } else { PolicyChoice::MIXED };
        note(format!("the policy `{}` is unknown; using {instead}", plan.policy));
        plan.policy = instead.to_owned();
    }
}

#[cfg(test)]
mod tests;
