//! The identity of a machine, in tuning and platform files.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What makes two machines the same for tuning: the processor, never the host's name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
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
