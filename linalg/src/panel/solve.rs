//! A triangular solve that reads the triangle once, where it lies.
//!
//! A block of unknowns loses its product with each earlier block, and is then solved for. The blocks are the
//! items of a pipeline, so each core reads whole rows of blocks, and the sums do not depend on which.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, Product};
use tilework_runtime::interrupt::checkpoint;

use super::pipeline::pipeline;
use super::strips::{group_size, in_groups};

/// Fewer vectors than this meet a matrix one by one.
pub(crate) const FEW: usize = 4;

/// The order of the blocks in a solve for so many vectors. With more than one block, others can help.
#[inline]
pub(crate) fn block_order<T>(order: usize, vectors: usize) -> usize {
    /// One core reads the triangle of such a matrix from its own cache sooner than a second one is started.
    const CACHED_BYTES: usize = 2 << 20;
    const LEAF: usize = 128;
    if order <= LEAF || (vectors < FEW && order * order * size_of::<T>() <= CACHED_BYTES) {
        order
    } else if vectors < FEW {
        if order < 8 * LEAF { LEAF } else { 2 * LEAF }
    } else {
        order.div_ceil(order.div_ceil(LEAF)).next_multiple_of(8)
    }
}

/// B ← A⁻¹·B.
#[inline]
pub(crate) fn solve_in_place<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Triangular<Operand<'_, T>>,
    b: MatrixMut<'_, T>,
) {
    let (n, order) = (b.rows(), block_order::<T>(b.rows(), b.cols()));
    if n <= order { kernels.trsm(a, b.transposed(), None) } else { by_blocks(kernels, a, b, order) }
}

fn by_blocks<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Triangular<Operand<'_, T>>,
    b: MatrixMut<'_, T>,
    order: usize,
) {
    let (n, is_lower) = (b.rows(), a.triangle == Triangle::Lower);
    if b.cols() >= FEW && b.view().col_stride() != 1 {
        let size = group_size::<T>([n, b.cols()], 1);
        return in_groups(kernels, b, size, &|x| by_blocks(kernels, a, x.transposed(), order));
    } else if b.cols() >= FEW && !is_lower {
        // The kernel fetches the next block ahead, which it takes to be on the right.
        let square = a.square.map(|it| it.rows_reversed().cols_reversed());
        return by_blocks(
            kernels,
            Triangular { triangle: Triangle::Lower, ..a.of(square) },
            b.rows_reversed(),
            order,
        );
    }
    let (mut blocks, mut rest) = (Vec::with_capacity(n.div_ceil(order)), b);
    for top in (0..n).step_by(order) {
        let (block, below) = rest.split_rows(order.min(n - top));
        blocks.push((top..top + block.rows(), block));
        rest = below;
    }
    if !is_lower {
        blocks.reverse();
    }
    pipeline::<_, (Range<usize>, MatrixRef<'_, T>)>(blocks, |index, (rows, mut x), solved| {
        checkpoint();
        let block = |cols: &Range<usize>| a.square.map(|it| it.block(rows.clone(), cols.clone()));
        for earlier in 0..index {
            let (cols, known) = solved.get(earlier)?;
            kernels.gemm(
                Product::subtract(block(cols), Operand::of(Op::TRANSPOSE, *known)),
                x.view_mut(),
            );
        }
        kernels.trsm(a.of(block(&rows)), x.view_mut().transposed(), None);
        Some((rows, x.into_view()))
    });
}
