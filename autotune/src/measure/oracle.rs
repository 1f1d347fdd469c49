//! The measuring function of the simulator.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::time::Instant;

use tilework_linalg::{Call, Staging};
use tilework_models::platform::{PlatformModel, Specification};
use tilework_models::{Plan, Precision, Routine};
use tilework_runtime::{PolicyChoice, Simulation};

use super::{Measure, Sample, real_cost};
use crate::TuneError;
use crate::options::invalid;

#[derive(Clone)]
pub(crate) struct Oracle {
    pub platform: PlatformModel,
    pub routine: Routine,
    pub precision: Precision,
    pub own_policy: Option<PolicyChoice>,
    /// The time of a finer tiling is scaled up from two smaller matrices.
    pub most_tiles: usize,
    /// The kernels so far whose times were not measured. Clones share it.
    pub estimated: Rc<RefCell<BTreeSet<String>>>,
}

/// The divided work and the rest of the time, by tiles a side, plan, and the order that is stood for
/// if that matters.
type Miniatures = HashMap<(usize, Plan, Option<usize>), [f64; 2]>;

impl Oracle {
    /// A sample costs the time that it takes to simulate, the first time.
    pub fn measure(self) -> Box<Measure<'static>> {
        let (mut known, mut miniatures) = (HashMap::new(), Miniatures::new());
        Box::new(move |n, plan| {
            let (start, key) = (Instant::now(), (n, plan.clone()));
            let seconds = known
                .get(&key)
                .map_or_else(|| self.seconds(n, plan, &mut miniatures), |&seconds| Ok(seconds))?;
            known.insert(key, seconds);
            let cost = start.elapsed().as_secs_f64();
            let growing = if self.most_tiles < Call::MAX_TILES_A_SIDE { 0.0 } else { cost };
            Ok(Sample { seconds, cost, growing })
        })
    }

    /// Stands in for real runs: a sample costs what they would.
    pub fn stand_in(self) -> Box<Measure<'static>> {
        let mut measure = self.measure();
        Box::new(move |n, plan| {
            let seconds = measure(n, plan)?.seconds;
            Ok(Sample { seconds, cost: real_cost(seconds), growing: seconds })
        })
    }

    fn seconds(
        &self,
        n: usize,
        plan: &Plan,
        miniatures: &mut Miniatures,
    ) -> Result<f64, TuneError> {
        if plan.tile_size >= n {
            // One tile skips the runtime, and so takes just its kernel's time on a core.
            let alone = plan.with(|plan| (plan.cores, plan.gpus) = (1, Vec::new()));
            return Ok(self
                .simulate(&self.platform, n, n, &alone)?
                .critical_path
                .as_secs_f64()
                .max(1e-9));
        }
        if n.div_ceil(plan.tile_size) <= self.most_tiles {
            return Ok(self.simulate(&self.platform, n, n, plan)?.time.as_secs_f64());
        }
        let (coarse, fine) = (2 * self.most_tiles / 3, self.most_tiles);
        let depends = !self.fits(plan, n)
            || self
                .platform
                .timings
                .0
                .iter()
                .any(|curve| curve.order > Some(coarse * plan.tile_size));
        let mut miniature = |tiles: usize| {
            let (key, small) =
                ((tiles, plan.clone(), depends.then_some(n)), tiles * plan.tile_size);
            if !miniatures.contains_key(&key) {
                let run = self.simulate(&self.shrunk(plan, small, n), small, n, plan)?;
                let parts = [run.divided_work, run.time.saturating_sub(run.divided_work)];
                miniatures.insert(key.clone(), parts.map(|part| part.as_secs_f64().max(1e-12)));
            }
            Ok::<_, TuneError>(miniatures[&key])
        };
        let (low, high) = (miniature(coarse)?, miniature(fine)?);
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

    /// The platform whose GPUs hold as much of a matrix of order `small` as ours do of `n`.
    fn shrunk(&self, plan: &Plan, small: usize, n: usize) -> PlatformModel {
        if self.fits(plan, n) {
            return self.platform.clone();
        }
        let mut shrunk = Specification::clone(&self.platform);
        for model in &mut shrunk.gpu_models {
            model.memory_bytes =
                (model.memory_bytes as f64 * (small as f64 / n as f64).powi(2)).ceil() as usize;
        }
        shrunk.try_into().unwrap_or_else(|_| self.platform.clone())
    }

    /// Simulates order `n`, with the kernels' times in a matrix of order `whole`.
    fn simulate(
        &self,
        platform: &PlatformModel,
        n: usize,
        whole: usize,
        plan: &Plan,
    ) -> Result<Simulation, TuneError> {
        let installed = platform.gpus.iter().map(|gpu| (gpu.model.as_str(), gpu.number));
        let gpus = plan
            .pick_gpus(installed)
            .map_err(|model| invalid("gpus", format!("there is no {model}")))?;
        let policy = PolicyChoice::named(&plan.policy, self.own_policy.as_ref());
        let policy = policy.map_err(|error| invalid("policy", error))?;
        let staging = Staging {
            platform,
            tile_size: plan.tile_size,
            batch: plan.batch,
            cores: plan.cores,
            gpus: &gpus,
            policy,
        };
        let call = |n| Call::square(self.routine, self.precision, n);
        let run = call(n).simulate(&staging, call(whole).setting(), None)?;
        self.estimated.borrow_mut().extend(run.estimated.iter().map(|&kernel| kernel.to_owned()));
        Ok(run)
    }
}
