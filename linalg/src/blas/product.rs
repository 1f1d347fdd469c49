//! Matrix products, one column of A at a time, so that each tile is packed once.

use tilework_dense::{Op, Triangle};

use crate::Element;
use crate::panel::Order;
use crate::tasks::{gemm_by, gram_by, scale};
use crate::tiles::{Graph, Sweep, Tiles, TilesMut};

const SWEEP: Sweep = Sweep::Product(Order::Forwards);

/// C ← α·A·B + β·C.
pub(crate) fn add_product<'f, T: Element>(
    flow: &Graph<'f, '_>,
    [alpha, beta]: [T; 2],
    [a, b]: [&Tiles<'f, T>; 2],
    c: &TilesMut<'f, T>,
) {
    let (rows, cols) = (c.tile_rows(), c.tile_cols());
    if rows == 0 || cols == 0 {
        return;
    }
    for (i, j) in (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j))).filter(|_| !beta.is_one())
    {
        flow.step(SWEEP, 0).submit(scale(beta, c.write(i, j), None));
    }
    for step in flow.steps(SWEEP, if alpha.is_zero() { 0 } else { a.tile_cols() }) {
        let k = step.k;
        for j in 0..cols {
            for i in 0..rows {
                let (a, b) = (a.read(i, k).reused(cols > 1), b.read(k, j).reused(rows > 1));
                step.submit(gemm_by(alpha, a, b, c.write(i, j)));
            }
            flow.done(b.read(k, j));
        }
        (0..rows).for_each(|i| flow.done(a.read(i, k)));
    }
}

/// C ← α·A·mirror(A) + β·C in the lower triangle, where `mirror` is the transpose or the adjoint.
pub(crate) fn add_gram<'f, T: Element>(
    flow: &Graph<'f, '_>,
    [alpha, beta]: [T; 2],
    a: &Tiles<'f, T>,
    mirror: Op,
    c: &TilesMut<'f, T>,
) {
    let count = c.tile_rows();
    if count == 0 {
        return;
    }
    for (i, j) in
        (0..count).flat_map(|j| (j..count).map(move |i| (i, j))).filter(|_| !beta.is_one())
    {
        flow.step(SWEEP, 0).submit(scale(beta, c.write(i, j), (i == j).then_some(Triangle::Lower)));
    }
    for step in flow.steps(SWEEP, if alpha.is_zero() { 0 } else { a.tile_cols() }) {
        let k = step.k;
        for j in 0..count {
            step.submit(gram_by(alpha, a.read(j, k), mirror, c.write(j, j)));
            for i in j + 1..count {
                step.submit(gemm_by(alpha, a.read(i, k), a.read(j, k).with(mirror), c.write(i, j)));
            }
            flow.done(a.read(j, k));
        }
    }
}
