//! The shortest solution of independent equations.

use tilework_dense::{Matrix, MatrixRef, Op, Real};

use super::scaling::{equilibrate_triangle, evenness, is_surely_full};
use crate::{Element, Engine, Error, Factorisation, Factors, Operators, checks, qr};

/// The QR of the adjoint of a wide matrix.
pub(super) struct Wide<T: Element> {
    qr: Factorisation<Matrix<T>>,
    /// What the columns of R have been multiplied by, if they have.
    scales: Vec<f64>,
}

impl<T: Element> Wide<T> {
    pub fn new(engine: &Engine, a: MatrixRef<'_, T>) -> Result<Self, Error> {
        let mut adjoint = engine.copy_of(a.transposed())?;
        if T::IS_COMPLEX {
            adjoint.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
        }
        Ok(Self { qr: Factorisation::new(engine.clone(), &qr::FORM, adjoint)?, scales: Vec::new() })
    }

    /// The same with the rows scaled to one length, their `rcond`, and the [`evenness`] of those scales.
    /// Nothing, unless they are [surely](is_surely_full) independent.
    pub fn if_independent(
        engine: &Engine,
        a: MatrixRef<'_, T>,
        limits: (Option<f64>, f64),
    ) -> Result<Option<(Self, [f64; 2])>, Error> {
        let Self { mut qr, .. } = Self::new(engine, a)?;
        let (engine, matrix) = qr.change();
        let mut r = matrix.split_rows(a.rows()).0;
        let (scales, rcond) = equilibrate_triangle(engine, (None, r.view_mut()), &[])?;
        let is_full = is_surely_full(Factors::upper(engine, r.view()), rcond, limits)?;
        let evenness = evenness(scales.iter().copied());
        Ok(is_full.then_some((Self { qr, scales }, [rcond, evenness])))
    }

    /// A = Rᴴ·Qᴴ, so the shortest solution is Q·R⁻ᴴ·B.
    pub fn solve(&self, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let (Factors { engine, matrix: r, .. }, m) = (self.qr.factors(), b.rows());
        let mut x = Matrix::try_zeros(r.rows(), b.cols())?;
        let mut top = x.view_mut().split_rows(m).0;
        top.update(|i, j, _| {
            self.scales.get(i).map_or(b[(i, j)], |&scale| b[(i, j)].scaled(Real::narrow(scale)))
        });
        Factors::upper(engine, r.block(0..m, 0..m)).solve(Op::ADJOINT, top)?;
        checks::finite("the solution", x.view())?;
        self.qr.apply(Operators::OWN, x.view_mut()).map(|()| x)
    }
}
