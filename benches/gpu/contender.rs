//! What takes part in a race, and tilework as one such.

use std::time::Instant;

use tilework::{Context, Matrix, Plan, Precision, Routine};

use crate::Result;
use crate::problem::Extra;

pub trait Contender {
    /// Factors in place, and gives the seconds from host memory to host memory.
    fn factor(&mut self, a: &mut Matrix<f64>) -> Result<(f64, Extra)>;

    /// How and where the latest call ran.
    fn details(&self) -> String;
}

pub struct Tilework<'a> {
    context: &'a Context,
    routine: Routine,
    plan: Plan,
    /// Those of the latest call: all, and those on GPUs.
    tasks: [u64; 2],
}

impl<'a> Tilework<'a> {
    pub fn new(context: &'a Context, routine: Routine, n: usize) -> Self {
        let plan = context.plan(routine, Precision::F64, n).plan;
        Self { context, routine, plan, tasks: [0; 2] }
    }

    fn tasks_so_far(&self) -> [u64; 2] {
        [self.context.runtime().tasks_run(), self.context.runtime().tasks_offloaded()]
    }

    /// The cores stand in for a GPU that does not start, and their time must not pass for its own.
    fn check_gpus(&self) -> Result {
        let planned = (!self.plan.gpus.is_empty()).then(|| &self.context.survey_gpus().gpus);
        let fault = planned.into_iter().flatten().find_map(|gpu| gpu.fault());
        fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}

impl Contender for Tilework<'_> {
    fn factor(&mut self, a: &mut Matrix<f64>) -> Result<(f64, Extra)> {
        let (before, start) = (self.tasks_so_far(), Instant::now());
        let (time, extra) = match self.routine {
            Routine::Cholesky => {
                self.context.cholesky(a).map(|_| (start.elapsed(), Extra::Cholesky))?
            }
            Routine::Lu => {
                let lu = self.context.lu(a)?;
                (start.elapsed(), Extra::Lu { permutation: lu.permutation() })
            }
            Routine::Qr => {
                self.context.qr(a).map(|qr| (start.elapsed(), Extra::Qr { tau: qr.tau() }))?
            }
            other => return Err(format!("{other} is not raced on GPUs").into()),
        };
        self.tasks = [0, 1].map(|kind| self.tasks_so_far()[kind] - before[kind]);
        self.check_gpus().map(|()| (time.as_secs_f64(), extra))
    }

    fn details(&self) -> String {
        let (Plan { tile_size: nb, cores, gpus, policy, .. }, [all, on_gpus]) =
            (&self.plan, self.tasks);
        let gpus = if gpus.is_empty() { "no GPU".to_owned() } else { gpus.join(", ") };
        format!("nb {nb}, {policy}, {cores} cores, {gpus}; {on_gpus} of {all} tasks on GPUs")
    }
}
