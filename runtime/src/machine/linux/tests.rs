use std::fs;

use super::*;
use crate::machine::Domain;

const MIB: u64 = 1 << 20;

/// A mock of `/proc` and `/sys`.
struct Tree(tempfile::TempDir);

impl Tree {
    /// `cores` cores of `threads` hardware threads, numbered one round of cores after another.
    fn new(cores: usize, threads: usize) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        let all = format!("0-{}", cores * threads - 1);
        tree.write("sys/devices/system/cpu/online", &all).allow(&all);
        for cpu in 0..cores * threads {
            let siblings: Vec<_> =
                (0..threads).map(|t| (cpu % cores + t * cores).to_string()).collect();
            let path = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            tree.write(&path, siblings.join(","));
        }
        tree.write("proc/meminfo", "MemFree:  1024 kB\nMemAvailable:    8388608 kB");
        tree
    }

    fn write(&self, path: &str, text: impl std::fmt::Display) -> &Self {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    fn allow(&self, cpus: &str) -> &Self {
        self.write("proc/self/status", format!("Cpus_allowed:\tff\nCpus_allowed_list:\t{cpus}"))
    }

    /// Each CPU shares a cache of this level with its list, and has its own of the level before.
    fn with_caches(&self, level: u32, lists: &[&str]) -> &Self {
        for list in lists {
            for cpu in files::cpu_list(list).unwrap() {
                let caches = [(level - 1, cpu.to_string()), (level, list.to_string())];
                for (index, (level, sharers)) in caches.into_iter().enumerate() {
                    let cache = format!("sys/devices/system/cpu/cpu{cpu}/cache/index{index}");
                    self.write(&format!("{cache}/level"), level);
                    self.write(&format!("{cache}/shared_cpu_list"), sharers);
                }
            }
        }
        self
    }

    fn with_nodes(&self, nodes: &[(usize, &str)]) -> &Self {
        for (node, cpus) in nodes {
            self.write(&format!("sys/devices/system/node/node{node}/cpulist"), cpus);
        }
        let numbers = Vec::from_iter(nodes.iter().map(|(node, _)| node.to_string()));
        self.write("sys/devices/system/node/online", numbers.join(","))
    }

    /// The process is in the version 2 group `/job/step`, mounted on `/cg`.
    fn in_version_2(&self) -> &Self {
        self.write("proc/self/cgroup", "0::/job/step")
            .write("proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw")
    }

    /// The process is in the version 1 group `/pod\x2d1/app` of a container that sees `/pod\x2d1`.
    fn in_version_1(&self) -> &Self {
        let groups =
            [r"4:memory:/pod\x2d1/app", r"3:cpuset:/", r"2:cpu,cpuacct:/pod\x2d1/app", "0::/"];
        let mounts = [
            r"31 24 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset",
            r"32 24 0:28 /pod\134x2d1 /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct",
            r"33 24 0:29 /pod\134x2d1 /cg/memory rw - cgroup cgroup rw,memory",
            r"34 24 0:30 / /cg/unified rw - cgroup2 cgroup2 rw",
        ];
        self.write("proc/self/cgroup", groups.join("\n"))
            .write("proc/self/mountinfo", mounts.join("\n"))
    }

    fn machine(&self) -> Machine {
        read_machine(self.0.path())
    }

    fn usable(&self) -> usize {
        self.machine().usable_cores()
    }

    fn mebibytes(&self) -> u64 {
        read_available_memory(self.0.path()).unwrap() / MIB
    }
}

fn domain(cpus: &[usize], cores: usize, node: usize) -> Domain {
    Domain { cpus: cpus.to_vec(), cores, node }
}

#[test]
fn each_chiplet_is_a_domain_of_its_allowed_cpus() {
    let tree = Tree::new(6, 2);
    tree.with_caches(3, &["0-1,6-7", "2-3,8-9", "4-5,10-11"]).with_nodes(&[(0, "0-11")]);
    let whole = [[0, 1, 6, 7], [2, 3, 8, 9], [4, 5, 10, 11]].map(|cpus| domain(&cpus, 2, 0));
    assert_eq!(tree.machine().domains(), whole);
    let machine = tree.allow("1,6-7,11").machine();
    assert_eq!(machine.domains(), [domain(&[1, 6, 7], 2, 0), domain(&[11], 1, 0)]);
    assert_eq!((machine.cores(), machine.usable_cores()), (6, 3));
}

#[test]
fn the_domains_of_a_node_are_next_to_each_other() {
    let tree = Tree::new(8, 1);
    // The sockets take the numbers in turn, and node 1 has only memory.
    tree.with_caches(3, &["0,2", "1,3", "4,6", "5,7"]);
    tree.with_nodes(&[(0, "0,2,4,6"), (1, ""), (8, "1,3,5,7")]);
    assert_eq!(
        tree.machine().domains(),
        [([0, 2], 0), ([4, 6], 0), ([1, 3], 8), ([5, 7], 8)].map(|it| domain(&it.0, 2, it.1))
    );
}

