//! A machine for tests, whose times are a function of the call, the plan and its state.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;

use tilework_models::Plan;

use super::{Sample, Stopwatch, Testbed, Work};
use crate::TuneError;
use crate::budget::Budget;

/// It is slow for the last third of every three seconds.
pub(crate) struct MadeUp<F> {
    /// The factor by which a plan is slower, in the usual state or the slow one.
    pub slowdown: F,
    /// The width of the uniform noise in a time.
    pub noise: f64,
    /// When another process runs, in seconds.
    pub busy: std::ops::Range<f64>,
    clock: Cell<f64>,
    rng: RefCell<fastrand::Rng>,
}

impl<F: Fn(Work, &Plan, bool) -> f64> MadeUp<F> {
    pub fn new(seed: u64, noise: f64, slowdown: F) -> Self {
        let (clock, rng) = (Cell::new(0.0), RefCell::new(fastrand::Rng::with_seed(seed)));
        Self { slowdown, noise, busy: 0.0..0.0, clock, rng }
    }

    fn is_slow(&self) -> bool {
        self.clock.get() % 3.0 > 2.0
    }

    fn take(&self, seconds: f64) -> Sample {
        let noise = 1.0 + self.noise * self.rng.borrow_mut().f64();
        let seconds = seconds * noise * if self.is_slow() { 1.5 } else { 1.0 };
        self.clock.update(|now| now + seconds);
        Sample { seconds, cost: seconds, growing: seconds }
    }
}

impl<F: Fn(Work, &Plan, bool) -> f64> Testbed for MadeUp<F> {
    fn stopwatch(&self, work: Work) -> Result<Box<Stopwatch<'_>>, TuneError> {
        Ok(Box::new(move |plan| Ok(self.take(3e-3 * (self.slowdown)(work, plan, self.is_slow())))))
    }

    fn pace(&self) -> Result<Sample, TuneError> {
        Ok(self.take(1e-3))
    }

    fn load(&self) -> (bool, f64) {
        (self.busy.contains(&self.clock.get()), self.take(0.015).cost)
    }

    fn pause(&self, time: std::time::Duration) -> f64 {
        self.take(time.as_secs_f64()).cost
    }
}

pub(crate) fn unwatched(seconds: f64) -> Budget<'static> {
    Budget::new(seconds, &|_, _| ControlFlow::Continue(()))
}
