//! Locking, spinning and time. The runtime takes its primitives from here, so that `--cfg loom` can
//! give it the model checker's.

#[cfg(all(feature = "counts", not(loom)))]
mod counted;
mod worker_set;

use std::sync::PoisonError;
#[cfg(not(any(feature = "counts", loom)))]
pub(crate) use std::sync::atomic;
use std::time::{Duration, Instant};
#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard},
    thread,
};

#[cfg(all(feature = "counts", not(loom)))]
pub(crate) use counted::{atomic, count, take_counts};
#[cfg(loom)]
pub(crate) use loom::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread,
};

pub(crate) use worker_set::{FEW_WORKERS, Mask, WorkerSet, mask};

/// What workers have done to each other, by the feature `counts`.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    /// Locks taken.
    pub locks: u64,
    /// Looks at a queue of tasks or of forks.
    pub probes: u64,
    /// Writes to a cache line that another thread had.
    pub lines_written: u64,
    /// Reads of one that another thread had changed.
    pub lines_read: u64,
}

#[cfg_attr(not(feature = "counts"), allow(dead_code))]
pub(crate) enum Event {
    Lock,
    Probe,
    LineWritten,
    LineRead,
}

#[cfg(any(not(feature = "counts"), loom))]
#[inline(always)]
pub(crate) fn count(_: Event) {}

/// Those since the last call.
#[cfg(any(not(feature = "counts"), loom))]
pub(crate) fn take_counts() -> Option<Counts> {
    None
}

/// Locks past poison: a panic cancels its flow, and what outlives a flow is valid at every step.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    count(Event::Lock);
    #[cfg(all(feature = "counts", not(loom)))]
    counted::touch(mutex, true);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An expected time. It is capped at 30 years, so that sums of them do not overflow.
#[inline]
pub(crate) fn duration(seconds: f64) -> Duration {
    Duration::from_nanos((seconds.min(1e9) * 1e9 + 0.5) as u64)
}

/// A short wait for work, before a thread pays for sleeping and waking.
#[derive(Default)]
pub(crate) struct Spin {
    rounds: u32,
    since: Option<Instant>,
}

impl Spin {
    /// A few times what a wake-up costs.
    pub const LIMIT: Duration = Duration::from_micros(200);
    /// Rounds between two offers of the core to a thread that may be waiting for it.
    const ROUNDS_PER_YIELD: u32 = 32;

    pub fn has_started(&self) -> bool {
        self.rounds > 0
    }

    /// Waits a moment. False once it is time to sleep instead.
    pub fn wait(&mut self) -> bool {
        // A round of spinning adds no state that the model checker would not reach without it.
        if cfg!(loom) {
            return false;
        }
        self.rounds += 1;
        if !self.rounds.is_multiple_of(Self::ROUNDS_PER_YIELD) {
            (0..4).for_each(|_| std::hint::spin_loop());
            return true;
        }
        std::thread::yield_now();
        self.since.get_or_insert_with(Instant::now).elapsed() < Self::LIMIT
    }
}
