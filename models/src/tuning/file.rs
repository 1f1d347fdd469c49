//! The content of a tuning file. Whatever this version does not know is kept as it was read.

use std::borrow::Borrow;
use std::fmt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Table, TunedDistribution, TunedGrain};
use crate::platform::PlatformModel;
use crate::store::{self, Document};
use crate::{FileError, Precision, Routine};

/// The tables of any number of machines.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct TuningFile(Content);

/// A file whose tables are held as `T`, and its models as `M`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Content<T = Value, M = Value> {
    format: u64,
    pub machines: Vec<Entry<T, M>>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry<T = Value, M = Value> {
    pub fingerprint: Fingerprint,
    /// Untyped, since a later version's tables may have any shape.
    tables: Vec<T>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grains: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub distributions: Vec<Value>,
    /// Untyped too. It has a version of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<M>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl<T: DeserializeOwned + Borrow<Value>, M: DeserializeOwned> Content<T, M> {
    /// The content and each entry's tables, unless any table is damaged.
    pub fn parse(text: &str) -> Result<(Self, Vec<Vec<Table>>), String> {
        let content: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let mut tables = vec![Vec::new(); content.machines.len()];
        for (m, entry) in content.machines.iter().enumerate() {
            for (t, raw) in entry.tables.iter().enumerate() {
                let place = |cause| format!("machines[{m}].tables[{t}]: {cause}");
                tables[m].extend(typed(raw.borrow()).map_err(place)?);
            }
        }
        Ok((content, tables))
    }
}

/// What makes two machines the same for tuning: the processor, never the host's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    cpu: String,
    cores: usize,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

impl Fingerprint {
    /// A machine with this model of processor and this many physical cores in all.
    pub fn new(cpu: &str, cores: usize) -> Self {
        Self { cpu: cpu.to_owned(), cores, unknown: Map::new() }
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        (&self.cpu, self.cores) == (&other.cpu, other.cores)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.cores == 1 { "" } else { "s" };
        write!(f, "{} with {} core{plural}", self.cpu, self.cores)
    }
}

impl Default for TuningFile {
    fn default() -> Self {
        Self(Content { format: Self::FORMAT, machines: Vec::new(), unknown: Map::new() })
    }
}

impl TuningFile {
    /// The version of the format that this library reads and writes.
    pub const FORMAT: u64 = 1;

    /// The machines that have an entry.
    pub fn machines(&self) -> impl Iterator<Item = &Fingerprint> {
        self.0.machines.iter().map(|entry| &entry.fingerprint)
    }

    /// The tables of one machine, for the routines and precisions that this version knows.
    pub fn tables(&self, machine: &Fingerprint) -> Vec<Table> {
        let stored = self.entries(machine).flat_map(|entry| &entry.tables);
        stored.filter_map(|raw| typed(raw).ok()?).collect()
    }

    /// The grains of one machine that this version can read.
    pub fn grains(&self, machine: &Fingerprint) -> Vec<TunedGrain> {
        self.entries(machine).flat_map(|entry| &entry.grains).flat_map(TunedGrain::typed).collect()
    }

    /// The kernel models that travel with a machine's tables, if this version can read them.
    pub fn platform(&self, machine: &Fingerprint) -> Option<PlatformModel> {
        self.entries(machine).next()?.platform()
    }

