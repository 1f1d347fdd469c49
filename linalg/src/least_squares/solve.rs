//! The rank and the solution of a reduced problem.

use num_traits::Float;
use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixRef, Op, Real};

use super::columns::{Columns, is_surely_full, noise};
use super::rows::harmful_ratio;
use super::scaling::lengths;
use super::wide::Wide;
use super::{LeastSquares, Problem, ScaledTriangle, weighted};
use crate::{Element, Engine, Error, Factorisation, Operators, blas, checks, qr};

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
    r: Matrix<T>,
    pub(super) reduction: Reduction,
    c: Matrix<T>,
    /// The length of the part of each right-hand side that no solution reaches.
    residual_norms: Vec<f64>,
    /// Of the original problem.
    pub(super) rows: usize,
}

/// A solution, and what was learnt of the matrix on the way.
pub(super) struct Found<T: Element> {
    pub x: Matrix<T>,
    pub residual_norms: Vec<f64>,
    pub rank: usize,
    pub rcond: f64,
    /// At most the least scale of a column, or of a row, over the greatest.
    pub evenness: f64,
    pub triangle: Option<ScaledTriangle<T>>,
}

impl<T: Element> Reduced<T> {
    /// The rows of `c` beyond those of `r` are residual.
    pub fn new(
        engine: &Engine,
        (r, reduction): (Matrix<T>, Reduction),
        c: MatrixRef<'_, T>,
        rows: usize,
    ) -> Result<Self, Error> {
        let part = |rows| Matrix::try_from_view(c.block(rows, 0..c.cols()));
        let residual_norms = lengths(engine, &part(r.rows()..c.rows())?);
        Ok(Self { c: part(0..r.rows())?, r, reduction, residual_norms, rows })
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
        Self::new(factors.engine, (qr::r(factors)?, Reduction::Triangular), c.view(), b.rows())
    }

    /// R, C, and the lengths of the residuals that no solution changes.
    pub fn parts(&self) -> (&Matrix<T>, &Matrix<T>, &[f64]) {
        (&self.r, &self.c, &self.residual_norms)
    }

    pub fn into_parts(self) -> (Matrix<T>, Matrix<T>, Vec<f64>) {
        (self.r, self.c, self.residual_norms)
    }

    /// Solves it, with the help of the `problem` that it comes from if that is still there.
    pub fn finish(
        &self,
        engine: &Engine,
        problem: Option<Problem<'_, T>>,
        tolerance: Option<f64>,
    ) -> Result<LeastSquares<T>, Error> {
        let found = match self.by_rows(engine, tolerance)? {
            Some(found) => found,
            None => self.by_columns(engine, problem, tolerance)?,
        };
        let Found { x: solution, residual_norms, rank, rcond, evenness, triangle } = found;
        checks::finite("the solution", solution.view())?;
        checks::finite(
            "the residual's length",
            MatrixRef::from_column(&residual_norms).transposed(),
        )?;
        Ok(LeastSquares {
            solution,
            residual_norms,
            rank,
            rcond,
            unscaled_rcond: rcond * evenness,
            rows: self.rows,
            triangle,
            engine: engine.clone(),
        })
    }

    fn residual(&self, engine: &Engine, x: &Matrix<T>) -> Result<Matrix<T>, Error> {
        let mut residual = Matrix::try_from_view(self.c.view())?;
        let operands = [(self.r.view(), Op::NONE), (x.view(), Op::NONE)];
        blas::gemm(engine, [-T::one(), T::one()], operands, residual.view_mut()).map(|()| residual)
    }

    /// The quick way for a wide matrix with independent rows. Its errors are relative to the
    /// longest column, so it gives up if the residual shows that shorter ones have drowned.
    fn by_rows(&self, engine: &Engine, tolerance: Option<f64>) -> Result<Option<Found<T>>, Error> {
        if self.reduction != Reduction::Original {
            return Ok(None);
        }
        let wide = Wide::new(engine, self.r.view())?;
        let (rcond, evenness) = wide.rcond()?;
        if !is_surely_full(rcond, tolerance.unwrap_or(noise::<T>(self.rows, self.r.cols()))) {
            return Ok(None);
        }
        let (mut x, of_columns) = (wide.solve(self.c.view())?, lengths(engine, &self.r));
        for _ in 0..3 {
            let residual = self.residual(engine, &x)?;
            let terms = |j| {
                of_columns
                    .iter()
                    .enumerate()
                    .map(|(i, length)| length * x[(i, j)].modulus().widen())
                    .sum::<f64>()
            };
            let is_rounding =
                |(j, missed): (usize, f64)| missed <= 4.0 * T::Real::epsilon().widen() * terms(j);
            let (residual_norms, rank) = (lengths(engine, &residual), self.r.rows());
            if residual_norms.iter().copied().enumerate().all(is_rounding) {
                return Ok(Some(Found {
                    x,
                    residual_norms,
                    rank,
                    rcond,
                    evenness,
                    triangle: None,
                }));
            }
            let correction = wide.solve(residual.view())?;
            x.view_mut().update(|i, j, x| x + correction[(i, j)]);
        }
        Ok(None)
    }

    fn by_columns(
        &self,
        engine: &Engine,
        problem: Option<Problem<'_, T>>,
        tolerance: Option<f64>,
    ) -> Result<Found<T>, Error> {
        let (columns, n) = (Columns::new(engine, self, problem, tolerance, &[])?, self.r.cols());
        // A coarse tolerance is about the rows as they are weighted.
        let is_coarse = tolerance.is_some_and(|tolerance| tolerance > noise::<T>(self.rows, n));
        if let Some(problem) = problem.filter(|_| !is_coarse)
            && let Some(sizes) = columns.uneven_rows(problem.a)?
            && let Some(found) = weighted::fit(engine, problem, &sizes, tolerance, columns.rank)?
        {
            if found.rcond * harmful_ratio::<T>() > 1.0 {
                return Ok(found);
            }
            let plain = self.plain(engine, columns)?;
            // Weights must not cost a column that is clearly independent.
            let keeps_rank = plain.rank == found.rank || found.rcond < noise::<T>(self.rows, n);
            let is_better =
                keeps_rank && weighted::is_outdone(engine, problem, &sizes, [&found.x, &plain.x])?;
            return Ok(if is_better { plain } else { found });
        }
        self.plain(engine, columns)
    }

    /// The fit with the rows as they are.
    fn plain(&self, engine: &Engine, columns: Columns<'_, T>) -> Result<Found<T>, Error> {
        let (mut found, n) = (columns.solve()?, self.r.cols());
        if found.rank < n {
            // What was left of the dependent columns counts too.
            let missed = lengths(engine, &self.residual(engine, &found.x)?).into_iter();
            found.residual_norms =
                missed.zip(&self.residual_norms).map(|(a, &b)| a.hypot(b)).collect();
        }
        Ok(found)
    }
}
