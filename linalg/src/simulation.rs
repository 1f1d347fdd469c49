//! A factorisation's tasks without its matrix, for the simulator and for policies that look ahead.

use std::time::Duration;

use tilework_dense::{c32, c64};
use tilework_models::platform::{PlatformModel, Setting};
use tilework_models::{Blocking, Distribution, Precision, Routine, square_order};
use tilework_runtime::distributed::Layout;
use tilework_runtime::{PolicyChoice, Simulation, Simulator, Trace};

use crate::factors::TiledFactor;
use crate::tiles::{Graph, Owners, Terms};
use crate::{Description, Element, Error};

/// A factorisation, as far as its tasks depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// Its routine.
    pub routine: Routine,
    /// Its precision.
    pub precision: Precision,
    /// The rows and columns of its matrix.
    pub shape: [usize; 2],
}

/// A plan for a machine that is only modelled.
#[derive(Clone, Debug)]
pub struct SimulatedPlan<'a> {
    /// The machine.
    pub platform: &'a PlatformModel,
    /// The order of a tile.
    pub tile_size: usize,
    /// How many trailing updates are one task.
    pub batch: usize,
    /// How many rows an update has, among things that the models do not see.
    pub blocking: Blocking,
    /// The cores that compute.
    pub cores: usize,
    /// The GPUs, by their numbers on the platform.
    pub gpus: &'a [usize],
    /// The scheduling policy.
    pub policy: PolicyChoice,
}

/// What a simulation of a cluster found.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClusterSimulation {
    /// Until every tile is final, and with its owner.
    pub time: Duration,
    /// The tasks' time, divided among all the cores.
    pub bound: Duration,
    /// The tasks of all nodes.
    pub tasks: u64,
    /// What went over the network.
    pub bytes_sent: u64,
    /// The kernels whose times are not measurements, in alphabetical order.
    pub estimated: Vec<&'static str>,
}

impl Call {
    /// A finer tiling is hundreds of millions of tasks.
    pub const MAX_TILES_A_SIDE: usize = 1024;
    /// In a cluster each rank's replica of each tile takes memory too.
    pub const MAX_TILES_A_SIDE_ON_RANKS: usize = 320;

    /// The call on a matrix of order `n`.
    pub fn square(routine: Routine, precision: Precision, n: usize) -> Self {
        Self { routine, precision, shape: [n, n] }
    }

    /// Which of a kernel's times apply to its tasks.
    pub fn setting(self) -> Setting {
        Setting { routine: self.routine, order: square_order(self.shape) }
    }

    /// Simulates the call, with the kernels' times of `setting`.
    pub fn simulate(
        self,
        plan: &SimulatedPlan<'_>,
        setting: Setting,
        trace: Option<&mut Trace>,
    ) -> Result<Simulation, Error> {
        let simulator = Simulator::new(plan.platform).setting(setting);
        self.run(if let Some(trace) = trace { simulator.trace(trace) } else { simulator }, plan)
    }

    /// Simulates it where kernels take the times of `actual`, and not those that the plan expects.
    pub fn simulate_on(
        self,
        actual: &PlatformModel,
        plan: &SimulatedPlan<'_>,
    ) -> Result<Simulation, Error> {
        self.run(Simulator::new(plan.platform).setting(self.setting()).actual(actual), plan)
    }

    fn run(self, simulator: Simulator<'_>, plan: &SimulatedPlan<'_>) -> Result<Simulation, Error> {
        let &SimulatedPlan { tile_size, batch, blocking, cores, gpus, ref policy, .. } = plan;
        self.tiles(tile_size, Self::MAX_TILES_A_SIDE)?;
        let simulator = simulator.cores(cores).gpus(gpus).policy(policy.clone());
        Ok(simulator
            .run(&|placement| self.submit(&Graph::dry(placement, tile_size, batch, blocking)))?)
    }

    /// Simulates it on as many of the platform's nodes as the grid has, each with `cores` cores.
    pub fn simulate_cluster(
        self,
        (platform, cores): (&PlatformModel, usize),
        Distribution { grid, tile_size, .. }: Distribution,
    ) -> Result<ClusterSimulation, Error> {
        Description::of(self.routine).check_distributed()?;
        let nodes = platform.cluster.map_or(0, |cluster| cluster.nodes);
        let Some(cluster) = platform.cluster.filter(|_| (1..=nodes).contains(&grid.ranks())) else {
            let cause = format!("{grid} does not fit the platform's {nodes} nodes");
            return Err(Error::Setting { name: "grid", cause });
        };
        let layout =
            Layout { grid, tiles: self.tiles(tile_size, Self::MAX_TILES_A_SIDE_ON_RANKS)? };
        let simulator = Simulator::new(platform).cores(cores).setting(self.setting());
        let simulator = simulator.ranks(layout, cluster.network);
        let found = simulator.run(&|placement| {
            self.submit(&Graph::dry(placement, tile_size, 1, Blocking::default()))
        })?;
        Ok(ClusterSimulation {
            time: found.time,
            bound: found.divided_work,
            tasks: found.tasks_on_cores,
            bytes_sent: found.bytes_copied,
            estimated: found.estimated,
        })
    }

    /// The rows and columns of tiles, unless either are more than `most`.
    fn tiles(self, tile_size: usize, most: usize) -> Result<[usize; 2], Error> {
        let n = self.shape[0].max(self.shape[1]);
        if tile_size == 0 || n.div_ceil(tile_size) > most {
            let cause = format!("{tile_size} cuts n = {n} into more than {most} tiles a side");
            return Err(Error::Setting { name: "tile size", cause });
        }
        Ok(self.shape.map(|len| len.div_ceil(tile_size)))
    }

    /// Submits the tasks, in their real order, to a dry graph.
    pub(crate) fn submit(self, flow: &Graph<'_, '_>) {
        // A matrix of too many tiles has no tasks, and its real call says why.
        _ = match self.precision {
            Precision::F32 => self.submit_in::<f32>(flow),
            Precision::C32 => self.submit_in::<c32>(flow),
            Precision::C64 => self.submit_in::<c64>(flow),
            _ => self.submit_in::<f64>(flow),
        };
    }

    fn submit_in<T: Element>(self, flow: &Graph<'_, '_>) -> Result<(), Error> {
        let form = Description::of(self.routine).form();
        let a = flow.blank::<T>(self.shape, form.terms())?;
        let terms = Terms { owners: Owners::Diagonal, ..Terms::default() };
        let blocks = form.block_shape::<T>(self.shape, Some(flow.tile_size));
        let blocks = blocks.map(|shape| flow.blank(shape, terms)).transpose()?;
        for swaps in TiledFactor::submit(flow, form, &a, blocks)?.swaps {
            flow.submit(tilework_runtime::Task::new("pivots", swaps.data.read(), |_| ()));
        }
        Ok(())
    }
}
