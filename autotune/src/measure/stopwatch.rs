//! The measuring function of real runs.

use std::sync::Arc;
use std::time::Instant;

use tilework_dense::{Matrix, c32, c64};
use tilework_kernels_gpu::Gpu;
use tilework_linalg::{Description, Element, Engine, Factorisation, Grains, Resources};
use tilework_models::{Plan, Precision, Routine, pick_gpus};
use tilework_runtime::{Machine, PlatformModel, PolicyChoice, Runtime};

use super::{Measure, Sample, median};
use crate::TuneError;
use crate::options::invalid;

/// A call shorter than this depends on what the caches hold, so it only warms up for the next.
const WARM_UP_BELOW_SECONDS: f64 = 0.05;
/// After a warm-up, calls are repeated for this long, and their median is the sample.
const BATCH_SECONDS: f64 = 0.01;

/// About what a sample costs, if a call takes `seconds`.
pub(crate) fn real_cost(seconds: f64) -> f64 {
    if seconds < WARM_UP_BELOW_SECONDS { seconds + seconds.max(BATCH_SECONDS) } else { seconds }
}

/// This machine, with threads of its own.
pub(crate) struct Host {
    runtime: Runtime,
    l2_bytes: Option<usize>,
    pub gpus: Vec<Arc<Gpu>>,
    own_policy: Option<PolicyChoice>,
    /// What policies know beforehand.
    pub models: Option<PlatformModel>,
    pub grains: Arc<Grains>,
}

impl Host {
    pub fn new(cores: usize, gpus: Vec<Arc<Gpu>>, own_policy: Option<PolicyChoice>) -> Self {
        Self {
            runtime: Runtime::new(cores),
            l2_bytes: Machine::detect().l2_bytes(),
            gpus,
            own_policy,
            models: None,
            grains: Arc::default(),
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
            models: self.models.clone(),
            grains: Arc::clone(&self.grains),
            l2_bytes: self.l2_bytes,
            always_tiled: false,
            recorder: None,
        };
        change(&mut resources);
        Ok(Engine::new(plan, resources)?)
    }

    /// Times real calls of a routine.
    pub fn stopwatch(
        &self,
        routine: Routine,
        precision: Precision,
    ) -> Result<Box<Measure<'_>>, TuneError> {
        let mut workload = <dyn Workload>::new(routine, precision)?;
        Ok(Box::new(move |n, plan| {
            let (start, engine) = (Instant::now(), self.engine(plan)?);
            let mut times = vec![workload.time(n, &engine)?];
            if times[0] < WARM_UP_BELOW_SECONDS {
                let warm = Instant::now();
                times.clear();
                while times.is_empty() || warm.elapsed().as_secs_f64() < BATCH_SECONDS {
                    times.push(workload.time(n, &engine)?);
                }
            }
            // A clock may be too coarse for the smallest matrices, and a rate must be finite.
            let seconds = median(times).max(1e-9);
            Ok(Sample { seconds, cost: start.elapsed().as_secs_f64(), growing: seconds })
        }))
    }
}

/// Calls of one routine in one precision, on a generated matrix.
pub(crate) trait Workload {
    /// The seconds of one call, the making of its matrix not counted.
    fn time(&mut self, n: usize, engine: &Engine) -> Result<f64, TuneError>;
}

impl dyn Workload {
    pub fn new(routine: Routine, precision: Precision) -> Result<Box<Self>, TuneError> {
        match precision {
            Precision::F32 => Ok(Box::new(Problem::<f32>::empty(routine))),
            Precision::F64 => Ok(Box::new(Problem::<f64>::empty(routine))),
            Precision::C32 => Ok(Box::new(Problem::<c32>::empty(routine))),
            Precision::C64 => Ok(Box::new(Problem::<c64>::empty(routine))),
            _ => Err(TuneError::Unsupported(routine, precision)),
        }
    }
}

/// A Toeplitz matrix, which is refilled at the speed of a copy. It has the first row and column of the
/// routine's test matrix, and so is of the same class.
struct Problem<T> {
    routine: Routine,
    a: Matrix<T>,
    /// From the top right corner to the bottom left one.
    diagonals: Vec<T>,
}

impl<T: Element> Problem<T> {
    fn empty(routine: Routine) -> Self {
        Self { routine, a: Matrix::zeros(0, 0), diagonals: Vec::new() }
    }

    fn resize(&mut self, n: usize) -> Result<(), TuneError> {
        if self.a.rows() != n {
            // Only one matrix is held at a time.
            *self = Self::empty(self.routine);
            self.a = Matrix::try_zeros(n, n)?;
            let entry = |i, j| Description::of(self.routine).test_entry(n, i, j);
            self.diagonals =
                (1..n).rev().map(|j| entry(0, j)).chain((0..n).map(|i| entry(i, 0))).collect();
        }
        Ok(())
    }
}

impl<T: Element> Workload for Problem<T> {
    fn time(&mut self, n: usize, engine: &Engine) -> Result<f64, TuneError> {
        self.resize(n)?;
        let form = Description::of(self.routine).form();
        for (j, column) in self.a.as_mut_slice().chunks_exact_mut(n).enumerate() {
            let top = if form.kind.part.is_some() { j } else { 0 };
            column[top..].copy_from_slice(&self.diagonals[n - 1 - j..][top..n]);
        }
        let start = Instant::now();
        Factorisation::new(engine.clone(), form, &mut self.a)?;
        Ok(start.elapsed().as_secs_f64())
    }
}
