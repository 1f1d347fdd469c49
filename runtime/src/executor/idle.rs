//! The pool's threads that have nothing to do, and which of them is woken.
//!
//! An idle thread watches only its own sleep state: it spins on that for a while, and then sleeps. So a new task
//! costs one thread a wake-up, where a crowd that polled the queues would all fetch them and race for it.

use std::cell::Cell;

use crossbeam_utils::CachePadded;

use super::sleep::SleepState;
use crate::policy::{Notify, WorkerId};
use crate::sync::atomic::{Ordering, fence};
use crate::sync::{Spin, WorkerSet};

pub(super) struct Idle {
    /// By worker. The first is unused, since worker 0 is each flow's caller.
    states: Vec<CachePadded<SleepState>>,
    /// A thread that has announced its sleep is in one of these, unless a waker has just taken it out.
    spinning: WorkerSet,
    sleeping: WorkerSet,
}

impl Idle {
    pub fn new(workers: usize) -> Self {
        let states = (0..workers).map(|_| CachePadded::default()).collect();
        Self { states, spinning: WorkerSet::new(workers), sleeping: WorkerSet::new(workers) }
    }

    pub fn workers(&self) -> usize {
        self.states.len()
    }

    /// Wakes a thread for work that `by` has offered to so many `workers`, and tells whether there was one. The
    /// caller has issued a `SeqCst` fence since.
    #[inline]
    pub fn wake(&self, whom: Notify, by: WorkerId, workers: usize) -> bool {
        let nearest = match whom {
            Notify::Worker(worker) => return worker.0 < workers && self.states[worker.0].wake(),
            Notify::Near(worker) => worker,
            Notify::Any => by,
        };
        // One that spins starts at once, and costs no system call.
        [&self.spinning, &self.sleeping].into_iter().any(|set| {
            let wake =
                |worker| worker < workers && set.remove(worker) && self.states[worker].wake();
            set.find(nearest.0, None, |worker| wake(worker).then_some(())).is_some()
        })
    }

    pub fn wake_all(&self) {
        self.states.iter().for_each(|state| _ = state.wake());
    }

    /// Waits until the worker is woken, unless a last look finds work. That is given what it must call
    /// before it does any.
    pub fn rest(
        &self,
        WorkerId(worker): WorkerId,
        mut spin: Spin,
        finds_work: impl FnOnce(&dyn Fn()) -> bool,
    ) {
        let state = &self.states[worker];
        state.announce();
        self.spinning.insert(worker);
        fence(Ordering::SeqCst);
        let is_first = Cell::new(true);
        let on_task = || {
            if is_first.take() {
                self.spinning.remove(worker);
                // Whoever has woken it meanwhile may have had other work in mind.
                if !state.stay_awake() {
                    self.wake(Notify::Any, WorkerId(worker), self.workers());
                }
            }
        };
        if finds_work(&on_task) {
            return;
        }
        while state.is_announced() {
            if !spin.wait() {
                self.sleeping.insert(worker);
                self.spinning.remove(worker);
                state.sleep();
                self.sleeping.remove(worker);
            }
        }
    }
}
