//! A tuning file as every program reads it at its first call. Trials and models are nearly all of
//! its text, so the first are passed over, and the second are read only if they are needed.

use std::collections::BTreeMap;
use std::path::Path;

use once_cell::race::OnceBox;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::file::typed;
use super::{Fingerprint, Table, TunedDistribution, TunedGrain, TuningFile};
use crate::FileError;
use crate::platform::PlatformModel;
use crate::store::{self, Document};

/// What a file has for each machine.
#[derive(Debug)]
pub struct Choices(pub Vec<MachineChoices>);

/// What a file has for one machine.
#[derive(Debug)]
pub struct MachineChoices {
    /// The machine.
    pub fingerprint: Fingerprint,
    /// Its tables, without their trials.
    pub tables: Vec<Table>,
    /// Its grains, or for each why this version cannot use it.
    pub grains: Vec<Result<TunedGrain, String>>,
    /// Likewise, for clusters of it.
    pub distributions: Vec<Result<TunedDistribution, String>>,
    /// Its models.
    pub models: Option<UnreadModels>,
}

/// A machine's kernel models.
#[derive(Debug)]
pub struct UnreadModels(Box<RawValue>, OnceBox<Option<PlatformModel>>);

impl UnreadModels {
    /// The models, if this version can read them.
    pub fn get(&self) -> Option<&PlatformModel> {
        self.1.get_or_init(|| Box::new(serde_json::from_str(self.0.get()).ok())).as_ref()
    }
}

impl Choices {
    /// Reads and validates a file.
    pub fn read(path: &Path) -> Result<Self, FileError> {
        store::read(path)
    }
}

#[derive(Deserialize)]
struct Content<'a> {
    #[serde(borrow)]
    machines: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    fingerprint: Fingerprint,
    #[serde(borrow)]
    tables: Vec<BTreeMap<String, &'a RawValue>>,
    #[serde(default)]
    grains: Vec<Value>,
    #[serde(default)]
    distributions: Vec<Value>,
    platform: Option<Box<RawValue>>,
}

impl Document for Choices {
    const KIND: &'static str = TuningFile::KIND;
    const FORMAT: u64 = TuningFile::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        let content: Content<'_> = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let machine = |(m, Entry { fingerprint, tables, grains, distributions, platform }): (
            usize,
            Entry<'_>,
        )| {
            let table = |(t, fields)| {
                lean(fields)
                    .map_err(|cause| format!("machines[{m}].tables[{t}]: {cause}"))
                    .transpose()
            };
            let tables =
                tables.into_iter().enumerate().filter_map(table).collect::<Result<_, _>>()?;
            let models = platform.map(|raw| UnreadModels(raw, OnceBox::new()));
            Ok(MachineChoices {
                fingerprint,
                tables,
                grains: grains.iter().map(TunedGrain::typed).collect(),
                distributions: distributions.iter().map(TunedDistribution::typed).collect(),
                models,
            })
        };
        content.machines.into_iter().enumerate().map(machine).collect::<Result<_, _>>().map(Self)
    }
}

fn lean(mut fields: BTreeMap<String, &RawValue>) -> Result<Option<Table>, String> {
    fields.remove("trials");
    let values = fields.into_iter().map(|(name, raw)| Ok((name, serde_json::from_str(raw.get())?)));
    let values: Result<Map<_, _>, serde_json::Error> = values.collect();
    typed(&Value::Object(values.map_err(|error| error.to_string())?))
}
