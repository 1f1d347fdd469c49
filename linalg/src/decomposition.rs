//! The usual call of any routine, for the tuner, the programs and the benchmarks.

use tilework_dense::{MatrixMut, MatrixRef, Triangle};
use tilework_models::Routine;

use crate::eigh::{self, Eigh, Request, Subset};
use crate::simulation::Stage;
use crate::svd::{self, Svd, Vectors};
use crate::{Description, Element, Engine, Error, Factorisation, qr};

/// What the call leaves.
pub enum Decomposition<'a, T: Element> {
    /// Factors in the routine's usual form.
    Factors(Factorisation<MatrixMut<'a, T>>),
    /// R with the reflectors, their τ, and the order of the columns.
    Pivoted(MatrixMut<'a, T>, Vec<T>, Vec<usize>),
    /// All values and vectors.
    Eigh(Eigh<T>),
    /// The thin vectors of both sides.
    Svd(Svd<T>),
}

impl Description {
    /// Makes that call, in `a`.
    pub fn decompose<'a, T: Element>(
        &self,
        engine: Engine,
        mut a: MatrixMut<'a, T>,
    ) -> Result<Decomposition<'a, T>, Error> {
        match self.routine {
            Routine::QrPivoted => {
                let (mut tau, mut order) =
                    (vec![T::zero(); a.rows().min(a.cols())], Vec::from_iter(0..a.cols()));
                qr::pivoted::factor(&engine, a.view_mut(), (&mut order, 0), &mut tau)?;
                Ok(Decomposition::Pivoted(a, tau, order))
            }
            Routine::Eigh => {
                let request =
                    Request { triangle: Triangle::Lower, subset: Subset::All, has_vectors: true };
                eigh::eigh(&engine, a, &request).map(Decomposition::Eigh)
            }
            Routine::Svd => svd::svd(&engine, a, [Vectors::Thin; 2]).map(Decomposition::Svd),
            _ => Factorisation::new(engine, self.form(), a).map(Decomposition::Factors),
        }
    }

    /// Its graphs of tasks, which run one after the other.
    pub(crate) fn stages<T: Element>(
        &self,
        shape: [usize; 2],
        tile_size: usize,
        workers: usize,
    ) -> Vec<Stage> {
        match self.routine {
            Routine::QrPivoted => qr::pivoted::stages::<T>(shape, tile_size),
            Routine::Eigh => eigh::stages::<T>(shape[0], tile_size, workers),
            Routine::Svd => svd::stages::<T>(shape, tile_size, workers),
            _ => vec![Stage::factorisation::<T>(self.form(), shape, tile_size)],
        }
    }
}

impl<T: Element> Decomposition<'_, T> {
    /// The largest of LAPACK's scaled residuals, in plain loops, given the matrix as it was.
    pub fn residual(&self, a: MatrixRef<'_, T>) -> f64 {
        match self {
            Self::Factors(factors) => factors.factors().residual(a),
            Self::Pivoted(factors, tau, order) => {
                tilework_testing::pivoted_qr_residual(a, (factors.view(), tau), order)
            }
            Self::Eigh(it) => tilework_testing::eigh_residual(a, it.values(), it.vectors().view()),
            Self::Svd(it) => {
                tilework_testing::svd_residual(a, it.values(), [it.u().view(), it.v().view()])
            }
        }
    }
}
