//! The search for the processor's parameters, which all routines of a precision share.

use tilework_models::record::Job;
use tilework_models::{Blocking, Dimensions, Plan, Routine, flop_weight};

use super::{Race, with_each};
use crate::Stop;
use crate::budget::{Activity, Budget};
use crate::measure::{Testbed, Work};
use crate::search::Search;

/// Products that fill a core's cache: an update of many tiles, and one of few rows, as in a panel.
const LARGE_PRODUCT: [usize; 3] = [576, 288, 384];
const FEW_ROWS: [[usize; 3]; 2] = [[144, 288, 192], [288, 288, 192]];
/// At this order a column has several updates, whose packed tiles pass between cores.
const ORDER: usize = 1300;

/// Searches kernels alone for what concerns one core, and then whole calls. What is found before
/// the budget ends is kept.
pub(crate) fn tune_blocking(
    search: &Search,
    testbed: &dyn Testbed,
    budget: &Budget<'_>,
    found: &mut Blocking,
) -> Result<(), Stop> {
    let (precision, step) = (search.precision, search.step(Activity::TuningKernels, 0, 0));
    let mut descend =
        |works: &[Work], plan: Plan, variants: &dyn Fn(&Plan) -> Vec<Plan>, part: f64| {
            let (mut race, plan) =
                (Race::new(testbed, works, budget, step)?, plan.with(|it| it.blocking = *found));
            race.descend(plan, variants, part * budget.left()).map(|best| *found = best.blocking)
        };
    // A complex product has four times the work.
    let shrunk = |size: usize| (size as f64 / flop_weight(precision).sqrt()) as usize;
    let product = |[m, n, k]: [usize; 3]| Work::Product(precision, [m, shrunk(shrunk(n)), k]);
    let alone = search.space.on(&[], ORDER).with(|plan| plan.cores = 1);

    let blocks = |plan: &Plan| {
        let depths = with_each(plan, |it| &mut it.depth, &[128, 192, 256, 384]);
        [
            depths,
            with_each(plan, |it| &mut it.cache_bytes, &[256 << 10, 512 << 10, 1 << 20, 2 << 20]),
        ]
        .concat()
    };
    descend(&[product(LARGE_PRODUCT)], alone.clone(), &blocks, 0.2)?;
    let packing = |plan: &Plan| with_each(plan, |it| &mut it.unpacked_rows, &[96, 192, 384]);
    descend(&FEW_ROWS.map(product), alone, &packing, 0.1)?;

    let size = Dimensions::square((ORDER as f64 / flop_weight(precision).cbrt()) as usize);
    let mut in_call = |routine: Routine, variants: &dyn Fn(&Plan) -> Vec<Plan>, part: f64| {
        let nb = crate::default_tile_size(routine, precision, size.rows, search.space.cores);
        let call = Work::Call(Job { routine, precision, size });
        descend(&[call], search.space.on(&[], nb), variants, part)
    };
    // Tiles that come from further away make a short sum cost three times what it does a lone product.
    in_call(Routine::Cholesky, &blocks, 0.5)?;
    let tasks = |plan: &Plan| {
        let stores = with_each(plan, |it| &mut it.streams, &[false, true]);
        [stores, with_each(plan, |it| &mut it.task_rows, &[576, 1152, 2304])].concat()
    };
    in_call(Routine::Lu, &tasks, 1.0)
}
