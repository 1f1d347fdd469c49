//! A pool of workers with its settings and tuning.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use once_cell::race::OnceBox;
use tilework_dense::fork;
use tilework_kernels_gpu::Gpu;
use tilework_linalg::{Engine, Factorisation, Form, Grains, Resources, is_thin};
use tilework_models::Dimensions;
use tilework_runtime::{Machine, PlatformModel, PolicyChoice, Runtime};

use crate::gpu::Inventory;
use crate::planning::{Choice, Planner, Source, Tables, Tuned};
use crate::record::{self, Record};
use crate::settings::{self, Settings};
use crate::small::SmallEngines;
use crate::{AsMatrixMut, Element, Error, MatrixRef, Precision, Routine, SimulatedContext, trace};

/// Runs routines on its own workers, with its own settings. Threads can share one.
///
/// ```
/// let context = tilework::Context::builder().threads(2).tile_size(48).policy("prio").build()?;
/// let factor = context.cholesky(tilework::Matrix::<f32>::identity(100))?;
/// assert_eq!(factor.log_det(), 0.0);
/// # Ok::<(), tilework::Error>(())
/// ```
#[derive(Debug)]
pub struct Context {
    runtime: Runtime,
    pub(crate) planner: Planner,
    pub(crate) gpus: Inventory,
    small: SmallEngines,
    grains: Arc<Grains>,
    l2_bytes: Option<usize>,
    pub(crate) tuned: Tuned,
    record: Option<Arc<Record>>,
}

/// The options of a [`Context`]. One that is not given comes from its environment variable, and
/// failing that from the tuning.
#[derive(Clone, Debug, Default)]
#[must_use = "a context is made by `build`"]
pub struct ContextBuilder {
    threads: Option<usize>,
    tile_size: Option<usize>,
    batch: Option<usize>,
    policy: Option<String>,
    own_policy: Option<PolicyChoice>,
    kernels: Option<String>,
    gpus: Option<Vec<usize>>,
    gpu_memory: Option<usize>,
    tuning: Option<PathBuf>,
    trace: Option<PathBuf>,
    pub(crate) rank: Option<Rank>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rank {
    pub number: usize,
    /// Its share of its node's cores.
    pub cores: usize,
    /// Its place among the ranks that have the same GPUs, and their number.
    pub gpu_share: [usize; 2],
}

impl Context {
    /// Starts to describe a context.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// The context of the free functions, such as [`cholesky`](crate::cholesky()). The first call
    /// reads the environment and the tuning files.
    pub fn shared() -> Result<&'static Self, Error> {
        // With a lock, a child forked during the first call would wait for ever.
        static SHARED: OnceBox<Context> = OnceBox::new();
        SHARED.get_or_try_init(|| Self::builder().build().map(Box::new))
    }

    pub(crate) fn new(settings: Settings) -> Self {
        let machine = Machine::detect();
        let runtime = Runtime::new(settings.workers(&machine));
        let gpus = Inventory::new(&settings);
        let planner = Planner {
            tables: Tables::load(&settings, &machine),
            cores: runtime.workers(),
            settings,
        };
        // A given tile size gives the same bits with any tuning.
        let tuned = |name: &str| {
            let grain = planner.tables.grain(name, planner.cores);
            Some(grain.filter(|_| planner.settings.tile_size.is_none())?.granularity.clone())
        };
        let (grains, small) = (Grains::new(tuned).into(), SmallEngines::default());
        let record = planner.settings.record.as_deref().map(|path| Record::new(path).into());
        Self {
            record,
            runtime,
            planner,
            gpus,
            small,
            grains,
            l2_bytes: machine.l2_bytes(),
            tuned: Tuned::default(),
        }
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.planner.tables
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.planner.settings
    }

    /// The workers, on which your own flows can run too.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// How a call on a matrix of order `n` runs, and why. For a large one it starts CUDA, to see
    /// what there is. If a GPU that was asked for is missing, a note has the call's error.
    pub fn plan(&self, routine: Routine, precision: Precision, n: usize) -> Choice {
        self.planner.choose(&self.gpus, routine, precision, Dimensions::square(n)).0
    }

    /// The same for a call of any size.
    pub(crate) fn plan_for(
        &self,
        routine: Routine,
        precision: Precision,
        size: Dimensions,
    ) -> Choice {
        let mut choice =
            self.planner.choose(&self.gpus, routine, precision, Dimensions::of(size.shape())).0;
        let is_free = choice.source != Source::Override && choice.plan.gpus.is_empty();
        if is_free && !choice.is_for_shape && is_thin(size.shape()) {
            choice.plan.tile_size = choice.plan.tile_size.max(size.long());
        }
        let mut solves = self.planner.solves(routine, precision, size, &choice).into_iter();
        if let Some((_, plan, source)) = solves.find(|solve| solve.0.contains(&size.vectors)) {
            (choice.plan, choice.source) = (plan, source);
        }
        choice
    }

