//! Where threads run. Only Linux is asked or told.

use crate::sync::thread::JoinHandle;

/// The logical CPU that the calling thread is on at this instant.
#[cfg(all(target_os = "linux", not(loom)))]
pub(crate) fn current_cpu() -> Option<usize> {
    // SAFETY: the call has no arguments and no preconditions.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok()
}

/// Keeps a thread on what `choose` picks of the CPUs that it or the process may use now, so that a
/// mask imposed from outside holds. If the system refuses, the thread keeps the mask it has.
#[cfg(all(target_os = "linux", not(loom)))]
pub(crate) fn bind_thread(thread: &JoinHandle<()>, choose: impl FnOnce(&[usize]) -> Vec<usize>) {
    use std::os::unix::thread::JoinHandleExt;

    // The C library would take the cleared id of a thread that has ended to mean the caller.
    if thread.is_finished() {
        return;
    }
    const BITS: usize = libc::c_ulong::BITS as usize;
    /// The most that Linux can be built for.
    const CPUS: usize = 8192;
    let [mut own, mut process, mut chosen] = [[0 as libc::c_ulong; CPUS / BITS]; 3];
    let (id, bytes) = (thread.as_pthread_t() as libc::pthread_t, size_of_val(&own));
    // SAFETY: the borrowed handle keeps the thread from being joined or detached, so its id is
    // valid. A CPU set is an array of `c_ulong`, and the size given is that of each array.
    unsafe {
        libc::pthread_getaffinity_np(id, bytes, own.as_mut_ptr().cast());
        libc::sched_getaffinity(libc::getpid(), bytes, process.as_mut_ptr().cast());
    }
    let words = own.iter().zip(process).map(|(own, process)| own | process).enumerate();
    let cpus = |(index, word): (usize, libc::c_ulong)| {
        (0..BITS).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * BITS + bit)
    };
    let permitted: Vec<usize> = words.filter(|&(_, word)| word != 0).flat_map(cpus).collect();
    choose(&permitted).into_iter().for_each(|cpu| chosen[cpu / BITS] |= 1 << (cpu % BITS));
    // SAFETY: as above.
    unsafe { libc::pthread_setaffinity_np(id, bytes, chosen.as_ptr().cast()) };
}

#[cfg(any(not(target_os = "linux"), loom))]
pub(crate) fn current_cpu() -> Option<usize> {
    None
}

#[cfg(any(not(target_os = "linux"), loom))]
pub(crate) fn bind_thread(_: &JoinHandle<()>, _: impl FnOnce(&[usize]) -> Vec<usize>) {}
