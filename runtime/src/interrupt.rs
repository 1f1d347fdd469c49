//! Stopping a long call from outside, as Ctrl-C does in an interpreter.
//!
//! Only the calling thread can ask its host whether to stop. It does so now and then, between tasks
//! or while it waits, and raises a flag. Every thread that works for the call sees that flag: it
//! starts no more tasks, and leaves a long one at its next [`checkpoint`].

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Asking may cost the host a lock that another thread holds for milliseconds.
pub(crate) const INTERVAL: Duration = Duration::from_millis(80);

/// What the host says.
pub enum Answer {
    /// Go on, and ask again.
    Continue,
    /// Go on: this thread is never interrupted.
    Never,
    /// Stop.
    Interrupt,
}

/// The caller's question, and when it is next due.
type Poll = (fn() -> Answer, Instant);

thread_local! {
    static FLAG: RefCell<Option<Flag>> = const { RefCell::new(None) };
    static POLL: Cell<Option<Poll>> = const { Cell::new(None) };
}

/// Runs `work`, and the flows that it starts, until `ask` interrupts it. Then it gives nothing, and
/// what the work writes is left half done.
pub fn interruptible<R>(ask: fn() -> Answer, work: impl FnOnce() -> R) -> Option<R> {
    let (flag, outer) = (Flag::default(), POLL.replace(Some((ask, Instant::now() + INTERVAL))));
    let outcome = catch_unwind(AssertUnwindSafe(|| flag.within(work)));
    POLL.set(outer);
    let is_raised = flag.0.load(Ordering::Relaxed);
    (!is_raised).then(|| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Unwinds if this thread works for a call that has been interrupted.
pub fn checkpoint() {
    poll();
    let is_raised = |flag: &Flag| flag.0.load(Ordering::Relaxed);
    if FLAG.try_with(|flag| flag.borrow().as_ref().is_some_and(is_raised)) == Ok(true) {
        resume_unwind(Box::new("the call was interrupted"));
    }
}

/// Whether this thread has to ask its host from time to time.
pub(crate) fn is_polling() -> bool {
    POLL.get().is_some()
}

/// Asks the host, if this thread does that and it is time to.
pub(crate) fn poll() {
    let Some((ask, _)) = POLL.get().filter(|&(_, due)| Instant::now() >= due) else { return };
    // The host may call us again before it answers.
    POLL.set(None);
    match ask() {
        Answer::Continue => POLL.set(Some((ask, Instant::now() + INTERVAL))),
        Answer::Never => {}
        Answer::Interrupt => {
            Flag::current().inspect(|flag| flag.0.store(true, Ordering::Relaxed));
        }
    }
}

/// Tells that one call has been interrupted.
#[derive(Clone, Default)]
pub(crate) struct Flag(Arc<AtomicBool>);

impl Flag {
    /// That of the call which this thread works for.
    pub fn current() -> Option<Self> {
        FLAG.try_with(|flag| flag.borrow().clone()).ok().flatten()
    }

    pub fn is_raised(&self) -> bool {
        poll();
        self.0.load(Ordering::Relaxed)
    }

    /// Runs `work` for this flag's call.
    pub fn within<R>(&self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Flag>);
        impl Drop for Restore {
            fn drop(&mut self) {
                FLAG.set(self.0.take());
            }
        }
        let _outer = Restore(FLAG.replace(Some(self.clone())));
        work()
    }
}
