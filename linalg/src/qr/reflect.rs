//! Products with the Q of a tile QR factorisation.

use std::ops::Range;

use tilework_dense::Op;

use crate::panel::Order;
use crate::tasks::{Sum, add, gemm_range, larfb, project};
use crate::tiles::{Graph, Step, Sweep, Tiles, TilesMut};
use crate::{Element, Error};

/// What a product with Q may assume of the other matrix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Any,
    /// It is the identity, or its first columns, so panel k changes none of the first k.
    Identity,
}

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

/// V and T, and the workspaces in which W = Vᴴ·C is summed.
pub(super) struct Reflectors<'a, 'f, T: 'static> {
    v: &'a Tiles<'f, T>,
    t: &'a Tiles<'f, T>,
    /// A tile for each column of tiles that they are applied to.
    w: TilesMut<'f, T>,
    /// A long column is summed in groups of this many ranges, since rounding errors grow along a chain.
    group: usize,
    /// For each column, the sums of its groups after the first.
    groups: TilesMut<'f, T>,
    /// For the column that the next panel waits for, the sums of its ranges after the first.
    parts: Option<TilesMut<'f, T>>,
}

impl<'a, 'f, T: Element> Reflectors<'a, 'f, T> {
    /// The most ranges that are summed as one chain.
    const LONGEST_CHAIN: usize = 64;

    /// For a matrix of so many columns.
    fn new(
        flow: &Graph<'f, '_>,
        [v, t]: [&'a Tiles<'f, T>; 2],
        cols: usize,
    ) -> Result<Self, Error> {
        // Partial sums would have to travel, and a chain follows the tiles.
        let ranges = if flow.is_in_place() && cols > 0 { v.ranges_from(1).count() } else { 0 };
        let group = if ranges > Self::LONGEST_CHAIN { ranges.isqrt() } else { 1 };
        let later_groups = if group > 1 { (ranges - 1) / group } else { 0 };
        let w = flow.workspace([t.shape()[0], cols], flow.tile_size)?;
        let groups = flow.workspace([v.start(later_groups), cols], flow.tile_size)?;
        Ok(Self { v, t, w, group, groups, parts: None })
    }

    /// For the trailing columns of the matrix that they come from.
    pub fn while_factoring(
        flow: &Graph<'f, '_>,
        a: &'a Tiles<'f, T>,
        t: &'a Tiles<'f, T>,
    ) -> Result<Self, Error> {
        let mut q = Self::new(flow, [a, t], a.shape()[1])?;
        let later = a.ranges_from(1).skip(1).count();
        if flow.is_in_place() && t.tile_cols() > 1 && q.group == 1 && later > 0 {
            q.parts = Some(flow.workspace([t.shape()[0], a.start(later)], flow.tile_size)?);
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
        let (Self { v, t, w, .. }, Step { flow, k, .. }) = (self, step);
        let is_reused = columns.len() > 1;
        for j in columns.clone() {
            // W = V[k+1..]ᴴ · C[k+1.., j]
            let sum = self.project(step, c, j, &columns);
            // W ← op(T) · (W + V[k]ᴴ · C[k, j]), and C[k, j] ← C[k, j] − V[k] · W
            step.submit(larfb(v.read(k, k), (op, t.read(0, k)), c.write(k, j), w.write(0, j), sum));
            // C[k+1.., j] ← C[k+1.., j] − V[k+1..] · W
            step.submit_all(v.ranges_from(k + 1).map(|rows| {
                let below = v.read_range(rows.clone(), k).reused(is_reused);
                gemm_range(below, w.read(0, j), c.write_range(rows, j))
            }));
            flow.done(w.read(0, j));
        }
        flow.done_with_panel(v, k);
        flow.done(t.read(0, k));
    }

    /// Sums W for column `j`, and tells whether that had any terms.
    ///
    /// The sum is a chain of tasks, one for each range. But the next panel waits for the first of
    /// the `columns`, so there the ranges work side by side, each into a tile of its own.
    fn project(
        &self,
        step: Step<'_, 'f, '_>,
        c: &Tiles<'f, T>,
        j: usize,
        columns: &Range<usize>,
    ) -> Sum {
        let Self { v, w, group, groups, .. } = self;
        let parts = self.parts.as_ref().filter(|_| j == columns.start);
        let (mut sum, mut apart) = (Sum::Starts, Vec::new());
        for (index, rows) in v.ranges_from(step.k + 1).enumerate() {
            let v = v.read_range(rows.clone(), step.k).reused(columns.len() > 1);
            let part = (index / group).checked_sub(1).and_then(|part| match parts {
                Some(parts) => Some(parts.write(0, part)),
                None => (*group > 1).then(|| groups.write(part, j)),
            });
            if let Some(part) = part.as_ref().filter(|_| index % group == 0) {
                apart.push(part.0);
                sum = Sum::Starts;
            }
            step.submit(project(
                v,
                c.read_range(rows, j),
                part.unwrap_or_else(|| w.write(0, j)),
                sum,
            ));
            sum = Sum::Continues;
        }
        if !apart.is_empty() {
            step.submit(add(&apart, w.write(0, j)));
        }
        sum
    }
}
