//! The measuring functions: real runs, and the simulator.

mod load;
#[cfg(test)]
pub(crate) mod made_up;
mod predictor;
mod stopwatch;
mod workload;

use std::time::Duration;

use tilework_models::record::Job;
use tilework_models::{Plan, Precision};

pub(crate) use self::predictor::{Emulation, Predictor};
pub(crate) use self::stopwatch::{Host, real_cost};
pub(crate) use self::workload::Workload;
use crate::TuneError;

/// One measurement.
#[derive(Clone, Copy, Debug, Default)]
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

/// Times plans on one set of operands.
pub(crate) type Stopwatch<'a> = dyn FnMut(&Plan) -> Result<Sample, TuneError> + 'a;

/// What a stopwatch times.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Work {
    Call(Job),
    /// The kernels alone, on a product of these sizes: m, n and k.
    Product(Precision, [usize; 3]),
}

/// A machine on which plans run.
pub(crate) trait Testbed {
    /// Its operands are newly allocated.
    fn stopwatch(&self, work: Work) -> Result<Box<Stopwatch<'_>>, TuneError>;

    /// The time of a fixed, short call on all the cores, which tells the machine's states apart.
    fn pace(&self) -> Result<Sample, TuneError> {
        Ok(Sample { seconds: 1.0, ..Sample::default() })
    }

    /// Whether something else takes its cores, and the seconds spent on finding that out.
    fn load(&self) -> (bool, f64) {
        (false, 0.0)
    }

    /// Waits, and gives the seconds that took.
    fn pause(&self, time: Duration) -> f64 {
        time.as_secs_f64()
    }
}

/// The median of some times. Of two middles it is the shorter, since disturbances mostly delay.
pub(crate) fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2]
}
