//! Calls on a machine that is only modelled.

use crate::cluster::{ClusterSimulation, Distribution};
use tilework_linalg::{Call, SimulatedPlan};
use tilework_models::Dimensions;
use tilework_runtime::{PlatformModel, Simulation, Trace, policy_named};

use crate::planning::{Choice, GpuId, GpuInventory, Planner, Source, Tables};
use crate::settings::Settings;
use crate::{Error, Precision, Routine};

/// What a [`Context`](crate::Context) would do on the machine of a platform file, and how long that
/// would take. [`ContextBuilder::build_for`](crate::ContextBuilder::build_for) makes one.
///
/// ```
/// use tilework::{Context, PlatformModel, Precision, Routine};
///
/// let mirage = PlatformModel::read("models/platforms/mirage.json")?;
/// let context = Context::builder().tile_size(960).build_for(&mirage)?;
/// let run = context.simulate(Routine::Cholesky, Precision::F32, 20_000)?;
/// assert!(run.time >= run.bound() && run.tasks_on_gpus > run.tasks_on_cores);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct SimulatedContext {
    platform: PlatformModel,
    pub(crate) planner: Planner,
}

impl SimulatedContext {
    pub(crate) fn new(platform: &PlatformModel, settings: Settings) -> Result<Self, Error> {
        platform.working(settings.gpus.as_deref(), &mut Vec::new())?;
        let tables = Tables::load_for(&settings, platform);
        let cores = settings.threads.filter(|&threads| threads > 0).unwrap_or(platform.cores);
        Ok(Self { platform: platform.clone(), planner: Planner { settings, tables, cores } })
    }

    /// How a call on a matrix of order `n` would run there, and why. Untuned, it uses every GPU on
    /// all but the smallest problems.
    pub fn plan(&self, routine: Routine, precision: Precision, n: usize) -> Choice {
        self.planner.choose(&self.platform, routine, precision, Dimensions::square(n)).0
    }

    /// Simulates that call. No matrix is allocated.
    ///
    /// # Errors
    /// If it has more than 1024 tiles a side, the policy fails, or the trace cannot be written.
    pub fn simulate(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
    ) -> Result<Simulation, Error> {
        let (Choice { plan, source, .. }, gpus) =
            self.planner.choose(&self.platform, routine, precision, Dimensions::square(n));
        let Settings { policy, trace: path, .. } = &self.planner.settings;
        let policy = policy_named(&plan.policy, policy.as_ref());
        let policy =
            policy.map_err(|error| Error::Setting { name: "policy", cause: error.to_string() })?;
        let simulated = SimulatedPlan {
            platform: &self.platform,
            tile_size: plan.tile_size,
            batch: plan.batch,
            blocking: plan.blocking,
            cores: plan.cores,
            gpus: &gpus?,
            policy,
        };
        let (call, mut trace) = (Call::square(routine, precision, n), Trace::default());
        let mut simulation =
            call.simulate(&simulated, call.setting(), path.as_ref().map(|_| &mut trace))?;
        if n <= plan.tile_size && source != Source::Override && plan.gpus.is_empty() {
            // The call skips the runtime.
            simulation.time = simulation.bound();
        }
        path.iter().try_for_each(|path| crate::trace::write(&trace, path)).map(|()| simulation)
    }

    /// How a matrix of order `n` would be distributed over all the nodes of a cluster, and why.
    pub fn distribution(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
    ) -> (Distribution, Source) {
        let nodes = self.platform.cluster.map_or(1, |cluster| cluster.nodes);
        self.planner.distribution((routine, precision, n), nodes)
    }

    /// Simulates a call on the cores of a cluster, with a rank on each node of the grid.
    ///
    /// # Errors
    /// If the platform has fewer nodes, or the call has more than 320 tiles a side.
    pub fn simulate_cluster(
        &self,
        routine: Routine,
        precision: Precision,
        n: usize,
        distribution: Distribution,
    ) -> Result<ClusterSimulation, Error> {
        let call = Call::square(routine, precision, n);
        call.simulate_cluster((&self.platform, self.planner.cores), distribution)
    }
}

impl GpuInventory for PlatformModel {
    fn working(
        &self,
        named: Option<&[usize]>,
        _: &mut Vec<String>,
    ) -> Result<Vec<GpuId<'_>>, Error> {
        for &number in named.into_iter().flatten() {
            self.gpu(number).map_err(|cause| Error::Setting { name: "gpus", cause })?;
        }
        let gpus = self.gpus.iter().map(|gpu| (gpu.model.as_str(), gpu.number));
        Ok(gpus.filter(|gpu| named.is_none_or(|numbers| numbers.contains(&gpu.1))).collect())
    }

    fn are_slow_to_start(&self) -> Option<bool> {
        None
    }
}
