//! A plan, made ready to run.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};

use tilework_dense::memory;
use tilework_kernels_cpu::{KernelChoice, Kernels, Parameters, Stores};
use tilework_kernels_gpu::Gpu;
use tilework_models::record::Job;
use tilework_models::tuning::MAX_BATCH;
use tilework_models::{Blocking, Dimensions, Plan, Routine};
use tilework_runtime::{PlatformModel, PolicyChoice, Runtime, Trace, append_trace, policy_named};

use crate::panel::PanelKernels;
use crate::{Description, Element, Error, Form, Grains};

/// A thin matrix is at least so many times as long one way as the other.
pub(crate) const THIN: usize = 4;

/// Takes the trace of a run.
pub type Recorder = dyn Fn(&Trace) -> Result<(), Error> + Send + Sync;

/// Is told of each factorisation and each solve.
pub type Observer = dyn Fn(Job) + Send + Sync;

/// Whether a matrix is best taken as one tile: it would be all panel, or all one step, so its work is
/// shared by forks.
#[inline(always)]
pub fn is_thin([rows, cols]: [usize; 2]) -> bool {
    /// The thinner it is, the longer its short side may be, up to this.
    const WIDEST: usize = 384;
    /// Any matrix with no more multiply-adds is over before a flow could start.
    const LEAST_WORK: usize = 1 << 22;
    let (long, short) = (rows.max(cols), rows.min(cols));
    short < long
        && short <= WIDEST
        && (long >= THIN * short.div_ceil(128) * short || long * short * short <= LEAST_WORK)
}

/// Runs routines by one plan, on one runtime.
#[derive(Clone)]
pub struct Engine {
    /// Shared, so that a small call pays for one count and no copy.
    pub(crate) setup: Arc<Setup>,
    pub(crate) tile_size: usize,
    /// Whether it has GPUs, and uses them.
    pub(crate) uses_gpus: bool,
    /// Whether the caller's thread does all the work.
    pub(crate) is_alone: bool,
    /// Whether its runs go to the recorder.
    pub(crate) is_traced: bool,
}

/// What an engine has besides its plan.
#[derive(Clone)]
pub struct Resources {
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
    /// The size of a core's L2 cache, if that is known.
    pub l2_bytes: Option<usize>,
    /// Whether even a problem of one tile runs as a task. Otherwise it runs on the caller's thread.
    pub always_tiled: bool,
    /// Is handed the trace of each factorisation.
    pub recorder: Option<Arc<Recorder>>,
    /// Is told of each call.
    pub observer: Option<Arc<Observer>>,
}

#[derive(Clone)]
pub(crate) struct Setup {
    pub resources: Resources,
    pub batch: usize,
    /// The cores that compute. Beside GPUs there may be none.
    pub cores: usize,
    pub policy: PolicyChoice,
    pub blocking: Blocking,
    pub kernels: KernelChoice,
    /// The same, for packed forms that other cores will read.
    pub shared_kernels: KernelChoice,
    /// The engines that solve for some numbers of vectors, if not this one. The first that fits serves.
    pub solves: Vec<(RangeInclusive<usize>, Engine)>,
}

impl Engine {
    /// Resolves the plan's names.
    pub fn new(plan: &Plan, resources: Resources) -> Result<Self, Error> {
        let invalid =
            |name, cause: &dyn fmt::Display| Error::Setting { name, cause: cause.to_string() };
        if plan.tile_size == 0 {
            return Err(invalid("tile size", &"it must be at least 1"));
        }
        let (uses_gpus, is_traced) = (!resources.gpus.is_empty(), resources.recorder.is_some());
        let (blocking, usual) = (plan.blocking, Parameters::for_cache(resources.l2_bytes));
        let parameters = Parameters {
            depth: blocking.depth,
            cache_bytes: blocking.cache_bytes.unwrap_or(usual.cache_bytes),
            unpacked_rows: blocking.unpacked_rows.unwrap_or(usual.unpacked_rows),
            ..usual
        };
        let stores = match blocking.streams {
            None => Stores::for_several_cores(),
            Some(true) => Stores::Streamed,
            Some(false) => Stores::Cached,
        };
        let kernels: KernelChoice =
            plan.kernels.parse().map_err(|error| invalid("kernels", &error))?;
        let setup = Arc::new(Setup {
            batch: plan.batch.clamp(1, MAX_BATCH),
            cores: plan.cores,
            policy: policy_named(&plan.policy, resources.own_policy.as_ref())
                .map_err(|error| invalid("policy", &error))?,
            blocking,
            kernels: kernels.with(parameters),
            shared_kernels: kernels.with(Parameters { stores, ..parameters }),
            solves: Vec::new(),
            resources,
        });
        Ok(Self { setup, tile_size: plan.tile_size, uses_gpus, is_alone: false, is_traced })
    }

    /// Adds the plan of its factors' solves for so many vectors. They keep the factors' tile size.
    pub fn solving(mut self, vectors: RangeInclusive<usize>, plan: &Plan) -> Result<Self, Error> {
        let mut other = Self::new(plan, self.setup.resources.clone())?.for_factor();
        other.tile_size = self.tile_size;
        Arc::make_mut(&mut self.setup).solves.push((vectors, other));
        Ok(self)
    }

