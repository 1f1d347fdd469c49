//! The steps of an algorithm, and the hints that follow from them.
//!
//! A task's priority, urgency, home and batch all come from its step and from the tile that it
//! works for. They change when and where it runs, and never what it computes.

use std::ops::Range;

use tilework_kernels_gpu::Kernel;
use tilework_models::{Precision, tile_owner};
use tilework_runtime::device::Urgency;
use tilework_runtime::{Task, with_kernel};

use super::grid::Ranges;
use super::{ForDevice, Graph, Rows, TileTask, Tiles};
use crate::panel::Order;

/// How an algorithm goes through a matrix.
#[derive(Clone, Copy)]
pub(crate) enum Sweep {
    /// Step k factors column k, and updates the columns to its right.
    Columns,
    /// The same within the lower triangle.
    Triangle,
    /// Step k finishes row k, and updates the rows that come after it in this order.
    Substitution(Order),
    /// Step k applies the reflectors of column k to every column of another matrix.
    Reflection(Order),
    /// Step k adds the k-th term of a product to every tile.
    Product(Order),
    /// Step k reads all that the step before has written, and so goes on with each tile as soon as it can.
    Reduction,
    /// Step k goes down the whole matrix, close behind the step before.
    Pipeline,
}

/// One step of an algorithm, which takes its tasks.
#[derive(Clone, Copy)]
pub(crate) struct Step<'g, 'f, 'env> {
    pub flow: &'g Graph<'f, 'env>,
    /// The row or the column of tiles that it is about.
    pub k: usize,
    /// How many steps came before it.
    index: usize,
    sweep: Sweep,
}

/// What a task is to the critical path. Looking further ahead than the next panel keeps the cores
/// no busier, and more tiles packed.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Panel,
    /// An update that the next panel waits for.
    LookAhead,
    Trailing,
}

impl<'f, 'env> Graph<'f, 'env> {
    /// The steps of a sweep over so many rows or columns of tiles. They end if the graph fails.
    #[inline]
    pub(crate) fn steps(
        &self,
        sweep: Sweep,
        count: usize,
    ) -> impl Iterator<Item = Step<'_, 'f, 'env>> {
        let order = match sweep {
            Sweep::Columns | Sweep::Triangle | Sweep::Reduction | Sweep::Pipeline => {
                Order::Forwards
            }
            Sweep::Substitution(order) | Sweep::Reflection(order) | Sweep::Product(order) => order,
        };
        let steps = order.indices(count).enumerate();
        let steps = steps.take_while(|_| !self.placement.flow().is_cancelled());
        steps.map(move |(index, k)| Step { flow: self, k, index, sweep })
    }

    /// A step for work that comes before a sweep, or after `k` steps of one.
    pub(crate) fn step(&self, sweep: Sweep, k: usize) -> Step<'_, 'f, 'env> {
        Step { flow: self, k, index: k, sweep }
    }
}

