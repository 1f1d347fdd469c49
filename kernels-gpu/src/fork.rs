//! A child that is forked after CUDA has started must not use it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// The process that has started CUDA, if one has.
static STARTED_BY: AtomicU32 = AtomicU32::new(0);

/// To be called before any lock is taken, so that a forked child knows to touch none.
pub(crate) fn note_start() {
    _ = STARTED_BY.compare_exchange(0, std::process::id(), SeqCst, SeqCst);
}

pub(crate) fn is_forked() -> bool {
    ![0, std::process::id()].contains(&STARTED_BY.load(SeqCst))
}
