//! The priority queue that several policies use.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::Ready;
use crate::sync::atomic::{AtomicBool, Ordering::Relaxed};
use crate::sync::{Event, Mutex, count, lock};

/// Gives the highest priority first and, among equals, the task submitted first.
#[derive(Default)]
pub(crate) struct PriorityQueue {
    heap: Mutex<BinaryHeap<Ranked>>,
    /// Lets idle workers look without taking the lock. The fences around sleeping order it.
    occupied: AtomicBool,
}

impl PriorityQueue {
    pub fn push(&self, task: Ready) {
        let mut heap = lock(&self.heap);
        heap.push(Ranked(task));
        self.occupied.store(true, Relaxed);
    }

    pub fn pop(&self) -> Option<Ready> {
        count(Event::Probe);
        if !self.occupied.load(Relaxed) {
            return None;
        }
        let mut heap = lock(&self.heap);
        let first = heap.pop();
        self.occupied.store(!heap.is_empty(), Relaxed);
        first.map(|ranked| ranked.0)
    }
}

struct Ranked(Ready);

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |task: &Ready| (task.priority(), Reverse(task.serial()));
        rank(&self.0).cmp(&rank(&other.0))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}