#[test]
fn nodes_split_a_cache_that_spans_them() {
    let tree = Tree::new(4, 1);
    tree.with_caches(3, &["0-3"]).with_nodes(&[(0, "0-1"), (1, "2-3")]);
    assert_eq!(tree.machine().domains(), [domain(&[0, 1], 2, 0), domain(&[2, 3], 2, 1)]);
}

#[test]
fn without_an_l3_cache_only_nodes_make_domains() {
    let tree = Tree::new(4, 1);
    tree.with_caches(2, &["0", "1", "2", "3"]);
    assert_eq!(tree.machine().domains(), [domain(&[0, 1, 2, 3], 4, 0)]);
    tree.with_nodes(&[(0, "0-2"), (1, "3")]);
    assert_eq!(tree.machine().domains(), [domain(&[0, 1, 2], 3, 0), domain(&[3], 1, 1)]);
}

#[test]
fn a_core_whose_threads_seem_to_lie_apart_is_in_one_domain() {
    let tree = Tree::new(2, 2);
    let machine = tree.with_caches(3, &["0-1", "2-3"]).machine();
    assert_eq!(machine.domains(), [domain(&[0, 1, 2, 3], 2, 0)]);
}

#[test]
fn usable_cores_follow_the_mask_and_the_quota() {
    let tree = Tree::new(16, 1);
    assert_eq!(tree.in_version_2().allow("5").usable(), 1);
    tree.allow("0-15");
    for (quota, cores) in [("200000", 2), ("max", 16), ("250000", 2), ("50000", 1), ("6400000", 16)]
    {
        let machine = tree.write("cg/job/step/cpu.max", format!("{quota} 100000")).machine();
        assert_eq!((machine.usable_cores(), machine.cores()), (cores, 16), "{quota}");
    }
}

#[test]
fn hardware_threads_of_one_core_count_once() {
    let tree = Tree::new(4, 2);
    assert_eq!((tree.machine().cores(), tree.usable()), (4, 4));
    // The mask also names CPUs that are not online.
    let machine = tree.allow("1,5-6,8-63").machine();
    assert_eq!((machine.cores(), machine.usable_cores()), (4, 2));
    assert_eq!(machine.domains(), [Domain { cpus: vec![1, 5, 6], cores: 2, node: 0 }]);
}

#[test]
fn the_tightest_quota_of_nested_groups_counts() {
    let tree = Tree::new(16, 1);
    tree.in_version_2().write("cg/other/cpu.max", "100000 100000");
    assert_eq!(tree.write("cg/job/step/cpu.max", "800000 100000").usable(), 8);
    assert_eq!(tree.write("cg/job/cpu.max", "150000 50000").usable(), 3);

    tree.in_version_1();
    for group in ["cg/cpu,cpuacct", "cg/cpu,cpuacct/app"] {
        tree.write(&format!("{group}/cpu.cfs_period_us"), 100_000);
        tree.write(&format!("{group}/cpu.cfs_quota_us"), -1);
    }
    assert_eq!(tree.usable(), 16);
    assert_eq!(tree.write("cg/cpu,cpuacct/app/cpu.cfs_quota_us", 600_000).usable(), 6);
    assert_eq!(tree.write("cg/cpu,cpuacct/cpu.cfs_quota_us", 400_000).usable(), 4);
}

#[test]
fn memory_stays_within_version_2_limits_and_cached_files_are_free() {
    let tree = Tree::new(1, 1);
    tree.in_version_2().write("cg/job/step/memory.current", 900 * MIB);
    assert_eq!(tree.write("cg/job/step/memory.max", "max").mebibytes(), 8192);
    assert_eq!(tree.write("cg/job/step/memory.max", 1000 * MIB).mebibytes(), 100);
    let stat =
        format!("file {}\ninactive_file {}\nactive_file {}", 800 * MIB, 500 * MIB, 200 * MIB);
    assert_eq!(tree.write("cg/job/step/memory.stat", stat).mebibytes(), 800);
    assert_eq!(tree.write("cg/job/step/memory.high", 700 * MIB).mebibytes(), 500);
    // The parent's limit is higher, but its other children have used it up.
    tree.write("cg/job/memory.max", 4000 * MIB);
    assert_eq!(tree.write("cg/job/memory.current", 3950 * MIB).mebibytes(), 50);
    assert_eq!(tree.write("cg/job/memory.current", 4001 * MIB).mebibytes(), 0);
}

