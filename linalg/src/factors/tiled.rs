//! Factorisations as parts of a graph, so that what follows them need not wait for their end.

use tilework_dense::Matrix;
use tilework_runtime::{Data, Task};

use super::{Factors, Form};
use crate::blas::{Part, multiply_triangular, solve_triangular};
use crate::operators::{Action, Operator, Operators};
use crate::panel::Order;
use crate::tiles::{Graph, Swaps, Sweep, Terms, Tiles, TilesMut, whole};
use crate::verdict::{Refusal, Trust};
use crate::{Element, Error, checks, tasks};

/// A factorisation that has been submitted to a [`Graph`], for [`Graph::solve`].
pub struct TiledFactor<'f, T: 'static> {
    pub(crate) form: &'static Form,
    pub(crate) matrix: Tiles<'f, T>,
    /// Those of each panel.
    pub(crate) swaps: Vec<Swaps<'f>>,
    /// A row of tiles.
    pub(crate) blocks: Option<Tiles<'f, T>>,
    pub(crate) checks_pivots: bool,
}

/// The tiles that a factorisation fills. An upper triangle comes transposed, as a lower one.
pub(crate) struct TiledParts<'a, 'f, T: 'static> {
    pub matrix: &'a TilesMut<'f, T>,
    pub swaps: &'a [Swaps<'f>],
    pub blocks: Option<&'a TilesMut<'f, T>>,
}

impl<T> TiledFactor<'_, T> {
    /// The same factor, which solves unless a pivot is exactly zero, as `Lu::without_pivot_check`
    /// makes it.
    #[must_use]
    pub fn without_pivot_check(self) -> Self {
        Self { checks_pivots: false, ..self }
    }
}

impl<'f, T: Element> TiledFactor<'f, T> {
    /// Submits the factorisation of `a`.
    pub(crate) fn submit(
        flow: &Graph<'f, '_>,
        form: &'static Form,
        a: &TilesMut<'f, T>,
        blocks: Option<TilesMut<'f, T>>,
    ) -> Result<Self, Error> {
        let panels = if form.kind.has_swaps { a.tile_rows().min(a.tile_cols()) } else { 0 };
        let count = |k| a.read(k, k).shape.into_iter().min().unwrap_or(0);
        let swaps = Vec::from_iter((0..panels).map(|k| flow.swaps(vec![0; count(k)].into())));
        let parts = TiledParts { matrix: a, swaps: &swaps, blocks: blocks.as_ref() };
        form.algorithm().submit(flow, parts)?;
        let (matrix, blocks) = (Tiles::clone(a), blocks.as_deref().cloned());
        Ok(Self { form, matrix, swaps, blocks, checks_pivots: true })
    }

    /// Lends a graph factors that have been made.
    pub(crate) fn lend(flow: &Graph<'f, '_>, factors: Factors<'f, T>) -> Result<Self, Error> {
        let matrix = factors.lend_matrix(flow)?;
        let swaps = factors.swaps.chunks(flow.tile_size).map(|it| flow.swaps(it.into())).collect();
        let terms = Terms { residence: factors.residence.map(|both| &both[1]), ..Terms::default() };
        let blocks = factors.blocks.map(|blocks| flow.lend(blocks.into(), terms)).transpose()?;
        Ok(Self { form: factors.form, matrix, swaps, blocks, checks_pivots: true })
    }

    /// Copies each panel's swaps out of the graph, on the rank that has them.
    pub(crate) fn copy_swaps(&self, flow: &Graph<'f, '_>, into: &'f mut [usize]) {
        for (swaps, into) in self.swaps.iter().zip(into.chunks_mut(flow.tile_size)) {
            flow.submit(Task::new("pivots", swaps.data.read(), |it| into.copy_from_slice(&it.0)));
        }
    }

    /// B ← operators·B.
    pub(crate) fn apply(
        &self,
        flow: &Graph<'f, '_>,
        operators: Operators,
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        (T::routines().apply_tiled)(self, flow, operators, b)
    }

