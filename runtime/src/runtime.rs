//! The handle to a pool of workers, and the options of one flow.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tilework_models::platform::{PlatformModel, Setting};

use crate::coherence::ranks::{Mailbox, Rank};
use crate::device::{Device, Limits};
use crate::distributed::{Layout, Transport};
use crate::executor::{Devices, Execution, Host, Pool, Pools, Waits};
use crate::flow::default_window;
use crate::policy::WorkerId;
use crate::view::Hardware;
use crate::{DryRun, Flow, FlowError, Machine, Placement, PolicyChoice, Trace};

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
    runtime: &'a Runtime,
    policy: PolicyChoice,
    workers: usize,
    window: usize,
    trace: Option<&'a mut Trace>,
    pub(crate) waits: Option<Arc<Waits>>,
}

/// What a flow may have besides its cores.
#[derive(Default)]
pub struct Resources<'a> {
    /// The most memory that its packed replicas take.
    pub replica_bytes: usize,
    /// Its GPUs.
    pub devices: Vec<Box<dyn Device>>,
    /// How many workers compute beside those. The others only help with copies.
    pub cores_beside_devices: usize,
    /// How long kernels take, for the policy, until they have been timed.
    pub models: Option<(PlatformModel, Option<Setting>)>,
    /// Lets a policy see past the window.
    pub dry_run: Option<&'a DryRun<'a>>,
    /// The other ranks, all of which must submit the same.
    pub ranks: Option<(Layout, &'a mut dyn Transport)>,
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
            trace: None,
            waits: None,
        }
    }

    fn pool(&self) -> Arc<Pool> {
        Arc::clone(self.0.pools.current(self.workers()))
    }

    fn count_tasks(&self, (tasks, offloaded): (u64, u64)) {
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

    /// Records the run in `trace`, even if it fails.
    pub fn trace(self, trace: &'a mut Trace) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Runs the flow, as [`Runtime::flow`] does.
    pub fn run<'env, R>(
        self,
        body: impl for<'flow> FnOnce(&'flow Flow<'flow, 'env>) -> R,
    ) -> Result<R, FlowError> {
        Resources::default().run_flow(self, body)
    }
}

impl<'env> Resources<'env> {
    /// Runs a flow with these, as [`FlowBuilder::run`] does.
    pub fn run<R>(
        mut self,
        options: FlowBuilder<'_>,
        body: impl for<'f> FnOnce(Placement<'f, 'env>) -> R,
    ) -> Result<R, FlowError> {
        let abouts = Vec::from_iter(self.devices.iter().map(|device| device.about()));
        let devices = Limits::of(&abouts, self.cores_beside_devices.min(options.workers));
        let (ranks, workers) = (self.ranks.take(), options.workers);
        // A rank keeps a window of its own, since it must watch its messages while it waits.
        let options = if ranks.is_some() { options.window(usize::MAX) } else { options };
        self.run_flow(options, |flow| {
            let placement = Placement::new(flow, devices);
            let Some((layout, transport)) = ranks else { return body(placement) };
            let mailbox = Arc::new(Mailbox::new(flow.remote(), transport));
            let rank = Rank::new(flow, &mailbox, layout);
            let place = (layout.grid, Some(rank.number));
            mailbox.with_progress(workers, || placement.distributed(place, rank, body))
        })
    }

    /// Runs `body` in a new flow, then the flow to its end.
    fn run_flow<R>(
        self,
        options: FlowBuilder<'_>,
        body: impl for<'flow> FnOnce(&'flow Flow<'flow, 'env>) -> R,
    ) -> Result<R, FlowError> {
        let Self { replica_bytes, mut devices, cores_beside_devices, models, dry_run, .. } = self;
        let (is_traced, cores) =
            (options.trace.is_some(), cores_beside_devices.min(options.workers));
        let shared = (!devices.is_empty()).then(|| Devices::new(&mut devices, cores));
        let mut host = Host::new(options.runtime.pool(), options.workers, shared, models);
        host.waits = options.waits;
        let execution = Execution::start(
            host,
            (&options.policy, dry_run),
            (replica_bytes, options.window),
            is_traced,
        );
        let drivers = execution.start_drivers(devices);
        let flow = Flow::new(&*execution, execution.host.flow(), options.window, is_traced);
        let (submitted, outcome) = execution.as_worker(WorkerId(0), || {
            // The flow must be closed whatever happens, since its tasks borrow from the caller.
            let submitted = catch_unwind(AssertUnwindSafe(|| body(&flow)));
            if submitted.is_err() || catch_unwind(AssertUnwindSafe(|| flow.drain())).is_err() {
                flow.cancel();
            }
            execution.stop_drivers(drivers);
            let outcome = execution.close(flow.submitted());
            // SAFETY: the execution is closed.
            unsafe { flow.clear(&execution.replicas) };
            (submitted, outcome)
        });
        options.runtime.count_tasks(execution.counts());
        if let Some(trace) = options.trace {
            *trace = flow.trace(execution.take_spans());
        }
        let value = submitted.unwrap_or_else(|panic| resume_unwind(panic));
        outcome.map(|()| value)
    }
}
