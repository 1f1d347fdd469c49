//! A run's clock: the budgets of its stages, its progress, and the load on the machine meanwhile.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tilework_models::{Precision, Routine};

use super::Progress;
use crate::budget::{Budget, Step};
use crate::confirm::evidence::States;
use crate::measure::Testbed;

/// The rest of a budget is for starting, saving, and a last sample that is slower than expected.
const SPENDABLE: f64 = 0.95;
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(super) struct Run<'a> {
    watch: RefCell<&'a mut dyn FnMut(Progress) -> ControlFlow<()>>,
    /// The machine whose load matters, if anything runs on this one.
    testbed: Option<&'a dyn Testbed>,
    seconds: f64,
    spent: Cell<f64>,
    done: Cell<f64>,
    start: Instant,
    /// Whether the machine was busy at each look, and the time of the last.
    looks: RefCell<Vec<bool>>,
    last_look: Cell<Option<Instant>>,
    /// Its pace at each look that found it idle.
    paces: RefCell<Vec<f64>>,
}

impl<'a> Run<'a> {
    pub fn new(
        time: Option<Duration>,
        testbed: Option<&'a dyn Testbed>,
        watch: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Self {
        Self {
            watch: RefCell::new(watch),
            testbed,
            seconds: time.map_or(f64::INFINITY, |time| SPENDABLE * time.as_secs_f64()),
            spent: Cell::new(0.0),
            done: Cell::new(0.0),
            start: Instant::now(),
            looks: RefCell::default(),
            last_look: Cell::new(None),
            paces: RefCell::default(),
        }
    }

    pub fn left(&self) -> f64 {
        self.seconds - self.spent.get()
    }

    /// Gives `work` a budget of `seconds`, and tells whether the machine was busy meanwhile. `done`
    /// is the part of the run that is behind a step, however little time that has taken.
    pub fn stage<R>(
        &self,
        seconds: f64,
        (routine, precision): (Routine, Precision),
        done: impl Fn(Step) -> f64,
        work: impl FnOnce(&Budget<'_>) -> R,
    ) -> (R, bool) {
        let first_look = self.looks.borrow().len().saturating_sub(1);
        let report = |step @ Step { activity, n, nb, .. }: Step, own: f64| {
            let part = done(step).max((self.spent.get() + own) / self.seconds);
            self.done.set(self.done.get().max(part).min(1.0));
            let (routine, precision) = step.subject.unwrap_or((routine, precision));
            let (is_busy, done) = (self.look(), self.done.get());
            self.watch.borrow_mut()(Progress {
                activity,
                is_busy,
                routine,
                precision,
                n,
                tile_size: nb,
                done,
            })
        };
        let budget = Budget::new(seconds, &report);
        let result = work(&budget);
        // On this machine, the looks and all else that no one has charged for take time too.
        let elapsed = self.testbed.map_or(0.0, |_| self.start.elapsed().as_secs_f64());
        self.spent.set(elapsed.max(self.spent.get() + budget.spent()));
        (result, is_often(&self.looks.borrow()[first_look..]))
    }

    /// What has been seen of this machine so far.
    pub fn states(&self) -> States {
        let seconds = self.testbed.map_or(0.0, |_| self.spent.get());
        States { seconds, paces: self.paces.borrow().clone() }
    }

    /// Whether the machine was busy for a good part of the run.
    pub fn was_busy(&self) -> bool {
        is_often(&self.looks.borrow())
    }

    /// Looks at the load if that is due, and tells whether the last two looks found it busy.
    fn look(&self) -> bool {
        let is_due = self.last_look.get().is_none_or(|last| last.elapsed() >= BETWEEN_LOOKS);
        if let Some(testbed) = self.testbed.filter(|_| is_due) {
            let (is_busy, _) = testbed.load();
            self.looks.borrow_mut().push(is_busy);
            let pace = testbed.pace().ok().filter(|_| !is_busy);
            self.paces.borrow_mut().extend(pace.map(|pace| pace.seconds));
            self.last_look.set(Some(Instant::now()));
        }
        self.looks.borrow().ends_with(&[true; 2])
    }
}

fn is_often(looks: &[bool]) -> bool {
    let busy = looks.iter().filter(|&&is_busy| is_busy).count();
    3 * busy > looks.len() && (busy > 1 || looks.len() == 1)
}