    /// Factors `a` in place.
    #[inline]
    pub(crate) fn factor<T: Element, M: AsMatrixMut<Entry = T>>(
        &self,
        form: &'static Form,
        a: M,
    ) -> Result<Factorisation<M>, Error> {
        Factorisation::new(self.engine_for(form.routine, a.as_matrix())?, form, a)
    }

    #[inline]
    pub(crate) fn engine_for<T: Element>(
        &self,
        routine: Routine,
        a: MatrixRef<'_, T>,
    ) -> Result<Engine, Error> {
        self.engine(routine, T::PRECISION, [a.rows(), a.cols()])
    }

    #[inline]
    pub(crate) fn engine(
        &self,
        routine: Routine,
        precision: Precision,
        shape: [usize; 2],
    ) -> Result<Engine, Error> {
        self.lent_engine(routine, precision, shape).map(Cow::into_owned)
    }

    /// The same for a call that does not keep it.
    #[inline(always)]
    pub(crate) fn lent_engine(
        &self,
        routine: Routine,
        precision: Precision,
        shape: [usize; 2],
    ) -> Result<Cow<'_, Engine>, Error> {
        let size = Dimensions::of(shape);
        // The plan of a square matrix depends on its order alone, with or without a case.
        let is_shared =
            size.rows == size.cols || !self.tables().set(routine, precision).has_case(size);
        let place = self.small.place(routine, precision, size).filter(|_| is_shared);
        match place.and_then(OnceBox::get) {
            Some(engine) => Ok(engine.for_shape(shape)),
            None => self.new_engine(routine, precision, size, place).map(Cow::Owned),
        }
    }

    /// Also keeps it in its `place`, for the next call.
    fn new_engine(
        &self,
        routine: Routine,
        precision: Precision,
        size: Dimensions,
        place: Option<&OnceBox<Engine>>,
    ) -> Result<Engine, Error> {
        // Whichever shape comes first, a place gets the same plan.
        let like = if place.is_some() && !size.is_oblong() {
            Dimensions::square(size.order())
        } else {
            size
        };
        let (choice, gpus) = self.planner.choose(&self.gpus, routine, precision, like);
        let (Choice { plan, source, notes, is_for_shape }, n) = (&choice, size.order());
        if self.settings().is_verbose {
            let crate::Plan { tile_size: nb, cores, gpus, policy, kernels, batch, .. } = plan;
            let batch = if *batch > 1 { format!(" in batches of {batch}") } else { String::new() };
            let gpus: String = gpus.iter().map(|name| format!(", {name}")).collect();
            let notes: String = notes.iter().map(|note| format!("; {note}")).collect();
            let how = format!(
                "nb {nb} ({source}){batch}, {cores} threads{gpus}, {policy}, {kernels}{notes}"
            );
            fork::print_line(format_args!("tilework: {routine} {precision} n={n}: {how}"));
        }
        let gpus =
            gpus?.into_iter().filter_map(|number| self.survey_gpus().gpu(number).ok().cloned());
        let resources = self.resources(plan, gpus.collect(), *source == Source::Override);
        let mut engine = Engine::new(plan, resources)?;
        for (vectors, plan, _) in self.planner.solves(routine, precision, like, &choice) {
            engine = engine.solving(vectors, &plan)?;
        }
        // GPUs may fail or come back, and a verbose call has to print its plan.
        let Settings { gpus, is_verbose, .. } = self.settings();
        if plan.gpus.is_empty() && gpus.as_ref().is_none_or(Vec::is_empty) && !is_verbose {
            place.map(|place| place.set(engine.clone().into()));
        }
        Ok(if *is_for_shape && place.is_none() {
            engine
        } else {
            engine.for_shape(size.shape()).into_owned()
        })
    }

    pub(crate) fn resources(
        &self,
        plan: &crate::Plan,
        gpus: Vec<Arc<Gpu>>,
        always_tiled: bool,
    ) -> Resources {
        let recorder = self.settings().trace.clone();
        let recorder = recorder.map(|path| Arc::new(move |run: &_| trace::write(run, &path)) as _);
        Resources {
            runtime: self.runtime.clone(),
            gpus,
            needs_gpus: self.settings().gpus.is_some(),
            own_policy: self.settings().policy.clone(),
            models: self.planner.tables.models(plan),
            grains: Arc::clone(&self.grains),
            l2_bytes: self.l2_bytes,
            always_tiled: always_tiled || recorder.is_some(),
            recorder,
            observer: self.record.clone().map(|record| Arc::new(move |job| record.add(job)) as _),
        }
    }
}

