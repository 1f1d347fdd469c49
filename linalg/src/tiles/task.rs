//! A task on tiles, before it is given its place in the schedule.

use tilework_dense::c64;
use tilework_kernels_gpu::{Kernel, Operation};
use tilework_models::flop_weight;
use tilework_runtime::Task;

use crate::Element;

/// Describes what a GPU runs for a task, if one can. Only a graph that has GPUs asks.
pub(crate) trait ForDevice: FnOnce() -> Option<Kernel> {}

impl<F: FnOnce() -> Option<Kernel>> ForDevice for F {}

pub(crate) struct TileTask<'f, K = fn() -> Option<Kernel>> {
    pub(super) task: Task<'f>,
    /// The row and the column of the tile that it works for. A range counts as one row.
    pub(super) at: [usize; 2],
    pub(super) for_device: K,
}

impl<'f> TileTask<'f> {
    /// A task that runs on cores alone.
    #[inline]
    pub fn new(task: Task<'f>, at: [usize; 2]) -> Self {
        Self { task, at, for_device: || None }
    }

    /// Lets it run on a GPU too, as `operation` times `alpha`, unless there is no such operation.
    #[inline]
    pub fn on_device<T: Element>(
        self,
        alpha: T,
        operation: impl FnOnce() -> Option<Operation>,
    ) -> TileTask<'f, impl ForDevice> {
        let for_device = move || {
            let alpha = alpha.cast::<c64>();
            operation().map(|operation| Kernel { precision: T::PRECISION, alpha, operation })
        };
        TileTask { task: self.task, at: self.at, for_device }
    }
}

/// Adds what policies and traces know of a task. It makes this many multiply-adds of `T`.
#[inline]
pub(crate) fn described<T: Element>(
    task: Task<'_>,
    shape: [usize; 3],
    multiply_adds: f64,
) -> Task<'_> {
    let flops = 2.0 * multiply_adds * flop_weight(T::PRECISION);
    task.precision(T::PRECISION).shape(shape.map(|size| size as _)).flops(flops)
}

#[inline]
pub(crate) fn volume(shape: [usize; 3]) -> f64 {
    shape.iter().map(|&size| size as f64).product()
}
