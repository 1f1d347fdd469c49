//! The granularity that was found for a named piece of a program.

use serde::{Deserialize, Serialize};

use crate::Granularity;

/// What a search found under one name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TunedGrain {
    /// The name that the program gave.
    pub name: String,
    /// The cores that the search had.
    pub cores: usize,
    /// The choice.
    #[serde(flatten)]
    pub granularity: Granularity,
    /// The median time of the workload with it.
    #[serde(default)]
    pub seconds: f64,
    /// The same with the default, timed in turn.
    #[serde(default)]
    pub untuned_seconds: f64,
    /// How long the search took.
    #[serde(default)]
    pub search_seconds: f64,
}

impl TunedGrain {
    /// A choice that has no times yet.
    pub fn new(name: &str, cores: usize, granularity: Granularity) -> Self {
        let name = name.to_owned();
        Self { name, cores, granularity, seconds: 0.0, untuned_seconds: 0.0, search_seconds: 0.0 }
    }
}
