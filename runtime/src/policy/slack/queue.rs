//! The ready tasks that are bound to one GPU, to the cores, or to no one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::costs::{Cost, Costs};
use super::load::Load;
use crate::policy::{Ready, WorkerId};

pub(super) struct Queue {
    /// The GPU, or else the first worker.
    pub owner: WorkerId,
    /// For each kernel, its tasks from the most urgent.
    kernels: Vec<BTreeMap<Rank, Bound>>,
    /// Their time on the owner.
    pub load: Load,
}

/// The bits of the path after a task, which sort as it does, and its serial number.
type Rank = (Reverse<u64>, u64);

/// Where a task is in its queue.
#[derive(Clone, Copy)]
pub(super) struct Position(usize, Rank);

pub(super) struct Bound {
    pub task: Ready,
    /// When its data should be with the owner.
    pub data_at: f64,
}

impl Position {
    pub fn of(task: &Ready, cost: Cost<'_>) -> Self {
        Self(cost.kernel(), (Reverse(cost.after.to_bits()), task.serial()))
    }
}

impl Queue {
    pub fn new(owner: WorkerId, kernels: usize, longest_path: f64) -> Self {
        let kernels = (0..kernels).map(|_| BTreeMap::new()).collect();
        Self { owner, kernels, load: Load::new(longest_path) }
    }

    pub fn insert(&mut self, bound: Bound, cost: Cost<'_>) {
        let Position(kernel, rank) = Position::of(&bound.task, cost);
        self.load.add(cost.after, cost.on(self.owner));
        self.kernels[kernel].insert(rank, bound);
    }

    pub fn remove(&mut self, Position(kernel, rank): Position, costs: &Costs) -> Option<Ready> {
        let Bound { task, .. } = self.kernels[kernel].remove(&rank)?;
        let cost = costs.of(&task);
        self.load.add(cost.after, -cost.on(self.owner));
        Some(task)
    }

    /// For each kernel that has any, its tasks from the most urgent.
    pub fn by_kernel(&self) -> impl Iterator<Item = impl DoubleEndedIterator<Item = &Bound>> {
        self.kernels.iter().filter(|tasks| !tasks.is_empty()).map(BTreeMap::values)
    }
}
