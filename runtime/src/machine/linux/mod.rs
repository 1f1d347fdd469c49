//! The machine as `/proc` and `/sys` describe it. A system without them has one domain, whose cores
//! are the hardware threads that the standard library counts.
//!
//! The readers take the root of the file system, so that tests can hand them a mock tree.

mod cgroup;
mod domains;
mod files;
mod processor;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::Machine;

pub(super) fn machine() -> Machine {
    read_machine(Path::new("/"))
}

pub(super) fn last_cache_bytes() -> Option<usize> {
    let root = Path::new("/");
    processor::last_cache_bytes(root, &processor::allowed_cpus(root, &processor::online_cpus(root)))
}

pub(super) fn available_memory() -> Option<u64> {
    read_available_memory(Path::new("/"))
}

fn read_machine(root: &Path) -> Machine {
    let online = processor::online_cpus(root);
    let allowed = processor::allowed_cpus(root, &online);
    let cores = processor::cores(root, &online);
    let domains = domains::read(root, &cores, &allowed);
    let allowed_cores: usize = domains.iter().map(|domain| domain.cores).sum();
    Machine {
        cpu: processor::name(root),
        cores: cores.len(),
        usable_cores: allowed_cores.min(cgroup::cpu_quota(root).unwrap_or(usize::MAX)),
        l2_bytes: processor::cache_bytes(root, allowed[0], 2),
        domains,
    }
}

fn read_available_memory(root: &Path) -> Option<u64> {
    let system = files::text(&root.join("proc/meminfo"))
        .and_then(|text| files::field(&text, "MemAvailable:")?.parse::<u64>().ok())
        .map(|kibibytes| kibibytes * 1024);
    system.into_iter().chain(cgroup::memory_room(root)).min()
}
