//! The machine as macOS's `sysctl` describes it.
//!
//! Apple's processors have several kinds of core, which it calls performance levels, the fastest
//! first. Intel's have one level, or none before macOS 12.

use super::{Domain, Machine};

#[cfg(target_os = "macos")]
pub(super) fn machine() -> Machine {
    Settings(sysctl).machine()
}

#[cfg(target_os = "macos")]
pub(super) fn last_cache_bytes() -> Option<usize> {
    Settings(sysctl).last_cache_bytes()
}

#[cfg(target_os = "macos")]
pub(super) fn available_memory() -> Option<u64> {
    use sysinfo::{MemoryRefreshKind, RefreshKind, System};
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    Some(System::new_with_specifics(memory).available_memory()).filter(|&bytes| bytes > 0)
}

#[cfg(target_os = "macos")]
fn sysctl(name: &str) -> Option<String> {
    use sysctl::{Ctl, Sysctl};
    Ctl::new(name).and_then(|setting| setting.value_string()).ok()
}

/// The value of each name, as the `sysctl` command prints it.
struct Settings<F>(F);

impl<F: Fn(&str) -> Option<String>> Settings<F> {
    fn machine(&self) -> Machine {
        let cores = self.number("hw.physicalcpu").unwrap_or(1);
        let usable_cores = self.sum(|level| self.number(&format!("{level}.physicalcpu")));
        let usable_cores = usable_cores.unwrap_or(cores);
        let cpus = (0..self.number("hw.logicalcpu").unwrap_or(cores)).collect();
        Machine {
            cpu: super::tidy_name(&self.0("machdep.cpu.brand_string").unwrap_or_default()),
            cores,
            usable_cores,
            // On Apple's processors the second is that of the efficiency cores.
            l2_bytes: self.number("hw.perflevel0.l2cachesize").or(self.number("hw.l2cachesize")),
            domains: vec![Domain { cpus, cores: usable_cores, node: 0 }],
        }
    }

    /// Apple's processors report no L3 cache, and have an L2 cache for each cluster of cores.
    fn last_cache_bytes(&self) -> Option<usize> {
        let packages = self.number("hw.packages").unwrap_or(1);
        self.number("hw.l3cachesize").map(|bytes| bytes * packages).or_else(|| {
            self.sum(|level| {
                let of = |name| self.number(&format!("{level}.{name}"));
                Some(of("l2cachesize")? * of("logicalcpu")?.div_ceil(of("cpusperl2")?))
            })
        })
    }

    /// A sum over all levels but that of the efficiency cores. Those are so much slower that the
    /// other cores would wait for their tasks.
    fn sum(&self, of_level: impl Fn(&str) -> Option<usize>) -> Option<usize> {
        let levels = (0..self.number("hw.nperflevels")?).map(|at| format!("hw.perflevel{at}"));
        let is_fast = |(index, level): &(usize, String)| {
            *index == 0 || self.0(&format!("{level}.name")).is_some_and(|it| it != "Efficiency")
        };
        levels.enumerate().filter(is_fast).map(|(_, level)| of_level(&level)).sum()
    }

    /// Zero stands for a thing that the machine lacks.
    fn number(&self, name: &str) -> Option<usize> {
        self.0(name)?.parse().ok().filter(|&number| number > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    /// The text has `name=value` for each setting under `hw`.
    fn settings(text: &str) -> Settings<impl Fn(&str) -> Option<String>> {
        Settings(move |name: &str| {
            let start = format!("{}=", name.strip_prefix("hw.")?);
            text.split_whitespace().find_map(|it| it.strip_prefix(&start)).map(str::to_owned)
        })
    }

    const TWO_LEVELS: &str = "physicalcpu=10 logicalcpu=10 l2cachesize=4194304 nperflevels=2
        perflevel0.physicalcpu=8 perflevel0.logicalcpu=8
        perflevel0.l2cachesize=12582912 perflevel0.cpusperl2=4
        perflevel1.physicalcpu=2 perflevel1.logicalcpu=2
        perflevel1.l2cachesize=4194304 perflevel1.cpusperl2=2";

    #[test]
    fn efficiency_cores_and_their_caches_are_left_out() {
        for name in ["perflevel1.name=Efficiency", ""] {
            let text = format!("{TWO_LEVELS} {name}");
            let machine = settings(&text).machine();
            assert_eq!((machine.cores(), machine.usable_cores()), (10, 8));
            assert_eq!(machine.l2_bytes(), Some(12 * MIB));
            assert_eq!(settings(&text).last_cache_bytes(), Some(24 * MIB));
        }
    }

    #[test]
    fn a_second_level_of_performance_cores_is_used() {
        let text = format!("{TWO_LEVELS} perflevel1.name=Performance");
        assert_eq!(settings(&text).machine().usable_cores(), 10);
        assert_eq!(settings(&text).last_cache_bytes(), Some(28 * MIB));
    }

    #[test]
    fn a_mac_without_levels_uses_its_physical_cores() {
        let mac = settings(
            "physicalcpu=2 logicalcpu=4 packages=2 l2cachesize=262144 l3cachesize=4194304",
        );
        let machine = mac.machine();
        assert_eq!((machine.cores(), machine.usable_cores()), (2, 2));
        assert_eq!(machine.domains(), [Domain { cpus: vec![0, 1, 2, 3], cores: 2, node: 0 }]);
        assert_eq!((machine.l2_bytes(), mac.last_cache_bytes()), (Some(MIB / 4), Some(8 * MIB)));
    }

    #[test]
    fn a_mac_that_tells_nothing_has_one_core() {
        let mac = settings("physicalcpu=0 l3cachesize=0");
        assert_eq!((mac.machine().usable_cores(), mac.last_cache_bytes()), (1, None));
        assert_eq!(mac.machine().cpu(), std::env::consts::ARCH);
    }
}