    /// What [`TiledFactor::apply`] calls, compiled once for each precision.
    pub(crate) fn apply_compiled<'g>(
        factor: &TiledFactor<'g, T>,
        flow: &Graph<'g, '_>,
        operators: Operators,
        b: &TilesMut<'g, T>,
    ) -> Result<(), Error> {
        for (action, operator) in operators.iter().filter(|_| b.tile_rows() > 0) {
            match operator {
                Operator::Triangle(a) => {
                    let tiles = factor.matrix.with(a.square);
                    match action {
                        Action::Multiply => multiply_triangular(flow, a.of(&tiles), b),
                        Action::Solve => solve_triangular(flow, a.of(&tiles), b, Part::Whole),
                    }
                }
                Operator::Permutation(op) => {
                    let step = flow.step(Sweep::Product(Order::Forwards), 0);
                    let (swaps, order) = (&factor.swaps, action.order_of_swaps(op));
                    (0..b.tile_cols()).for_each(|j| tasks::laswp(step, swaps, order, b, [0, j]));
                }
                Operator::Own(op) => {
                    factor.form.algorithm().submit_own(flow, factor, (action, op), b)?
                }
            }
        }
        Ok(())
    }

    /// Fails if the factors could not be solved with for X. It writes `passed`, so that checks of
    /// symptoms can wait for this one of their cause.
    fn check(&self, flow: &Graph<'f, '_>, x: &Tiles<'f, T>, passed: Data<'f, ()>) -> Task<'f> {
        let reads = |a: &Tiles<'f, T>| Vec::from_iter(a.read_from(0).map(|tile| tile.data.read()));
        let (&Self { form, checks_pivots, .. }, engine) = (self, flow.engine.clone());
        let (count, blocks) = (self.matrix.tile_rows(), self.blocks.as_ref());
        let ([rows, cols], nb) = (blocks.map_or([0; 2], Tiles::shape), flow.tile_size);
        let accesses =
            (reads(&self.matrix), blocks.map_or(vec![], reads), reads(x), passed.write());
        Task::fallible("check", accesses, move |(a, tiles, x, _)| {
            let mut blocks = Matrix::try_zeros(rows, cols)?;
            blocks.view_mut().update(|i, j, _| tiles[j / nb].view()[(i, j % nb)]);
            let engine = engine.as_ref().expect("a graph whose tasks run has an engine");
            let blocks = form.kind.has_scalars.then(|| blocks.view());
            let factors = Factors { blocks, ..Factors::of(engine, form, whole(&a, count)) };
            if !checks_pivots {
                factors.check_invertible()?;
            } else if factors.judge(Refusal::Rounding)? != Trust::Full && !x.is_empty() {
                factors.check_solution(whole(&x, count))?;
            }
            Ok(())
        })
    }
}

impl<'f> Graph<'f, '_> {
    /// Submits a factorisation whose blocks last only as long as the graph.
    pub(crate) fn factor<T: Element>(
        &self,
        form: &'static Form,
        a: &TilesMut<'f, T>,
    ) -> Result<TiledFactor<'f, T>, Error> {
        if form.kind.part.is_some() {
            checks::square(a.shape())?;
        }
        let blocks = form.block_shape::<T>(a.shape(), Some(self.tile_size));
        let blocks = blocks.map(|shape| self.workspace(shape, self.tile_size)).transpose()?;
        TiledFactor::submit(self, form, a, blocks)
    }

    /// Leaves in `into` what `Lu::swaps` would give. A factor that does not pivot has none.
    pub fn copy_swaps<T: Element>(&self, factor: &TiledFactor<'f, T>, into: &'f mut Vec<usize>) {
        let panels = Vec::from_iter(factor.swaps.iter().map(|swaps| swaps.data.read()));
        self.submit(Task::new("pivots", panels, |panels| {
            *into = panels.iter().flat_map(|swaps| swaps.0.iter().copied()).collect();
        }));
    }

    /// Replaces B with the solution X of A·X = B, for a square A. What the factor's own `solve`
    /// refuses, or a solution that is not finite, fails the graph.
    pub fn solve<T: Element>(
        &self,
        factor: &TiledFactor<'f, T>,
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        let n = checks::square(factor.matrix.shape())?;
        checks::size("the rows of the right-hand side", b.shape()[0], n)?;
        if n > 0 {
            factor.apply(self, factor.form.product.inverse(), b)?;
            let passed = self.own(());
            self.submit(factor.check(self, b, passed));
            b.read_from(0)
                .for_each(|tile| self.submit(tasks::finite("the solution", tile, passed)));
        }
        Ok(())
    }
}
