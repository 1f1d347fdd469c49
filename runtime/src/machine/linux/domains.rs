//! Which cores share an L3 cache and a NUMA node.

use std::collections::BTreeMap;
use std::path::Path;

use super::{files, processor};
use crate::machine::Domain;

const NODES: &str = "sys/devices/system/node";

/// Groups the `allowed` CPUs of these `cores`, in the order of their nodes and then their caches.
///
/// A core is never split, whatever a hypervisor says of its threads. Cores without an L3 cache
/// make one domain for each node, and those without a node are in node 0.
pub(super) fn read(root: &Path, cores: &[Vec<usize>], allowed: &[usize]) -> Vec<Domain> {
    let node_of = nodes(root);
    // A cache is known by its first CPU. It is read once, for all that share it.
    let mut cache_of = BTreeMap::new();
    let mut domains = BTreeMap::new();
    for core in cores {
        let cpus = core.iter().copied().filter(|cpu| allowed.binary_search(cpu).is_ok());
        let Some(first) = cpus.clone().min() else { continue };
        if !cache_of.contains_key(&first) {
            let sharers = processor::cache_sharers(root, first, 3).unwrap_or_default();
            cache_of.extend(sharers.iter().map(|&cpu| (cpu, sharers[0])));
        }
        let node = node_of.get(&first).copied().unwrap_or(0);
        let empty = Domain { cpus: Vec::new(), cores: 0, node };
        let domain = domains.entry((node, cache_of.get(&first).copied())).or_insert(empty);
        domain.cpus.extend(cpus);
        domain.cores += 1;
    }
    domains.values_mut().for_each(|domain| domain.cpus.sort_unstable());
    domains.into_values().collect()
}

/// The node of each CPU. Some nodes have only memory.
fn nodes(root: &Path) -> BTreeMap<usize, usize> {
    let list = |file: &str| files::list(&root.join(NODES).join(file)).unwrap_or_default();
    let cpus = |node| list(&format!("node{node}/cpulist")).into_iter().map(move |cpu| (cpu, node));
    list("online").into_iter().flat_map(cpus).collect()
}
