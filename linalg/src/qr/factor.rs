//! The tile QR factorisation, and products with its Q.

use std::ops::Range;

use tilework_dense::Op;

use crate::Element;
use crate::checks::NonFinite;
use crate::tasks::{Sum, add, finite_beyond, gemm_run, geqrf, larfb, look_ahead, project};
use crate::tiles::{Graph, Tiles, TilesMut};

/// Replaces A = Q·R with R and the reflectors. `t` is a row of tiles that gets each panel's T.
pub(crate) fn factor<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: &TilesMut<'f, T>,
    t: &TilesMut<'f, T>,
) {
    let steps = t.tile_cols();
    let q = Reflectors::new(flow, [a, t], a.shape()[1]);
    let is_chained = a.lie_apart() || steps < 2 || q.group > 1;
    let later_runs = if is_chained { 0 } else { a.runs_from(1).skip(1).count() };
    let parts = flow.workspace([t.shape()[0], a.start(later_runs)]);
    for k in (0..steps).take_while(|_| !flow.is_cancelled()) {
        // A[k.., k] = Qₖ · R[k, k], where Qₖ = I − V·T·Vᴴ
        flow.submit(
            geqrf(a.write_column(k, k), t.write(0, k), a.start(k), flow)
                .priority(look_ahead(k, k))
                .home(k, k),
        );
        // A[k.., k+1..] ← Qₖᴴ · A[k.., k+1..]
        let columns = k + 1..a.tile_cols();
        q.apply(flow, (Op::ADJOINT, k), (a, columns), Some(&parts), |j| look_ahead(k, j));
    }
    for j in (steps..a.tile_cols()).filter(|_| steps > 0 && flow.non_finite == NonFinite::Fails) {
        flow.submit(finite_beyond(a.read(steps - 1, j), a.start(j)));
    }
}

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
) {
    let steps = t.tile_cols();
    let q = Reflectors::new(flow, [v, t], c.shape()[1]);
    for step in (0..steps).take_while(|_| !flow.is_cancelled()) {
        // Q = Q₀·Q₁·…, so its last panel acts first.
        let k = if op == Op::NONE { steps - 1 - step } else { step };
        let first = if target == Target::Identity { k } else { 0 };
        q.apply(flow, (op, k), (c, first..c.tile_cols()), None, |_| look_ahead(step, step + 2));
    }
}

struct Reflectors<'a, 'f, T: 'static> {
    v: &'a Tiles<'f, T>,
    t: &'a Tiles<'f, T>,
    /// A tile for each column of tiles that they are applied to.
    w: TilesMut<'f, T>,
    /// A long column is summed in groups of this many runs, since rounding errors grow along a chain.
    group: usize,
    /// For each column, the sums of its groups after the first.
    groups: TilesMut<'f, T>,
}

impl<'a, 'f, T: Element> Reflectors<'a, 'f, T> {
    /// The most runs that are summed as one chain.
    const LONGEST_CHAIN: usize = 64;

    /// For a matrix of so many columns.
    fn new(flow: &Graph<'f, '_>, [v, t]: [&'a Tiles<'f, T>; 2], cols: usize) -> Self {
        let runs = if v.lie_apart() || cols == 0 { 0 } else { v.runs_from(1).count() };
        let group = if runs > Self::LONGEST_CHAIN { runs.isqrt() } else { 1 };
        let later_groups = if group > 1 { (runs - 1) / group } else { 0 };
        let [w, groups] =
            [t.shape()[0], v.start(later_groups)].map(|rows| flow.workspace([rows, cols]));
        Self { v, t, w, group, groups }
    }

    /// C[k.., columns] ← op(Qₖ) · C[k.., columns].
    ///
    /// A column's W is a chain of tasks, one for each run. The next panel waits for the first
    /// column, so there the runs work side by side, each into a tile of `parts`.
    fn apply(
        &self,
        flow: &Graph<'f, '_>,
        (op, k): (Op, usize),
        (c, columns): (&TilesMut<'f, T>, Range<usize>),
        parts: Option<&TilesMut<'f, T>>,
        priority: impl Fn(usize) -> i64,
    ) {
        let Self { v, t, w, group, groups } = self;
        let below = |rows| v.read_run(rows, k).reused(columns.len() > 1);
        for j in columns.clone() {
            // W = V[k+1..]ᴴ · C[k+1.., j]
            let parts = parts.filter(|parts| j == columns.start && parts.tile_cols() > 0);
            let (mut sum, mut apart) = (Sum::Starts, Vec::new());
            for (index, rows) in v.runs_from(k + 1).enumerate() {
                let (run, v, c) = (v.run_of(rows.start), below(rows.clone()), c.read_run(rows, j));
                let part = (index / group).checked_sub(1).and_then(|part| match parts {
                    Some(parts) => Some(parts.write(0, part)),
                    None => (*group > 1).then(|| groups.write(part, j)),
                });
                let task = match part {
                    Some(part) if index % group == 0 => {
                        apart.push(part.0);
                        project(v, c, part, Sum::Starts)
                    }
                    part => project(v, c, part.unwrap_or_else(|| w.write(0, j)), sum),
                };
                flow.submit(task.priority(priority(j)).home(j, run));
                sum = Sum::Continues;
            }
            if !apart.is_empty() {
                flow.submit(add(&apart, w.write(0, j)).priority(priority(j)).home(j, k));
            }
            // W ← op(T) · (W + V[k]ᴴ · C[k, j]), and C[k, j] ← C[k, j] − V[k] · W
            let task = larfb(v.read(k, k), (op, t.read(0, k)), c.write(k, j), w.write(0, j), sum);
            flow.submit(task.priority(priority(j)).home(j, k));
            // C[k+1.., j] ← C[k+1.., j] − V[k+1..] · W
            flow.submit_column(
                priority(j),
                v.runs_from(k + 1).map(|rows| {
                    let home = flow.batch_of(v.run_of(rows.start));
                    gemm_run(below(rows.clone()), w.read(0, j), c.write_run(rows, j)).home(j, home)
                }),
            );
            flow.retire(w.read(0, j));
        }
        v.runs_from(k + 1).for_each(|rows| flow.retire(v.read(rows.start, k)));
        flow.recall(&v.read(k, k));
        flow.recall(&t.read(0, k));
    }
}
