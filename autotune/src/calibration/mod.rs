//! Calibration: the kernels of each routine, timed inside real factorisations.
//!
//! So every core is busy, and the caches hold what they would. That depends on the matrix's order,
//! so there are runs at several.

mod gpus;
mod help;
mod kernel_times;
mod memory;
mod overheads;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tilework_linalg::{Description, Engine};
use tilework_models::platform::{GpuModel, PlatformModel, Specification};
use tilework_models::{Dimensions, Plan};
use tilework_runtime::Trace;

use self::kernel_times::KernelTimes;
use self::overheads::OverheadSamples;
use crate::budget::{Activity, Budget, Step};
use crate::measure::{Host, Workload};
use crate::search::Search;
use crate::{Stop, TuneError};

/// The first order, whose matrix fits in a core's cache. Each later one is at most four times the
/// last, and at least half as large again.
const FIRST_ORDER: usize = 250;
/// Matrices that are timed as one tile.
const WHOLE: [usize; 6] = [8, 20, 45, 90, 180, FIRST_ORDER];
/// The panels of a matrix of this order are timed apart, since idle cores share far more of them than of
/// any that a whole run has time for.
const TALL: usize = 20_000;
const TALL_PANELS: [[usize; 2]; 3] = [[TALL, 96], [TALL, 240], [TALL / 4, 240]];
/// That is done in a calibration of so many seconds, for sizes that reach this order.
const LEAST_FOR_TALL: (f64, usize) = (1.5, 4000);
/// The runs of one round should leave time for this many.
const ROUNDS: f64 = 3.3;
const MOST_ROUNDS: usize = 7;
/// A calibration of fewer seconds spends them all on the kernels.
const LEAST_FOR_MEMORY: f64 = 2.0;

struct Calibration<'a> {
    host: &'a Host,
    search: &'a Search,
    budget: &'a Budget<'a>,
    /// The seconds that it may still spend.
    left: f64,
    /// Dropped between turns, so that only one routine's matrix is held.
    workload: Option<Box<dyn Workload>>,
    levels: Vec<Level>,
    gpu_models: Vec<GpuModel>,
    overheads: OverheadSamples,
}

/// The runs at one order.
struct Level {
    order: usize,
    times: KernelTimes,
    /// The seconds of its last round.
    cost: f64,
}

/// Times each search's routine for about so many seconds, and adds to `models` a copy of `machine` with
/// its kernels. The routines take turns, since a machine's speed has states that last for seconds.
///
/// A routine that is begun has a model however slow the machine becomes: the first order takes
/// milliseconds and is always finished, and the end of the budget drops only an unfinished order.
pub(crate) fn calibrate(
    host: &Host,
    searches: &[(&Search, f64)],
    (mut machine, models): (Specification, &mut Vec<PlatformModel>),
    budget: &Budget<'_>,
) -> Result<(), Stop> {
    if machine.memory.is_none() && searches.iter().map(|it| it.1).sum::<f64>() >= LEAST_FOR_MEMORY {
        let start = Instant::now();
        machine.memory = memory::measure(&host.runtime);
        budget.charge(start.elapsed().as_secs_f64());
    }
    let mut all = Vec::new();
    let begun = searches.iter().try_for_each(|&(search, seconds)| {
        let mut calibration = Calibration::new(host, search, budget, seconds);
        calibration.turn(Calibration::begin).map(|()| all.push(calibration))
    });
    let outcome = (1..MOST_ROUNDS).fold(begun, |so_far, _| {
        so_far.and_then(|()| all.iter_mut().try_for_each(|it| it.turn(Calibration::repeat)))
    });
    for calibration in all {
        models.push(calibration.model(machine.clone())?);
    }
    outcome
}

impl<'a> Calibration<'a> {
    fn new(host: &'a Host, search: &'a Search, budget: &'a Budget<'a>, left: f64) -> Self {
        let (levels, gpu_models, overheads) = Default::default();
        Self { host, search, budget, left, workload: None, levels, gpu_models, overheads }
    }

    fn turn(&mut self, work: fn(&mut Self, f64) -> Result<(), Stop>) -> Result<(), Stop> {
        let end = self.budget.spent() + self.left;
        let outcome = work(self, end);
        (self.left, self.workload) = (end - self.budget.spent(), None);
        outcome
    }

    /// Makes the first round, in which it finds the orders that it has time for.
    fn begin(&mut self, end: f64) -> Result<(), Stop> {
        self.budget.announce(self.step(FIRST_ORDER, 0))?;
        if !self.search.space.gpus.is_empty() {
            self.gpu_models = self.gpu_models(self.left / 2.0)?;
        }
        let (start, grid) = (self.budget.spent(), &self.search.grid);
        // The first call starts the workers.
        self.run(FIRST_ORDER, &self.search.space.on(&[], grid.calibrated[0]))?;
        let is_wanted = self.left >= LEAST_FOR_TALL.0 && grid.largest_size() >= LEAST_FOR_TALL.1;
        if is_wanted && Description::of(self.search.routine).has_tall_panels() {
            let mut level = Level { order: TALL, times: KernelTimes::default(), cost: 0.0 };
            self.round(&mut level)?;
            self.levels.push(level);
        }
        let mut order = FIRST_ORDER;
        loop {
            let mut level = Level { order, times: KernelTimes::default(), cost: 0.0 };
            let Some(least) = self.round(&mut level)? else { return Ok(()) };
            let per_cube = least / (order as f64).powi(3);
            self.levels.push(level);
            let room = (end - start) / ROUNDS - (self.budget.spent() - start);
            let fitting = (room / per_cube / grid.calibrated.len() as f64).max(0.0).cbrt() as usize;
            // Columns collide in the cache if the order is a multiple of a large power of two.
            let next = fitting.min(4 * order).min(grid.largest_size()) / 20 * 20 + 10;
            if 2 * next < 3 * order {
                return Ok(());
            }
            order = next;
        }
    }

