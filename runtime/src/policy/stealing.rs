//! `lws` and `ws`: a priority queue per worker, and stealing when it is empty.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use crossbeam_utils::CachePadded;

use super::queue::PriorityQueue;
use super::{Notify, Platform, Policy, Ready, WorkerId};
use crate::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use crate::sync::{Mask, WorkerSet, mask};

pub(super) struct Stealing {
    queues: Vec<CachePadded<PriorityQueue>>,
    /// Those whose queues have tasks.
    occupied: WorkerSet,
    thieves: Vec<CachePadded<Thief>>,
    /// The grid of workers that tasks' homes are dealt out to.
    grid: [usize; 2],
}

/// The order in which one worker tries the others.
enum Thief {
    /// The others at each distance. They are found on the first theft, so that a flow's start does not
    /// grow with the square of the workers.
    NearestFirst(OnceLock<Vec<Mask>>),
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
            occupied: WorkerSet::of_hints(count),
            thieves: workers.map(|worker| thief(worker).into()).collect(),
        }
    }

    #[inline]
    fn take(&self, worker: usize) -> Option<Ready> {
        self.queues[worker].pop_then(|| _ = self.occupied.remove(worker))
    }

    fn steal(&self, thief: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        match &*self.thieves[thief.0] {
            Thief::NearestFirst(rings) => {
                let rings = rings.get_or_init(|| rings_around(thief, platform));
                rings
                    .iter()
                    .find_map(|ring| self.occupied.find(thief.0, Some(ring), |it| self.take(it)))
            }
            Thief::InTurn(last) => self.occupied.find(last.load(Relaxed) + 1, None, |victim| {
                self.take(victim).inspect(|_| last.store(victim, Relaxed))
            }),
        }
    }
}

fn rings_around(thief: WorkerId, platform: &dyn Platform) -> Vec<Mask> {
    let distance = |other| (other != thief.0).then(|| platform.distance(thief, WorkerId(other)));
    let distances = Vec::from_iter((0..platform.workers()).map(distance));
    let ring = |radius| mask(distances.len(), |other| distances[other] == Some(radius));
    BTreeSet::from_iter(distances.iter().copied().flatten()).into_iter().map(ring).collect()
}

impl Policy for Stealing {
    fn push(&self, task: Ready, by: WorkerId, _: &dyn Platform) -> Notify {
        let [long, short] = self.grid;
        let home = task.home().map(|[i, j]| usize::from(i) % long + usize::from(j) % short * long);
        let worker = home.unwrap_or(by.0);
        self.queues[worker].push_then(task, || self.occupied.insert(worker));
        Notify::Near(WorkerId(worker))
    }

    fn pop(&self, worker: WorkerId, platform: &dyn Platform) -> Option<Ready> {
        self.take(worker.0).or_else(|| self.steal(worker, platform))
    }
}
