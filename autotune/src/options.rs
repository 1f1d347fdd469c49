//! What a tuning run is asked to do.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tilework_kernels_gpu::Gpu;
use tilework_models::tuning::{Conditions, MAX_ORDER, MAX_TILE_SIZE};
use tilework_models::{Blocking, Precision, Routine, UnknownName, choose_by_name};
use tilework_runtime::{PlatformModel, PolicyChoice};

use crate::TuneError;

const MAX_REPEATS: usize = 1000;
const MAX_LIST: usize = 200;

/// What to tune, and how. Whatever is left empty suits the machine.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// The routines; by default, all.
    pub routines: Vec<Routine>,
    /// The precisions; by default `f64`, which [`Strategy::Auto`] on the default sizes follows
    /// with the others.
    pub precisions: Vec<Precision>,
    /// The search.
    pub strategy: Strategy,
    /// The orders of the matrices, in any order.
    pub sizes: Vec<usize>,
    /// The candidate tile sizes, in any order.
    pub tile_sizes: Vec<usize>,
    /// The cores, those that drive GPUs included; by default, the physical cores that the process
    /// may use.
    pub cores: Option<usize>,
    /// The GPUs, by number; by default, all.
    pub gpus: Option<Vec<usize>>,
    /// The name of the scheduling policy.
    pub policy: Option<String>,
    /// A policy of your own, which is then the default of `policy`.
    pub own_policy: Option<PolicyChoice>,
    /// Whether to try the tile sizes around each choice, and past the ends of the grid.
    pub refine: bool,
    /// Whether to try subsets of the devices, each policy and each kernel set.
    pub subsets: bool,
    /// A machine that is elsewhere. Nothing is then run, and the tables serve that machine.
    pub platform: Option<PlatformModel>,
    /// The name of the kernel set.
    pub kernels: Option<String>,
    /// How many times each candidate is timed; by default, 3.
    pub repeats: Option<usize>,
    /// The time that the whole run may take. By default [`Strategy::Auto`] on this machine has 90
    /// seconds, or five minutes with GPUs, and the others have no limit.
    pub budget: Option<Duration>,
    /// A record of a program's calls, as `TILEWORK_RECORD` writes it. Only those are then tuned.
    pub workload: Option<PathBuf>,
    /// Whether to keep the search's choices as they are. By default one replaces the untuned plan
    /// only if fresh runs confirm that it is faster.
    pub raw: bool,
}

/// A user's options, and what our own programs add to them.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// The options.
    pub options: Options,
    /// Those of this machine's GPUs that are to be tuned.
    pub gpus: Vec<Arc<Gpu>>,
    /// The conditions under which the tables will serve.
    pub conditions: Conditions,
    /// Whether real runs are simulated on the options' platform, at the cost that they have there.
    pub emulates_runs: bool,
    /// Stands for the processor's defaults, to show what tuning does where those are bad.
    pub untuned_blocking: Blocking,
}

/// How the grid of sizes and tile sizes is searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// Shortlists on the simulator, and spends the budget on real runs where the choice is least
    /// sure. On the default tile sizes, it refines them and searches subsets too.
    #[default]
    Auto,
    /// Exhaustive: every tile size at every size.
    S1,
    /// Pruned: each size starts at the previous size's best tile size, and steps up until the
    /// rate stops improving.
    S2,
    /// [`Strategy::S1`] on the simulator.
    S3,
    /// [`Strategy::S2`] on the simulator.
    S4,
}

impl Strategy {
    /// The name in files and on command lines.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::S1 => "s1",
            Self::S2 => "s2",
            Self::S3 => "s3",
            Self::S4 => "s4",
        }
    }

    pub(crate) fn makes_real_runs(self) -> bool {
        !matches!(self, Self::S3 | Self::S4)
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Strategy {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        let all = [Self::Auto, Self::S1, Self::S2, Self::S3, Self::S4];
        choose_by_name("strategy", text, &all, |strategy| strategy.name())
    }
}

impl Options {
    /// Checks every number against its limits.
    pub(crate) fn check(&self, most_cores: usize) -> Result<(), TuneError> {
        let limits = [
            ("sizes", &self.sizes[..], MAX_ORDER),
            ("tile sizes", &self.tile_sizes[..], MAX_TILE_SIZE),
            ("cores", self.cores.as_slice(), most_cores),
            ("repeats", self.repeats.as_slice(), MAX_REPEATS),
        ];
        for (option, values, most) in limits {
            if let Some(value) = values.iter().find(|&&value| value == 0 || value > most) {
                return Err(invalid(option, format!("{value} is not from 1 to {most}")));
            }
            if values.len() > MAX_LIST {
                return Err(invalid(option, format!("a list may have at most {MAX_LIST} values")));
            }
        }
        if self.budget == Some(Duration::ZERO) {
            return Err(invalid("budget", "it must be more than 0 seconds"));
        }
        Ok(())
    }
}

pub(crate) fn invalid(option: &'static str, cause: impl fmt::Display) -> TuneError {
    TuneError::Option { option, cause: cause.to_string() }
}
