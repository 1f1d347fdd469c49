//! The shortest solution of independent equations.

use tilework_dense::{Matrix, MatrixRef, Op};

use super::scaling::{equilibrated_triangle, evenness, is_surely_full};
use crate::{Element, Engine, Error, Factorisation, Factors, Operators, checks, qr};

/// The QR of the adjoint of a wide matrix.
pub(super) struct Wide<T: Element> {
    qr: Factorisation<Matrix<T>>,
}

impl<T: Element> Wide<T> {
    pub fn new(engine: &Engine, a: MatrixRef<'_, T>) -> Result<Self, Error> {
        let mut adjoint = engine.copy_of(a.transposed())?;
        if T::IS_COMPLEX {
            adjoint.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
        }
        Ok(Self { qr: Factorisation::new(engine.clone(), &qr::FORM, adjoint)? })
    }

    /// That of the rows, scaled to one length, and the [`evenness`] of those scales. Nothing, unless they are
    /// [surely](is_surely_full) independent.
    pub fn rcond(&self, limits: (Option<f64>, f64)) -> Result<Option<(f64, f64)>, Error> {
        let Factors { engine, matrix, .. } = self.qr.factors();
        let (r, scales, rcond) =
            equilibrated_triangle(engine, matrix.block(0..matrix.cols(), 0..matrix.cols()), &[])?;
        let is_full = is_surely_full(Factors::upper(engine, r.view()), rcond, limits)?;
        Ok(is_full.then(|| (rcond, evenness(scales.into_iter()))))
    }

    /// A = Rᴴ·Qᴴ, so the shortest solution is Q·R⁻ᴴ·B.
    pub fn solve(&self, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let (r, m) = (self.qr.factors().matrix, b.rows());
        let mut x = Matrix::try_zeros(r.rows(), b.cols())?;
        let mut top = x.view_mut().split_rows(m).0;
        top.copy_from(b);
        Factors::upper(self.qr.factors().engine, r.block(0..m, 0..m)).solve(Op::ADJOINT, top)?;
        checks::finite("the solution", x.view())?;
        self.qr.apply(Operators::OWN, x.view_mut()).map(|()| x)
    }
}
