//! The R of a tall, skinny matrix, by a reduction tree (Demmel, Grigori, Hoemmen and Langou, 2012).
//!
//! Each leaf takes its rows through a buffer that stays in cache, so the matrix is read once and
//! never written. The tree's shape depends on the matrix's alone.
//!
//! A leaf starts from a triangle of zeros, so no row of the matrix is a pivot row, and their order does
//! not decide whose rounding errors reach the others (Björck and Paige, 1992).

use std::ops::Range;

use tilework_dense::{Matrix, MatrixMut, MatrixRef, memory};
use tilework_kernels_cpu::with_matrix;
use tilework_runtime::Task;
use tilework_runtime::interrupt::checkpoint;

use crate::panel::PanelKernels;
use crate::tiles::described;
use crate::{Element, Engine, Error, panel};

const WIDEST: usize = 256;
const MOST_LEAVES: usize = 256;
/// So many multiply-adds are worth a second leaf.
const LEAST_HALVED: usize = 1 << 21;
/// Half of a usual L2 cache.
const BUFFER_BYTES: usize = 512 << 10;

pub(super) fn suits(rows: usize, width: usize) -> bool {
    (1..=WIDEST).contains(&width) && rows >= 8 * width
}

/// The R of [A B].
pub(super) fn triangularise<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> Result<Matrix<T>, Error> {
    let (m, width, kernels) = (a.rows(), a.cols() + b.cols(), engine.panel_kernels::<T>());
    let height = (BUFFER_BYTES / size_of::<T>() / width).clamp(4 * width, 4096);
    let count = (m / (2 * height))
        .clamp(if m * width * width >= LEAST_HALVED { 2 } else { 1 }, MOST_LEAVES);
    let mut triangles =
        (0..count).map(|_| Matrix::try_zeros(width, width)).collect::<Result<Vec<_>, _>>()?;
    if count == 1 && engine.is_direct(0) {
        memory::catching(|| absorb(kernels, triangles[0].view_mut(), [a, b], 0..m, height))?;
        return Ok(triangles.swap_remove(0));
    }
    engine.on_cores().run(None, |flow| {
        let nodes: Vec<_> = triangles.iter_mut().map(|r| flow.own(r.view_mut())).collect();
        for (leaf, r) in nodes.iter().enumerate() {
            let rows = m / count * leaf..if leaf + 1 == count { m } else { m / count * (leaf + 1) };
            let (shape, work) = ([rows.len(), width, width], (rows.len() * width * width) as f64);
            let task = Task::new("tsqr", r.write(), move |mut r| {
                absorb(kernels, r.view_mut(), [a, b], rows, height)
            });
            flow.submit(described::<T>(task, shape, work));
        }
        for distance in (0..).map(|level| 1 << level).take_while(|&distance| distance < count) {
            for first in (0..count - distance).step_by(2 * distance) {
                let accesses = (nodes[first].write(), nodes[first + distance].read());
                let task = Task::new("tsqr", accesses, move |(mut r, other)| {
                    let halves =
                        [0..width, width..width].map(|cols| other.view().block(0..width, cols));
                    absorb(kernels, r.view_mut(), halves, 0..width, height);
                });
                flow.submit(described::<T>(task, [width; 3], 2.0 * width.pow(3) as f64));
            }
        }
        Ok(())
    })?;
    Ok(triangles.swap_remove(0))
}

/// Replaces R with the R of itself stacked on some rows of two matrices side by side.
fn absorb<T: Element>(
    kernels: PanelKernels<'_, T>,
    mut r: MatrixMut<'_, T>,
    [a, b]: [MatrixRef<'_, T>; 2],
    rows: Range<usize>,
    height: usize,
) {
    let width = r.cols();
    // Columns start on cache lines, an odd number apart, which spreads them over the cache's sets.
    let line = 64 / size_of::<T>();
    let stride = ((width + height.min(rows.len())).div_ceil(line) | 1) * line;
    with_matrix(stride, width, |mut buffer| {
        for top in rows.clone().step_by(stride - width) {
            checkpoint();
            let rows = top..rows.end.min(top + stride - width);
            let mut stack = buffer.view_mut().block(0..width + rows.len(), 0..width);
            let (mut above, below) = stack.view_mut().split_rows(width);
            let (mut left, mut right) = below.split_cols(a.cols());
            above.copy_from(r.view());
            left.copy_from(a.block(rows.clone(), 0..a.cols()));
            right.copy_from(b.block(rows, 0..b.cols()));
            panel::triangularise(kernels, stack, r.view_mut());
        }
    });
}
