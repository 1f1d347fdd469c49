//! Scheduling policies: which worker runs which ready task.
//!
//! A policy owns no thread and reads no clock. All it knows comes from the [`Platform`] that it is
//! handed, so the same code can drive threads or a model of them.

mod dmda;
mod eager;
mod heteroprio;
mod kinds;
mod prio;
mod queue;
mod slack;
mod stealing;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

pub use tilework_models::DeviceKind;
use tilework_models::{UnknownName, choose_by_name};

use crate::Description;
pub use crate::graph::Ready;
use crate::summary::GraphSummary;
pub(crate) use queue::PriorityQueue;

/// One of a flow's workers, numbered from 0. The cores come first, and the first of
/// them is the thread that started the flow. Any GPUs follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub usize);

/// Who should be told of a task that was pushed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notify {
    /// Any idle worker could get it.
    Any,
    /// The same, but this one should if it is idle.
    Near(WorkerId),
    /// Only this worker can get it.
    Worker(WorkerId),
}

/// Holds a flow's ready tasks and hands them to workers. Many threads call it at once.
pub trait Policy: Send + Sync {
    /// Takes a task that worker `by` has just made ready.
    fn push(&self, task: Ready, by: WorkerId, platform: &dyn Platform) -> Notify;

    /// Gives the next task for `worker`. While a worker is busy with another flow, worker 0 may
    /// ask in its name. If no task is running, some worker must be given one.
    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready>;
}

/// What a policy may know of the machine and of its tasks.
///
/// The methods about memory default to a machine whose workers all share one.
pub trait Platform {
    /// How many workers the flow has.
    fn workers(&self) -> usize;

    /// The time since the flow began.
    fn now(&self) -> Duration;

    /// 0 for workers that share a cache, more the further apart they are.
    fn distance(&self, from: WorkerId, to: WorkerId) -> usize;

    /// What the task is.
    fn description(&self, task: &Ready) -> Description;

    /// How long a task of this description should take on `worker`, once its data is there.
    fn time_of(&self, task: &Description, worker: WorkerId) -> Duration;

    /// The same for a ready task.
    fn expected_time(&self, task: &Ready, worker: WorkerId) -> Duration {
        self.time_of(&self.description(task), worker)
    }

    /// What the worker is.
    fn kind(&self, _worker: WorkerId) -> DeviceKind {
        DeviceKind::Cpu
    }

    /// The expected time of the tasks that `worker` has taken and not completed, if it takes
    /// several at once, as a GPU does.
    fn backlog(&self, _worker: WorkerId) -> Duration {
        Duration::ZERO
    }

    /// How much of the task's data is not in the memory of `worker`.
    fn missing_bytes(&self, _task: &Ready, _worker: WorkerId) -> u64 {
        0
    }

    /// The GPU that has most of the data which the task writes, unless the host has more.
    fn holder(&self, _task: &Ready) -> Option<WorkerId> {
        None
    }

    /// How long other workers should still take to compute the missing data. A task is ready as soon
    /// as a GPU has been told to run those before it.
    fn waiting_time(&self, _task: &Ready, _worker: WorkerId) -> Duration {
        Duration::ZERO
    }

    /// How long the missing data should then take to reach `worker`.
    fn transfer_time(&self, _task: &Ready, _worker: WorkerId) -> Duration {
        Duration::ZERO
    }

    /// Starts to move the missing data to `worker`.
    fn prefetch(&self, _task: &Ready, _worker: WorkerId) {}
}

/// Gives all the flow's tasks, if they can be known.
type Summarise<'a> = &'a dyn Fn() -> Option<GraphSummary>;
type Build = fn(&dyn Platform, Summarise<'_>) -> Box<dyn Policy>;
type BuildCustom = dyn Fn(&dyn Platform) -> Box<dyn Policy> + Send + Sync;

/// The policies that can be chosen by name. The first is the default.
const BUILT_IN: &[(&str, Build)] = &[
    ("lws", |platform, _| Box::new(stealing::Stealing::nearest_first(platform))),
    ("ws", |platform, _| Box::new(stealing::Stealing::in_turn(platform))),
    ("eager", |_, _| Box::<eager::Eager>::default()),
    ("prio", |_, _| Box::<prio::Prio>::default()),
    ("dmda", |platform, _| Box::new(dmda::Dmda::unsorted(platform))),
    ("dmdas", |platform, _| Box::new(dmda::Dmda::sorted(platform))),
    ("heteroprio", |platform, _| Box::new(heteroprio::Heteroprio::new(platform))),
    (crate::MIXED_POLICY, slack::build),
];

/// A named policy, of which each flow gets a fresh instance. Parse one from its name:
///
/// | Name | Policy |
/// |---|---|
/// | `lws` | The default. A priority queue per worker; a task goes to its [home](crate::Task::home), or else stays with the worker that released it; thieves try the nearest victim first. |
/// | `ws` | The same, with victims in turn. |
/// | `eager` | One shared first-in-first-out queue. |
/// | `prio` | One shared priority queue. |
/// | `dmda` | Binds each task to the worker expected to finish it first, transfers included. |
/// | `dmdas` | The same, with queues ordered by priority, then by fewest missing bytes. |
/// | `heteroprio` | A queue per kernel. A worker starts with the kernel that suits it best, and takes one that it is slow at only from a long queue. |
/// | `slack` | The default beside GPUs. Longest path first, on the GPU that would finish the task first; a core takes only what it can finish without delaying the end. It is `dmdas` in a flow that is not known beforehand, or is too large to summarise. |
#[derive(Clone)]
pub struct PolicyChoice {
    name: &'static str,
    maker: Maker,
}

#[derive(Clone)]
enum Maker {
    BuiltIn(Build),
    Custom(Arc<BuildCustom>),
}

impl PolicyChoice {
    /// A policy of your own. `build` makes the instance for each flow.
    pub fn custom<P: Policy + 'static>(
        name: &'static str,
        build: impl Fn(&dyn Platform) -> P + Send + Sync + 'static,
    ) -> Self {
        Self { name, maker: Maker::Custom(Arc::new(move |platform| Box::new(build(platform)))) }
    }

    /// The policies that can be chosen by name.
    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().copied().map(Self::listed)
    }

    /// The policy's name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    fn listed((name, build): (&'static str, Build)) -> Self {
        Self { name, maker: Maker::BuiltIn(build) }
    }

    pub(crate) fn build(&self, platform: &dyn Platform, summary: Summarise<'_>) -> Box<dyn Policy> {
        match &self.maker {
            Maker::BuiltIn(build) => build(platform, summary),
            Maker::Custom(build) => build(platform),
        }
    }
}

impl Default for PolicyChoice {
    fn default() -> Self {
        Self::listed(BUILT_IN[0])
    }
}

impl FromStr for PolicyChoice {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        choose_by_name("policy", text, BUILT_IN, |entry| entry.0).map(Self::listed)
    }
}

impl PartialEq for PolicyChoice {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl fmt::Debug for PolicyChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