/// What a rank may skip. A tile that is updated is at home and has no replica until its step. So a task for
/// another rank's tile matters here only if it is the first to bring something there.
impl Step<'_, '_, '_> {
    #[inline]
    fn is_of_factorisation(&self) -> bool {
        matches!(self.sweep, Sweep::Columns | Sweep::Triangle)
    }

    /// Whether the tile is another rank's, and stays there. Those of a B that is no wider than the grid may migrate.
    #[inline]
    pub fn is_foreign(&self, tile @ [_, j]: [usize; 2]) -> bool {
        let placement = &self.flow.placement;
        placement.grid().zip(placement.rank()).is_some_and(|(grid, rank)| {
            tile_owner(grid, tile) != rank && (self.is_of_factorisation() || j >= grid.cols())
        })
    }

    /// How many to submit of some updates on one rank, of which the first is that of `tile`. That one brings
    /// the operand that they share. The panel goes to a rank for the first of its columns.
    #[inline]
    pub fn updates_to_submit(&self, tile @ [_, j]: [usize; 2]) -> usize {
        let first = if self.is_of_factorisation() { self.k + 1 } else { 0 };
        let has_panel = j >= first + self.flow.grid_shape()[1];
        if has_panel && self.is_foreign(tile) { 1 } else { usize::MAX }
    }

    /// Those of the first `count` columns whose updates in row `i` a substitution must submit, rank by rank. The
    /// step's row goes to a rank for the nearest of its rows.
    #[inline]
    pub fn columns(self, count: usize, i: usize) -> impl Iterator<Item = usize> {
        let [rows, period] = self.flow.grid_shape();
        let of_rank = move |left| {
            let skips = i.abs_diff(self.k) > rows && self.is_foreign([i, left + period]);
            (left..count).step_by(period).take(if skips { 1 } else { usize::MAX })
        };
        (0..count).take(period).flat_map(of_rank)
    }

    /// Those of some `rows` whose updates in column `j` must be submitted, rank by rank.
    #[inline]
    pub fn rows(self, rows: Range<usize>, j: usize) -> impl Iterator<Item = usize> {
        let ([period, _], end) = (self.flow.grid_shape(), rows.end);
        let of_rank = move |top| (top..end).step_by(period).take(self.updates_to_submit([top, j]));
        rows.take(period).flat_map(of_rank)
    }

    /// How many of a rank's own tiles are one range. They can be joined where no panel comes from another.
    #[inline]
    pub fn joined_tiles(&self) -> usize {
        let flow = self.flow;
        let is_local = flow.is_distributed() && flow.grid_shape()[1] == 1 && !flow.has_gpus();
        let joins = is_local && matches!(self.sweep, Sweep::Columns);
        if joins { (Ranges::ROWS / flow.tile_size).max(1) } else { 1 }
    }

    /// The ranges of one rank's tiles among `rows`, which starts with one of them.
    #[inline]
    pub fn own_ranges(self, Range { start, end }: Range<usize>) -> impl Iterator<Item = Rows> {
        let ([period, _], len) = (self.flow.grid_shape(), self.joined_tiles());
        let range =
            move |first| Rows { first, count: len.min((end - first).div_ceil(period)), period };
        (start..end).step_by(period * len).map(range)
    }

    /// The ranges of `a` below the step's row whose updates in column `j` must be submitted.
    #[inline]
    pub fn ranges_below<T: Copy>(self, a: &Tiles<'_, T>, j: usize) -> impl Iterator<Item = Rows> {
        let (first, end) = (self.k + 1, a.tile_rows());
        let ranks = if self.flow.is_distributed() { a.ranges.period } else { 0 };
        let of_rank = move |top| self.own_ranges(top..end).take(self.updates_to_submit([top, j]));
        let in_process = a.ranges_from(if ranks == 0 { first } else { end }).map(Rows::from);
        in_process.chain((first..end).take(ranks).flat_map(of_rank))
    }
}

impl<'f> Step<'_, 'f, '_> {
    #[inline]
    pub fn submit(&self, task: TileTask<'f, impl ForDevice>) {
        self.submit_as(self.role(task.at), task);
    }

    /// Submits a task that the next panel waits for, in a sweep whose columns do not tell that.
    pub fn submit_urgent(&self, task: TileTask<'f, impl ForDevice>) {
        self.submit_as(Role::Panel, task);
    }

    /// Submits a short task that only moves data. On cores it goes ahead of the last step's other
    /// updates, since its tiles are still in cache from their own.
    pub fn submit_movement(&self, task: TileTask<'f, impl ForDevice>) {
        let role = if self.flow.placement.has_devices() { self.role(task.at) } else { Role::Panel };
        self.submit_as(role, task);
    }

    /// Submits the updates of one column, in batches. On cores alone, those that the next panel waits
    /// for stay apart. No other task lies between them, so a batch closes no cycle.
    #[inline]
    pub fn submit_all<K: ForDevice>(&self, updates: impl Iterator<Item = TileTask<'f, K>>) {
        if self.flow.batch == 1 {
            updates.for_each(|task| self.submit(task));
        } else {
            self.submit_batches(updates, Kernel::batched);
        }
    }

    /// Submits the terms of one sum. Beside GPUs they are in batches too, except on ranks.
    pub fn submit_sum<K: ForDevice>(&self, terms: impl Iterator<Item = TileTask<'f, K>>) {
        let Graph { placement, batch, .. } = self.flow;
        if *batch > 1 && placement.has_devices() && placement.grid().is_none() {
            self.submit_batches(terms, Kernel::summed);
        } else {
            terms.for_each(|task| self.submit(task));
        }
    }

