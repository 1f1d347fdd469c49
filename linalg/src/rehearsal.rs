//! A factorisation's tasks without its matrix, for the simulator and for policies that look ahead.

use tilework_dense::{Triangle, c32, c64};
use tilework_kernels_cpu::KernelChoice;
use tilework_models::platform::{PlatformModel, Setting};
use tilework_models::{Precision, Routine};
use tilework_runtime::{Flow, PolicyChoice, Simulation, Simulator, Trace};

use crate::tiles::{Graph, Owners, Tiling};
use crate::{Element, Error, qr, tasks};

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
pub struct Staging<'a> {
    /// The machine.
    pub platform: &'a PlatformModel,
    /// The order of a tile.
    pub tile_size: usize,
    /// How many trailing updates are one task.
    pub batch: usize,
    /// The cores that compute.
    pub cores: usize,
    /// The GPUs, by their numbers on the platform.
    pub gpus: &'a [usize],
    /// The scheduling policy.
    pub policy: PolicyChoice,
}

impl Call {
    /// A finer tiling is hundreds of millions of tasks.
    pub const MAX_TILES_A_SIDE: usize = 1024;

    /// The call on a matrix of order `n`.
    pub fn square(routine: Routine, precision: Precision, n: usize) -> Self {
        Self { routine, precision, shape: [n, n] }
    }

    /// Which of a kernel's times apply to its tasks.
    pub fn setting(self) -> Setting {
        Setting {
            routine: self.routine,
            order: Routine::square_order(self.shape[0], self.shape[1]),
        }
    }

    /// Simulates the call, with the kernels' times of `setting`.
    pub fn simulate(
        self,
        staging: &Staging<'_>,
        setting: Setting,
        trace: Option<&mut Trace>,
    ) -> Result<Simulation, Error> {
        let &Staging { platform, tile_size, batch, cores, gpus, ref policy } = staging;
        let (n, most) = (self.shape[0].max(self.shape[1]), Self::MAX_TILES_A_SIDE);
        if tile_size == 0 || n.div_ceil(tile_size) > most {
            let cause = format!("{tile_size} cuts n = {n} into more than {most} tiles a side");
            return Err(Error::Setting { name: "tile size", cause });
        }
        let simulator = Simulator::new(platform).cores(cores).gpus(gpus, tasks::is_critical);
        let simulator = simulator.policy(policy.clone()).setting(setting);
        let simulator = if let Some(trace) = trace { simulator.trace(trace) } else { simulator };
        let tiling = Tiling { tile_size, batch, offloads: !gpus.is_empty() };
        Ok(simulator.run(|flow| self.rehearse(flow, tiling))?)
    }

    /// Submits the tasks, in their real order, to a flow that runs none of them.
    pub(crate) fn rehearse<'f>(self, flow: &'f Flow<'f, '_>, tiling: Tiling) {
        self.submit(
            &Graph::new(flow, tiling, KernelChoice::best(), Default::default()).without_entries(),
        );
    }

    /// The same to a graph without entries.
    pub(crate) fn submit(self, graph: &Graph<'_, '_>) {
        // A matrix of too many tiles has no tasks, and its real call says why.
        _ = match self.precision {
            Precision::F32 => self.submit_in::<f32>(graph),
            Precision::C32 => self.submit_in::<c32>(graph),
            Precision::C64 => self.submit_in::<c64>(graph),
            _ => self.submit_in::<f64>(graph),
        };
    }

    fn submit_in<T: Element>(self, graph: &Graph<'_, '_>) -> Result<(), Error> {
        let a = graph.blank::<T>(
            self.shape,
            (self.routine == Routine::Cholesky).then_some(Triangle::Lower),
            Owners::Grid,
        )?;
        match self.routine {
            Routine::Cholesky => (T::routines().cholesky)(graph, &a),
            Routine::Lu => (T::routines().lu)(graph, &a)
                .into_iter()
                .for_each(|swaps| graph.submit(tasks::pivots(swaps, &mut []))),
            _ => (T::routines().qr)(
                graph,
                &a,
                &graph.blank(qr::t_shape(self.shape, a.start(1)), None, Owners::Diagonal)?,
            ),
        }
        Ok(())
    }
}
