//! The machine as Windows describes it.
//!
//! Windows has its logical CPUs in groups of up to 64. Here CPU `i` of group `g` is `64 g + i`.

#[cfg(windows)]
#[allow(unsafe_code)]
mod calls;

#[cfg(windows)]
pub(super) use calls::available_memory;

use super::{Domain, Machine};

#[cfg(windows)]
pub(super) fn machine() -> Machine {
    let name = windows_registry::LOCAL_MACHINE
        .open(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0")
        .and_then(|processor| processor.get_string("ProcessorNameString"));
    calls::topology().machine(&name.unwrap_or_default())
}

#[cfg(windows)]
pub(super) fn last_cache_bytes() -> Option<usize> {
    calls::topology().last_cache_bytes()
}

#[derive(Default)]
struct Topology {
    cores: Vec<Core>,
    /// Those that hold data.
    caches: Vec<Cache>,
    /// The process's affinity mask, which covers one group and does not say which.
    mask: Vec<usize>,
}

struct Core {
    cpus: Vec<usize>,
    /// Higher for performance cores than for efficiency cores.
    class: u8,
}

struct Cache {
    cpus: Vec<usize>,
    level: u8,
    bytes: usize,
}

impl Topology {
    /// Efficiency cores are usable, as on Linux: they may be most of the processor. Blocks are
    /// sized for the cache of a performance core.
    fn machine(&self, name: &str) -> Machine {
        let cpus = self.allowed_cpus();
        let allowed = self.cores.iter().filter(|core| overlap(&core.cpus, &cpus));
        let usable_cores = allowed.clone().count().max(1);
        let l2 = allowed.max_by_key(|core| core.class).and_then(|fastest| {
            self.caches.iter().find(|cache| cache.level == 2 && overlap(&cache.cpus, &fastest.cpus))
        });
        Machine {
            cpu: super::tidy_name(name),
            cores: self.cores.len().max(1),
            usable_cores,
            l2_bytes: l2.map(|cache| cache.bytes),
            domains: vec![Domain { cpus, cores: usable_cores, node: 0 }],
        }
    }

    fn last_cache_bytes(&self) -> Option<usize> {
        let cpus = self.allowed_cpus();
        let serving = self.caches.iter().filter(|cache| overlap(&cache.cpus, &cpus));
        let last = serving.clone().map(|cache| cache.level).max()?;
        Some(serving.filter(|cache| cache.level == last).map(|cache| cache.bytes).sum())
    }

    /// At least one, ascending. The mask counts only on a machine of one group.
    fn allowed_cpus(&self) -> Vec<usize> {
        let mut cpus = Vec::from_iter(self.cores.iter().flat_map(|core| &core.cpus).copied());
        if cpus.iter().all(|&cpu| cpu < 64) && overlap(&cpus, &self.mask) {
            cpus.retain(|cpu| self.mask.contains(cpu));
        }
        cpus.sort_unstable();
        if cpus.is_empty() { vec![0] } else { cpus }
    }
}

fn overlap(these: &[usize], those: &[usize]) -> bool {
    these.iter().any(|cpu| those.contains(cpu))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// Two performance cores of two threads, then four efficiency cores with one L2 cache.
    fn hybrid(mask: &[usize]) -> Topology {
        let core = |cpus: &[usize], class| Core { cpus: cpus.to_vec(), class };
        let cache = |cpus: std::ops::Range<usize>, level, mebibytes| Cache {
            cpus: cpus.collect(),
            level,
            bytes: mebibytes * MIB,
        };
        let slow = (4..8).map(|cpu| core(&[cpu], 0));
        Topology {
            cores: [core(&[0, 1], 1), core(&[2, 3], 1)].into_iter().chain(slow).collect(),
            caches: vec![
                cache(0..8, 3, 12),
                cache(4..8, 2, 4),
                cache(0..2, 2, 1),
                cache(2..4, 2, 1),
            ],
            mask: mask.to_vec(),
        }
    }

    #[test]
    fn hardware_threads_count_once_and_the_cache_is_a_performance_cores() {
        let topology = hybrid(&[0, 1, 2, 3, 4, 5, 6, 7]);
        let machine = topology.machine(" Core(TM)  i5-1235U ");
        assert_eq!(machine.cpu(), "Core(TM) i5-1235U");
        assert_eq!((machine.cores(), machine.usable_cores()), (6, 6));
        assert_eq!((machine.l2_bytes(), topology.last_cache_bytes()), (Some(MIB), Some(12 * MIB)));
    }

    #[test]
    fn cores_and_caches_follow_the_mask() {
        let machine = hybrid(&[0, 1, 5]).machine("");
        assert_eq!((machine.cores(), machine.usable_cores()), (6, 2));
        assert_eq!(machine.domains(), [Domain { cpus: vec![0, 1, 5], cores: 2, node: 0 }]);
        assert_eq!(hybrid(&[4, 5]).machine("").l2_bytes(), Some(4 * MIB));
    }

    #[test]
    fn a_machine_of_several_groups_is_used_whole() {
        let mut topology = hybrid(&[0, 1, 2, 3, 4, 5, 6, 7]);
        topology.cores.push(Core { cpus: vec![64, 65], class: 1 });
        topology.caches.push(Cache { cpus: vec![64, 65], level: 3, bytes: 12 * MIB });
        assert_eq!(topology.machine("").usable_cores(), 7);
        assert_eq!(topology.last_cache_bytes(), Some(24 * MIB));
    }

    #[test]
    fn a_windows_that_tells_nothing_has_one_core() {
        let (topology, domain) = (Topology::default(), Domain { cpus: vec![0], cores: 1, node: 0 });
        assert_eq!(topology.machine("").domains(), [domain]);
        assert_eq!(topology.last_cache_bytes(), None);
    }

    #[cfg(windows)]
    #[test]
    fn this_windows_tells_its_processor_and_all_its_cpus() {
        let topology = calls::topology();
        let cpus: usize = topology.cores.iter().map(|core| core.cpus.len()).sum();
        assert_ne!(machine().cpu(), std::env::consts::ARCH);
        assert!(cpus >= std::thread::available_parallelism().unwrap().get());
        assert!(!topology.mask.is_empty() && topology.caches.iter().all(|it| !it.cpus.is_empty()));
    }
}
