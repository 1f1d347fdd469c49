//! A machine as the simulator sees it: its workers, their kernels' times, and the links between
//! their memories.

mod curve;
mod regression;
mod specification;
mod timings;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub use curve::{Curve, Like, Sample};
pub use regression::volume;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
pub use specification::{
    Cluster, GpuModel, HostMemory, InstalledGpu, Link, Overheads, Specification,
};
pub use timings::{Basis, Prediction, Setting, Timings, Work, speed_up};

use crate::message::printable;
use crate::store::{self, Document};
use crate::{FileError, FileProblem};

/// The content of a platform file, which has been checked. Clones share it.
#[derive(Clone, Debug, PartialEq)]
pub struct PlatformModel(Arc<Specification>);

impl PlatformModel {
    /// Reads and validates a file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        store::read(path.as_ref())
    }

    /// Writes a file, atomically. It replaces nothing but a platform file of this format.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        store::rewrite::<Self>(path.as_ref(), &|_| Ok(serde_json::json!(*self.0))).map(drop)
    }
}

/// Finds out, changing nothing, whether [`PlatformModel::save`] would refuse this path.
pub fn check_writable(path: &Path) -> Result<(), FileError> {
    store::check_writable::<PlatformModel>(path)
}

/// The same machine, but each kernel of each kind of worker is slower or faster by the fraction
/// `error`, at most a half. `seed` decides which.
pub fn perturb(platform: &PlatformModel, error: f64, seed: u64) -> PlatformModel {
    let (mut other, error) = (Specification::clone(platform), error.abs().min(0.5));
    let mut rng = fastrand::Rng::with_seed(seed);
    let gpus = other.gpu_models.iter_mut().map(|model| &mut model.timings);
    for timings in [&mut other.timings].into_iter().chain(gpus) {
        timings.scale(|| if rng.bool() { 1.0 + error } else { 1.0 - error });
    }
    other.made_up = true;
    PlatformModel(Arc::new(other))
}

/// A new calibration, with what only an old one of the same machine knew.
pub fn merge(new: &PlatformModel, old: &PlatformModel) -> PlatformModel {
    let mut merged = Specification::clone(new);
    merged.memory = new.memory.or(old.memory.filter(|_| new.cores == old.cores));
    if new.kernels == old.kernels {
        merged.timings.inherit(&old.timings);
    }
    for model in &mut merged.gpu_models {
        if let Some(old) = old.gpu_model(&model.name) {
            model.timings.inherit(&old.timings);
        }
    }
    PlatformModel(Arc::new(merged))
}

impl Document for PlatformModel {
    const KIND: &'static str = "platform file";
    const FORMAT: u64 = Specification::FORMAT;

    fn parse(text: &str) -> Result<Self, String> {
        let (mut json, mut ignored) = (serde_json::Deserializer::from_str(text), Vec::new());
        let read = serde_ignored::deserialize(&mut json, |field| {
            ignored.push(printable(&field.to_string().replace(".?", "")))
        });
        if ignored.iter().any(|field| field == "machines") {
            return Err("it is a tuning file; `tilework calibrate` writes a platform file".into());
        }
        let mut specification: Specification = read.map_err(|error| error.to_string())?;
        specification.ignored = ignored;
        specification.validated()
    }
}

impl Specification {
    /// The platform, unless a figure is out of range.
    pub fn validated(self) -> Result<PlatformModel, String> {
        self.check().map(|()| PlatformModel(Arc::new(self)))
    }
}

impl Serialize for PlatformModel {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(to)
    }
}

impl<'de> Deserialize<'de> for PlatformModel {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Specification::deserialize(from)?.validated().map_err(de::Error::custom)
    }
}

#[doc(hidden)]
impl Deref for PlatformModel {
    type Target = Specification;

    fn deref(&self) -> &Specification {
        &self.0
    }
}

impl std::str::FromStr for PlatformModel {
    type Err = FileProblem;

    fn from_str(text: &str) -> Result<Self, FileProblem> {
        store::parse(text)
    }
}
