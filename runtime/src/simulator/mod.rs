//! The simulated executor: a flow's real graph, policy and coherence, on a model of a machine.
//!
//! No body runs. Time jumps from one event to the next, and events of the same instant keep the
//! order in which they were made, so equal runs give equal results.

mod bound;
mod cluster;
#[allow(unsafe_code)]
mod gpu;
mod links;
mod machine;
mod memory;
#[allow(unsafe_code)]
mod queues;
mod running;
#[allow(unsafe_code)]
mod timeline;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tilework_models::platform::{Basis, Link, PlatformModel, Setting, Specification};

use self::cluster::{AllRanks, Network};
use self::gpu::SimulatedGpu;
use self::machine::SimulatedMachine;
use self::queues::Queues;
use self::timeline::Timeline;
use crate::distributed::Layout;
use crate::executor::Waits;
use crate::flow::default_window;
use crate::sync::{Counts, take_counts};
use crate::view::Hardware;
use crate::{DryRun, Flow, FlowError, Placement, PolicyChoice, Resources, Runtime, Trace};

/// Runs a flow on a [`PlatformModel`], and tells how long it would take there.
///
/// A task takes the time that the platform has for its kernel, precision and shape. One with an
/// unknown kernel does its [flops](crate::Task::flops) at the rate of `gemm`. Idle cores share the
/// part of a kernel that it forks, and all cores share the memory's bandwidth.
#[must_use = "a simulation starts with `run`"]
pub struct Simulator<'a> {
    platform: &'a PlatformModel,
    actual: Option<&'a PlatformModel>,
    cores: Option<usize>,
    gpus: Vec<usize>,
    policy: PolicyChoice,
    setting: Option<Setting>,
    ranks: Option<(Layout, Link)>,
    trace: Option<&'a mut Trace>,
}

/// How a call would run on a machine that is only modelled.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// From the start of the flow until its results are in the host's memory.
    pub time: Duration,
    /// The longest chain of dependent tasks, each on its fastest worker.
    pub critical_path: Duration,
    /// The time of the best division of the tasks among the workers, were they independent.
    pub divided_work: Duration,
    /// How many tasks ran on cores.
    pub tasks_on_cores: u64,
    /// How many ran on GPUs.
    pub tasks_on_gpus: u64,
    /// What went over the links, or the network.
    pub bytes_copied: u64,
    /// The kernels whose times are not measurements, in alphabetical order.
    pub estimated: Vec<&'static str>,
    /// The other kernels that have shapes outside those that were measured.
    pub extrapolated: Vec<&'static str>,
}

/// How a flow ran on real threads, with kernels that only waited.
#[derive(Clone, Copy, Debug)]
pub struct Waited {
    /// From its start to its end.
    pub time: Duration,
    /// The modelled time of all its kernels.
    pub work: Duration,
    /// How many tasks it had.
    pub tasks: u64,
    /// Those of the whole flow, with the feature `counts`.
    pub counts: Option<Counts>,
}

impl Simulation {
    /// No schedule on these workers is shorter than this.
    pub fn bound(&self) -> Duration {
        self.critical_path.max(self.divided_work)
    }
}

impl<'a> Simulator<'a> {
    /// The platform's cores, under the default policy.
    pub fn new(platform: &'a PlatformModel) -> Self {
        let policy = PolicyChoice::default();
        Self {
            platform,
            actual: None,
            cores: None,
            gpus: vec![],
            policy,
            setting: None,
            ranks: None,
            trace: None,
        }
    }

    /// Makes kernels take the times that `actual` has for a core and for the GPU models of the same
    /// names. The policy and the GPUs' drivers still expect those of the platform.
    pub fn actual(self, actual: &'a PlatformModel) -> Self {
        Self { actual: Some(actual), ..self }
    }

