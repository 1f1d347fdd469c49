//! The handle to a pool of workers, and the options of one flow.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tilework_models::platform::{PlatformModel, Setting};

use crate::device::Device;
use crate::executor::{Leased, Models, Pool, Pools};
use crate::flow::default_window;
use crate::outlook::Outline;
use crate::view::Rehearsal;
use crate::{Flow, FlowError, Machine, PolicyChoice, Trace};

/// A persistent pool of workers on which any number of flows run at once.
///
/// Clones share the pool. Its threads start with the first flow that can use them, sleep when idle,
/// start again in a forked child, and end after the last clone is dropped.
#[derive(Clone)]
pub struct Runtime(Arc<Shared>);

struct Shared {
    workers: usize,
    pools: Pools,
    tasks_run: AtomicU64,
    tasks_offloaded: AtomicU64,
}

/// The options of one flow; see [`Runtime::flow_builder`].
#[must_use = "a flow starts with `run`"]
pub struct FlowBuilder<'a> {
    pub(crate) runtime: &'a Runtime,
    pub(crate) policy: PolicyChoice,
    pub(crate) workers: usize,
    pub(crate) window: usize,
    pub(crate) replica_bytes: usize,
    pub(crate) trace: Option<&'a mut Trace>,
    pub(crate) leased: Option<Leased>,
    pub(crate) models: Option<Models>,
    pub(crate) rehearsal: Option<Box<Rehearsal<'a>>>,
}

impl Runtime {
    /// The most workers that a runtime has.
    pub const MAX_WORKERS: usize = 1024;

    /// A runtime whose flows have `workers` workers, from 1 to [`Runtime::MAX_WORKERS`]. The thread
    /// that starts a flow is one of them, so the pool has one thread fewer.
    pub fn new(workers: usize) -> Self {
        let workers = workers.clamp(1, Self::MAX_WORKERS);
        Self(Arc::new(Shared {
            workers,
            pools: Pools::default(),
            tasks_run: 0.into(),
            tasks_offloaded: 0.into(),
        }))
    }

    /// How many workers a flow can have.
    pub fn workers(&self) -> usize {
        self.0.workers
    }

    /// How many tasks the flows that have ended ran.
    pub fn tasks_run(&self) -> u64 {
        self.0.tasks_run.load(Relaxed)
    }

    /// How many of those ran on GPUs.
    pub fn tasks_offloaded(&self) -> u64 {
        self.0.tasks_offloaded.load(Relaxed)
    }

    /// Runs the tasks that `body` submits, with the default options, and gives what `body` returns.
    ///
    /// # Errors
    /// The first failure cancels the flow. Tasks that had started still finish, the data holds what
    /// they wrote, and the runtime stays usable.
    pub fn flow<'env, R>(
        &self,
        body: impl for<'flow> FnOnce(&'flow Flow<'flow, 'env>) -> R,
    ) -> Result<R, FlowError> {
        self.flow_builder().run(body)
    }

    /// Prepares a flow with options of its own.
    pub fn flow_builder(&self) -> FlowBuilder<'_> {
        FlowBuilder {
            runtime: self,
            policy: PolicyChoice::default(),
            workers: self.workers(),
            window: default_window(self.workers()),
            replica_bytes: 32 << 20,
            trace: None,
            leased: None,
            models: None,
            rehearsal: None,
        }
    }

    pub(crate) fn pool(&self) -> Arc<Pool> {
        Arc::clone(self.0.pools.current(self.workers()))
    }

    pub(crate) fn count_tasks(&self, (tasks, offloaded): (u64, u64)) {
        self.0.tasks_offloaded.fetch_add(offloaded, Relaxed);
        self.0.tasks_run.fetch_add(tasks, Relaxed);
    }
}

impl Default for Runtime {
    /// One worker for each physical core that the affinity mask and the cgroup quota allow.
    fn default() -> Self {
        Self::new(Machine::detect().usable_cores())
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("workers", &self.workers()).finish_non_exhaustive()
    }
}

impl<'a> FlowBuilder<'a> {
    /// The scheduling policy. The default is `lws`.
    pub fn policy(self, policy: PolicyChoice) -> Self {
        Self { policy, ..self }
    }

    /// Uses no more than this many of the runtime's workers, and at least the caller.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: workers.clamp(1, self.runtime.workers()), ..self }
    }

    /// How many tasks may be submitted and unfinished at once; at least 1, and by default 256 a
    /// worker, or 4096 if that is more. A
    /// larger window lets the policy see further ahead, at about 400 bytes a task.
    pub fn window(self, tasks: usize) -> Self {
        Self { window: tasks.max(1), ..self }
    }

    /// The most memory that the flow's replicas take. The default is 32 MiB.
    #[doc(hidden)]
    pub fn replica_bytes(self, replica_bytes: usize) -> Self {
        Self { replica_bytes, ..self }
    }

    /// Gives the flow devices, which work beside `cores` cores. There may be no cores, and the
    /// other [workers](FlowBuilder::workers) only help. `is_urgent` tells from a task's priority
    /// whether it is on the critical path.
    #[doc(hidden)]
    pub fn devices(
        self,
        devices: Vec<Box<dyn Device>>,
        cores: usize,
        is_urgent: fn(i64) -> bool,
    ) -> Self {
        Self {
            leased: (!devices.is_empty()).then_some(Leased { devices, cores, is_urgent }),
            ..self
        }
    }

    /// Tells the policy how long kernels take until they have been timed.
    #[doc(hidden)]
    pub fn models(self, platform: PlatformModel, setting: Option<Setting>) -> Self {
        Self { models: Some((platform, setting)), ..self }
    }

    /// Lets a policy see past the window. If it asks, `body` submits the flow's tasks beforehand,
    /// and none of them runs.
    #[doc(hidden)]
    pub fn rehearsal(self, body: impl for<'flow> Fn(&'flow Flow<'flow, 'static>) + 'a) -> Self {
        Self { rehearsal: Some(Box::new(move || Outline::of(&body))), ..self }
    }

    /// Records the run in `trace`, even if it fails.
    pub fn trace(self, trace: &'a mut Trace) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Runs the flow, as [`Runtime::flow`] does.
    pub fn run<'env, R>(
        self,
        body: impl for<'flow> FnOnce(&'flow Flow<'flow, 'env>) -> R,
    ) -> Result<R, FlowError> {
        crate::flow::run(self, body)
    }
}
