//! Caches and NUMA nodes, as hwloc describes them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use hwlocality::Topology;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;

use super::{Domain, Machine};

/// Groups the machine's CPUs anew. If hwloc does not know them, the domains stay as they are.
pub(super) fn refine(machine: Machine) -> Machine {
    // A forked child may have inherited hwloc's locks from a thread that held them.
    static USED_BY: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if USED_BY.compare_exchange(0, process, SeqCst, SeqCst).is_err_and(|user| user != process) {
        return machine;
    }
    // The x86 component moves the calling thread to every CPU in turn, inside its mask or not.
    let builder = Topology::builder().without_component("x86").ok();
    let topology = builder.and_then(|builder| builder.build().ok());
    topology.and_then(|topology| described(&machine, &topology)).unwrap_or(machine)
}

pub(super) fn described(machine: &Machine, topology: &Topology) -> Option<Machine> {
    let allowed = BTreeSet::from_iter(machine.domains.iter().flat_map(|domain| &domain.cpus));
    let mut groups = BTreeMap::<_, (Vec<usize>, BTreeSet<usize>)>::new();
    for &&cpu in &allowed {
        let unit = topology.pu_with_os_index(cpu)?;
        let above = |kind| unit.first_ancestor_with_type(kind).map(|found| found.logical_index());
        let node = usize::from(unit.nodeset()?.first_set()?);
        let (cpus, cores) = groups.entry((node, above(ObjectType::L3Cache))).or_default();
        cpus.push(cpu);
        cores.insert(above(ObjectType::Core).unwrap_or(cpu));
    }
    let first = topology.pu_with_os_index(**allowed.first()?)?;
    let cache_bytes = |kind| match first.first_ancestor_with_type(kind)?.attributes()? {
        ObjectAttributes::Cache(cache) => usize::try_from(cache.size()?.get()).ok(),
        _ => None,
    };
    Some(Machine {
        l2_bytes: cache_bytes(ObjectType::L2Cache).or(machine.l2_bytes),
        domains: groups
            .into_iter()
            .map(|((node, _), (cpus, cores))| Domain { cpus, cores: cores.len(), node })
            .collect(),
        ..machine.clone()
    })
}
