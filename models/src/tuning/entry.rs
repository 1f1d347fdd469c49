//! What a tuning file has for each machine.
//!
//! Every program reads this at its first call. Trials and kernel models are nearly all of the text,
//! so the first can be passed over, and the second are parsed only if they are needed.

use std::collections::BTreeMap;
use std::path::Path;

use once_cell::race::OnceBox;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Fingerprint, Table, TunedDistribution, TunedGrain};
use crate::FileError;
use crate::platform::PlatformModel;
use crate::store::{self, Document};

/// One machine's part of a tuning file.
#[derive(Debug, Deserialize)]
pub struct MachineEntry {
    /// The machine.
    pub fingerprint: Fingerprint,
    /// Its tables, for the routines and precisions that this version knows.
    #[serde(skip)]
    pub tables: Vec<Table>,
    /// Its kernel models.
    pub platform: Option<LazyPlatform>,
    /// These three are untyped, since a later version's may have any shape.
    #[serde(rename = "tables")]
    raw_tables: Vec<BTreeMap<String, Box<RawValue>>>,
    #[serde(default)]
    grains: Vec<Value>,
    #[serde(default)]
    distributions: Vec<Value>,
}

impl MachineEntry {
    /// Its grains, or for each why this version cannot use it.
    pub fn grains(&self) -> impl Iterator<Item = Result<TunedGrain, String>> {
        self.grains.iter().map(TunedGrain::from_json)
    }

    /// Likewise, for clusters of such machines.
    pub fn distributions(&self) -> impl Iterator<Item = Result<TunedDistribution, String>> {
        self.distributions.iter().map(TunedDistribution::from_json)
    }
}

/// Kernel models, which have a format version of their own.
#[derive(Debug, Deserialize)]
#[serde(transparent)]
pub struct LazyPlatform {
    text: Box<RawValue>,
    #[serde(skip)]
    parsed: OnceBox<Option<PlatformModel>>,
}

impl LazyPlatform {
    /// The models, if this version can read them.
    pub fn get(&self) -> Option<&PlatformModel> {
        self.parsed.get_or_init(|| Box::new(PlatformModel::parse(self.text.get()).ok())).as_ref()
    }
}

/// The entries of a file, without their trials, or nothing if there is no such file.
pub fn read_entries(path: &Path) -> Result<Option<Vec<MachineEntry>>, FileError> {
    match store::read::<Entries>(path) {
        Err(error) if error.problem.is_absence() => Ok(None),
        read => Ok(Some(read?.machines)),
    }
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Entries {
    pub machines: Vec<MachineEntry>,
}

impl Entries {
    /// Passes over the `skipped` fields of each table. One damaged table spoils the whole file.
    pub fn parse_without(text: &str, skipped: &[&str]) -> Result<Self, String> {
        let mut entries: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        for (m, entry) in entries.machines.iter_mut().enumerate() {
            for (t, mut fields) in entry.raw_tables.drain(..).enumerate() {
                fields.retain(|name, _| !skipped.contains(&name.as_str()));
                let place = |cause| format!("machines[{m}].tables[{t}]: {cause}");
                entry.tables.extend(parse_table(fields).map_err(place)?);
            }
        }
        Ok(entries)
    }
}

fn parse_table(fields: BTreeMap<String, Box<RawValue>>) -> Result<Option<Table>, String> {
    let mut json = Map::new();
    for (name, text) in fields {
        let value = serde_json::from_str(text.get()).map_err(|error| format!("{name}: {error}"))?;
        json.insert(name, value);
    }
    Table::from_json(&json.into())
}

impl Document for Entries {
    const KIND: &'static str = "tuning file";
    const FORMAT: u64 = 1;

    fn parse(text: &str) -> Result<Self, String> {
        Self::parse_without(text, &["trials"])
    }
}
