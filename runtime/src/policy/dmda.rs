//! `dmda` and `dmdas`: each task is bound, when it becomes ready, to the worker expected to finish
//! it first.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::{DeviceKind, Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::atomic::{AtomicU64, Ordering::Relaxed};
use crate::sync::{Mutex, lock};

pub(super) struct Dmda {
    workers: Vec<CachePadded<Backlog>>,
    order: Order,
}

#[derive(Clone, Copy, PartialEq)]
enum Order {
    Arrival,
    PriorityThenData,
}

/// What is bound to one worker. Times are in nanoseconds, and are read without the lock: two
/// pushes at once may each miss the other, which costs balance and nothing else.
#[derive(Default)]
struct Backlog {
    queue: Mutex<Queue>,
    queued_time: AtomicU64,
    busy_until: AtomicU64,
}

#[derive(Default)]
struct Queue {
    /// By priority and arrival, each task with its expected time.
    tasks: BTreeMap<(Reverse<i64>, u64), (Ready, u64)>,
    arrivals: u64,
}

impl Dmda {
    /// How many equally urgent tasks are compared for missing data, so that a pop stays quick.
    const COMPARED: usize = 64;

    pub fn unsorted(platform: &dyn Platform) -> Self {
        Self::new(platform, Order::Arrival)
    }

    pub fn sorted(platform: &dyn Platform) -> Self {
        Self::new(platform, Order::PriorityThenData)
    }

    fn new(platform: &dyn Platform, order: Order) -> Self {
        Self { workers: (0..platform.workers()).map(|_| CachePadded::default()).collect(), order }
    }

    fn take(&self, worker: WorkerId, platform: &dyn Platform) -> Option<(Ready, u64)> {
        let tasks = &mut lock(&self.workers[worker.0].queue).tasks;
        let first = *tasks.keys().next()?;
        let mut best = (u64::MAX, first);
        if self.order == Order::PriorityThenData {
            for (&key, (task, _)) in tasks.range(..=(first.0, u64::MAX)).take(Self::COMPARED) {
                best = best.min((platform.missing_bytes(task, worker), key));
                if best.0 == 0 {
                    break;
                }
            }
        }
        tasks.remove(&best.1)
    }
}

/// Wraps after centuries, harmlessly.
fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}

impl Policy for Dmda {
    fn push(&self, task: Ready, by: WorkerId, platform: &dyn Platform) -> Notify {
        let now = nanoseconds(platform.now());
        let offer = |worker: WorkerId| {
            let backlog = &self.workers[worker.0];
            let cost =
                platform.transfer_time(&task, worker) + platform.expected_time(&task, worker);
            let taken = now.saturating_add(nanoseconds(platform.backlog(worker)));
            let free = taken.max(backlog.busy_until.load(Relaxed));
            let free = free.saturating_add(backlog.queued_time.load(Relaxed));
            let free =
                free.max(now.saturating_add(nanoseconds(platform.waiting_time(&task, worker))));
            // A tie goes to the worker that has just touched the task's data.
            (free.saturating_add(nanoseconds(cost)), worker != by, worker, nanoseconds(cost))
        };
        // Copies keep a GPU's link and driver from its other tasks. So a core may not fetch a
        // task's data if that would hold a GPU up for longer than running the task there.
        let workers = (0..self.workers.len()).map(WorkerId);
        let is_core = |worker: &WorkerId| platform.kind(*worker) == DeviceKind::Cpu;
        let gpus = workers.clone().rev().take_while(|worker| !is_core(worker));
        let on_a_gpu = gpus.map(|gpu| platform.expected_time(&task, gpu)).min();
        let is_fair = |worker: &WorkerId| {
            on_a_gpu.is_none_or(|time| {
                !is_core(worker) || platform.transfer_time(&task, *worker) <= time
            })
        };
        let (.., worker, cost) =
            workers.filter(is_fair).map(offer).min().expect("a flow has a worker");
        platform.prefetch(&task, worker);

        let backlog = &self.workers[worker.0];
        backlog.queued_time.fetch_add(cost, Relaxed);
        let priority = if self.order == Order::Arrival { 0 } else { task.priority() };
        let queue = &mut *lock(&backlog.queue);
        queue.arrivals += 1;
        queue.tasks.insert((Reverse(priority), queue.arrivals), (task, cost));
        Notify::Worker(worker)
    }

    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        let backlog = &self.workers[worker.0];
        let Some((task, cost)) = self.take(worker, platform) else {
            backlog.busy_until.store(0, Relaxed);
            return None;
        };
        backlog.queued_time.fetch_sub(cost, Relaxed);
        backlog.busy_until.store(nanoseconds(platform.now()).saturating_add(cost), Relaxed);
        Some(task)
    }
}
