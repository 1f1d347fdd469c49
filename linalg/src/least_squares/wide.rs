//! The shortest solution of independent equations.

use tilework_dense::{Matrix, MatrixRef, Op};

use super::scaling::{equilibrate, evenness};
use crate::{Element, Engine, Error, Factorisation, Factors, Operators, checks, qr};

/// The QR of the adjoint of a wide matrix.
pub(super) struct Wide<'a, T: Element> {
    engine: &'a Engine,
    qr: Factorisation<Matrix<T>>,
}

impl<'a, T: Element> Wide<'a, T> {
    pub fn new(engine: &'a Engine, a: MatrixRef<'_, T>) -> Result<Self, Error> {
        let qr = Factorisation::new(engine.clone(), &qr::FORM, Op::ADJOINT.copy(a)?)?;
        Ok(Self { engine, qr })
    }

    /// Of the rows, scaled to one length; and the [`evenness`] of those scales.
    pub fn rcond(&self) -> Result<(f64, f64), Error> {
        let mut r = qr::r(self.qr.factors())?;
        let scales = equilibrate(self.engine, &mut r, &[]);
        Ok((Factors::upper(self.engine, r.view()).rcond(None)?, evenness(scales.into_iter())))
    }

    /// A = Rᴴ·Qᴴ, so the shortest solution is Q·R⁻ᴴ·B.
    pub fn solve(&self, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let (r, m) = (self.qr.factors().matrix, b.rows());
        let mut x = Matrix::try_zeros(r.rows(), b.cols())?;
        let mut top = x.view_mut().split_rows(m).0;
        top.copy_from(b);
        Factors::upper(self.engine, r.block(0..m, 0..m)).solve(Op::ADJOINT, top)?;
        checks::finite("the solution", x.view())?;
        self.qr.apply(Operators::OWN, x.view_mut()).map(|()| x)
    }
}
