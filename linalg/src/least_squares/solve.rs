//! The rank and the solution of a reduced problem.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Op, Real};

use super::columns::Columns;
use super::scaling::lengths;
use super::wide::Wide;
use super::{LeastSquares, ScaledTriangle};
use crate::{Element, Engine, Error, blas, checks};

/// Sums are taken in blocks, so their rounding errors stop growing at about this many terms.
const LONGEST_SUM: usize = 4096;

/// What the matrix of a reduced problem is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// The wide matrix itself.
    Original,
    /// Its R, whose last rows may be nothing but rounding errors.
    Triangular,
}

/// The problem of fitting R·X to C, where R has no more rows than columns.
pub(crate) struct Reduced<T> {
    r: Matrix<T>,
    form: Form,
    c: Matrix<T>,
    /// The length of the part of each right-hand side that no solution reaches.
    residual_norms: Vec<f64>,
    /// Of the original problem.
    rows: usize,
}

/// A solution, and what was learnt of the matrix on the way.
pub(super) struct Found<T: Element> {
    pub x: Matrix<T>,
    pub rank: usize,
    pub rcond: f64,
    pub triangle: Option<ScaledTriangle<T>>,
}

impl<T: Element> Reduced<T> {
    /// The rows of `c` beyond those of `r` are residual.
    pub fn new(
        engine: &Engine,
        (r, form): (Matrix<T>, Form),
        c: MatrixRef<'_, T>,
        rows: usize,
    ) -> Result<Self, Error> {
        let part = |rows| Matrix::try_from_view(c.block(rows, 0..c.cols()));
        let residual_norms = lengths(engine, &part(r.rows()..c.rows())?);
        Ok(Self { c: part(0..r.rows())?, r, form, residual_norms, rows })
    }

    /// R, C, and the lengths of the residuals that no solution changes.
    pub fn parts(&self) -> (&Matrix<T>, &Matrix<T>, &[f64]) {
        (&self.r, &self.c, &self.residual_norms)
    }

    /// A column counts as dependent when, scaled to about unit length, less than `tolerance` of it
    /// lies outside the span of the others. The default is a few times the rounding error.
    pub fn finish(self, engine: &Engine, tolerance: Option<f64>) -> Result<LeastSquares<T>, Error> {
        let terms = self.rows.min(LONGEST_SUM).max(self.r.cols());
        let noise = 8.0 * T::Real::epsilon().widen() * (terms as f64).sqrt();
        let tolerance = tolerance.unwrap_or(noise);
        let found = match self.by_rows(engine, tolerance)? {
            Some(found) => found,
            None => self.by_columns(engine, tolerance, noise)?,
        };
        let Found { x: solution, rank, rcond, triangle } = found;
        checks::finite("the solution", solution.view())?;

        let mut residual_norms = self.residual_norms.clone();
        if rank < self.r.cols() {
            let missed = lengths(engine, &self.residual(engine, &solution)?);
            residual_norms
                .iter_mut()
                .zip(missed)
                .for_each(|(norm, missed)| *norm = norm.hypot(missed));
        }
        checks::finite(
            "the residual's length",
            MatrixRef::from_column(&residual_norms).transposed(),
        )?;
        Ok(LeastSquares {
            solution,
            residual_norms,
            rank,
            rcond,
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
    fn by_rows(&self, engine: &Engine, tolerance: f64) -> Result<Option<Found<T>>, Error> {
        if self.form != Form::Original {
            return Ok(None);
        }
        let wide = Wide::new(engine, self.r.view())?;
        let rcond = wide.rcond()?;
        if !Columns::<T>::is_surely_full(rcond, tolerance) {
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
            if lengths(engine, &residual).into_iter().enumerate().all(is_rounding) {
                return Ok(Some(Found { x, rank: self.r.rows(), rcond, triangle: None }));
            }
            let correction = wide.solve(residual.view())?;
            x.view_mut().update(|i, j, x| x + correction[(i, j)]);
        }
        Ok(None)
    }

    fn by_columns(&self, engine: &Engine, tolerance: f64, noise: f64) -> Result<Found<T>, Error> {
        let mut columns = Columns::scaled(engine, self.r.view(), self.c.view())?;
        let mut rcond = if self.form == Form::Triangular { columns.rcond()? } else { 0.0 };
        if !Columns::<T>::is_surely_full(rcond, tolerance) {
            columns.reveal_rank(tolerance)?;
            rcond = columns.rcond()?;
        }
        columns.solve(rcond, noise.min(tolerance))
    }
}
