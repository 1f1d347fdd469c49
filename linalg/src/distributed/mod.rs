//! One rank's calls on a distributed matrix. Each is made on all ranks at once, with arguments that
//! agree. The algorithms are those of a single process: only their graph has ranks.

mod failures;
mod sizes;

pub use failures::{check_finite, check_size, check_square, code_of, error_of, singular};
pub use sizes::{check_multipliers, check_zero_pivots, has_uneven_rows};
use tilework_dense::{Cyclic, Matrix, MatrixMut, MatrixRef};
use tilework_models::{Distribution, tile_owner};
use tilework_runtime::distributed::{Layout, Transport};

pub use crate::factors::estimate_rcond;
use crate::factors::{Form, TiledFactor};
pub use crate::tiles::Share;
use crate::tiles::{Graph, Launch, Owners, Terms};
pub use crate::verdict::{ErrorModel, Evidence, has_short_entries};
use crate::{Element, Engine, Error, Operators};

/// A rank, and what it works with.
pub struct Rank<'a> {
    /// Its cores and GPUs. The distribution's tile size replaces the plan's.
    pub engine: Engine,
    /// That of every matrix in the call.
    pub distribution: Distribution,
    /// Its messages.
    pub transport: &'a mut dyn Transport,
}

/// What a factorisation leaves on a rank besides its share of the matrix.
pub struct Pivots<T> {
    /// The swaps of the panels that this rank factored, and zeros for the others.
    pub swaps: Vec<usize>,
    /// The scalars of those panels, likewise.
    pub scalars: Vec<T>,
    /// Their blocks, side by side.
    blocks: Matrix<T>,
}

const BLOCKS: Terms<'static> = Terms { part: None, owners: Owners::Diagonal, residence: None };

impl Rank<'_> {
    /// Factors `a` in place, by a routine that runs on ranks. Its shape suits `form`. QR gathers each panel
    /// on one rank if the matrix [has uneven rows](has_uneven_rows).
    pub fn factor<T: Element>(
        self,
        form: &'static Form,
        a: Share<MatrixMut<'_, T>>,
        has_uneven_rows: bool,
    ) -> Result<Pivots<T>, Error> {
        let (Distribution { grid, tile_size, .. }, rank) =
            (self.distribution, self.transport.rank());
        let shape = form.block_shape::<T>(a.shape, Some(tile_size));
        let [rows, count] = shape.unwrap_or_default();
        let own = (0..count).filter(|j| tile_owner(grid, [j / tile_size; 2]) == rank);
        let mut blocks = Matrix::try_zeros(rows, own.clone().count())?;
        let mut swaps = vec![0; if form.kind.has_swaps { a.shape[0].min(a.shape[1]) } else { 0 }];
        let (local, into) = (blocks.view_mut(), &mut swaps[..]);
        self.run::<T>(a.shape, |flow| {
            let blocks = shape.map(|shape| flow.lend_mut(Share { shape, local }, BLOCKS));
            let (blocks, a) = (blocks.transpose()?, flow.lend_mut(a, form.terms())?);
            let a = a.with_uneven_rows(has_uneven_rows);
            TiledFactor::submit(flow, form, &a, blocks)?.copy_swaps(flow, into);
            Ok(())
        })?;
        let mut scalars = vec![T::zero(); count];
        own.enumerate().for_each(|(local, j)| scalars[j] = blocks[(j % rows, local)]);
        Ok(Pivots { swaps, scalars, blocks })
    }

    /// B ← operators·B, for factors whose swaps are whole on every rank.
    pub fn apply<T: Element>(
        self,
        (form, a, pivots): (&'static Form, Share<MatrixRef<'_, T>>, &Pivots<T>),
        operators: Operators,
        b: Share<MatrixMut<'_, T>>,
    ) -> Result<(), Error> {
        let Distribution { grid, tile_size, .. } = self.distribution;
        // Then it is less to send each tile of B along a row of the grid than to send all of A.
        let is_thin = b.shape[1] <= tile_size * grid.cols() / 2;
        let owners = if is_thin { Owners::Migrating } else { Owners::Grid };
        let rank = Rank { engine: self.engine.for_vectors(b.shape[1]), ..self };
        rank.run::<T>([b.shape[0], a.shape[1].max(b.shape[1])], |flow| {
            let (shape, local) =
                (form.block_shape::<T>(a.shape, Some(tile_size)), pivots.blocks.view());
            let factor = TiledFactor {
                form,
                matrix: flow.lend(a, form.terms())?,
                swaps: pivots.swaps.chunks(tile_size).map(|it| flow.swaps(it.into())).collect(),
                blocks: shape.map(|shape| flow.lend(Share { shape, local }, BLOCKS)).transpose()?,
                checks_pivots: false,
            };
            factor.apply(flow, operators, &flow.lend_mut(b, Terms { owners, ..Terms::default() })?)
        })
    }

    fn run<'env, T: Element>(
        self,
        shape: [usize; 2],
        build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<(), Error>,
    ) -> Result<(), Error>
    where
        Self: 'env,
    {
        let Rank { engine, distribution: Distribution { grid, tile_size, .. }, transport } = self;
        let layout = Layout { grid, tiles: shape.map(|len| len.div_ceil(tile_size)) };
        let largest = |len, period| Cyclic::new(tile_size, period, 0).count(len);
        let local = [largest(shape[0], grid.rows()), largest(shape[1], grid.cols())];
        let (packs, ranks) = (Some((local, T::PRECISION)), Some((layout, transport as _)));
        Engine { tile_size, ..engine }.launch(Launch { packs, ranks, ..Launch::default() }, build)
    }
}
