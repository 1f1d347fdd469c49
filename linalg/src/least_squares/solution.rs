//! What a fit gives.

use tilework_dense::{Matrix, Op, Real, Scalar};

use super::matrices::lengths;
use super::pivoted::Column;
use crate::{Element, Engine, Error, Factors};

/// The fit of A·X to B.
#[derive(Clone, Debug)]
pub struct LeastSquares<T: Scalar> {
    pub(super) found: Found<T>,
    pub(super) rows: usize,
    pub(super) engine: Engine,
}

/// A solution, and what was learnt of the matrix on the way.
#[derive(Clone, Debug)]
pub(super) struct Found<T: Scalar> {
    pub x: Matrix<T>,
    pub residual_norms: Vec<f64>,
    pub rank: usize,
    pub rcond: f64,
    /// At most the least scale of a column, or of a row, over the greatest.
    pub evenness: f64,
    /// What standard errors need, if the columns of A are independent.
    pub triangle: Option<ScaledTriangle<T>>,
}

/// The R of A with its columns reordered and scaled.
#[derive(Clone, Debug)]
pub(super) struct ScaledTriangle<T: Scalar> {
    pub r: Matrix<T>,
    pub columns: Vec<Column>,
}

/// A fit's [`LeastSquares::rcond`] with nothing scaled, or less than that.
pub fn unscaled_rcond<T: Scalar>(fit: &LeastSquares<T>) -> f64 {
    fit.found.rcond * fit.found.evenness
}

/// ln |det A|, for a fit with a square A of full rank.
pub fn log_abs_det<T: Scalar>(fit: &LeastSquares<T>) -> Option<f64> {
    let ScaledTriangle { r, columns } =
        fit.found.triangle.as_ref().filter(|_| fit.rows == fit.found.rank)?;
    let pivot =
        |(j, column): (usize, &Column)| r[(j, j)].modulus().widen().ln() - column.scale.ln();
    Some(columns.iter().enumerate().map(pivot).sum())
}

impl<T: Element> LeastSquares<T> {
    /// For each column b of B, the shortest x among those that minimise ‖b − A·x‖₂.
    pub fn solution(&self) -> &Matrix<T> {
        &self.found.x
    }

    /// Gives up all but the solution.
    pub fn into_solution(self) -> Matrix<T> {
        self.found.x
    }

    /// ‖b − A·x‖₂ for each column, as the factors give it.
    pub fn residual_norms(&self) -> &[f64] {
        &self.found.residual_norms
    }

    /// How many columns of A are independent.
    pub fn rank(&self) -> usize {
        self.found.rank
    }

    /// An estimate of the reciprocal condition number of the independent columns, scaled to one
    /// length; for a wide A of full rank, of its rows. Rows of very different sizes are scaled first.
    pub fn rcond(&self) -> f64 {
        self.found.rcond
    }

    /// The standard error of each entry of the solution, for observations with independent errors
    /// of one variance, which is estimated from the residual.
    ///
    /// # Errors
    /// [`Error::Underdetermined`], unless the columns of A are independent and fewer than its rows.
    pub fn standard_errors(&self) -> Result<Matrix<T::Real>, Error> {
        let (rows, cols, rank) = (self.rows, self.found.x.rows(), self.found.rank);
        let triangle = self.found.triangle.as_ref().filter(|_| rows > cols);
        let ScaledTriangle { r, columns } =
            triangle.ok_or(Error::Underdetermined { rows, cols, rank })?;
        // The diagonal of (Rᴴ·R)⁻¹ holds the squared lengths of the columns of R⁻ᴴ.
        let inverse = Factors::upper(&self.engine, r.view()).inverse_of_lower(Op::ADJOINT)?;
        let mut errors = Matrix::try_zeros(cols, self.found.x.cols())?;
        for (column, length) in columns.iter().zip(lengths(&self.engine, inverse.view())) {
            for (j, residual) in self.found.residual_norms.iter().enumerate() {
                let error = residual / ((rows - cols) as f64).sqrt() * column.scale * length;
                errors[(column.origin, j)] = Scalar::from_f64(error);
            }
        }
        Ok(errors)
    }
}