impl ContextBuilder {
    /// The threads that work on a call, the caller's included (`TILEWORK_THREADS`). Each GPU has
    /// one more to drive it. With [GPUs](ContextBuilder::gpus), 0 leaves all the work to them.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The order of a tile (`TILEWORK_NB`). Even the smallest matrix then runs as tasks.
    pub fn tile_size(self, tile_size: usize) -> Self {
        Self { tile_size: Some(tile_size), ..self }
    }

    /// How many trailing updates in a column of tiles are one task, up to 128 (`TILEWORK_BATCH`).
    pub fn batch(self, updates: usize) -> Self {
        Self { batch: Some(updates), ..self }
    }

    /// The [scheduling policy](crate::runtime::PolicyChoice), by name (`TILEWORK_POLICY`).
    pub fn policy(self, name: &str) -> Self {
        Self { policy: Some(name.to_owned()), own_policy: None, ..self }
    }

    /// A scheduling policy of your own; see [`PolicyChoice::custom`].
    pub fn own_policy(self, policy: PolicyChoice) -> Self {
        Self { policy: None, own_policy: Some(policy), ..self }
    }

    /// The kernel set: `avx512`, `avx2`, `neon`, `portable` or `openblas` (`TILEWORK_KERNELS`).
    pub fn kernels(self, name: &str) -> Self {
        Self { kernels: Some(name.to_owned()), ..self }
    }

    /// The GPUs to use, by number, on all but the smallest problems (`TILEWORK_GPUS`). One that is
    /// not there is an error. By default large problems use whichever there are.
    pub fn gpus(self, numbers: impl IntoIterator<Item = usize>) -> Self {
        Self { gpus: Some(numbers.into_iter().collect()), ..self }
    }

    /// The most bytes that tiles and workspaces take on each GPU (`TILEWORK_GPU_MEMORY`).
    pub fn gpu_memory(self, bytes: usize) -> Self {
        Self { gpu_memory: Some(bytes), ..self }
    }

    /// A tuning file that comes before the installed ones (`TILEWORK_TUNING`).
    pub fn tuning(self, file: impl Into<PathBuf>) -> Self {
        Self { tuning: Some(file.into()), ..self }
    }

    /// Writes each factorisation's trace to this file (`TILEWORK_TRACE`): for Perfetto, or as a
    /// Graphviz graph if the name ends in `.dot`. It replaces only an empty file or an earlier
    /// trace: [`build`](ContextBuilder::build) refuses any other.
    pub fn trace(self, file: impl Into<PathBuf>) -> Self {
        Self { trace: Some(file.into()), ..self }
    }

    /// Checks the options and reads the tuning. Threads start with the first call that needs them.
    pub fn build(self) -> Result<Context, Error> {
        tilework_dense::memory::check_room(0)?;
        let (rank, mut settings) = (self.rank, self.settings()?);
        if let Some(Rank { cores, gpu_share, .. }) = rank {
            settings.gpu_share = Some(gpu_share);
            settings.most_threads = Some(settings.most_threads.unwrap_or(cores).min(cores));
        }
        Ok(Context::new(settings))
    }

    /// The same for the machine of a platform file, which is only simulated. Its tuning is looked
    /// up in the same files as this machine's.
    pub fn build_for(mut self, platform: &PlatformModel) -> Result<SimulatedContext, Error> {
        if self.threads == Some(0) && self.gpus.is_none() {
            self.gpus = Some(platform.gpus.iter().map(|gpu| gpu.number).collect());
        }
        SimulatedContext::new(platform, self.settings()?)
    }

    pub(crate) fn settings(self) -> Result<Settings, Error> {
        let number = |name, value: Option<usize>| value.map(|value| (name, value.to_string()));
        let trace_name = if self.trace.is_some() { "trace" } else { "TILEWORK_TRACE" };
        let given = Settings {
            threads: settings::or(None, number("threads", self.threads), settings::threads)?,
            tile_size: settings::or(
                None,
                number("tile size", self.tile_size),
                settings::tile_size,
            )?,
            batch: settings::or(None, number("batch", self.batch), settings::batch)?,
            policy: settings::or(
                self.own_policy,
                self.policy.map(|name| ("policy", name)),
                settings::by_name,
            )?,
            kernels: settings::or(
                None,
                self.kernels.map(|name| ("kernels", name)),
                settings::by_name,
            )?,
            gpus: self.gpus,
            gpu_memory: self.gpu_memory,
            tuning: self.tuning,
            trace: self.trace,
            ..Settings::default()
        };
        let mut settings = given.or_environment(fork::variable)?;
        if let Some(Rank { number, .. }) = self.rank {
            settings.trace = settings.trace.map(|path| trace::file_of_rank(path, number));
        }
        if let Some(path) = &settings.trace {
            trace::check(trace_name, path, settings.tuning.clone())?;
        }
        if let Some(path) = &settings.record {
            record::check(path, &settings)?;
        }
        crate::planning::places::check_file(settings)
    }
}
