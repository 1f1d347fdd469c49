//! `lws` and `ws`: a priority queue per worker, and stealing when it is empty.

use std::sync::OnceLock;

use crossbeam_utils::CachePadded;

use super::queue::PriorityQueue;
use super::{Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(super) struct Stealing {
    queues: Vec<CachePadded<PriorityQueue>>,
    thieves: Vec<CachePadded<Thief>>,
    /// The grid of workers that tasks' homes are dealt out to.
    grid: [usize; 2],
}

/// The order in which one worker tries the others.
enum Thief {
    /// Sorted on the first theft, so that a flow's start does not grow with the square of the workers.
    NearestFirst(OnceLock<Vec<usize>>),
    /// Starts after the last victim.
    InTurn(AtomicUsize),
}

impl Stealing {
    pub fn nearest_first(platform: &dyn Platform) -> Self {
        Self::new(platform, |_| Thief::NearestFirst(OnceLock::new()))
    }

    pub fn in_turn(platform: &dyn Platform) -> Self {
        Self::new(platform, |worker| Thief::InTurn(AtomicUsize::new(worker)))
    }

    fn new(platform: &dyn Platform, thief: impl Fn(usize) -> Thief) -> Self {
        let (count, workers) = (platform.workers(), 0..platform.workers());
        let short = (1..=count.isqrt()).rfind(|&side| count.is_multiple_of(side)).unwrap_or(1);
        Self {
            grid: [count / short, short],
            queues: workers.clone().map(|_| CachePadded::default()).collect(),
            thieves: workers.map(|worker| thief(worker).into()).collect(),
        }
    }

    fn steal(&self, thief: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        let count = self.queues.len();
        let after = |start: usize| (1..=count).map(move |step| (start + step) % count);
        match &*self.thieves[thief.0] {
            Thief::NearestFirst(victims) => {
                let sort = || {
                    let mut victims: Vec<usize> = after(thief.0).take(count - 1).collect();
                    victims.sort_by_key(|&victim| platform.distance(thief, WorkerId(victim)));
                    victims
                };
                victims.get_or_init(sort).iter().find_map(|&victim| self.queues[victim].pop())
            }
            Thief::InTurn(last) => after(last.load(Relaxed)).find_map(|victim| {
                self.queues[victim].pop().inspect(|_| last.store(victim, Relaxed))
            }),
        }
    }
}

impl Policy for Stealing {
    fn push(&self, task: Ready, by: WorkerId, _: &dyn Platform) -> Notify {
        let [long, short] = self.grid;
        let home = task.home().map(|[i, j]| usize::from(i) % long + usize::from(j) % short * long);
        self.queues[home.unwrap_or(by.0)].push(task);
        Notify::Any
    }

    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        self.queues[worker.0].pop().or_else(|| self.steal(worker, platform))
    }
}
