//! Factorisations as parts of a graph, so that what follows them need not wait for their end.

use tilework_dense::Op;
use tilework_runtime::Task;

use super::{Step, Steps};
use crate::blas::{Part, multiply_triangular, solve_triangular};
use crate::qr::{self, Target};
use crate::tasks::{self, Swaps};
use crate::tiles::{Graph, Tiles, TilesMut};
use crate::verdict::Kind;
use crate::{Element, Error, checks};

/// The entries of a factorisation, with its swaps or its T if it has them.
pub(crate) struct Tiled<'f, T: 'static> {
    pub tiles: Tiles<'f, T>,
    pub swaps: Vec<Swaps<'f>>,
    pub t: Option<Tiles<'f, T>>,
}

impl<'f, T: Element> Tiled<'f, T> {
    /// B ← steps·B.
    pub fn apply<'g>(
        Tiled { tiles, swaps, t }: &Tiled<'g, T>,
        flow: &Graph<'g, '_>,
        steps: Steps,
        b: &TilesMut<'g, T>,
    ) {
        for step in steps.iter().filter(|_| b.tile_rows() > 0) {
            match (step, t) {
                (Step::Multiply(a), _) => multiply_triangular(flow, a.of(&tiles.with(a.square)), b),
                (Step::Solve(a), _) => {
                    solve_triangular(flow, a.of(&tiles.with(a.square)), b, Part::Whole)
                }
                (Step::Swap(order), _) => {
                    let swap = |j| tasks::laswp(swaps, order, b, [0, j]);
                    (0..b.tile_cols()).flat_map(swap).for_each(|task| flow.submit(task));
                }
                (Step::Reflect(op), Some(t)) => {
                    qr::multiply(flow, (op, [tiles, t]), b, Target::Any)
                }
                (Step::Reflect(_), None) => unreachable!("only QR has reflectors"),
            }
        }
    }
}

/// A factorisation that has been submitted to a [`Graph`], for [`Graph::solve`].
pub struct TiledFactor<'f, T: 'static> {
    tiled: Tiled<'f, T>,
    product: Steps,
    /// What a solve judges it as, if it does.
    kind: Option<Kind>,
}

impl<T> TiledFactor<'_, T> {
    /// As [`Lu::without_pivot_check`](crate::Lu::without_pivot_check).
    #[must_use]
    pub fn without_pivot_check(self) -> Self {
        Self { kind: None, ..self }
    }
}

impl<'f> Graph<'f, '_> {
    /// Replaces the lower triangle of A = L·Lᴴ with L.
    pub fn cholesky<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        checks::square(a.shape())?;
        (T::routines().cholesky)(self, a);
        let tiled = Tiled { tiles: Tiles::clone(a), swaps: Vec::new(), t: None };
        Ok(TiledFactor {
            tiled,
            product: Steps::cholesky(Op::NONE),
            kind: Some(Kind::Cholesky(Op::NONE)),
        })
    }

    /// Replaces A = P·L·U with L and U. As with `lu`, a singular A is no failure until a solve.
    pub fn lu<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        let tiled = Tiled { tiles: Tiles::clone(a), swaps: (T::routines().lu)(self, a), t: None };
        Ok(TiledFactor { tiled, product: Steps::lu(), kind: Some(Kind::Lu) })
    }

    /// Replaces A = Q·R with R and the reflectors of Q.
    pub fn qr<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        let t = self.workspace(qr::t_shape(a.shape(), a.start(1)));
        (T::routines().qr)(self, a, &t);
        let tiled = Tiled { tiles: Tiles::clone(a), swaps: Vec::new(), t: Some(Tiles::clone(&t)) };
        Ok(TiledFactor { tiled, product: Steps::qr(), kind: Some(Kind::Qr) })
    }

    /// Leaves in `into` what [`Lu::swaps`](crate::Lu::swaps) would give. Other factors have none.
    pub fn copy_swaps<T: Element>(&self, factor: &TiledFactor<'f, T>, into: &'f mut Vec<usize>) {
        let panels: Vec<_> = factor.tiled.swaps.iter().map(|swaps| swaps.data.read()).collect();
        self.submit(Task::new("pivots", panels, |panels| {
            *into = panels.iter().flat_map(|swaps| swaps.0.iter().copied()).collect();
        }));
    }

    /// Leaves in `into` what [`Qr::tau`](crate::Qr::tau) would give. Other factors have none.
    pub fn copy_tau<T: Element>(&self, factor: &TiledFactor<'f, T>, into: &'f mut Vec<T>) {
        let panels = factor
            .tiled
            .t
            .iter()
            .flat_map(|t| (0..t.tile_cols()).map(|k| t.read(0, k).data.read()));
        self.submit(Task::new("tau", panels.collect::<Vec<_>>(), |panels| {
            *into = panels
                .iter()
                .flat_map(|t| (0..t.view().cols()).map(|j| t.view()[(j, j)]))
                .collect();
        }));
    }

    /// Replaces B with the solution X of A·X = B, for a square A. What
    /// [`Lu::solve`](crate::Lu::solve) refuses, or a solution that is not finite, fails the graph.
    pub fn solve<T: Element>(
        &self,
        factor: &TiledFactor<'f, T>,
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        let tiles = &factor.tiled.tiles;
        checks::size(
            "the rows of the right-hand side",
            b.shape()[0],
            checks::square(tiles.shape())?,
        )?;
        (T::routines().apply)(&factor.tiled, self, factor.product.inverse(), b);
        let passed = self.own(());
        self.submit(match self.engine.clone().zip(factor.kind).filter(|_| tiles.tile_rows() > 0) {
            Some((engine, kind)) => tasks::judge(engine, (&factor.tiled, kind), b, passed),
            None => tasks::nonzero_diagonal(tiles, passed),
        });
        for (i, j) in (0..b.tile_cols()).flat_map(|j| (0..b.tile_rows()).map(move |i| (i, j))) {
            self.submit(tasks::finite(
                "the solution",
                b.read(i, j),
                [b.start(i), b.start(j)],
                passed,
            ));
        }
        Ok(())
    }
}