    /// How many tasks like this one are a batch.
    fn batch_of(&self, task: &Task<'f>) -> usize {
        let (Graph { placement, batch, tile_size, .. }, task) = (self.flow, task.description());
        let Some(devices) = placement.devices() else { return *batch };
        // With its workspace it takes under half of a GPU.
        let entry = task.precision.map_or(1, Precision::bytes);
        let fitting = devices.bytes / (8 * entry) / tile_size / tile_size;
        fitting.min(devices.batch(task)).clamp(1, *batch)
    }

    fn submit_batches<K: ForDevice>(
        &self,
        updates: impl Iterator<Item = TileTask<'f, K>>,
        as_one: fn(Kernel, usize) -> Option<Kernel>,
    ) {
        let Graph { placement, batch, .. } = self.flow;
        let placed = updates.filter_map(|update| {
            let (role, [i, j]) = (self.role(update.at), update.at);
            // The updates of a batch share a home.
            let (task, kernel) = self.hinted(role, TileTask { at: [i / batch, j], ..update });
            Some((role, placement.place(task)?, kernel))
        });
        let mut placed = placed.peekable();
        while let Some((role, first, kernel)) = placed.next() {
            // A launch on a GPU has one shape.
            let shape = kernel.as_ref().map(|_| first.description().shape);
            let joins = |(_, next, _): &(_, Task<'f>, _)| {
                (role == Role::Trailing || shape.is_some())
                    && shape.is_none_or(|it| it == next.description().shape)
            };
            let others =
                std::iter::from_fn(|| placed.next_if(joins)).take(self.batch_of(&first) - 1);
            let others = Vec::from_iter(others.map(|other| other.1));
            let kernel = kernel.and_then(|kernel| as_one(kernel, 1 + others.len()));
            placement.flow().submit(role.with_kernel(first.merged_with(others), kernel));
        }
    }

    #[inline]
    fn submit_as(&self, role: Role, task: TileTask<'f, impl ForDevice>) {
        let (task, kernel) = self.hinted(role, task);
        self.flow.placement.submit(role.with_kernel(task, kernel));
    }

    #[inline]
    fn role(&self, [i, j]: [usize; 2]) -> Role {
        let distance = match self.sweep {
            Sweep::Columns | Sweep::Triangle => j.saturating_sub(self.k),
            Sweep::Substitution(_) => i.abs_diff(self.k),
            Sweep::Reflection(_) | Sweep::Product(_) | Sweep::Reduction | Sweep::Pipeline => {
                return Role::Trailing;
            }
        };
        [Role::Panel, Role::LookAhead, Role::Trailing][distance.min(2)]
    }

    #[inline]
    fn hinted(&self, role: Role, task: TileTask<'f, impl ForDevice>) -> (Task<'f>, Option<Kernel>) {
        let TileTask { task, at: [i, j], for_device } = task;
        // A step's trailing updates come after the next panel, and before that one's look-ahead.
        let task = task.priority(match self.sweep {
            Sweep::Reduction => 3 * self.index as i64 - role as i64,
            _ => 2 - 3 * self.index as i64 - 2 * role as i64,
        });
        // Homes are dealt out along their first number. A column's swaps and sums stay on one core
        // that way; a triangle has none, and its rows share out a panel.
        let task = match self.sweep {
            Sweep::Columns | Sweep::Reflection(_) => task.home(j, i),
            Sweep::Triangle | Sweep::Reduction | Sweep::Pipeline => task.home(i, j),
            Sweep::Substitution(_) | Sweep::Product(_) => task,
        };
        (task, if self.flow.placement.has_devices() { for_device() } else { None })
    }
}

impl Role {
    #[inline]
    fn with_kernel(self, task: Task<'_>, kernel: Option<Kernel>) -> Task<'_> {
        let urgency = if self == Self::Trailing { Urgency::Normal } else { Urgency::Critical };
        match kernel {
            Some(kernel) => with_kernel(task, kernel, urgency),
            None => task,
        }
    }
}
