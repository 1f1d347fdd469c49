//! The searches over devices, policies and kernel sets.

use tilework_models::Plan;

use super::Comparison;
use crate::Stop;
use crate::space::Space;

/// From the cores alone, adding GPUs from the most powerful. Each subset looks for its tile size
/// from the previous one's.
pub(crate) fn guided(comparison: &mut Comparison, space: &Space, nb: usize) -> Result<Plan, Stop> {
    let mut last = comparison.line_search(&space.on(&[], nb))?;
    let mut best = last.clone();
    for count in 1..=space.gpus.len() {
        last = comparison.line_search(&space.on(&space.gpus[..count], last.tile_size))?;
        best = comparison.best(&best, std::slice::from_ref(&last))?;
    }
    if best.gpus.is_empty() && !last.gpus.is_empty() {
        let alone = space.on(&space.gpus[..1], last.tile_size).with(|plan| plan.cores = 0);
        let alone = comparison.line_search(&alone)?;
        best = comparison.best(&best, &[alone])?;
    }
    adjust_devices(comparison, space, best)
}

/// Tries other numbers of cores, and one GPU more or fewer, while that gains.
pub(crate) fn adjust_devices(
    comparison: &mut Comparison,
    space: &Space,
    mut best: Plan,
) -> Result<Plan, Stop> {
    const ROUNDS: usize = 4;
    for _ in 0..ROUNDS {
        if best.tile_size >= comparison.n {
            break;
        }
        let counts = space.with_each_core_count(&best);
        let here = counts.iter().position(|plan| plan.cores <= best.cores).unwrap_or(0);
        let is_tried = |(index, plan): &(usize, Plan)| index.abs_diff(here) <= 2 || plan.cores == 0;
        let mut plans: Vec<Plan> =
            counts.into_iter().enumerate().filter(is_tried).map(|(_, plan)| plan).collect();
        for count in [best.gpus.len().wrapping_sub(1), best.gpus.len() + 1] {
            if let Some(gpus) = space.gpus.get(..count).filter(|gpus| !gpus.is_empty()) {
                let counts = space.with_each_core_count(&space.on(gpus, best.tile_size));
                let is_near = |plan: &Plan| here == 0 || plan.cores <= best.cores;
                plans.extend(counts.into_iter().filter(is_near).take(2));
            }
        }
        plans.retain(|plan| *plan != best);
        let next = comparison.best_of_near(&best, &plans)?;
        if next == best {
            break;
        }
        best = next;
    }
    Ok(best)
}

/// Tries each policy, other batches if the runs are real, and then each kernel set.
pub(crate) fn adjust_software(
    comparison: &mut Comparison,
    space: &Space,
    mut best: Plan,
) -> Result<Plan, Stop> {
    if best.tile_size < comparison.n {
        best = comparison.best_of_near(&best, &space.with_other_policies(&best))?;
        best = comparison.best_of_near(&best, &space.with_other_batches(&best, comparison.n))?;
    }
    comparison.best_of_near(&best, &space.with_other_kernels(&best))
}

/// Every subset of the GPUs beside each number of cores, and then each policy and each kernel set
/// on the best of them, all at every tile size.
pub(crate) fn exhaustive(comparison: &mut Comparison, space: &Space) -> Result<Plan, Stop> {
    let mut best = space.on(&[], comparison.tile_sizes[0]);
    for gpus in space.subsets() {
        for devices in space.with_each_core_count(&space.on(&gpus, best.tile_size)) {
            best = comparison.best_of_all(&best, &[devices])?;
        }
    }
    best = comparison.best_of_all(&best, &space.with_other_policies(&best))?;
    comparison.best_of_all(&best, &space.with_other_kernels(&best))
}
