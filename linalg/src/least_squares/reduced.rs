//! A problem, and the one with no more rows than columns that has the same solutions.

use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixRef};

use super::matrices::{add_product, lengths};
use super::tree;
use crate::{Element, Engine, Error, Factorisation, Operators, checks, qr};

/// A·X ≈ B.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a, T> {
    pub a: MatrixRef<'a, T>,
    pub b: MatrixRef<'a, T>,
}

impl<T: Element> Problem<'_, T> {
    /// B − A·X.
    pub(super) fn residual(self, engine: &Engine, x: &Matrix<T>) -> Result<Matrix<T>, Error> {
        let mut residual = Matrix::try_from_view(self.b)?;
        add_product(engine, -T::one(), [self.a, x.view()], residual.view_mut()).map(|()| residual)
    }
}

/// What the matrix of a reduced problem is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    /// The wide matrix itself.
    Original,
    /// Its R, whose last rows may be nothing but rounding errors.
    Triangular,
}

/// The problem of fitting R·X to C, where R has no more rows than columns.
pub(crate) struct Reduced<T> {
    pub(super) r: Matrix<T>,
    pub(super) reduction: Reduction,
    pub(super) c: Matrix<T>,
    /// The length of the part of each right-hand side that no solution reaches.
    pub(super) unreached: Vec<f64>,
    /// Of the original problem.
    pub(super) rows: usize,
}

/// Reduces A·X ≈ B, by the way that suits its shape.
pub(crate) fn reduce<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> Result<Reduced<T>, Error> {
    let (m, n, width) = (a.rows(), a.cols(), a.cols() + b.cols());
    if m < n {
        checks::finite("the matrix", a).and_then(|()| checks::right_hand_side(b, m))?;
        Reduced::new(engine, (engine.copy_of(a)?, Reduction::Original), b, m)
    } else if tree::suits(m, width) {
        let r = tree::triangularise(engine, a, b)?;
        checks::finite("the triangular factor", r.view())?;
        let triangle = Matrix::try_from_view(r.view().block(0..n, 0..n))?;
        Reduced::new(
            engine,
            (triangle, Reduction::Triangular),
            r.view().block(0..width, n..width),
            m,
        )
    } else {
        Reduced::of(engine, engine.copy_of(a)?, b)
    }
}

impl<T: Element> Reduced<T> {
    /// The rows of `c` beyond those of `r` are residual.
    fn new(
        engine: &Engine,
        (r, reduction): (Matrix<T>, Reduction),
        c: MatrixRef<'_, T>,
        rows: usize,
    ) -> Result<Self, Error> {
        let unreached = lengths(engine, c.block(r.rows()..c.rows(), 0..c.cols()));
        let c = Matrix::try_from_view(c.block(0..r.rows(), 0..c.cols()))?;
        Ok(Self { r, reduction, c, unreached, rows })
    }

    /// The problem in the R of `a`.
    pub fn of(
        engine: &Engine,
        a: impl AsMatrixMut<Entry = T>,
        b: MatrixRef<'_, T>,
    ) -> Result<Self, Error> {
        Self::by_qr(&Factorisation::new(engine.clone(), &qr::FORM, a)?, b)
    }

    /// The same from its QR factors.
    pub fn by_qr(
        qr: &Factorisation<impl AsMatrix<Entry = T>>,
        b: MatrixRef<'_, T>,
    ) -> Result<Self, Error> {
        let (factors, mut c) = (qr.factors(), Matrix::try_from_view(b)?);
        qr.apply(Operators::OWN.adjoint(), c.view_mut())?;
        Self::new(
            factors.engine,
            (factors.upper_part()?, Reduction::Triangular),
            c.view(),
            b.rows(),
        )
    }

    pub(super) fn problem(&self) -> Problem<'_, T> {
        Problem { a: self.r.view(), b: self.c.view() }
    }

    /// R, C, and the lengths of the residuals that no solution changes.
    pub fn into_parts(self) -> (Matrix<T>, Matrix<T>, Vec<f64>) {
        (self.r, self.c, self.unreached)
    }
}
