//! What a task is on a GPU.

use tilework_dense::{Op, c64};
use tilework_kernels_gpu::{Column, Kernel, Operand, Operation};
use tilework_runtime::Task;

use crate::Element;
use crate::tiles::{In, RunOut};

/// Gives a task its GPU kernel, if its graph has GPUs.
#[inline]
pub(super) fn offloaded<T: Element>(
    task: Task<'_>,
    offloads: bool,
    alpha: T,
    operation: impl FnOnce() -> Operation,
) -> Task<'_> {
    if offloads {
        task.on_device(Kernel {
            precision: T::PRECISION,
            alpha: alpha.cast::<c64>(),
            operation: operation(),
        })
    } else {
        task
    }
}

/// Products of one shape that share their right operand, as one task. A GPU launches them together.
pub(crate) fn batched<'f>(first: Task<'f>, others: Vec<Task<'f>>) -> Task<'f> {
    if others.is_empty() {
        return first;
    }
    let (kernel, count) = (first.device_kernel::<Kernel>().cloned(), 1 + others.len());
    match kernel.and_then(|kernel| kernel.batched(count)) {
        Some(kernel) => first.merged_with(others).on_device(kernel),
        None => first.merged_with(others),
    }
}

/// A tile of this shape in memory, after `op`.
pub(super) fn stored(stored: [usize; 2], op: Op) -> Operand {
    Operand { stored, op }
}

pub(super) fn operand<T>(tile: &In<'_, T>) -> Operand {
    stored(tile.op.pair(tile.shape), tile.op)
}

/// A run, and whether a GPU takes it.
pub(super) fn column<T>(run: &RunOut<'_, T>) -> (Column, bool) {
    (
        Column { shape: run.shape, tile_rows: run.tile_size },
        run.offloads && run.accesses.len() <= Column::MOST_TILES,
    )
}
