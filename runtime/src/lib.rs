//! A task runtime for sequential task flows. `tilework::runtime` is its public part, and introduces
//! it. The rest serves tile algorithms: [`Placement`] and the modules for each place of a replica.

mod coherence;
#[allow(unsafe_code)]
pub mod device;
pub mod distributed;
#[allow(unsafe_code)]
mod dry_run;
mod error;
mod executor;
#[allow(unsafe_code)]
mod flow;
#[allow(unsafe_code)]
mod graph;
pub mod interrupt;
#[allow(unsafe_code)]
mod link_times;
mod machine;
mod placement;
pub mod policy;
pub mod replica;
#[allow(unsafe_code)]
mod runtime;
mod simulator;
mod summary;
mod sync;
mod trace;
#[allow(unsafe_code)]
mod view;

pub use error::{FlowError, TaskError, run_part};
pub use executor::{has_company, is_work_wanted, join};
pub use flow::Flow;
pub use graph::{
    Accesses, Data, Description, Mode, Mut, Read, Ref, Task, Write, uses, with_kernel,
};
pub use link_times::LinkTimes;
pub use machine::{Machine, available_memory, last_cache_bytes};
pub use placement::{DryRun, Placement};
pub use policy::PolicyChoice;
pub use runtime::{FlowBuilder, Resources, Runtime};
pub use simulator::{Simulation, Simulator, Waited};
pub use sync::Counts;
pub use tilework_models::platform::PlatformModel;
pub use trace::{Lane, TRACE_BEGINNINGS, Trace, TracedTask, append_trace};

/// The name of the default policy for flows that have GPUs.
pub const MIXED_POLICY: &str = "slack";

/// The policy of this name, which is `own` or a built-in one.
pub fn policy_named(
    name: &str,
    own: Option<&PolicyChoice>,
) -> Result<PolicyChoice, tilework_models::UnknownName> {
    own.filter(|own| own.name() == name).map_or_else(|| name.parse(), |own| Ok(own.clone()))
}
