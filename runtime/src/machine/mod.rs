//! What the machine has, and how much of it this process may use.
//!
//! Each system has a module that asks it. What macOS's and Windows' answers mean is tested on all.

#[allow(unsafe_code)]
pub(crate) mod affinity;
#[allow(unsafe_code)]
mod float_mode;
#[cfg(feature = "hwloc")]
mod hwloc;
#[cfg(not(any(target_os = "macos", windows)))]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
#[allow(unsafe_code)]
pub(crate) mod signals;
#[cfg(any(windows, test))]
mod windows;

pub(crate) use float_mode::FloatMode;
#[cfg(not(any(target_os = "macos", windows)))]
use linux as system;
#[cfg(target_os = "macos")]
use macos as system;
#[cfg(windows)]
use windows as system;

/// The processor, and this process's share of it.
///
/// ```
/// let machine = tilework_runtime::Machine::detect();
/// assert!((1..=machine.cores()).contains(&machine.usable_cores()));
/// ```
#[derive(Clone, Debug)]
pub struct Machine {
    cpu: String,
    cores: usize,
    usable_cores: usize,
    l2_bytes: Option<usize>,
    domains: Vec<Domain>,
}

/// The CPUs of the process's affinity mask that share an L3 cache and a NUMA node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Domain {
    /// The system's numbers of the logical CPUs, ascending.
    pub(crate) cpus: Vec<usize>,
    /// The physical cores that they belong to.
    pub(crate) cores: usize,
    /// The system's number of the NUMA node.
    pub(crate) node: usize,
}

impl Machine {
    /// Examines the machine. On Linux this reads a file for each core, so keep the result.
    ///
    /// The affinity mask is the process's (its first thread's), whichever thread asks.
    pub fn detect() -> Self {
        let machine = system::machine();
        #[cfg(feature = "hwloc")]
        let machine = hwloc::refine(machine);
        machine
    }

    /// The processor's model name. Where Linux has a generic one, as on many virtual machines, the
    /// family and model numbers follow it.
    pub fn cpu(&self) -> &str {
        &self.cpu
    }

    /// The physical cores of the whole machine.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The physical cores that the affinity mask and the cgroup's quota allow; at least one. On
    /// macOS, all but the efficiency cores.
    pub fn usable_cores(&self) -> usize {
        self.usable_cores
    }

    /// The size of one L2 cache, if the system tells it.
    pub fn l2_bytes(&self) -> Option<usize> {
        self.l2_bytes
    }

    /// At least one domain, with those of a node next to each other. Outside Linux, where threads
    /// are not bound, there is exactly one unless the feature `hwloc` finds more.
    pub(crate) fn domains(&self) -> &[Domain] {
        &self.domains
    }
}

/// The size of all the last-level caches that this process's CPUs have, if the system tells it.
pub fn last_cache_bytes() -> Option<usize> {
    system::last_cache_bytes()
}

/// The bytes of memory that this process can have now without swapping, within the limits of its
/// cgroups, if the system tells it. Cached files count as free, and so does what macOS can compress.
pub fn available_memory() -> Option<u64> {
    system::available_memory()
}

/// A processor's name without its padding, or else that of its architecture.
#[cfg(any(target_os = "macos", windows, test))]
fn tidy_name(name: &str) -> String {
    let words = Vec::from_iter(name.split_whitespace());
    if words.is_empty() { std::env::consts::ARCH.to_owned() } else { words.join(" ") }
}

#[cfg(all(test, any(target_os = "linux", target_os = "macos", windows)))]
#[test]
fn this_system_tells_its_memory_and_its_cores() {
    let machine = Machine::detect();
    assert!(available_memory().is_some_and(|bytes| bytes > 1 << 20));
    let in_domains: usize = machine.domains().iter().map(|domain| domain.cores).sum();
    assert!((machine.usable_cores()..=machine.cores()).contains(&in_domains), "{machine:?}");
}