    /// Makes another round at each order for which there is still time.
    fn repeat(&mut self, end: f64) -> Result<(), Stop> {
        let mut levels = std::mem::take(&mut self.levels);
        let outcome = levels.iter_mut().try_for_each(|level| {
            let fits = self.budget.spent() + level.cost <= end;
            if fits { self.round(level).map(drop) } else { Ok(()) }
        });
        self.levels = levels;
        outcome
    }

    fn model(self, mut machine: Specification) -> Result<PlatformModel, TuneError> {
        for Level { order, times, .. } in self.levels {
            machine.timings.0.extend(times.curves(self.search, Some(order)));
        }
        if !self.gpu_models.is_empty() {
            machine.gpu_models = self.gpu_models;
        }
        machine.overheads = self.overheads.medians();
        machine.validated().map_err(|cause| TuneError::Calibration { cause })
    }

    fn step(&self, n: usize, nb: usize) -> Step {
        Step { subject: Some(self.search.subject()), ..Step::new(Activity::Calibrating, n, nb) }
    }

    fn time(&mut self, shape: [usize; 2], engine: &Engine) -> Result<f64, TuneError> {
        let (routine, precision) = self.search.subject();
        let workload =
            self.workload.take().map_or_else(|| <dyn Workload>::new(routine, precision), Ok)?;
        self.workload.insert(workload).time(Dimensions::of(shape), engine)
    }

    /// Runs each tile size that suits the order, and gives the least cost of one, or none if the
    /// budget ends first.
    fn round(&mut self, level: &mut Level) -> Result<Option<f64>, Stop> {
        let (start, order, space) = (self.budget.spent(), level.order, &self.search.space);
        if order == TALL {
            for shape @ [_, nb] in TALL_PANELS {
                let trace = self.run_on(shape, &space.on(&[], nb))?;
                level.times.add(nb, trace.tasks());
                level.times.add_help(&trace, space.cores);
            }
            level.cost = self.budget.spent() - start;
            return Ok(None);
        } else if order == FIRST_ORDER {
            for n in WHOLE {
                let plan = space.on(&[], n);
                self.run(n, &plan)?;
                level.times.add(n, self.run(n, &plan)?.tasks());
            }
            let empty = self.empty_call(&space.on(&[], 1))?;
            self.overheads.flow.push(empty);
        }
        let sizes = &self.search.grid.calibrated;
        let finest = (order / (48 + space.cores / 2)).min(sizes[sizes.len() - 1]);
        let (mut least, mut is_first) = (f64::INFINITY, true);
        for &nb in sizes.iter().filter(|&&nb| finest <= nb && 3 * nb <= order) {
            if order > FIRST_ORDER && self.budget.left() <= 0.0 {
                return Ok(None);
            }
            // A small matrix is timed warm, as a program would find it.
            if std::mem::take(&mut is_first) && order <= 5 * FIRST_ORDER {
                self.run(order, &space.on(&[], nb))?;
            }
            let before = self.budget.spent();
            let trace = self.run(order, &space.on(&[], nb))?;
            least = least.min(self.budget.spent() - before);
            level.times.add(nb, trace.tasks());
            level.times.add_help(&trace, space.cores);
            self.overheads.add(&trace);
        }
        level.cost = self.budget.spent() - start;
        Ok(Some(least))
    }

    fn run(&mut self, n: usize, plan: &Plan) -> Result<Trace, Stop> {
        self.run_on([n; 2], plan)
    }

    fn run_on(&mut self, shape @ [n, _]: [usize; 2], plan: &Plan) -> Result<Trace, Stop> {
        self.budget.report(self.step(n, plan.tile_size))?;
        let (start, trace) = (Instant::now(), Arc::new(Mutex::new(Trace::default())));
        let kept = Arc::clone(&trace);
        let keep = move |trace: &Trace| {
            kept.lock().unwrap_or_else(PoisonError::into_inner).clone_from(trace);
            Ok(())
        };
        let engine = self.host.engine_with(plan, |it| {
            it.recorder = Some(Arc::new(keep));
            // A routine may skip the runtime beyond one tile, which would leave no kernel to time.
            it.always_tiled = n > plan.tile_size;
        })?;
        self.time(shape, &engine)?;
        self.budget.charge(start.elapsed().as_secs_f64());
        Ok(std::mem::take(&mut trace.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// The seconds of a flow whose one task has nothing to do.
    fn empty_call(&mut self, plan: &Plan) -> Result<f64, TuneError> {
        let engine = self.host.engine_with(plan, |it| it.always_tiled = true)?;
        self.time([1; 2], &engine).and_then(|_| self.time([1; 2], &engine))
    }
}
