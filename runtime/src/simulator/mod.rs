//! The simulated executor: a flow's real graph, policy and coherence, on a model of a machine.
//!
//! No body runs. Time jumps from one event to the next, and events of the same instant keep the
//! order in which they were made, so equal runs give equal results.

mod bound;
#[allow(unsafe_code)]
mod floor;
#[allow(unsafe_code)]
mod gpu;
#[allow(unsafe_code)]
mod timeline;
mod world;

use std::time::Duration;

use tilework_models::platform::{Basis, PlatformModel, Setting, Specification};

use self::floor::Floor;
use self::gpu::ModelGpu;
use self::timeline::Timeline;
use self::world::World;
use crate::flow::default_window;
use crate::outlook::Outline;
use crate::view::Ground;
use crate::{Flow, FlowError, PolicyChoice, Trace};

/// Runs a flow on a [`PlatformModel`], and tells how long it would take there.
///
/// A task takes the time that the platform has for its kernel, precision and shape. One with an
/// unknown kernel does its [flops](crate::Task::flops) at the rate of `gemm`.
#[must_use = "a simulation starts with `run`"]
pub struct Simulator<'a> {
    platform: &'a PlatformModel,
    cores: Option<usize>,
    gpus: Vec<usize>,
    policy: PolicyChoice,
    setting: Option<Setting>,
    is_urgent: fn(i64) -> bool,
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
    /// What went over the links.
    pub bytes_copied: u64,
    /// The kernels whose times are not measurements, in alphabetical order.
    pub estimated: Vec<&'static str>,
    /// The other kernels that have shapes outside those that were measured.
    pub extrapolated: Vec<&'static str>,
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
        let (policy, is_urgent) = (PolicyChoice::default(), |_| false);
        Self { platform, cores: None, gpus: vec![], policy, setting: None, is_urgent, trace: None }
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

    /// Adds those of the platform's GPUs that have these numbers, as
    /// [`FlowBuilder::devices`](crate::FlowBuilder::devices) does.
    #[doc(hidden)]
    pub fn gpus(self, gpus: &[usize], is_urgent: fn(i64) -> bool) -> Self {
        Self { gpus: gpus.to_vec(), is_urgent, ..self }
    }

    /// Says which of a kernel's times apply.
    #[doc(hidden)]
    pub fn setting(self, setting: Setting) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// Simulates the tasks that `body` submits. A policy that looks ahead has it called twice.
    ///
    /// # Errors
    /// Those of a real flow that do not come from a task's body.
    pub fn run<'env>(
        self,
        body: impl for<'flow> Fn(&'flow Flow<'flow, 'env>),
    ) -> Result<Simulation, FlowError> {
        let world = World::new(self.platform, self.setting, self.cores, &self.gpus);
        let floor = Floor::new(
            &world,
            &self.policy,
            &|| Outline::of(&body),
            self.is_urgent,
            self.trace.is_some(),
        );
        let mut gpus: Vec<_> = world.devices().iter().cloned().map(ModelGpu::new).collect();
        let timeline = Timeline::new(&floor, &mut gpus);
        let window = default_window(self.cores.unwrap_or(self.platform.cores));
        let flow = Flow::new(&timeline, world.flow(), window, self.trace.is_some());
        body(&flow);
        flow.drain();
        let (time, bytes_copied) = timeline.close()?;
        if let Some(trace) = self.trace {
            *trace = flow.trace(floor.take_spans());
        }
        let (critical_path, divided_work) = floor.bound.borrow().of(&world);
        let estimated = world.kernels(Basis::Estimated);
        let mut extrapolated = world.kernels(Basis::Extrapolated);
        extrapolated.retain(|kernel| !estimated.contains(kernel));
        let [tasks_on_cores, tasks_on_gpus] = floor.counts();
        Ok(Simulation {
            time,
            critical_path,
            divided_work,
            tasks_on_cores,
            tasks_on_gpus,
            bytes_copied,
            estimated,
            extrapolated,
        })
    }
}
