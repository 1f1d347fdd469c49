//! What the machine has, and how much of it this process may use.
//!
//! The readers take the root of the file system, so that tests can hand them a mock tree.

#[allow(unsafe_code)]
pub(crate) mod affinity;
mod cgroup;
mod files;
#[allow(unsafe_code)]
mod float_mode;
#[cfg(feature = "hwloc")]
mod hwloc;
mod processor;
#[allow(unsafe_code)]
pub(crate) mod signals;
#[cfg(test)]
mod tests;

use std::path::Path;

pub(crate) use float_mode::FloatMode;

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
    /// Examines the machine. This reads a file for each core, so keep the result.
    ///
    /// The affinity mask is the process's (its first thread's), whichever thread asks. Outside
    /// Linux, each hardware thread that the process may use counts as a core.
    pub fn detect() -> Self {
        let machine = Self::read(Path::new("/"));
        #[cfg(feature = "hwloc")]
        let machine = hwloc::refine(machine);
        machine
    }

    fn read(root: &Path) -> Self {
        let online = processor::online_cpus(root);
        let allowed = processor::allowed_cpus(root, &online);
        let cores = processor::cores(root, &online);
        let is_allowed = |cpu: &usize| allowed.binary_search(cpu).is_ok();
        let allowed_cores = cores.iter().filter(|core| core.iter().any(is_allowed)).count();
        Self {
            cpu: processor::name(root),
            cores: cores.len(),
            usable_cores: allowed_cores.min(cgroup::cpu_quota(root).unwrap_or(usize::MAX)),
            l2_bytes: processor::cache_bytes(root, allowed[0], 2),
            domains: vec![Domain { cpus: allowed, cores: allowed_cores, node: 0 }],
        }
    }

    /// The processor's model name. Where that is generic, as on many virtual machines, the family
    /// and model numbers follow it.
    pub fn cpu(&self) -> &str {
        &self.cpu
    }

    /// The physical cores of the whole machine.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The physical cores that the affinity mask and the cgroup's quota allow; at least one.
    pub fn usable_cores(&self) -> usize {
        self.usable_cores
    }

    /// The size of one L2 cache, if the system tells it.
    pub fn l2_bytes(&self) -> Option<usize> {
        self.l2_bytes
    }

    /// At least one domain, with those of a node next to each other. Without the feature `hwloc`
    /// there is exactly one.
    pub(crate) fn domains(&self) -> &[Domain] {
        &self.domains
    }
}

/// The size of all the last-level caches that this process's CPUs have. `None` outside Linux.
pub fn last_cache_bytes() -> Option<usize> {
    let root = Path::new("/");
    processor::last_cache_bytes(root, &processor::allowed_cpus(root, &processor::online_cpus(root)))
}

/// The bytes of memory that this process can have now without swapping, within the limits of its
/// cgroups. Cached files count as free. `None` outside Linux.
pub fn available_memory() -> Option<u64> {
    read_available_memory(Path::new("/"))
}

fn read_available_memory(root: &Path) -> Option<u64> {
    let system = files::text(&root.join("proc/meminfo"))
        .and_then(|text| files::field(&text, "MemAvailable:")?.parse::<u64>().ok())
        .map(|kibibytes| kibibytes * 1024);
    system.into_iter().chain(cgroup::memory_room(root)).min()
}
