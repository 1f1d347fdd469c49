//! The settings that a table was tuned under, and must not outlive.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What environment variables imposed on a search, in place of the defaults. Its table serves
/// only the processes that have the same.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions {
    /// A limit on the threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
    /// The name of the kernel set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernels: Option<String>,
    /// The name of the scheduling policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

impl Conditions {
    /// Whether nothing was imposed.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a process that runs under `actual` meets them. It may have fewer threads.
    pub fn are_met_by(&self, actual: &Self) -> bool {
        self.threads.is_none_or(|most| actual.threads.is_some_and(|threads| threads <= most))
            && (self.kernels.is_none() || self.kernels == actual.kernels)
            && (self.policy.is_none() || self.policy == actual.policy)
    }
}

impl fmt::Display for Conditions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variables = "TILEWORK_THREADS, or MKL_, OPENBLAS_ or OMP_NUM_THREADS";
        let parts = [
            self.threads.map(|most| format!("a thread limit of {most} ({variables})")),
            self.kernels.as_ref().map(|name| format!("TILEWORK_KERNELS={name}")),
            self.policy.as_ref().map(|name| format!("TILEWORK_POLICY={name}")),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}
