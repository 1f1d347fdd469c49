//! Matrix products, one column of A at a time, so that each tile is packed once.

use tilework_dense::{Op, Triangle};

use crate::Element;
use crate::tasks::{gemm_by, gram_by, look_ahead, scale};
use crate::tiles::{Graph, Tiles, TilesMut};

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
        flow.submit(scale(beta, c.write(i, j), None));
    }
    for k in (0..a.tile_cols()).take_while(|_| !flow.is_cancelled() && !alpha.is_zero()) {
        for j in 0..cols {
            for i in 0..rows {
                let (a, b) = (a.read(i, k).reused(cols > 1), b.read(k, j).reused(rows > 1));
                flow.submit(gemm_by(alpha, a, b, c.write(i, j)).priority(look_ahead(k, k + 2)));
            }
            flow.retire(b.read(k, j));
        }
        (0..rows).for_each(|i| flow.retire(a.read(i, k)));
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
        flow.submit(scale(beta, c.write(i, j), (i == j).then_some(Triangle::Lower)));
    }
    for k in (0..a.tile_cols()).take_while(|_| !flow.is_cancelled() && !alpha.is_zero()) {
        let priority = look_ahead(k, k + 2);
        for j in 0..count {
            flow.submit(gram_by(alpha, a.read(j, k), mirror, c.write(j, j)).priority(priority));
            for i in j + 1..count {
                let task = gemm_by(alpha, a.read(i, k), a.read(j, k).with(mirror), c.write(i, j));
                flow.submit(task.priority(priority));
            }
            flow.retire(a.read(j, k));
        }
    }
}
