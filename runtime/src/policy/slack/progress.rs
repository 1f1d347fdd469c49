//! What is left of a flow, and so how long a task may take without delaying its end.

use super::costs::Cost;
use super::load::Load;
use crate::policy::WorkerId;

/// The rest of a flow takes this many times as long as its kernels alone would.
const STRETCH: f64 = 1.9;
/// The part of the path after a task that is kept in hand, for the errors of these estimates.
const MARGIN: f64 = 0.1;
/// A slow worker leaves this much ready work to the others, for each second of its task.
const SPARED: f64 = 0.18;
/// With less work than this for each second of path, the fast workers are enough.
const NARROW: f64 = 0.9;

/// Times are in seconds, and work is in those of the whole machine.
pub(super) struct Progress {
    /// The work that no worker has taken, and how much of it is ready.
    work: Load,
    ready: f64,
    /// The earliest end that the paths allow.
    end: f64,
}

impl Progress {
    pub fn new(work: Load) -> Self {
        Self { work, ready: 0.0, end: 0.0 }
    }

    pub fn pushed(&mut self, task: Cost<'_>, now: f64) {
        self.ready += task.work();
        self.end = self.end.max(now + task.urgency());
    }

    pub fn taken(&mut self, task: Cost<'_>, now: f64) {
        self.work.add(task.after, -task.work());
        self.ready -= task.work();
        self.end = self.end.max(now + task.urgency());
    }

    /// The larger of the work and the path that are left.
    pub fn left(&self, now: f64) -> f64 {
        self.work.total().max(self.end - now)
    }

    /// The time until a ready task's result is missed. No task that is more urgent, or ready,
    /// depends on it, so the machine has those to do meanwhile.
    pub fn slack(&self, task: Cost<'_>, now: f64) -> f64 {
        let after = task.after;
        let busy = self.work.ahead_of(after).max(self.end - now - after) + self.ready;
        STRETCH * busy.min(self.left(now) - after) - MARGIN * after
    }

    /// How long a worker that is slow at a task may take over it.
    pub fn allowance(&self, task: Cost<'_>, worker: WorkerId, now: f64) -> f64 {
        let time = task.on(worker);
        if self.ready < SPARED * time || self.work.total() < NARROW * (self.end - now) {
            return 0.0;
        }
        // The more of the flow's rest a task spans, the more an error in its time would cost.
        self.slack(task, now) / (1.0 + time / self.left(now))
    }
}
