//! What Linux knows of this process, and can do to it.

use std::time::Duration;

unsafe extern "C" {
    safe fn fegetround() -> i32;
    fn fesetround(mode: i32) -> i32;
}

/// C's `FE_UPWARD`.
pub const UPWARD: i32 = if cfg!(target_arch = "x86_64") { 0x800 } else { 0x40_0000 };

pub fn rounding() -> i32 {
    fegetround()
}

/// Whether this thread's sums round up. On x86, `fegetround` tells only of the x87 unit.
pub fn rounds_up() -> bool {
    std::hint::black_box(1.0) + std::hint::black_box(1e-30) > 1.0
}

/// Runs `work` in another rounding mode, as a C program may.
pub fn rounded<R>(mode: i32, work: impl FnOnce() -> R) -> R {
    let before = rounding();
    // SAFETY: no memory depends on the mode, here or in the library.
    let set = |mode| assert_eq!(unsafe { fesetround(mode) }, 0);
    set(mode);
    let result = std::hint::black_box(work());
    set(before);
    result
}

pub fn process() -> i32 {
    std::process::id() as i32
}

pub fn this_thread() -> i32 {
    let path = std::fs::read_link("/proc/thread-self").unwrap();
    path.file_name().unwrap().to_str().unwrap().parse().unwrap()
}

fn numbers_in(folder: &str) -> Vec<i32> {
    let names = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name());
    names.map(|name| name.to_str().unwrap().parse().unwrap()).collect()
}

pub fn threads() -> Vec<i32> {
    numbers_in("/proc/self/task")
}

pub fn open_files() -> usize {
    numbers_in("/proc/self/fd").len()
}

/// A field of a thread's status, unless the thread has ended.
pub fn status(thread: i32, field: &str) -> Option<String> {
    let text = std::fs::read_to_string(format!("/proc/self/task/{thread}/status")).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    Some(value?.trim().to_owned())
}

/// The processors that a thread may use, as a list.
pub fn mask(thread: i32) -> String {
    status(thread, "Cpus_allowed_list").unwrap()
}

/// Ties these threads to the processor that this one is on, and gives its number.
pub fn pin(threads: &[i32]) -> String {
    // SAFETY: the set is plain bits, and its size is given.
    unsafe {
        let (cpu, mut set) = (libc::sched_getcpu() as usize, std::mem::zeroed());
        libc::CPU_SET(cpu, &mut set);
        threads
            .iter()
            .for_each(|&id| assert_eq!(libc::sched_setaffinity(id, size_of_val(&set), &set), 0));
        cpu.to_string()
    }
}

/// The bytes of address space in use.
pub fn mapped() -> usize {
    status(process(), "VmSize").unwrap().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

/// The bytes that `malloc` has handed out, in all threads.
#[cfg(target_env = "gnu")]
pub fn allocated() -> usize {
    // SAFETY: it has no preconditions.
    let info = unsafe { libc::mallinfo2() };
    info.uordblks + info.hblkhd
}

/// The processor time of all threads.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes that value.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub enum Resource {
    AddressSpace,
    Threads,
}

/// Runs `work` under a lower limit.
pub fn limited<R>(resource: Resource, most: usize, work: impl FnOnce() -> R) -> R {
    let name = match resource {
        Resource::AddressSpace => libc::RLIMIT_AS,
        Resource::Threads => libc::RLIMIT_NPROC,
    };
    let mut before = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call reads or writes one such value.
    unsafe {
        assert_eq!(libc::getrlimit(name, &mut before), 0);
        assert_eq!(libc::setrlimit(name, &libc::rlimit { rlim_cur: most as _, ..before }), 0);
        let result = work();
        assert_eq!(libc::setrlimit(name, &before), 0);
        result
    }
}

/// Becomes nobody if this is root, to whom the limit on threads does not apply.
pub fn give_up_privileges() {
    // SAFETY: neither call touches memory.
    assert!(unsafe { libc::geteuid() != 0 || libc::setuid(65534) == 0 });
}
