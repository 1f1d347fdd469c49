//! Products with the Q of a tile QR factorisation.

use std::ops::Range;

use tilework_dense::Op;

use crate::panel::{Order, Target};
use crate::tasks::{Projection, gemm_range, larfb};
use crate::tiles::{Graph, Step, Sweep, Tiles, TilesMut};
use crate::{Element, Error};

/// C ← Q·C or Qᴴ·C.
pub(crate) fn multiply<'f, T: Element>(
    flow: &Graph<'f, '_>,
    (op, [v, t]): (Op, [&Tiles<'f, T>; 2]),
    c: &TilesMut<'f, T>,
    target: Target,
) -> Result<(), Error> {
    let q = Reflectors::new(flow, [v, t], c.shape()[1])?;
    // Q = Q₀·Q₁·…, so its last panel acts first.
    let order = if op == Op::NONE { Order::Backwards } else { Order::Forwards };
    for step in flow.steps(Sweep::Reflection(order), t.tile_cols()) {
        let first = if target == Target::Identity { step.k } else { 0 };
        q.apply(step, op, c, first..c.tile_cols());
    }
    Ok(())
}

/// V and T, and the workspace in which W = Vᴴ·C is summed.
pub(crate) struct Reflectors<'a, 'f, T: 'static> {
    v: &'a Tiles<'f, T>,
    t: &'a Tiles<'f, T>,
    projection: Projection<'f, T>,
}

impl<'a, 'f, T: Element> Reflectors<'a, 'f, T> {
    /// For a matrix of so many columns.
    pub fn new(
        flow: &Graph<'f, '_>,
        [v, t]: [&'a Tiles<'f, T>; 2],
        cols: usize,
    ) -> Result<Self, Error> {
        Ok(Self { v, t, projection: Projection::new(flow, v, [t.shape()[0], cols])? })
    }

    /// For the trailing columns of the matrix that they come from.
    pub fn while_factoring(
        flow: &Graph<'f, '_>,
        a: &'a Tiles<'f, T>,
        t: &'a Tiles<'f, T>,
    ) -> Result<Self, Error> {
        let mut q = Self::new(flow, [a, t], a.shape()[1])?;
        if t.tile_cols() > 1 {
            q.projection = q.projection.looking_ahead(flow)?;
        }
        Ok(q)
    }

    /// C[k.., columns] ← op(Qₖ) · C[k.., columns], for the k of `step`.
    pub fn apply(
        &self,
        step: Step<'_, 'f, '_>,
        op: Op,
        c: &TilesMut<'f, T>,
        columns: Range<usize>,
    ) {
        let (Self { v, t, projection }, Step { flow, k, .. }) = (self, step);
        let (w, count, is_reused) = (&projection.w, columns.len(), columns.len() > 1);
        for j in columns {
            // W = V[k+1..]ᴴ · C[k+1.., j]
            let sum = projection.submit(step, (v, count), (c, j));
            // W ← op(T) · (W + V[k]ᴴ · C[k, j]), and C[k, j] ← C[k, j] − V[k] · W
            step.submit(larfb(v.read(k, k), (op, t.read(0, k)), c.write(k, j), w.write(0, j), sum));
            // C[k+1.., j] ← C[k+1.., j] − V[k+1..] · W
            step.submit_all(step.ranges_below(v, j).map(|rows| {
                let below = v.read_range(rows, k).reused(is_reused);
                gemm_range(below, w.read(0, j), c.write_range(rows, j))
            }));
            flow.done(w.read(0, j));
        }
        flow.done_with_panel(v, k);
        flow.done(t.read(0, k));
    }
}
