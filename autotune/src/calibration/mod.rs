//! Calibration: the kernels of one routine, timed inside real factorisations.
//!
//! So every core is busy, and the caches hold what they would. That depends on the matrix's order,
//! so there are runs at several.

mod gpus;
mod kernel_times;
mod overheads;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tilework_models::platform::{PlatformModel, Specification};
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
/// The runs of one round should leave time for this many.
const ROUNDS: f64 = 3.3;
const MOST_ROUNDS: usize = 7;

struct Calibration<'a> {
    host: &'a Host,
    search: &'a Search,
    budget: &'a Budget<'a>,
    workload: Box<dyn Workload>,
    overheads: OverheadSamples,
}

/// The runs at one order.
struct Level {
    order: usize,
    times: KernelTimes,
    /// The seconds of its last round.
    cost: f64,
}

/// Times a search's routine for about `seconds`, and completes `machine` with that.
///
/// Once begun, it has a result however slow the machine becomes: the first order takes
/// milliseconds and is always finished, and the end of the budget drops only an unfinished order.
pub(crate) fn calibrate(
    host: &Host,
    search: &Search,
    mut machine: Specification,
    budget: &Budget<'_>,
    seconds: f64,
) -> Result<PlatformModel, Stop> {
    budget.announce(Step::new(Activity::Calibrating, FIRST_ORDER, 0))?;
    let workload = <dyn Workload>::new(search.routine, search.precision)?;
    let (overheads, end) = (OverheadSamples::default(), budget.spent() + seconds);
    let mut calibration = Calibration { host, search, budget, workload, overheads };
    if !search.space.gpus.is_empty() {
        machine.gpu_models = calibration.gpu_models(seconds / 2.0)?;
    }
    for Level { order, times, .. } in calibration.levels(end - budget.spent())? {
        machine.timings.0.extend(times.curves(search, Some(order)));
    }
    machine.overheads = calibration.overheads.medians();
    Ok(machine.validated().map_err(|cause| TuneError::Calibration { cause })?)
}

impl Calibration<'_> {
    fn levels(&mut self, seconds: f64) -> Result<Vec<Level>, Stop> {
        let (start, grid) = (self.budget.spent(), &self.search.grid);
        // The first call starts the workers.
        self.run(FIRST_ORDER, &self.search.space.on(&[], grid.calibrated[0]))?;
        let (mut levels, mut order) = (Vec::<Level>::new(), FIRST_ORDER);
        loop {
            let mut level = Level { order, times: KernelTimes::default(), cost: 0.0 };
            let Some(least) = self.round(&mut level)? else { break };
            let per_cube = least / (order as f64).powi(3);
            levels.push(level);
            let room = seconds / ROUNDS - (self.budget.spent() - start);
            let fitting = (room / per_cube / grid.calibrated.len() as f64).max(0.0).cbrt() as usize;
            // Columns collide in the cache if the order is a multiple of a large power of two.
            let next = fitting.min(4 * order).min(grid.largest_size()) / 20 * 20 + 10;
            if 2 * next < 3 * order {
                break;
            }
            order = next;
        }
        for _ in 1..MOST_ROUNDS {
            for level in &mut levels {
                if self.budget.spent() - start + level.cost <= seconds {
                    self.round(level)?;
                }
            }
        }
        Ok(levels)
    }

    /// Runs each tile size that suits the order, and gives the least cost of one, or none if the
    /// budget ends first.
    fn round(&mut self, level: &mut Level) -> Result<Option<f64>, Stop> {
        let (start, order, space) = (self.budget.spent(), level.order, &self.search.space);
        if order == FIRST_ORDER {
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
            self.overheads.add(&trace);
        }
        level.cost = self.budget.spent() - start;
        Ok(Some(least))
    }

    fn run(&mut self, n: usize, plan: &Plan) -> Result<Trace, Stop> {
        let step = Step::new(Activity::Calibrating, n, plan.tile_size);
        self.budget.report(step)?;
        let (start, trace) = (Instant::now(), Arc::new(Mutex::new(Trace::default())));
        let kept = Arc::clone(&trace);
        let keep = move |trace: &Trace| {
            kept.lock().unwrap_or_else(PoisonError::into_inner).clone_from(trace);
            Ok(())
        };
        let engine = self.host.engine_with(plan, |it| it.recorder = Some(Arc::new(keep)))?;
        self.workload.time(Dimensions::square(n), &engine)?;
        self.budget.charge(start.elapsed().as_secs_f64());
        Ok(std::mem::take(&mut trace.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// The seconds of a flow whose one task has nothing to do.
    fn empty_call(&mut self, plan: &Plan) -> Result<f64, TuneError> {
        let engine = self.host.engine_with(plan, |it| it.always_tiled = true)?;
        let mut time = || self.workload.time(Dimensions::square(1), &engine);
        time().and_then(|_| time())
    }
}
