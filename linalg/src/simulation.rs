//! A routine's tasks without its matrix, for the simulator and for policies that look ahead.

use std::time::Duration;

use tilework_dense::{c32, c64};
use tilework_models::platform::{PlatformModel, Setting};
use tilework_models::{Blocking, Distribution, Precision, Routine, square_order};
use tilework_runtime::distributed::Layout;
use tilework_runtime::{
    Placement, PolicyChoice, Simulation, Simulator, Task, Trace, Waited, append_trace,
};

use crate::factors::TiledFactor;
use crate::tiles::{Graph, Owners, Terms};
use crate::{Description, Element, Error, Form};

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
        self.run(plan, (setting, None), trace).map(total)
    }

    /// The same for each of its stages, which run one after the other.
    pub fn simulate_stages(
        self,
        plan: &SimulatedPlan<'_>,
    ) -> Result<Vec<(&'static str, Simulation)>, Error> {
        self.run(plan, (self.setting(), None), None)
    }

    /// Simulates it where kernels take the times of `actual`, and not those that the plan expects.
    pub fn simulate_on(
        self,
        actual: &PlatformModel,
        plan: &SimulatedPlan<'_>,
    ) -> Result<Simulation, Error> {
        self.run(plan, (self.setting(), Some(actual)), None).map(total)
    }

    /// Runs a factorisation on the real executor, with kernels that only wait for their modelled times.
    pub fn run_waiting(self, plan: &SimulatedPlan<'_>) -> Result<Waited, Error> {
        let &SimulatedPlan { platform, tile_size, batch, blocking, cores, ref policy, .. } = plan;
        self.tiles(tile_size, Self::MAX_TILES_A_SIDE)?;
        let simulator = Simulator::new(platform).setting(self.setting()).cores(cores);
        let stage = self.stages(tile_size, cores).swap_remove(0);
        let submit = |placement: Placement<'_, 'static>| stage.submit(placement, batch, blocking);
        Ok(simulator.policy(policy.clone()).run_waiting(&submit)?)
    }

    fn run(
        self,
        plan: &SimulatedPlan<'_>,
        (setting, actual): (Setting, Option<&PlatformModel>),
        mut trace: Option<&mut Trace>,
    ) -> Result<Vec<(&'static str, Simulation)>, Error> {
        let &SimulatedPlan { platform, tile_size, batch, blocking, cores, gpus, ref policy } = plan;
        self.tiles(tile_size, Self::MAX_TILES_A_SIDE)?;
        trace.iter_mut().for_each(|trace| **trace = Trace::default());
        let simulate = |stage: Stage| {
            let mut own = Trace::default();
            let simulator = Simulator::new(platform)
                .setting(setting)
                .cores(cores)
                .gpus(gpus)
                .policy(policy.clone());
            let simulator =
                if let Some(actual) = actual { simulator.actual(actual) } else { simulator };
            let simulator = if trace.is_some() { simulator.trace(&mut own) } else { simulator };
            let found = simulator.run(&|placement| stage.submit(placement, batch, blocking))?;
            trace.iter_mut().for_each(|trace| append_trace(trace, &own));
            Ok((stage.name, found))
        };
        self.stages(tile_size, cores).into_iter().map(simulate).collect()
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
        let stage = self.stages(tile_size, cores).swap_remove(0);
        let found = simulator.run(&|placement| stage.submit(placement, 1, Blocking::default()))?;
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

    fn stages(self, tile_size: usize, cores: usize) -> Vec<Stage> {
        let (description, workers) = (Description::of(self.routine), cores.max(1));
        match self.precision {
            Precision::F32 => description.stages::<f32>(self.shape, tile_size, workers),
            Precision::C32 => description.stages::<c32>(self.shape, tile_size, workers),
            Precision::C64 => description.stages::<c64>(self.shape, tile_size, workers),
            _ => description.stages::<f64>(self.shape, tile_size, workers),
        }
    }
}

fn total(stages: Vec<(&'static str, Simulation)>) -> Simulation {
    let add = |mut all: Simulation, next: Simulation| {
        all.time += next.time;
        all.critical_path += next.critical_path;
        all.divided_work += next.divided_work;
        all.tasks_on_cores += next.tasks_on_cores;
        all.tasks_on_gpus += next.tasks_on_gpus;
        all.bytes_copied += next.bytes_copied;
        for (kernels, more) in
            [(&mut all.estimated, next.estimated), (&mut all.extrapolated, next.extrapolated)]
        {
            kernels.extend(more);
            kernels.sort_unstable();
            kernels.dedup();
        }
        all.extrapolated.retain(|kernel| !all.estimated.contains(kernel));
        all
    };
    stages.into_iter().map(|stage| stage.1).reduce(add).expect("a call has a stage")
}

type Submit = dyn for<'f> Fn(&Graph<'f, 'static>) -> Result<(), Error>;

/// One of the graphs of a call, without its matrices.
pub(crate) struct Stage {
    name: &'static str,
    tile_size: usize,
    submit: Box<Submit>,
}

impl Stage {
    pub fn new(
        name: &'static str,
        tile_size: usize,
        submit: impl for<'f> Fn(&Graph<'f, 'static>) -> Result<(), Error> + 'static,
    ) -> Self {
        Self { name, tile_size, submit: Box::new(submit) }
    }

    /// All of a factorisation.
    pub fn factorisation<T: Element>(
        form: &'static Form,
        shape: [usize; 2],
        tile_size: usize,
    ) -> Self {
        Self::new(form.routine.name(), tile_size, move |flow| {
            let a = flow.blank::<T>(shape, form.terms())?;
            let terms = Terms { owners: Owners::Diagonal, ..Terms::default() };
            let blocks = form.block_shape::<T>(shape, Some(tile_size));
            let blocks = blocks.map(|shape| flow.blank(shape, terms)).transpose()?;
            for swaps in TiledFactor::submit(flow, form, &a, blocks)?.swaps {
                flow.submit(Task::new("pivots", swaps.data.read(), |_| ()));
            }
            Ok(())
        })
    }

    /// Submits the tasks, in their real order, to a flow that runs none.
    pub fn submit(&self, placement: Placement<'_, 'static>, batch: usize, blocking: Blocking) {
        // A matrix of too many tiles has no tasks, and its real call says why.
        _ = (self.submit)(&Graph::dry(placement, self.tile_size, batch, blocking));
    }
}
