//! The content of a tuning file. Whatever this version does not know is kept as it was read.

use std::fmt;
use std::path::Path;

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Content {
    format: u64,
    machines: Vec<Entry>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    fingerprint: Fingerprint,
    /// Untyped, since a later version's tables may have any shape.
    tables: Vec<Value>,
    /// Likewise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    grains: Vec<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    distributions: Vec<Value>,
    /// Untyped too. It has a version of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    platform: Option<Value>,
    #[serde(flatten)]
    unknown: Map<String, Value>,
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
        let entries = self.0.machines.iter().filter(|entry| entry.fingerprint == *machine);
        entries.flat_map(|entry| &entry.tables).filter_map(|raw| typed(raw).ok()?).collect()
    }

    /// The grains of one machine that this version can read.
    pub fn grains(&self, machine: &Fingerprint) -> Vec<TunedGrain> {
        let entries = self.0.machines.iter().filter(|entry| entry.fingerprint == *machine);
        entries.flat_map(|entry| &entry.grains).flat_map(TunedGrain::typed).collect()
    }

    /// The kernel models that travel with a machine's tables, if this version can read them.
    pub fn platform(&self, machine: &Fingerprint) -> Option<PlatformModel> {
        self.0.machines.iter().find(|entry| entry.fingerprint == *machine)?.platform()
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
        store::rewrite(path, |old: Option<Self>| {
            let mut content = old.unwrap_or_default();
            let entry = content.entry(machine);
            for table in tables {
                entry.insert(table.clone().validated()?);
            }
            platform.into_iter().for_each(|new| entry.calibrate(new));
            Ok(content)
        })
    }

    /// Adds a machine's grains in the same way. Each replaces the one of its name and cores.
    pub fn save_grains(
        path: &Path,
        machine: &Fingerprint,
        grains: &[TunedGrain],
    ) -> Result<Self, FileError> {
        store::rewrite(path, |old: Option<Self>| {
            let mut content = old.unwrap_or_default();
            let stored = &mut content.entry(machine).grains;
            for grain in grains {
                stored.retain(|old| old["name"] != *grain.name || old["cores"] != grain.cores);
                stored.push(serde_json::json!(grain));
            }
            Ok(content)
        })
    }

    /// Adds the distributions for a cluster of such machines. Each replaces the one for its call.
    pub fn save_distributions(
        path: &Path,
        machine: &Fingerprint,
        distributions: &[TunedDistribution],
    ) -> Result<Self, FileError> {
        store::rewrite(path, |old: Option<Self>| {
            let mut content = old.unwrap_or_default();
            let stored = &mut content.entry(machine).distributions;
            for new in distributions {
                let is_replaced = |old: TunedDistribution| (old.key(), old.n) == (new.key(), new.n);
                stored.retain(|old| !TunedDistribution::typed(old).is_ok_and(is_replaced));
                stored.push(serde_json::json!(new));
            }
            Ok(content)
        })
    }

    fn entry(&mut self, machine: &Fingerprint) -> &mut Entry {
        let entries = &mut self.0.machines;
        let index = entries.iter().position(|entry| entry.fingerprint == *machine);
        let index = index.unwrap_or_else(|| {
            let fingerprint = machine.clone();
            entries.push(Entry {
                fingerprint,
                tables: vec![],
                grains: vec![],
                distributions: vec![],
                platform: None,
                unknown: Map::new(),
            });
            entries.len() - 1
        });
        &mut entries[index]
    }
}

impl Document for TuningFile {
    const KIND: &'static str = "tuning file";
    const FORMAT: u64 = Self::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        let content: Content = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (m, entry) in content.machines.iter().enumerate() {
            for (t, raw) in entry.tables.iter().enumerate() {
                typed(raw).map_err(|cause| format!("machines[{m}].tables[{t}]: {cause}"))?;
            }
        }
        Ok(Self(content))
    }
}

impl Entry {
    fn platform(&self) -> Option<PlatformModel> {
        PlatformModel::deserialize(self.platform.as_ref()?).ok()
    }

    /// A later version's models are left as they are, and made-up ones do not replace measured ones.
    fn calibrate(&mut self, new: &PlatformModel) {
        let format = self.platform.as_ref().and_then(|raw| raw["format"].as_u64());
        let is_worse = new.made_up && self.platform().is_some_and(|old| !old.made_up);
        if !is_worse && format.is_none_or(|format| format <= <PlatformModel as Document>::FORMAT) {
            let merged = self.platform().map_or_else(|| new.clone(), |old| new.over(&old));
            self.platform = Some(serde_json::json!(merged));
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
pub(super) fn typed(raw: &Value) -> Result<Option<Table>, String> {
    let (routine, precision) = (&raw["routine"], &raw["precision"]);
    if !routine.is_string() || !precision.is_string() {
        return Err("a table must name its routine and its precision".to_owned());
    }
    if Routine::deserialize(routine).is_err() || Precision::deserialize(precision).is_err() {
        return Ok(None);
    }
    Table::deserialize(raw).map_err(|error| error.to_string())?.validated().map(Some)
}
