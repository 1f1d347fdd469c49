//! Keeping locks out of forked children.
//!
//! A child has only the thread that forked, so a lock that another thread held stays held for ever.
//! Our own state avoids locks, or is made anew in each process. The locks of other libraries and of
//! files are taken inside [`postponed`], for which a fork waits.

use std::cell::Cell;
use std::ffi::OsString;
use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The threads that are inside [`postponed`], and those that are forking. Each kind counts itself
/// before it looks for the other, so at least one sees the other.
static INSIDE: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, during which no other thread forks.
///
/// It must not wait for a thread that has yet to get here, nor load a library: that may register
/// handlers, which waits for the fork.
pub fn postponed<R>(work: impl FnOnce() -> R) -> R {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_INSIDE.set(false);
            INSIDE.fetch_sub(1, SeqCst);
        }
    }

    if IS_INSIDE.get() {
        return work();
    }
    INSIDE.fetch_add(1, SeqCst);
    while FORKING.load(SeqCst) > 0 {
        INSIDE.fetch_sub(1, SeqCst);
        wait_until(|| FORKING.load(SeqCst) == 0);
        INSIDE.fetch_add(1, SeqCst);
    }
    IS_INSIDE.set(true);
    let _leave = Leave;
    work()
}

fn wait_until(is_over: impl Fn() -> bool) {
    while !is_over() {
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
}

/// The loader runs this, so the handlers are in place before any thread can need them.
#[cfg(any(target_os = "linux", target_os = "macos"))]
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
static REGISTER: extern "C" fn() = {
    extern "C" fn before() {
        FORKING.fetch_add(1, SeqCst);
        wait_until(|| INSIDE.load(SeqCst) == IS_INSIDE.get().into());
    }
    extern "C" fn in_parent() {
        FORKING.fetch_sub(1, SeqCst);
    }
    extern "C" fn in_child() {
        FORKING.store(0, SeqCst);
        INSIDE.store(IS_INSIDE.get().into(), SeqCst);
    }
    extern "C" fn register() {
        // An allocator may register its own at its first use. Those must come earlier, and so run
        // later: they take its locks, which the threads that we wait for need.
        drop(std::hint::black_box(Box::new(0)));
        // SAFETY: the handlers only count and sleep, and the C library drops them if we are unloaded.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    register
};

/// An environment variable. Reading one takes a lock, for which a child that sets one would wait.
pub fn variable(name: &str) -> Option<OsString> {
    postponed(|| std::env::var_os(name))
}

/// Prints a line on standard error, in one piece and without Rust's lock. Postponing forks would
/// not do, since a write to a full pipe can take any time.
pub fn print_line(line: fmt::Arguments<'_>) {
    // SAFETY: standard error stays open, since the file is never dropped.
    #[cfg(unix)]
    let mut stream = std::mem::ManuallyDrop::new(unsafe {
        <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(2)
    });
    #[cfg(not(unix))]
    let mut stream = std::io::stderr();
    _ = stream.write_all(format!("{line}\n").as_bytes());
}
