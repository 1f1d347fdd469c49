//! A tuning file as every program reads it at its first call. Trials and models are nearly all of
//! its text, so the first are passed over, and the second are read only if they are needed.

use std::borrow::Borrow;
use std::fmt;
use std::path::Path;

use once_cell::race::OnceBox;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::file::Content;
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
    /// Its models.
    pub models: Option<UnreadModels>,
    grains: Vec<Value>,
    distributions: Vec<Value>,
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

impl MachineChoices {
    /// Its grains, or for each why this version cannot use it.
    pub fn grains(&self) -> impl Iterator<Item = Result<TunedGrain, String>> {
        self.grains.iter().map(TunedGrain::typed)
    }

    /// Likewise, for clusters of it.
    pub fn distributions(&self) -> impl Iterator<Item = Result<TunedDistribution, String>> {
        self.distributions.iter().map(TunedDistribution::typed)
    }
}

/// A table. It is not derived, because a derived reader refuses a repeated field, of which the
/// tuner's reader takes the last.
struct WithoutTrials(Value);

impl<'de> Deserialize<'de> for WithoutTrials {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Value::Null))
    }
}

impl<'de> Visitor<'de> for WithoutTrials {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            if name == "trials" {
                fields.next_value::<IgnoredAny>()?;
            } else {
                self.0[name] = fields.next_value()?;
            }
        }
        Ok(self)
    }
}

impl Borrow<Value> for WithoutTrials {
    fn borrow(&self) -> &Value {
        &self.0
    }
}

impl Document for Choices {
    const KIND: &'static str = TuningFile::KIND;
    const FORMAT: u64 = TuningFile::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        let (content, tables) = Content::<WithoutTrials, Box<RawValue>>::parse(text)?;
        let entries = content.machines.into_iter().zip(tables);
        let machines = entries.map(|(entry, tables)| MachineChoices {
            fingerprint: entry.fingerprint,
            tables,
            models: entry.platform.map(|raw| UnreadModels(raw, OnceBox::new())),
            grains: entry.grains,
            distributions: entry.distributions,
        });
        Ok(Self(machines.collect()))
    }
}
