//! The findings of the points that no fresh run has seen.

use std::cell::RefCell;

use tilework_models::platform::PlatformModel;
use tilework_models::tuning::{Finding, Point};
use tilework_models::{Dimensions, Plan};
use tilework_runtime::PolicyChoice;

use super::evidence::LEAST_GAIN;
use super::{Choices, points, prediction};
use crate::Stop;
use crate::budget::{Activity, Budget};
use crate::measure::Predictor;
use crate::search::Search;

/// On this machine, a prediction has to outweigh what the simulator leaves out.
const LEAST_PREDICTED_HERE: f64 = 2.0 * LEAST_GAIN;

/// Settles a table's points that have no finding yet, by simulation while the budget lasts.
pub(super) fn settle(
    Choices { search, table, is_spoilt }: &mut Choices<'_>,
    (platform, own_policy): (Option<&PlatformModel>, Option<&PolicyChoice>),
    budget: &Budget<'_>,
) -> Result<(), Stop> {
    let (models, estimated) =
        (platform.map(prediction::models).unwrap_or_default(), &RefCell::default());
    let ((routine, precision), most_tiles) =
        (search.subject(), search.most_simulated_tiles(budget.left()));
    let mut simulators = Vec::from_iter(models.iter().map(|platform| {
        Predictor { platform, routine, precision, own_policy, most_tiles, estimated }.measure()
    }));
    let least = if search.is_elsewhere { 0.0 } else { LEAST_PREDICTED_HERE };
    let (mut outcome, mut last_timed) = (Ok(()), None);
    for point in &mut table.points {
        if points::finding(point).is_none() {
            let (n, untuned) = (point.n, search.default_plan(Dimensions::square(point.n)));
            if point.simulated {
                point.plan.blocking = untuned.blocking;
            }
            let (mut rate, plans) = (None, [untuned, point.plan.clone()]);
            let speed_up = |model: usize| {
                budget.announce(search.step(Activity::Confirming, n, plans[1].tile_size))?;
                let [untuned, tuned] =
                    [simulators[model](n, &plans[0])?, simulators[model](n, &plans[1])?];
                budget.charge(untuned.cost + tuned.cost);
                rate = rate.or(Some(search.gflops(n, untuned.seconds)));
                Ok(untuned.seconds / tuned.seconds)
            };
            let joins_up =
                last_timed.is_none_or(|timed| goes_on_from(timed, search, point, &plans[0]));
            let finding = match (*is_spoilt, points::is_changed(search, point)) {
                (false, false) => Finding::Default,
                (false, true) if point.simulated && !joins_up => Finding::Default,
                (false, true) if point.simulated && !models.is_empty() && outcome.is_ok() => {
                    prediction::judge(
                        least,
                        plans.each_ref().map(|plan| plan.tile_size.min(n)),
                        speed_up,
                    )
                    .unwrap_or_else(|stop| {
                        outcome = if matches!(stop, Stop::OutOfTime) { Ok(()) } else { Err(stop) };
                        Finding::Untested
                    })
                }
                _ => Finding::Untested,
            };
            points::settle(search, point, finding, rate);
        }
        if !point.simulated && points::finding(point) != Some(Finding::Untested) {
            last_timed = Some(against_formula(search, point));
        }
    }
    outcome
}

/// The logarithm of a point's tile size over the default's.
fn against_formula(search: &Search, point: &Point) -> f64 {
    let untuned = search.default_plan(Dimensions::square(point.n));
    (point.plan.tile_size as f64 / untuned.tile_size as f64).ln()
}

/// Whether a simulated plan departs from the formula as the last `timed` one does, and hardly further.
/// On cores, a calibration's errors between tile sizes are as large as the gains that it predicts.
fn goes_on_from(timed: f64, search: &Search, point: &Point, untuned: &Plan) -> bool {
    let own = against_formula(search, point);
    let has_gpus = !point.plan.gpus.is_empty() || !untuned.gpus.is_empty();
    has_gpus || own * timed > 0.0 && own.abs() <= 1.25 * timed.abs()
}
