//! One rank's calls. Each is made on all ranks at once, with arguments that agree.

use tilework_dense::{Cyclic, Matrix, MatrixMut, MatrixRef, Op, Triangle};
use tilework_models::Distribution;

use super::rank::Rank;
use super::{Action, Kind, Network, Spread};
use crate::factors::{Step, Steps, Tiled};
use crate::tiles::{Graph, Owners};
use crate::{Element, Engine, Error, checks, qr, tasks};

/// A rank, and what it works with.
pub struct Site<'a> {
    /// Its cores and GPUs. The distribution's tile size replaces the plan's.
    pub engine: Engine,
    /// That of every matrix in the call.
    pub distribution: Distribution,
    /// Its number.
    pub rank: usize,
    /// Its messages.
    pub network: &'a mut dyn Network,
}

/// A rank's tiles of a matrix, side by side as ScaLAPACK has them.
#[derive(Clone, Copy)]
pub struct Share<V> {
    /// Of the whole matrix.
    pub shape: [usize; 2],
    /// The tiles.
    pub local: V,
}

/// Which product of factors a matrix holds.
#[derive(Clone, Copy)]
pub enum Factors<'a, T> {
    /// L·Lᴴ.
    Cholesky,
    /// P·L·U, with all the swaps.
    Lu(&'a [usize]),
    /// Q, with what [`Site::qr`] gave on this rank.
    Q(MatrixRef<'a, T>),
    /// The upper triangle.
    R,
    /// Some triangles of the factors of this kind, as [`Evidence`](super::Evidence) asks for them.
    Triangles(Kind, Steps),
}

impl Site<'_> {
    /// Replaces the lower triangle with L.
    pub fn cholesky<T: Element>(self, a: Share<MatrixMut<'_, T>>) -> Result<(), Error> {
        checks::square(a.shape)?;
        self.run::<T>(a.shape, |flow| {
            let a = flow.share_mut(a, Some(Triangle::Lower), Owners::Grid)?;
            (T::routines().cholesky)(flow, &a);
            Ok(())
        })
    }

    /// Gives the swaps of the panels that this rank factored, and zeros for the others.
    pub fn lu<T: Element>(self, a: Share<MatrixMut<'_, T>>) -> Result<Vec<usize>, Error> {
        let mut swaps = vec![0; a.shape[0].min(a.shape[1])];
        let panels = swaps.chunks_mut(self.distribution.tile_size);
        self.run::<T>(a.shape, |flow| {
            let lists = (T::routines().lu)(flow, &flow.share_mut(a, None, Owners::Grid)?);
            lists
                .into_iter()
                .zip(panels)
                .for_each(|(list, into)| flow.submit(tasks::pivots(list, into)));
            Ok(())
        })?;
        Ok(swaps)
    }

    /// Gives the T of each panel whose diagonal tile is this rank's, side by side.
    pub fn qr<T: Element>(self, a: Share<MatrixMut<'_, T>>) -> Result<Matrix<T>, Error> {
        let Distribution { grid, tile_size, .. } = self.distribution;
        let shape @ [rows, cols] = qr::t_shape(a.shape, tile_size);
        let own = (0..cols).filter(|j| grid.owner([j / tile_size; 2]) == self.rank);
        let mut t = Matrix::try_zeros(rows, own.count())?;
        let local = t.view_mut();
        self.run::<T>(a.shape, |flow| {
            let t = flow.share_mut(Share { shape, local }, None, Owners::Diagonal)?;
            (T::routines().qr)(flow, &flow.share_mut(a, None, Owners::Grid)?, &t);
            Ok(())
        })?;
        Ok(t)
    }

    /// Replaces B with its product with the factors, or with their inverse or adjoint.
    pub fn apply<T: Element>(
        self,
        (a, factors): (Share<MatrixRef<'_, T>>, Factors<'_, T>),
        action: Action,
        b: Share<MatrixMut<'_, T>>,
    ) -> Result<(), Error> {
        let (product, part) = match factors {
            Factors::Cholesky => (Steps::cholesky(Op::NONE), Some(Triangle::Lower)),
            Factors::Lu(_) => (Steps::lu(), None),
            Factors::Q(_) => (Steps::product(&[Step::Reflect(Op::NONE)]), None),
            Factors::R => (Steps::upper(), None),
            Factors::Triangles(Kind::Cholesky(_), steps) => (steps, Some(Triangle::Lower)),
            Factors::Triangles(_, steps) => (steps, None),
        };
        let Distribution { grid, tile_size, .. } = self.distribution;
        // Then it is less to send each tile of B along a row of the grid than to send all of A.
        let is_thin = b.shape[1] <= tile_size * grid.cols() / 2;
        let site = Site { engine: self.engine.for_vectors(b.shape[1]), ..self };
        site.run::<T>([b.shape[0], a.shape[1].max(b.shape[1])], |flow| {
            let shape = qr::t_shape(a.shape, tile_size);
            let mut tiled =
                Tiled { tiles: flow.share(a, part, Owners::Grid)?, swaps: vec![], t: None };
            match factors {
                Factors::Lu(swaps) => {
                    tiled
                        .swaps
                        .extend(swaps.chunks(tile_size).map(|swaps| flow.swaps(swaps.into())));
                }
                Factors::Q(local) => {
                    tiled.t = Some(flow.share(Share { shape, local }, None, Owners::Diagonal)?)
                }
                _ => {}
            }
            let b =
                flow.share_mut(b, None, if is_thin { Owners::Roaming } else { Owners::Grid })?;
            (T::routines().apply)(&tiled, flow, action.on(product), &b);
            Ok(())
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
        let Site { engine, distribution: Distribution { grid, tile_size, .. }, rank, network } =
            self;
        let (engine, tiles) =
            (engine.for_rank(tile_size), shape.map(|len| len.div_ceil(tile_size)));
        let largest = |len, period| Cyclic::new(tile_size, period, 0).count(len);
        let local = [largest(shape[0], grid.rows()), largest(shape[1], grid.cols())];
        engine.run(engine.room(local, T::PRECISION), move |flow| {
            let rank = Rank::new(flow.tasks(), network, [rank, grid.ranks()], tiles);
            let flow = flow.spread_by(Spread::new(grid, rank));
            build(&flow)?;
            flow.spread().into_iter().for_each(Spread::finish);
            Ok(())
        })
    }
}
