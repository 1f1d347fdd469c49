//! Substitution and multiplication with a triangular matrix.

use tilework_dense::{Side, Triangle, Triangular};

use crate::Element;
use crate::panel::Order;
use crate::tasks::{gemm, gemm_by, trmm, trsm};
use crate::tiles::{Graph, Sweep, Tiles, TilesMut};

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
    let order =
        if triangular.triangle == Triangle::Lower { Order::Forwards } else { Order::Backwards };
    for (index, step) in flow.steps(Sweep::Substitution(order), count).enumerate() {
        let k = step.k;
        // B[k, ..] ← A[k, k]⁻¹ · B[k, ..]
        for j in columns(k) {
            step.submit(trsm(Side::Left, triangular.of(a(k, k)), b.write(k, j)));
        }
        flow.done(a(k, k));
        // B[i, ..] ← B[i, ..] − A[i, k] · B[k, ..], for the rows still to come
        for i in order.indices(count).skip(index + 1) {
            for j in step.columns(columns(i.min(k)).end, i) {
                step.submit(gemm(a(i, k), b.read(k, j), b.write(i, j)));
            }
            flow.done(a(i, k));
        }
        columns(k).for_each(|j| flow.done(b.read(k, j)));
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
    let order =
        if triangular.triangle == Triangle::Upper { Order::Forwards } else { Order::Backwards };
    for (index, step) in flow.steps(Sweep::Product(order), count).enumerate() {
        let k = step.k;
        // B[i, ..] ← B[i, ..] + A[i, k] · B[k, ..], for the rows that have had their diagonal term
        for i in order.indices(count).take(index) {
            for j in 0..b.tile_cols() {
                step.submit(gemm_by(T::one(), a(i, k), b.read(k, j), b.write(i, j)));
            }
            flow.done(a(i, k));
        }
        // B[k, ..] ← A[k, k] · B[k, ..]
        (0..b.tile_cols()).for_each(|j| step.submit(trmm(triangular.of(a(k, k)), b.write(k, j))));
    }
}