    /// Reads and validates a file.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        store::read(path)
    }

    /// Finds out, changing nothing, whether [`TuningFile::save`] would refuse this path.
    pub fn check_writable(path: &Path) -> Result<(), FileError> {
        store::check_writable::<Self>(path)
    }

    /// Adds a machine's tables and models to the file at `path`, atomically, and returns its new
    /// content.
    ///
    /// Each table replaces its own sizes in the one for the same routine, precision, devices and
    /// conditions. Everything else in the file is kept, as are its permissions and a symbolic link
    /// to it. A file that is not understood is left untouched.
    pub fn save(
        path: &Path,
        machine: &Fingerprint,
        tables: &[Table],
        platform: Option<&PlatformModel>,
    ) -> Result<Self, FileError> {
        Self::save_with_grains(path, machine, (tables, &[]), platform)
    }

    /// The same with grains too, in one step.
    pub fn save_with_grains(
        path: &Path,
        machine: &Fingerprint,
        (tables, grains): (&[Table], &[TunedGrain]),
        platform: Option<&PlatformModel>,
    ) -> Result<Self, FileError> {
        Self::amend(path, machine, |entry| {
            for table in tables {
                entry.insert(table.clone().validated()?);
            }
            for grain in grains {
                entry
                    .grains
                    .retain(|old| old["name"] != *grain.name || old["cores"] != grain.cores);
                entry.grains.push(serde_json::json!(grain));
            }
            platform.into_iter().for_each(|new| entry.calibrate(new));
            Ok(())
        })
    }

    /// Adds a machine's grains in the same way. Each replaces the one of its name and cores.
    pub fn save_grains(
        path: &Path,
        machine: &Fingerprint,
        grains: &[TunedGrain],
    ) -> Result<Self, FileError> {
        Self::save_with_grains(path, machine, (&[], grains), None)
    }

    /// Adds the distributions for a cluster of such machines. Each replaces the one for its call.
    pub fn save_distributions(
        path: &Path,
        machine: &Fingerprint,
        distributions: &[TunedDistribution],
    ) -> Result<Self, FileError> {
        Self::amend(path, machine, |Entry { distributions: stored, .. }| {
            for new in distributions {
                let is_replaced = |old: TunedDistribution| (old.key(), old.n) == (new.key(), new.n);
                stored.retain(|old| !TunedDistribution::typed(old).is_ok_and(is_replaced));
                stored.push(serde_json::json!(new));
            }
            Ok(())
        })
    }

    fn amend(
        path: &Path,
        machine: &Fingerprint,
        change: impl Fn(&mut Entry) -> Result<(), String>,
    ) -> Result<Self, FileError> {
        store::rewrite(path, |old: Option<Self>| {
            let mut file = old.unwrap_or_default();
            let entries = &mut file.0.machines;
            let index = entries.iter().position(|entry| entry.fingerprint == *machine);
            let index = index.unwrap_or_else(|| {
                entries.push(Entry::new(machine));
                entries.len() - 1
            });
            change(&mut entries[index]).map(|()| file)
        })
    }

    fn entries(&self, machine: &Fingerprint) -> impl Iterator<Item = &Entry> {
        self.0.machines.iter().filter(move |entry| entry.fingerprint == *machine)
    }
}

impl Document for TuningFile {
    const KIND: &'static str = "tuning file";
    const FORMAT: u64 = Self::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        Content::parse(text).map(|(content, _)| Self(content))
    }
}

impl Entry {
    fn new(machine: &Fingerprint) -> Self {
        Self {
            fingerprint: machine.clone(),
            tables: vec![],
            grains: vec![],
            distributions: vec![],
            platform: None,
            unknown: Map::new(),
        }
    }

    fn platform(&self) -> Option<PlatformModel> {
        PlatformModel::deserialize(self.platform.as_ref()?).ok()
    }

    /// Models that this version cannot read are left as they are, and made-up ones do not replace
    /// measured ones.
    fn calibrate(&mut self, new: &PlatformModel) {
        match (self.platform(), &mut self.platform) {
            (_, None) => self.platform = Some(serde_json::json!(new)),
            (Some(old), Some(raw)) if old.made_up || !new.made_up => {
                let (known, mut merged) =
                    (serde_json::json!(old), serde_json::json!(new.over(&old)));
                for (name, value) in raw.as_object().into_iter().flatten() {
                    if known.get(name).or(merged.get(name)).is_none() {
                        merged[name] = value.clone();
                    }
                }
                *raw = merged;
            }
            _ => {}
        }
    }

    /// Puts a table in the place of the one for the same routine, precision and devices.
    fn insert(&mut self, mut table: Table) {
        let tables = &mut self.tables;
        let rival = tables.iter_mut().find_map(|raw| {
            let old = typed(raw).ok()?.filter(|old| old.rivals(&table))?;
            Some((raw, old))
        });
        match rival {
            Some((raw, old)) => {
                table.succeed(old);
                *raw = serde_json::json!(table);
            }
            None => tables.push(serde_json::json!(table)),
        }
    }
}

/// The table, or nothing if it is for a routine or a precision of a later version.
fn typed(raw: &Value) -> Result<Option<Table>, String> {
    let (routine, precision) = (&raw["routine"], &raw["precision"]);
    if !routine.is_string() || !precision.is_string() {
        return Err("a table must name its routine and its precision".to_owned());
    }
    if Routine::deserialize(routine).is_err() || Precision::deserialize(precision).is_err() {
        return Ok(None);
    }
    Table::deserialize(raw).map_err(|error| error.to_string())?.validated().map(Some)
}
