//! Locking, spinning and time. The runtime takes its primitives from here, so that `--cfg loom` can
//! give it the model checker's.

use std::sync::PoisonError;
use std::time::{Duration, Instant};
#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread,
};

#[cfg(loom)]
pub(crate) use loom::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread,
};

/// Locks past poison: a panic cancels its flow, and what outlives a flow is valid at every step.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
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
