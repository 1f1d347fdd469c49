//! Whether one thread sleeps.

use std::sync::PoisonError;

use crate::interrupt;
use crate::sync::atomic::{AtomicBool, Ordering, fence};
use crate::sync::{Condvar, Mutex, lock};

/// A sleeper calls `announce`, looks for work once more, then calls `stay_awake` or `sleep`. A waker
/// publishes the work, issues a `SeqCst` fence, then calls `wake`.
#[derive(Default)]
pub(super) struct SleepState {
    asleep: AtomicBool,
    lock: Mutex<()>,
    signal: Condvar,
}

impl SleepState {
    pub fn announce(&self) {
        // A store would do, but loom does not order one after a late waker's swap.
        self.asleep.swap(true, Ordering::SeqCst);
        fence(Ordering::SeqCst);
    }

    /// Withdraws the announcement. True for the one call that does so.
    #[inline]
    pub fn stay_awake(&self) -> bool {
        self.asleep.load(Ordering::Relaxed) && self.asleep.swap(false, Ordering::SeqCst)
    }

    pub fn sleep(&self) {
        let mut guard = lock(&self.lock);
        while self.asleep.load(Ordering::SeqCst) {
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
        let woken = self.stay_awake();
        if woken {
            // The sleeper is either before its test of the flag, or waiting for the signal.
            drop(lock(&self.lock));
            self.signal.notify_one();
        }
        woken
    }
}
