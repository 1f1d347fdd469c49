//! The measuring function of the simulator.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use tilework_linalg::{Call, SimulatedPlan};
use tilework_models::platform::{PlatformModel, Specification};
use tilework_models::record::Job;
use tilework_models::{Plan, Precision, Routine, pick_gpus};
use tilework_runtime::{PolicyChoice, Simulation, policy_named};

use super::{Measure, Sample, Stopwatch, Testbed, Work, real_cost};
use crate::TuneError;
use crate::options::invalid;

#[derive(Clone, Copy)]
pub(crate) struct Predictor<'a> {
    pub platform: &'a PlatformModel,
    pub routine: Routine,
    pub precision: Precision,
    pub own_policy: Option<&'a PolicyChoice>,
    /// The time of a finer tiling is extrapolated from two smaller matrices.
    pub most_tiles: usize,
    /// Collects the kernels whose times were not measured.
    pub estimated: &'a RefCell<BTreeSet<String>>,
}

/// A platform on which runs are simulated, at the cost that they have there.
pub(crate) struct Emulation<'a> {
    pub platform: &'a PlatformModel,
    pub own_policy: Option<&'a PolicyChoice>,
    pub estimated: RefCell<BTreeSet<String>>,
}

impl Testbed for Emulation<'_> {
    fn stopwatch(&self, work: Work) -> Result<Box<Stopwatch<'_>>, TuneError> {
        let Work::Call(Job { routine, precision, size }) = work else {
            return Err(invalid("platform", "its kernels cannot be timed"));
        };
        let (Self { platform, own_policy, estimated }, most_tiles) = (self, 48);
        let predictor = Predictor {
            platform,
            routine,
            precision,
            own_policy: *own_policy,
            most_tiles,
            estimated,
        };
        let mut measure = predictor.emulate_runs();
        Ok(Box::new(move |plan| measure(size.order(), plan)))
    }
}

/// The divided work and the rest of the time of those smaller matrices, by tiles a side, plan, and
/// the order that they stand for if that matters.
type SmallRuns = HashMap<(usize, Plan, Option<usize>), [f64; 2]>;

impl<'a> Predictor<'a> {
    /// A sample costs the time that it takes to simulate, the first time.
    pub fn measure(self) -> Box<Measure<'a>> {
        let (mut known, mut small_runs) = (HashMap::new(), SmallRuns::new());
        Box::new(move |n, plan| {
            let (start, key) = (Instant::now(), (n, plan.clone()));
            if !known.contains_key(&key) {
                known.insert(key.clone(), self.seconds(n, plan, &mut small_runs)?);
            }
            let cost = start.elapsed().as_secs_f64();
            let growing = if self.most_tiles < Call::MAX_TILES_A_SIDE { 0.0 } else { cost };
            Ok(Sample { seconds: known[&key], cost, growing })
        })
    }

    /// Stands in for real runs: a sample costs what they would.
    pub fn emulate_runs(self) -> Box<Measure<'a>> {
        let mut measure = self.measure();
        Box::new(move |n, plan| {
            let seconds = measure(n, plan)?.seconds;
            Ok(Sample { seconds, cost: real_cost(seconds), growing: seconds })
        })
    }

    fn seconds(&self, n: usize, plan: &Plan, small_runs: &mut SmallRuns) -> Result<f64, TuneError> {
        if plan.tile_size >= n {
            // One tile skips the runtime, and so takes just its kernel's time on a core.
            let alone = plan.with(|plan| (plan.cores, plan.gpus) = (1, Vec::new()));
            return Ok(self.simulate(n, n, &alone)?.critical_path.as_secs_f64().max(1e-9));
        }
        if n.div_ceil(plan.tile_size) <= self.most_tiles {
            return Ok(self.simulate(n, n, plan)?.time.as_secs_f64());
        }
        let (coarse, fine) = (2 * self.most_tiles / 3, self.most_tiles);
        let products = self.platform.timings.0.iter().filter(|curve| curve.kernel == "gemm");
        let mut orders = products.map(|curve| curve.order);
        let depends_on_n =
            !self.fits(plan, n) || orders.any(|it| it > Some(coarse * plan.tile_size));
        let mut small_run = |tiles: usize| {
            let key = (tiles, plan.clone(), depends_on_n.then_some(n));
            if !small_runs.contains_key(&key) {
                let run = self.simulate(tiles * plan.tile_size, n, plan)?;
                let parts = [run.divided_work, run.time.saturating_sub(run.divided_work)];
                small_runs.insert(key.clone(), parts.map(|part| part.as_secs_f64().max(1e-12)));
            }
            Ok::<_, TuneError>(small_runs[&key])
        };
        let (low, high) = (small_run(coarse)?, small_run(fine)?);
        // With T tiles a side, the work over T² is linear in T. The rest of the time is a power of
        // T, from a constant for the start and the end to a cube for links that cannot keep up.
        let [coarse, fine, tiles] = [coarse as f64, fine as f64, n as f64 / plan.tile_size as f64];
        let (start, end) = (low[0] / coarse.powi(2), high[0] / fine.powi(2));
        let work =
            (end + (end - start).max(0.0) * (tiles - fine) / (fine - coarse)) * tiles * tiles;
        let power = (high[1] / low[1]).log(fine / coarse).clamp(0.0, 3.0);
        Ok(work + high[1] * (tiles / fine).powf(power))
    }

    /// Whether each of the plan's GPUs could hold the whole matrix.
    fn fits(&self, plan: &Plan, n: usize) -> bool {
        let bytes = n.saturating_mul(n).saturating_mul(self.precision.bytes());
        plan.gpus.is_empty()
            || self.platform.gpu_models.iter().all(|model| bytes <= model.memory_bytes)
    }

    /// The platform whose GPUs hold as much of a matrix of order `n` as ours do of `whole`.
    fn scaled_platform(&self, n: usize, whole: usize, plan: &Plan) -> PlatformModel {
        if n == whole || self.fits(plan, whole) {
            return self.platform.clone();
        }
        let mut scaled = Specification::clone(self.platform);
        let part = (n as f64 / whole as f64).powi(2);
        for model in &mut scaled.gpu_models {
            model.memory_bytes = (model.memory_bytes as f64 * part).ceil() as usize;
        }
        scaled.validated().unwrap_or_else(|_| self.platform.clone())
    }

    /// Simulates order `n` as a scale model of order `whole`, whose kernel times it has.
    fn simulate(&self, n: usize, whole: usize, plan: &Plan) -> Result<Simulation, TuneError> {
        let platform = &self.scaled_platform(n, whole, plan);
        let installed = platform.gpus.iter().map(|gpu| (gpu.model.as_str(), gpu.number));
        let gpus = pick_gpus(plan, installed);
        let gpus = gpus.map_err(|model| invalid("gpus", format!("there is no {model}")))?;
        let policy = policy_named(&plan.policy, self.own_policy);
        let policy = policy.map_err(|error| invalid("policy", error))?;
        let Plan { tile_size, batch, blocking, cores, .. } = *plan;
        let simulated =
            SimulatedPlan { platform, tile_size, batch, blocking, cores, gpus: &gpus, policy };
        let call = |n| Call::square(self.routine, self.precision, n);
        let run = call(n).simulate(&simulated, call(whole).setting(), None)?;
        self.estimated.borrow_mut().extend(run.estimated.iter().map(|&kernel| kernel.to_owned()));
        Ok(run)
    }
}
