//! Calibration: the kernels of one routine, timed inside real factorisations.
//!
//! So every core is busy, and the caches hold what they would. That depends on the matrix's order,
//! so there are runs at several.

mod gpus;
mod overheads;
mod tally;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tilework_models::Plan;
use tilework_models::platform::{PlatformModel, Specification};
use tilework_runtime::Trace;

use self::overheads::Gaps;
use self::tally::Tally;
use crate::clock::{Activity, Clock, Step};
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
    clock: &'a Clock<'a>,
    workload: Box<dyn Workload>,
    gaps: Gaps,
}

/// The runs at one order.
struct Level {
    order: usize,
    tally: Tally,
    /// The seconds of its last round.
    cost: f64,
}

/// Times a search's routine for about `seconds`, and completes `machine` with that.
pub(crate) fn calibrate(
    host: &Host,
    search: &Search,
    mut machine: Specification,
    clock: &Clock<'_>,
    seconds: f64,
) -> Result<PlatformModel, Stop> {
    let (workload, end) =
        (<dyn Workload>::new(search.routine, search.precision)?, clock.spent() + seconds);
    let mut calibration = Calibration { host, search, clock, workload, gaps: Gaps::default() };
    if !search.space.gpus.is_empty() {
        machine.gpu_models = calibration.gpu_models(seconds / 2.0)?;
    }
    for Level { order, tally, .. } in calibration.levels(end - clock.spent())? {
        machine.timings.0.extend(tally.curves(search.routine, search.precision, Some(order)));
    }
    machine.overheads = calibration.gaps.overheads();
    Ok(machine.try_into().map_err(|cause| TuneError::Calibration { cause })?)
}

impl Calibration<'_> {
    fn levels(&mut self, seconds: f64) -> Result<Vec<Level>, Stop> {
        let (start, largest) =
            (self.clock.spent(), self.search.grid.sizes.last().copied().unwrap_or(0));
        // The first call starts the workers.
        self.run(FIRST_ORDER, &self.search.space.on(&[], self.search.grid.calibrated[0]))?;
        let (mut levels, mut order) = (Vec::<Level>::new(), FIRST_ORDER);
        loop {
            let mut level = Level { order, tally: Tally::default(), cost: 0.0 };
            let per_cube = self.round(&mut level)? / (order as f64).powi(3);
            levels.push(level);
            let room = seconds / ROUNDS - (self.clock.spent() - start);
            let fitting = (room / per_cube / self.search.grid.calibrated.len() as f64)
                .max(0.0)
                .cbrt() as usize;
            // Columns collide in the cache if the order is a multiple of a large power of two.
            let next = fitting.min(4 * order).min(largest) / 20 * 20 + 10;
            if 2 * next < 3 * order {
                break;
            }
            order = next;
        }
        for _ in 1..MOST_ROUNDS {
            for level in &mut levels {
                if self.clock.spent() - start + level.cost <= seconds {
                    self.round(level)?;
                }
            }
        }
        Ok(levels)
    }

    /// Runs each tile size that suits the order, and gives the least cost of one.
    fn round(&mut self, level: &mut Level) -> Result<f64, Stop> {
        let (start, order, space) = (self.clock.spent(), level.order, &self.search.space);
        if order == FIRST_ORDER {
            for n in WHOLE {
                let plan = space.on(&[], n);
                self.run(n, &plan)?;
                level.tally.add(n, self.run(n, &plan)?.tasks());
            }
            let empty = self.empty_call(&space.on(&[], 1))?;
            self.gaps.flow.push(empty);
        }
        let sizes = &self.search.grid.calibrated;
        let finest = (order / (48 + space.cores / 2)).min(sizes[sizes.len() - 1]);
        let (mut least, mut is_first) = (f64::INFINITY, true);
        for &nb in sizes.iter().filter(|&&nb| finest <= nb && 3 * nb <= order) {
            // A small matrix is timed warm, as a program would find it.
            if std::mem::take(&mut is_first) && order <= 5 * FIRST_ORDER {
                self.run(order, &space.on(&[], nb))?;
            }
            let before = self.clock.spent();
            let trace = self.run(order, &space.on(&[], nb))?;
            least = least.min(self.clock.spent() - before);
            level.tally.add(nb, trace.tasks());
            self.gaps.add(&trace);
        }
        level.cost = self.clock.spent() - start;
        Ok(least)
    }

    fn run(&mut self, n: usize, plan: &Plan) -> Result<Trace, Stop> {
        self.clock.announce(Step {
            activity: Activity::Calibrating,
            n,
            nb: plan.tile_size,
            taken: 0,
        })?;
        let (start, trace) = (Instant::now(), Arc::new(Mutex::new(Trace::default())));
        let kept = Arc::clone(&trace);
        let engine = self.host.engine(plan)?.recording(Arc::new(move |trace| {
            kept.lock().unwrap_or_else(PoisonError::into_inner).clone_from(trace);
            Ok(())
        }));
        self.workload.time(n, &engine)?;
        self.clock.charge(start.elapsed().as_secs_f64());
        Ok(std::mem::take(&mut trace.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// The seconds of a flow whose one task has nothing to do.
    fn empty_call(&mut self, plan: &Plan) -> Result<f64, TuneError> {
        let engine = self.host.engine(plan)?.always_tiled();
        self.workload.time(1, &engine).and_then(|_| self.workload.time(1, &engine))
    }
}
