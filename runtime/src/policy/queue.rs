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
        self.push_then(task, || ());
    }

    pub fn pop(&self) -> Option<Ready> {
        self.pop_then(|| ())
    }

    /// Calls `if_first` under the lock, if the queue was empty.
    #[inline]
    pub fn push_then(&self, task: Ready, if_first: impl FnOnce()) {
        let mut heap = lock(&self.heap);
        heap.push(Ranked(task));
        if heap.len() == 1 {
            self.occupied.store(true, Relaxed);
            if_first();
        }
    }

    /// Calls `if_last` likewise, if that leaves it empty.
    #[inline]
    pub fn pop_then(&self, if_last: impl FnOnce()) -> Option<Ready> {
        count(Event::Probe);
        if !self.occupied.load(Relaxed) {
            return None;
        }
        let mut heap = lock(&self.heap);
        let first = heap.pop()?;
        if heap.is_empty() {
            self.occupied.store(false, Relaxed);
            if_last();
        }
        Some(first.0)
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