#[test]
fn memory_stays_within_version_1_limits_and_cached_files_are_free() {
    let tree = Tree::new(1, 1);
    tree.in_version_1().write("cg/memory/app/memory.usage_in_bytes", 900 * MIB);
    let limit = "cg/memory/app/memory.limit_in_bytes";
    assert_eq!(tree.write(limit, 9_223_372_036_854_771_712_u64).mebibytes(), 8192);
    let stat = format!("inactive_file 0\ntotal_inactive_file {}", 600 * MIB);
    assert_eq!(
        tree.write(limit, 1000 * MIB).write("cg/memory/app/memory.stat", stat).mebibytes(),
        700
    );
    let stat = format!("hierarchical_memory_limit {}", 300 * MIB);
    assert_eq!(tree.write("cg/memory/memory.stat", stat).mebibytes(), 300);
}

#[test]
fn a_generic_processor_name_gains_its_numbers() {
    let tree = Tree::new(1, 1);
    let named = |paragraph: &str| {
        let text =
            format!("processor\t: 0\n{paragraph}\n\nprocessor\t: 1\nmodel name\t: Other 1234");
        tree.write("proc/cpuinfo", text).machine().cpu().to_owned()
    };
    let x86 = |name| named(&format!("cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: {name}"));
    assert_eq!(x86("AMD EPYC 7B13  64-Core Processor "), "AMD EPYC 7B13 64-Core Processor");
    assert_eq!(x86("Xeon(R) CPU @ 2.80GHz"), "Xeon(R) CPU @ 2.80GHz (family 6, model 85)");
    assert_eq!(
        named("CPU implementer\t: 0x41\nCPU part\t: 0xd40"),
        format!("{} (implementer 0x41, part 0xd40)", std::env::consts::ARCH)
    );
}

#[test]
fn a_last_cache_counts_once_for_all_the_cpus_that_share_it() {
    let tree = Tree::new(4, 1);
    for (cpu, sharers) in ["0-1", "0-1", "2-3", "2-3"].into_iter().enumerate() {
        let cache = format!("sys/devices/system/cpu/cpu{cpu}/cache/index0");
        tree.write(&format!("{cache}/level"), 3).write(&format!("{cache}/size"), "1024K");
        tree.write(&format!("{cache}/shared_cpu_list"), sharers);
    }
    let of = |cpus: &[usize]| processor::last_cache_bytes(tree.0.path(), cpus);
    assert_eq!([of(&[0, 1]), of(&[0, 1, 3]), of(&[0, 4])], [Some(1 << 20), Some(2 << 20), None]);
}

#[test]
fn cache_sizes_are_those_of_an_allowed_cpu() {
    let tree = Tree::new(2, 1);
    for (index, (level, size)) in [(1, "32K"), (1, "64K"), (2, "512K")].into_iter().enumerate() {
        let cache = format!("sys/devices/system/cpu/cpu1/cache/index{index}");
        tree.write(&format!("{cache}/level"), level).write(&format!("{cache}/size"), size);
    }
    let machine = tree.allow("1").machine();
    assert_eq!(machine.l2_bytes(), Some(512 * 1024));
}

#[test]
fn a_system_without_these_files_gets_the_standard_librarys_count() {
    let empty = tempfile::tempdir().unwrap();
    let machine = read_machine(empty.path());
    let threads = std::thread::available_parallelism().unwrap().get();
    assert_eq!((machine.cores(), machine.usable_cores()), (threads, threads));
    assert_eq!(machine.cpu(), std::env::consts::ARCH);
    assert_eq!(read_available_memory(empty.path()), None);
}

#[cfg(target_os = "linux")]
#[test]
fn a_bound_thread_runs_on_its_cpu_and_still_sees_the_whole_mask() {
    let machine = Machine::detect();
    for &cpu in machine.domains().iter().flat_map(|domain| &domain.cpus).take(4) {
        let (start, started) = std::sync::mpsc::channel();
        let domains = machine.domains().to_vec();
        let thread = std::thread::spawn(move || {
            started.recv().unwrap();
            assert_eq!(std::thread::available_parallelism().unwrap().get(), 1);
            assert_eq!(Machine::detect().domains(), domains);
            assert_eq!(crate::machine::affinity::current_cpu(), Some(cpu));
        });
        crate::machine::affinity::bind_thread(&thread, |_| vec![cpu]);
        start.send(()).unwrap();
        thread.join().unwrap();
    }
}

#[cfg(feature = "hwloc")]
#[test]
fn hwloc_groups_the_allowed_cpus_by_cache_and_node() {
    let shape = "pack:2 [numa] l3:2(size=33554432) l2:2(size=1048576) core:1 pu:2";
    let topology = hwlocality::Topology::builder().from_synthetic(shape).unwrap().build().unwrap();
    let machine =
        Tree::new(16, 1).with_nodes(&[(0, "0-3"), (1, "4-15")]).allow("0-5,13-14").machine();
    let machine = crate::machine::hwloc::described(&machine, &topology).unwrap();
    assert_eq!(
        machine.domains(),
        [domain(&[0, 1, 2, 3], 2, 0), domain(&[4, 5], 1, 0), domain(&[13, 14], 2, 1)]
    );
    assert_eq!(machine.l2_bytes(), Some(1 << 20));
}
