//! Substitution and multiplication with a triangular matrix.

use tilework_dense::{Side, Triangle, Triangular};

use crate::Element;
use crate::tasks::{gemm, gemm_by, look_ahead, trmm, trsm};
use crate::tiles::{Graph, Tiles, TilesMut};

/// The tiles of B that a solve works on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    Whole,
    /// Those on and below the diagonal. They depend on no others if A is upper, or if A and B are
    /// both lower.
    Lower,
}

/// B ← A⁻¹·B.
pub(crate) fn solve_triangular<'f, T: Element>(
    flow: &Graph<'f, '_>,
    triangular: Triangular<&Tiles<'f, T>>,
    b: &TilesMut<'f, T>,
    part: Part,
) {
    let (count, is_reused) = (b.tile_rows(), b.tile_cols() > 1);
    let a = |i, k| triangular.square.read(i, k).reused(is_reused);
    let columns = |i: usize| 0..if part == Part::Lower { i + 1 } else { b.tile_cols() };
    // Forwards through a lower matrix, backwards through an upper one.
    let row = |step| if triangular.triangle == Triangle::Lower { step } else { count - 1 - step };
    for step in (0..count).take_while(|_| !flow.is_cancelled()) {
        let k = row(step);
        // B[k, ..] ← A[k, k]⁻¹ · B[k, ..]
        for j in columns(k) {
            let task = trsm(Side::Left, triangular.of(a(k, k)), b.write(k, j));
            flow.submit(task.priority(look_ahead(step, step)));
        }
        flow.retire(a(k, k));
        // B[i, ..] ← B[i, ..] − A[i, k] · B[k, ..], for the rows still to come
        for later in step + 1..count {
            let i = row(later);
            for j in columns(i.min(k)) {
                flow.submit(
                    gemm(a(i, k), b.read(k, j), b.write(i, j)).priority(look_ahead(step, later)),
                );
            }
            flow.retire(a(i, k));
        }
        columns(k).for_each(|j| flow.set_aside(b.read(k, j)));
    }
}

/// B ← A·B.
pub(crate) fn multiply_triangular<'f, T: Element>(
    flow: &Graph<'f, '_>,
    triangular: Triangular<&Tiles<'f, T>>,
    b: &TilesMut<'f, T>,
) {
    let (count, is_reused) = (b.tile_rows(), b.tile_cols() > 1);
    let a = |i, k| triangular.square.read(i, k).reused(is_reused);
    // In this order, a row of B is used before it changes.
    let row = |step| if triangular.triangle == Triangle::Upper { step } else { count - 1 - step };
    for step in (0..count).take_while(|_| !flow.is_cancelled()) {
        let (k, priority) = (row(step), look_ahead(step, count));
        // B[i, ..] ← B[i, ..] + A[i, k] · B[k, ..], for the rows that have had their diagonal term
        for i in (0..step).map(row) {
            for j in 0..b.tile_cols() {
                flow.submit(
                    gemm_by(T::one(), a(i, k), b.read(k, j), b.write(i, j)).priority(priority),
                );
            }
            flow.retire(a(i, k));
        }
        // B[k, ..] ← A[k, k] · B[k, ..]
        for j in 0..b.tile_cols() {
            flow.submit(trmm(triangular.of(a(k, k)), b.write(k, j)).priority(priority));
        }
    }
}
