//! Whether one thread sleeps.

use std::sync::PoisonError;

use crate::interrupt;
use crate::sync::atomic::{AtomicUsize, Ordering, fence};
use crate::sync::{Condvar, Mutex, lock};

const ANNOUNCED: usize = 1;
/// Only then does a waker need the system.
const BLOCKED: usize = 2;

/// A sleeper calls `announce`, looks for work once more, then calls `stay_awake` or `sleep`. A waker
/// publishes the work, issues a `SeqCst` fence, then calls `wake`.
#[derive(Default)]
pub(super) struct SleepState {
    state: AtomicUsize,
    lock: Mutex<()>,
    signal: Condvar,
}

impl SleepState {
    pub fn announce(&self) {
        // A store would do, but loom does not order one after a late waker's swap.
        self.state.swap(ANNOUNCED, Ordering::SeqCst);
        fence(Ordering::SeqCst);
    }

    #[inline]
    pub fn is_announced(&self) -> bool {
        self.state.load(Ordering::Acquire) & ANNOUNCED != 0
    }

    /// Withdraws the announcement. True for the one call that does so.
    #[inline]
    pub fn stay_awake(&self) -> bool {
        self.withdraw() & ANNOUNCED != 0
    }

    #[inline]
    fn withdraw(&self) -> usize {
        if self.is_announced() { self.state.swap(0, Ordering::SeqCst) } else { 0 }
    }

    pub fn sleep(&self) {
        let mut guard = lock(&self.lock);
        while self.state.fetch_or(BLOCKED, Ordering::SeqCst) & ANNOUNCED != 0 {
            if interrupt::is_polling() {
                drop(self.signal.wait_timeout(guard, interrupt::INTERVAL));
                interrupt::poll();
                guard = lock(&self.lock);
            } else {
                guard = self.signal.wait(guard).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    /// False if the thread was awake already.
    #[inline]
    pub fn wake(&self) -> bool {
        let state = self.withdraw();
        if state == ANNOUNCED | BLOCKED {
            // The sleeper holds the lock until it waits for the signal.
            drop(lock(&self.lock));
            self.signal.notify_one();
        }
        state & ANNOUNCED != 0
    }
}
