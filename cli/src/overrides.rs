//! The options that override a call's plan, as `bench` and `simulate` take them.

use std::num::NonZeroUsize;
use std::path::Path;

use tilework::runtime::PolicyChoice;
use tilework::{Context, ContextBuilder, Error};

use crate::{Failure, GpuList};

#[derive(clap::Args)]
pub struct Overrides {
    /// The tile size [default: tuned]
    #[arg(long)]
    nb: Option<NonZeroUsize>,
    /// The scheduling policy: lws, ws, eager, prio, dmda, dmdas, heteroprio or slack [default: tuned]
    #[arg(long, value_name = "P")]
    policy: Option<PolicyChoice>,
    /// The cores that compute; 0 leaves the work to the GPUs [default: tuned]
    #[arg(long, value_name = "C")]
    cores: Option<usize>,
    /// The GPUs, by number, or `none` [default: tuned, or all for a large matrix]
    #[arg(long, value_name = "LIST")]
    gpus: Option<GpuList>,
}

impl Overrides {
    pub fn builder(&self, trace: Option<&Path>) -> ContextBuilder {
        let mut builder = Context::builder();
        if let Some(nb) = self.nb {
            builder = builder.tile_size(nb.get());
        }
        if let Some(policy) = &self.policy {
            builder = builder.policy(policy.name());
        }
        if let Some(cores) = self.cores {
            builder = builder.threads(cores);
        }
        if let Some(GpuList(gpus)) = &self.gpus {
            builder = builder.gpus(gpus.iter().copied());
        }
        if let Some(trace) = trace {
            builder = builder.trace(trace);
        }
        builder
    }

    pub fn sets_scheduling(&self) -> bool {
        self.policy.is_some()
            || self.cores == Some(0)
            || self.gpus.as_ref().is_some_and(|gpus| !gpus.0.is_empty())
    }

    /// The library's refusal of an option's value is a fault of the command line.
    pub fn blame(&self, error: Error) -> Failure {
        let (option, cause) = match &error {
            Error::Setting { name: "tile size", cause } if self.nb.is_some() => ("--nb", cause),
            Error::Setting { name: "gpus", cause } if self.gpus.is_some() => ("--gpus", cause),
            Error::Setting { name: "threads", cause } => ("--cores", cause),
            Error::Setting { name: "grid", cause } => ("--grid", cause),
            Error::Setting { name: "routine", cause } => ("--routine", cause),
            Error::Setting { name: "trace", cause } => ("--trace", cause),
            _ => return error.into(),
        };
        Failure::usage(format!("invalid {option}: {cause}"))
    }
}
