//! A search's budget, and its reports to whoever watches. Its time is the sum of its costs.

use std::cell::Cell;
use std::ops::ControlFlow;

use tilework_models::{Precision, Routine};

use crate::Stop;

/// What a tuner spends its time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Timing kernels, for the models.
    Calibrating,
    /// Simulating a plan.
    Simulating,
    /// Running a plan.
    Running,
    /// Tuning the library's own recursions and chains, which serve every routine and size.
    TuningGrains,
    /// Tuning the processor's parameters, which serve every routine.
    TuningKernels,
    /// Tuning an oblong matrix, a solve, or a call of a program's.
    TuningCases,
    /// Setting a choice against the default, afresh.
    Confirming,
}

/// The sample that is about to start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub activity: Activity,
    pub n: usize,
    pub nb: usize,
    /// How many samples this size has had.
    pub taken: usize,
    /// What it is for, if that is not what its budget is for.
    pub subject: Option<(Routine, Precision)>,
}

impl Step {
    pub fn new(activity: Activity, n: usize, nb: usize) -> Self {
        Self { activity, n, nb, taken: 0, subject: None }
    }
}

/// Is told of each sample, and of the seconds spent before it. It may end the search.
pub(crate) type Watch<'a> = dyn Fn(Step, f64) -> ControlFlow<()> + 'a;

pub(crate) struct Budget<'a> {
    watch: &'a Watch<'a>,
    seconds: f64,
    spent: Cell<f64>,
}

impl<'a> Budget<'a> {
    /// `seconds` may be infinite.
    pub fn new(seconds: f64, watch: &'a Watch<'a>) -> Self {
        Self { watch, seconds, spent: Cell::new(0.0) }
    }

    pub fn spent(&self) -> f64 {
        self.spent.get()
    }

    pub fn left(&self) -> f64 {
        self.seconds - self.spent()
    }

    pub fn charge(&self, seconds: f64) {
        self.spent.update(|spent| spent + seconds);
    }

    /// Lets a sample start, unless the watcher objects.
    pub fn report(&self, step: Step) -> Result<(), Stop> {
        if (self.watch)(step, self.spent()).is_break() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    /// Lets a sample start, unless the watcher objects or the budget is gone.
    pub fn announce(&self, step: Step) -> Result<(), Stop> {
        self.report(step)?;
        if self.left() > 0.0 { Ok(()) } else { Err(Stop::OutOfTime) }
    }
}