    /// For a matrix of this shape. A [thin](is_thin) one is one tile.
    #[inline(always)]
    pub fn for_shape(&self, shape @ [rows, cols]: [usize; 2]) -> Cow<'_, Self> {
        let long = rows.max(cols);
        if long > self.tile_size && is_thin(shape) && !self.needs_tiles(long) {
            Cow::Owned(Self { tile_size: long, ..self.clone() })
        } else {
            Cow::Borrowed(self)
        }
    }

    /// For a solve with its factors.
    #[inline(always)]
    pub(crate) fn for_solve(&self, vectors: usize) -> &Self {
        let own = self.setup.solves.iter().find(|solve| solve.0.contains(&vectors));
        own.filter(|_| !self.is_alone).map_or(self, |solve| &solve.1)
    }

    /// Tells the observer of a call. One of a batch has no plan to tune, and nor has a bare triangle.
    #[inline(always)]
    pub(crate) fn observe<T: Element>(&self, form: &Form, size: Dimensions) {
        if let Some(observer) = &self.setup.resources.observer
            && !self.is_alone
            && Description::of(form.routine).forms.iter().any(|&own| std::ptr::eq(own, form))
        {
            observer(Job { routine: form.routine, precision: T::PRECISION, size });
        }
    }

    /// Runs a call that has several graphs. The observer is told of it alone, and the recorder gets one trace.
    #[inline]
    pub(crate) fn in_stages<T: Element, R>(
        &self,
        routine: Routine,
        shape: [usize; 2],
        call: impl FnOnce(&Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let Resources { observer, recorder, .. } = &self.setup.resources;
        let (recorder, trace) = (recorder.as_ref().filter(|_| self.is_traced), OnceCell::new());
        let mut engine = Cow::Borrowed(self);
        if let Some(observer) = observer.as_ref().filter(|_| !self.is_alone) {
            observer(Job { routine, precision: T::PRECISION, size: Dimensions::of(shape) });
            Arc::make_mut(&mut engine.to_mut().setup).resources.observer = None;
        }
        if recorder.is_some() {
            let trace = Arc::clone(trace.get_or_init(Arc::<Mutex<Trace>>::default));
            let append = move |stage: &Trace| {
                append_trace(&mut trace.lock().unwrap_or_else(PoisonError::into_inner), stage);
                Ok(())
            };
            Arc::make_mut(&mut engine.to_mut().setup).resources.recorder = Some(Arc::new(append));
        }
        let outcome = call(&engine);
        let recorded = recorder.zip(trace.get()).map_or(Ok(()), |(record, trace)| {
            record(&trace.lock().unwrap_or_else(PoisonError::into_inner))
        });
        outcome.and_then(|value| recorded.map(|()| value))
    }

    /// For the work that follows a factorisation, whose trace it must not replace.
    #[inline(always)]
    pub(crate) fn untraced(&self) -> Cow<'_, Self> {
        if self.is_traced { Cow::Owned(self.clone().for_factor()) } else { Cow::Borrowed(self) }
    }

    /// The same arithmetic, for work that GPUs have no part in.
    pub(crate) fn on_cores(&self) -> Self {
        Self { uses_gpus: false, ..self.clone() }
    }

    /// For applying a matrix to some vectors. A few are done sooner than a GPU is sent the matrix.
    pub(crate) fn for_vectors(&self, count: usize) -> Self {
        if count < 8 && self.setup.cores > 0 { self.on_cores() } else { self.clone() }
    }

    /// For the work that follows a factorisation. That does not replace its trace, and may use all
    /// the plan's workers even if it was one of a batch.
    #[inline]
    pub fn for_factor(self) -> Self {
        Self { is_alone: false, is_traced: false, ..self }
    }

    /// The threads of a flow in which so many GPUs have drivers. In a plan with GPUs, every core
    /// that drives none helps with copies.
    pub(crate) fn workers_beside(&self, drivers: usize) -> usize {
        let Setup { resources: Resources { runtime, gpus, .. }, cores, .. } = &*self.setup;
        match (self.is_alone, gpus.is_empty()) {
            (true, _) => 1,
            (_, true) => *cores,
            _ => runtime.workers().saturating_sub(drivers).max(*cores),
        }
    }

    #[inline]
    pub(crate) fn kernels<T: Element>(&self) -> &'static dyn Kernels<T> {
        self.setup.kernels.kernels()
    }

    #[inline]
    pub(crate) fn grains(&self) -> &Arc<Grains> {
        &self.setup.resources.grains
    }

    #[inline]
    pub(crate) fn panel_kernels<T: Element>(&self) -> PanelKernels<'_, T> {
        PanelKernels { kernels: self.kernels(), grains: self.grains() }
    }

    /// Whether a problem whose largest size is `size` is to skip the runtime.
    #[inline]
    pub(crate) fn is_direct(&self, size: usize) -> bool {
        !self.setup.resources.always_tiled && size <= self.tile_size
    }

    /// Whether work on so many vectors must be cut into tiles: for GPUs, or because the user says so.
    #[inline]
    pub(crate) fn needs_tiles(&self, vectors: usize) -> bool {
        self.setup.resources.always_tiled
            || (self.uses_gpus && (vectors >= 8 || self.setup.cores == 0))
    }

    /// Runs kernels outside any flow. It fails only if they cannot have their working space.
    #[inline]
    pub(crate) fn directly<T: Element, R>(
        &self,
        work: impl FnOnce(&'static dyn Kernels<T>) -> R,
    ) -> Result<R, Error> {
        Ok(memory::catching(|| work(self.kernels()))?)
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Setup { cores, policy, kernels, .. } = &*self.setup;
        write!(f, "tiles of {}, {cores} workers, {policy:?}, {kernels:?}", self.tile_size)
    }
}
