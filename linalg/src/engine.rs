//! A plan, made ready to run.

use std::fmt;
use std::sync::Arc;

use tilework_dense::{MatrixRef, memory};
use tilework_kernels_cpu::{KernelChoice, Kernels};
use tilework_kernels_gpu::{Gpu, Leased, lease};
use tilework_models::tuning::MAX_BATCH;
use tilework_models::{Plan, Precision, Routine};
use tilework_runtime::{Grain, PlatformModel, PolicyChoice, Runtime, Trace};

use crate::panel::Tools;
use crate::tiles::{Graph, Tiling};
use crate::{Call, Element, Error, Grains, OwnGrain, tasks};

type Recorder = dyn Fn(&Trace) -> Result<(), Error> + Send + Sync;

/// Runs routines by one plan, on one runtime.
#[derive(Clone)]
pub struct Engine(Arc<Setup>);

/// What an engine has besides its plan.
#[derive(Clone)]
pub struct Equipment {
    /// The workers.
    pub runtime: Runtime,
    /// The plan's GPUs.
    pub gpus: Vec<Arc<Gpu>>,
    /// Whether it is an error if one cannot be started. Otherwise the cores do the work.
    pub needs_gpus: bool,
    /// The user's policy, which a plan may name.
    pub own_policy: Option<PolicyChoice>,
    /// The kernels' times on this machine, for the policy.
    pub models: Option<PlatformModel>,
    /// The tuning of our recursions and chains.
    pub grains: Arc<Grains>,
}

/// Shared, so that a small call pays for one count and no copy.
#[derive(Clone)]
struct Setup {
    runtime: Runtime,
    tile_size: usize,
    batch: usize,
    grains: Arc<Grains>,
    /// The cores that compute. Beside GPUs there may be none.
    workers: usize,
    gpus: Vec<Arc<Gpu>>,
    needs_gpus: bool,
    policy: PolicyChoice,
    models: Option<PlatformModel>,
    kernels: KernelChoice,
    skips_runtime: bool,
    is_alone: bool,
    /// Whether the graph keeps its own window.
    is_paced: bool,
    recorder: Option<Arc<Recorder>>,
}

impl Engine {
    /// Resolves the plan's names. A problem of one tile will run on the caller's thread.
    pub fn new(plan: &Plan, equipment: Equipment) -> Result<Self, Error> {
        let Equipment { runtime, gpus, needs_gpus, own_policy, models, grains } = equipment;
        let invalid =
            |name, cause: &dyn fmt::Display| Error::Setting { name, cause: cause.to_string() };
        if plan.tile_size == 0 {
            return Err(invalid("tile size", &"it must be at least 1"));
        }
        memory::check_spare()?;
        Ok(Self(Arc::new(Setup {
            runtime,
            tile_size: plan.tile_size,
            batch: plan.batch.clamp(1, MAX_BATCH),
            grains,
            workers: plan.cores,
            gpus,
            needs_gpus,
            policy: PolicyChoice::named(&plan.policy, own_policy.as_ref())
                .map_err(|error| invalid("policy", &error))?,
            models,
            kernels: plan.kernels.parse().map_err(|error| invalid("kernels", &error))?,
            skips_runtime: true,
            is_alone: false,
            is_paced: false,
            recorder: None,
        })))
    }

    fn changed(mut self, change: impl FnOnce(&mut Setup)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Runs even a problem of one tile as a task.
    #[must_use]
    pub fn always_tiled(self) -> Self {
        self.changed(|setup| setup.skips_runtime = false)
    }

    /// The same with another tuning of our recursions and chains.
    #[must_use]
    pub fn with_grains(self, grains: Arc<Grains>) -> Self {
        self.changed(|setup| setup.grains = grains)
    }

    /// The same arithmetic, for work that GPUs have no part in.
    pub(crate) fn on_cores(&self) -> Self {
        if self.0.gpus.is_empty() {
            return self.clone();
        }
        let workers = self.0.runtime.workers();
        self.clone().changed(|setup| (setup.workers, setup.gpus) = (workers, Vec::new()))
    }

    /// For applying a matrix to some vectors. A few are done sooner than a GPU is sent the matrix.
    pub(crate) fn for_vectors(&self, count: usize) -> Self {
        if count < 8 && self.0.workers > 0 { self.on_cores() } else { self.clone() }
    }

    /// The same with tiles of at most this order.
    pub(crate) fn narrowed(self, most: usize) -> Self {
        if self.0.tile_size <= most { self } else { self.changed(|setup| setup.tile_size = most) }
    }

    /// For one rank's part of a matrix whose tile size is settled.
    pub(crate) fn for_rank(self, tile_size: usize) -> Self {
        self.changed(|setup| (setup.tile_size, setup.is_paced) = (tile_size, true))
    }

    /// Hands the trace of each factorisation to `recorder`.
    #[must_use]
    pub fn recording(self, recorder: Arc<Recorder>) -> Self {
        self.always_tiled().changed(|setup| setup.recorder = Some(recorder))
    }

    /// The engine that a factor keeps, whose work does not replace the factorisation's trace.
    #[inline]
    pub(crate) fn for_factor(self) -> Self {
        if self.0.recorder.is_none() && !self.0.is_alone {
            return self;
        }
        self.changed(|setup| (setup.recorder, setup.is_alone) = (None, false))
    }

    /// The same plan, on the caller's thread alone. A factor does not inherit that.
    pub(crate) fn alone(self) -> Self {
        self.changed(|setup| setup.is_alone = true)
    }

    /// The same plan, on every worker of the runtime.
    pub(crate) fn on_all_workers(self) -> Self {
        self.changed(|setup| setup.workers = setup.runtime.workers())
    }

    pub(crate) fn workers(&self) -> usize {
        self.0.workers
    }

    pub(crate) fn tile_size(&self) -> usize {
        self.0.tile_size
    }

    pub(crate) fn kernels<T: Element>(&self) -> &'static dyn Kernels<T> {
        self.0.kernels.kernels()
    }

