//! A whole tuning file, and additions to it. They edit its JSON, so whatever this version does not
//! know is kept as it was read.

use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::entry::Entries;
use super::{Fingerprint, MachineEntry, Table, TunedDistribution, TunedGrain, have_same_key};
use crate::FileError;
use crate::platform::{self, PlatformModel};
use crate::store::{self, Document};

/// The tables of any number of machines.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct TuningFile {
    json: Value,
    #[serde(skip)]
    entries: Entries,
}

/// The JSON of one machine's entry.
type Fields = Map<String, Value>;

impl TuningFile {
    /// Reads and validates a file.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        store::read(path)
    }

    /// The machines that have an entry.
    pub fn machines(&self) -> impl Iterator<Item = &Fingerprint> {
        self.entries.machines.iter().map(|entry| &entry.fingerprint)
    }

    /// The tables of one machine, for the routines and precisions that this version knows.
    pub fn tables(&self, machine: &Fingerprint) -> Vec<Table> {
        self.entries(machine).flat_map(|entry| entry.tables.clone()).collect()
    }

    /// The grains of one machine that this version can read.
    pub fn grains(&self, machine: &Fingerprint) -> Vec<TunedGrain> {
        self.entries(machine).flat_map(MachineEntry::grains).flatten().collect()
    }

    /// The kernel models that travel with a machine's tables, if this version can read them.
    pub fn platform(&self, machine: &Fingerprint) -> Option<PlatformModel> {
        self.entries(machine).next()?.platform.as_ref()?.get().cloned()
    }

    fn entries(&self, machine: &Fingerprint) -> impl Iterator<Item = &MachineEntry> {
        self.entries.machines.iter().filter(move |entry| entry.fingerprint == *machine)
    }

    /// Finds out, changing nothing, whether [`TuningFile::save`] would refuse this path.
    pub fn check_writable(path: &Path) -> Result<(), FileError> {
        store::check_writable::<Self>(path)
    }

    /// Adds a machine's tables, grains and models to the file at `path`, atomically, and returns
    /// its new content.
    ///
    /// Each table replaces its own sizes in the one with the [same key](have_same_key), and each
    /// grain the one of its name and cores. Everything else in the file is kept, as are its
    /// permissions and a symbolic link to it. A file that is not understood is left untouched.
    pub fn save(
        path: &Path,
        machine: &Fingerprint,
        tables: &[Table],
        grains: &[TunedGrain],
        platform: Option<&PlatformModel>,
    ) -> Result<Self, FileError> {
        Self::edit(path, machine, |entry, old_platform| {
            for table in tables {
                add_table(list(entry, "tables"), table.clone().validated()?);
            }
            for grain in grains {
                let stored = list(entry, "grains");
                stored.retain(|old| old["name"] != *grain.name || old["cores"] != grain.cores);
                stored.push(json!(grain));
            }
            if let Some(new) = platform {
                add_platform(entry.entry("platform").or_insert(Value::Null), old_platform, new);
            }
            Ok(())
        })
    }

    /// Adds only grains.
    pub fn save_grains(
        path: &Path,
        machine: &Fingerprint,
        grains: &[TunedGrain],
    ) -> Result<Self, FileError> {
        Self::save(path, machine, &[], grains, None)
    }

    /// Adds a distribution for a cluster of such machines. It replaces the one for its call.
    pub fn save_distribution(
        path: &Path,
        machine: &Fingerprint,
        new: &TunedDistribution,
    ) -> Result<Self, FileError> {
        Self::edit(path, machine, |entry, _| {
            let is_replaced = |old: TunedDistribution| (old.key(), old.n) == (new.key(), new.n);
            let stored = list(entry, "distributions");
            stored.retain(|old| !TunedDistribution::from_json(old).is_ok_and(is_replaced));
            stored.push(json!(new));
            Ok(())
        })
    }

    /// Calls `change` with the machine's entry, new or old, and with the models that it has.
    fn edit(
        path: &Path,
        machine: &Fingerprint,
        change: impl Fn(&mut Fields, Option<PlatformModel>) -> Result<(), String>,
    ) -> Result<Self, FileError> {
        store::rewrite(path, &|old: Option<Self>| {
            let index = old.as_ref().and_then(|old| old.machines().position(|it| it == machine));
            let platform = old.as_ref().and_then(|old| old.platform(machine));
            let mut json = old.map_or(json!({"format": Self::FORMAT}), |old| old.json);
            let entries = list(json.as_object_mut().ok_or("it is no object")?, "machines");
            let index = index.unwrap_or_else(|| {
                entries.push(json!({"fingerprint": machine, "tables": []}));
                entries.len() - 1
            });
            change(entries[index].as_object_mut().ok_or("an entry is no object")?, platform)?;
            Ok(json)
        })
    }
}

impl Document for TuningFile {
    const KIND: &'static str = Entries::KIND;
    const FORMAT: u64 = Entries::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        let entries = Entries::parse_without(text, &[])?;
        Ok(Self { json: serde_json::from_str(text).map_err(|error| error.to_string())?, entries })
    }
}

/// The list of this name, which is added if there is none.
fn list<'a>(fields: &'a mut Fields, name: &str) -> &'a mut Vec<Value> {
    let list = fields.entry(name).or_insert(json!([]));
    list.as_array_mut().expect("a file is refused if this field is no list")
}

fn add_table(stored: &mut Vec<Value>, mut table: Table) {
    for json in stored.iter_mut() {
        if let Ok(Some(old)) = Table::from_json(json)
            && have_same_key(&old, &table)
        {
            table.merge_with(old);
            *json = json!(table);
            return;
        }
    }
    stored.push(json!(table));
}

/// `old` is what this version reads in `stored`. Models that it cannot read are left as they are,
/// and made-up ones do not replace measured ones.
fn add_platform(stored: &mut Value, old: Option<PlatformModel>, new: &PlatformModel) {
    if stored.is_null() {
        *stored = json!(new);
    } else if let Some(old) = old.filter(|old| old.made_up || !new.made_up) {
        let (known, mut merged) = (json!(old), json!(platform::merge(new, &old)));
        for (name, value) in stored.as_object().into_iter().flatten() {
            if known.get(name).or(merged.get(name)).is_none() {
                merged[name] = value.clone();
            }
        }
        *stored = merged;
    }
}
