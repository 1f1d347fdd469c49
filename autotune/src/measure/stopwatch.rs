//! The measuring function of real runs.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tilework_kernels_cpu::KernelChoice;
use tilework_kernels_gpu::Gpu;
use tilework_linalg::{Engine, Resources};
use tilework_models::platform::Specification;
use tilework_models::record::Job;
use tilework_models::{Dimensions, Plan, Precision, Routine, pick_gpus};
use tilework_runtime::{PlatformModel, PolicyChoice, Runtime};

use super::{Measure, Sample, Stopwatch, Testbed, Work, Workload, load, median};
use crate::TuneError;
use crate::options::invalid;

/// A call shorter than this depends on what the caches hold, so it only warms up for the next.
const WARM_UP_BELOW_SECONDS: f64 = 0.01;
/// After a warm-up, calls are repeated for this long, and their median is the sample.
const BATCH_SECONDS: f64 = 0.002;

/// About what a sample costs, if a call takes `seconds`.
pub(crate) fn real_cost(seconds: f64) -> f64 {
    if seconds < WARM_UP_BELOW_SECONDS { seconds + seconds.max(BATCH_SECONDS) } else { seconds }
}

/// This machine, with threads of its own.
pub(crate) struct Host {
    pub runtime: Runtime,
    l2_bytes: Option<usize>,
    pub gpus: Vec<Arc<Gpu>>,
    own_policy: Option<PolicyChoice>,
    /// What policies know beforehand.
    pub models: RefCell<Option<PlatformModel>>,
}

impl Host {
    pub fn new(
        target: &Specification,
        gpus: Vec<Arc<Gpu>>,
        own_policy: Option<PolicyChoice>,
    ) -> Self {
        Self {
            runtime: Runtime::new(target.cores),
            l2_bytes: target.l2_bytes,
            gpus,
            own_policy,
            models: RefCell::default(),
        }
    }

    pub fn engine(&self, plan: &Plan) -> Result<Engine, TuneError> {
        self.engine_with(plan, |_| ())
    }

    /// The same after a `change` to the resources.
    pub fn engine_with(
        &self,
        plan: &Plan,
        change: impl FnOnce(&mut Resources),
    ) -> Result<Engine, TuneError> {
        let gpus = pick_gpus(plan, self.gpus.iter().map(|gpu| (gpu.name(), Arc::clone(gpu))));
        let gpus = gpus.map_err(|model| invalid("gpus", format!("there is no {model}")))?;
        let mut resources = Resources {
            runtime: self.runtime.clone(),
            gpus,
            needs_gpus: true,
            own_policy: self.own_policy.clone(),
            models: self.models.borrow().clone(),
            grains: Arc::default(),
            l2_bytes: self.l2_bytes,
            always_tiled: false,
            recorder: None,
            observer: None,
        };
        change(&mut resources);
        Ok(Engine::new(plan, resources)?)
    }

    /// Times real calls of a routine on square matrices.
    pub fn measure(
        &self,
        routine: Routine,
        precision: Precision,
    ) -> Result<Box<Measure<'_>>, TuneError> {
        let mut workload = <dyn Workload>::new(routine, precision)?;
        Ok(Box::new(move |n, plan| {
            self.sample(plan, |engine| workload.time(Dimensions::square(n), engine))
        }))
    }

    fn sample(
        &self,
        plan: &Plan,
        mut call: impl FnMut(&Engine) -> Result<f64, TuneError>,
    ) -> Result<Sample, TuneError> {
        let (start, engine) = (Instant::now(), self.engine(plan)?);
        let mut times = vec![call(&engine)?];
        if times[0] < WARM_UP_BELOW_SECONDS {
            let warm = Instant::now();
            times.clear();
            while times.is_empty() || warm.elapsed().as_secs_f64() < BATCH_SECONDS {
                times.push(call(&engine)?);
            }
        }
        // A clock may be too coarse for the smallest matrices, and a rate must be finite.
        let seconds = median(times).max(1e-9);
        Ok(Sample { seconds, cost: start.elapsed().as_secs_f64(), growing: seconds })
    }
}

impl Testbed for Host {
    fn stopwatch(&self, work: Work) -> Result<Box<Stopwatch<'_>>, TuneError> {
        let mut workload = match work {
            Work::Call(Job { routine, precision, .. }) => <dyn Workload>::new(routine, precision)?,
            Work::Product(precision, _) => <dyn Workload>::new(Routine::Lu, precision)?,
        };
        Ok(Box::new(move |plan| {
            self.sample(plan, |engine| match work {
                Work::Call(job) => workload.time(job.size, engine),
                Work::Product(_, sizes) => workload.time_product(sizes, engine),
            })
        }))
    }

    /// Small tiles pass between the cores all the time, so it shows how far apart the host has put those.
    fn pace(&self) -> Result<Sample, TuneError> {
        let (policy, kernels) = (PolicyChoice::default(), KernelChoice::best());
        let plan = Plan::new(48, self.runtime.workers(), policy.name(), kernels.name());
        self.measure(Routine::Cholesky, Precision::F64)?(300, &plan)
    }

    fn load(&self) -> (bool, f64) {
        let start = Instant::now();
        (load::is_busy(self.runtime.workers()), start.elapsed().as_secs_f64())
    }

    fn pause(&self, time: Duration) -> f64 {
        std::thread::sleep(time);
        time.as_secs_f64()
    }
}