    /// The cores that compute, up to 1024. There may be more than the platform has.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores.min(Specification::MAX_CORES)), ..self }
    }

    /// The scheduling policy.
    pub fn policy(self, policy: PolicyChoice) -> Self {
        Self { policy, ..self }
    }

    /// Records the run in `trace`.
    pub fn trace(self, trace: &'a mut Trace) -> Self {
        Self { trace: Some(trace), ..self }
    }

    /// Adds those of the platform's GPUs that have these numbers.
    pub fn gpus(self, gpus: &[usize]) -> Self {
        Self { gpus: gpus.to_vec(), ..self }
    }

    /// Makes the flow a distributed one, with a rank on each of so many nodes, joined by `network`.
    pub fn ranks(self, layout: Layout, network: Link) -> Self {
        Self { ranks: Some((layout, network)), ..self }
    }

    /// Says which of a kernel's times apply.
    pub fn setting(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// Runs the tasks that `body` submits on the real executor, with a thread for each core. Their
    /// kernels sleep for their modelled times, so the threads need few real cores.
    ///
    /// # Errors
    /// As for [`Simulator::run`].
    pub fn run_waiting(self, body: &DryRun<'_>) -> Result<Waited, FlowError> {
        let runtime = Runtime::new(self.cores.unwrap_or(self.platform.cores));
        let waits = Arc::new(Waits::new(self.platform.clone(), self.setting, runtime.workers()));
        // This starts the threads, which then go to sleep.
        runtime.flow(|_| ())?;
        std::thread::sleep(Duration::from_millis(100));
        let mut options = runtime.flow_builder().policy(self.policy);
        options.waits = Some(Arc::clone(&waits));
        let (_, start) = (take_counts(), Instant::now());
        Resources { replica_bytes: 1 << 20, ..Resources::default() }.run(options, body)?;
        let (time, counts) = (start.elapsed(), take_counts());
        Ok(Waited { time, work: waits.total(), tasks: runtime.tasks_run(), counts })
    }

    /// Simulates the tasks that `body` submits. A policy that looks ahead has it called twice.
    ///
    /// # Errors
    /// Those of a real flow that do not come from a task's body.
    pub fn run(self, body: &DryRun<'_>) -> Result<Simulation, FlowError> {
        let mut machine =
            SimulatedMachine::new(self.platform, self.setting, self.cores, &self.gpus);
        machine.actual = self.actual;
        let mut window = default_window(self.cores.unwrap_or(self.platform.cores));
        if let Some((layout, link)) = self.ranks {
            machine.nodes = layout.grid.ranks();
            machine.network = Some(Network::new(machine.nodes, link));
            window = machine.nodes * layout.window();
        }
        let dry_run = self.ranks.is_none().then_some(body);
        let queues = Queues::new(&machine, &self.policy, dry_run, self.trace.is_some());
        let mut gpus: Vec<_> = machine.devices().iter().cloned().map(SimulatedGpu::new).collect();
        let timeline = Timeline::new(&queues, &mut gpus);
        let flow = Flow::new(&timeline, machine.flow(), window, self.trace.is_some());
        let placement = Placement::new(&flow, machine.limits());
        match self.ranks.zip(machine.network.as_ref()) {
            Some(((layout, _), network)) => {
                let ranks = AllRanks { flow: &flow, network, replicas: Default::default() };
                placement.distributed((layout.grid, None), ranks, body);
            }
            None => body(placement),
        }
        flow.drain();
        let (time, bytes_copied) = timeline.close()?;
        if let Some(trace) = self.trace {
            *trace = flow.trace(queues.take_spans());
        }
        let (critical_path, divided_work) = queues.bound.borrow().of(&machine);
        let estimated = machine.kernels(Basis::Estimated);
        let mut extrapolated = machine.kernels(Basis::Extrapolated);
        extrapolated.retain(|kernel| !estimated.contains(kernel));
        let [tasks_on_cores, tasks_on_gpus] = queues.counts();
        Ok(Simulation {
            time,
            critical_path,
            divided_work: divided_work / machine.nodes as u32,
            tasks_on_cores,
            tasks_on_gpus,
            bytes_copied,
            estimated,
            extrapolated,
        })
    }
}