    #[inline]
    pub(crate) fn tools<T: Element>(&self) -> Tools<'_, T> {
        Tools { kernels: self.kernels(), grains: &self.0.grains }
    }

    pub(crate) fn grain(&self, own: OwnGrain) -> &Grain {
        self.0.grains.of(own)
    }

    /// Whether a problem whose largest size is `size` is to skip the runtime.
    #[inline]
    pub(crate) fn is_direct(&self, size: usize) -> bool {
        self.0.skips_runtime && size <= self.0.tile_size
    }

    /// Runs kernels outside any flow. It fails only if they cannot have their working space.
    #[inline]
    pub(crate) fn directly<T: Element, R>(
        &self,
        work: impl FnOnce(&'static dyn Kernels<T>) -> R,
    ) -> Result<R, Error> {
        Ok(memory::catching(|| work(self.kernels()))?)
    }

    pub(crate) fn room_for<T: Element>(&self, a: MatrixRef<'_, T>) -> usize {
        self.room([a.rows(), a.cols()], T::PRECISION)
    }

    /// Room for the packed tiles of a matrix: two panels and part of a third, which is what a
    /// look-ahead of one step holds, and no more than an eighth of a large matrix.
    pub fn room(&self, [rows, cols]: [usize; 2], precision: Precision) -> usize {
        const LEAST: usize = 24 << 20;
        let (long, short) = (rows.max(cols), rows.min(cols));
        let panels =
            rows.saturating_add(cols).saturating_mul(self.0.tile_size.min(short)).saturating_mul(2);
        panels.min(long.saturating_mul(short) / 8).saturating_mul(precision.bytes()).max(LEAST)
    }

    /// Runs `work` where workers can take what it forks, unless `size` is too small for that.
    pub(crate) fn forking<R>(&self, size: usize, work: impl FnOnce() -> R) -> Result<R, Error> {
        if self.is_direct(size) {
            Ok(memory::catching(work)?)
        } else {
            self.on_cores().run(0, |_| Ok(work()))
        }
    }

    /// Runs the graph that `build` submits, with `room` bytes for packed tiles.
    pub fn run<'env, R>(
        &self,
        room: usize,
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.run_as(None, room, build)
    }

    /// The same for a factorisation, whose tasks the policy can know beforehand.
    pub(crate) fn factor<'env, T: Element>(
        &self,
        routine: Routine,
        shape: [usize; 2],
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.run_as(
            Some(Call { routine, precision: T::PRECISION, shape }),
            self.room(shape, T::PRECISION),
            build,
        )
    }

    fn run_as<'env, R>(
        &self,
        call: Option<Call>,
        room: usize,
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let [rows, cols] = call.map_or([0; 2], |call| call.shape);
        memory::check_vectors(rows, cols)?;
        let (setup, mut trace) = (&*self.0, Trace::default());
        let Leased { devices, hold: _hold } = self.lease()?;
        let workers = self.workers_beside(devices.len());
        let tiling = Tiling {
            tile_size: setup.tile_size,
            batch: setup.batch,
            offloads: !devices.is_empty(),
        };
        let kernels = if workers > 1 { setup.kernels.for_several_cores() } else { setup.kernels };

        let flow = setup.runtime.flow_builder().policy(setup.policy.clone()).workers(workers);
        let mut flow = flow.replica_bytes(room).devices(devices, setup.workers, tasks::is_critical);
        if setup.is_paced {
            flow = flow.window(usize::MAX);
        }
        if let Some(models) = &setup.models {
            flow = flow.models(models.clone(), call.map(Call::setting));
        }
        if let Some(call) = call {
            flow = flow.rehearsal(move |flow| call.rehearse(flow, tiling));
        }
        if setup.recorder.is_some() {
            flow = flow.trace(&mut trace);
        }

        let grains = Arc::clone(&setup.grains);
        let run =
            || flow.run(|flow| build(&Graph::new(flow, tiling, kernels, grains).run_by(self)))?;
        let outcome = memory::catching(run).unwrap_or_else(|error| Err(error.into()));
        // A run that fails has a trace too.
        let recorded = setup.recorder.as_ref().map_or(Ok(()), |record| record(&trace));
        outcome.and_then(|value| recorded.map(|()| value))
    }

    fn lease(&self) -> Result<Leased, Error> {
        match lease(if self.0.is_alone { &[] } else { &self.0.gpus }) {
            Err((number, source)) if self.0.needs_gpus => Err(Error::gpu(number, source)),
            leased => Ok(leased.unwrap_or_default()),
        }
    }

    /// In a plan with GPUs, every core that drives none helps with copies.
    fn workers_beside(&self, drivers: usize) -> usize {
        match &*self.0 {
            Setup { is_alone: true, .. } => 1,
            Setup { gpus, workers, .. } if gpus.is_empty() => *workers,
            Setup { runtime, workers, .. } => {
                runtime.workers().saturating_sub(drivers).max(*workers)
            }
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Setup { tile_size, workers, policy, kernels, .. } = &*self.0;
        write!(f, "tiles of {tile_size}, {workers} workers, {policy:?}, {kernels:?}")
    }
}
