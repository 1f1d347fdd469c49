//! The measuring functions: real runs, and the simulator.

mod predictor;
mod stopwatch;

use tilework_models::Plan;

pub(crate) use self::predictor::Predictor;
pub(crate) use self::stopwatch::{Host, Workload, real_cost};
use crate::TuneError;

/// One measurement.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    /// The time of one call.
    pub seconds: f64,
    /// The seconds spent on finding that out.
    pub cost: f64,
    /// The part of them that grows as n³.
    pub growing: f64,
}

/// Times a plan on a matrix of the given order.
pub(crate) type Measure<'a> = dyn FnMut(usize, &Plan) -> Result<Sample, TuneError> + 'a;

/// The median of some times. Of two middles it is the shorter, since disturbances mostly delay.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2]
}
