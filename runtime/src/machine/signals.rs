//! The host's signals are not for our threads. A host that blocks one, to wait for it, would
//! otherwise be killed by its delivery to a worker.

/// Runs `start`, whose new threads inherit a mask of all signals but those of faults and profilers.
#[cfg(all(unix, not(loom)))]
pub(crate) fn deaf<R>(start: impl FnOnce() -> R) -> R {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};

    struct Restore(libc::sigset_t);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: it is the mask that this thread had.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }

    // SAFETY: a set is plain bits, and both outlive the calls.
    let _restore = unsafe {
        let [mut most, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut most);
        for kept in [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP] {
            libc::sigdelset(&mut most, kept);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &most, &mut before);
        Restore(before)
    };
    start()
}

#[cfg(any(not(unix), loom))]
pub(crate) fn deaf<R>(start: impl FnOnce() -> R) -> R {
    start()
}
