//! The tile tasks: each kernel with its accesses, its shape and its cost.

mod checks;
mod columns;
mod offload;
mod packing;
mod product;
mod rotations;
mod swaps;
mod triangular;

use tilework_runtime::Task;

pub(crate) use checks::{finite, judge, nonzero_diagonal};
pub(crate) use columns::{
    Sum, Swaps, add, finite_beyond, finite_panel, gemm_run, geqrf, getrf, larfb, not_finite,
    pivots, project,
};
pub(crate) use offload::batched;
pub(crate) use product::{gemm, gemm_by, gram, gram_by, hemm, herk, rescale, scale};
pub(crate) use rotations::{absorb, rotate};
pub(crate) use swaps::laswp;
pub(crate) use triangular::{breakdown, multiply_by_triangle, potrf, trmm, trsm};

use crate::Element;

/// Adds what policies and traces know of a task. It makes this many multiply-adds of `T`.
#[inline]
pub(crate) fn described<T: Element>(
    task: Task<'_>,
    shape: [usize; 3],
    multiply_adds: f64,
) -> Task<'_> {
    let flops = 2.0 * multiply_adds * T::PRECISION.flop_weight();
    task.precision(T::PRECISION).shape(shape.map(|size| size as _)).flops(flops)
}

#[inline]
fn volume(shape: [usize; 3]) -> f64 {
    shape.iter().map(|&size| size as f64).product()
}

/// The priority of a task at `step` of a factorisation that writes the tiles of `column`.
///
/// The next panel, and the updates that it waits for, come before the rest of this step. Looking
/// further ahead keeps the cores no busier, and more tiles packed.
#[inline]
pub(crate) fn look_ahead(step: usize, column: usize) -> i64 {
    let rank = match column.wrapping_sub(step) {
        0 => -2,
        1 => 0,
        _ => 2,
    };
    -(3 * step as i64 + rank)
}

/// Whether a priority from [`look_ahead`] is that of a panel, or of what the next one waits for.
pub(crate) fn is_critical(priority: i64) -> bool {
    priority.rem_euclid(3) != look_ahead(0, 2).rem_euclid(3)
}
