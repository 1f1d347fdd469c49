//! Least squares, for any shape and rank.
//!
//! Orthogonal transformations first reduce the problem to one with no more rows than columns. Its
//! rank is judged with the columns scaled to one length, so that their units do not matter
//! (`columns`). If that leaves any doubt, the rows are looked at too (`rows`, `weighted`).

mod columns;
mod pivoted;
mod rows;
mod scaling;
mod solve;
mod tree;
mod weighted;
mod wide;

use pivoted::Column;
use rows::has_heavy_rows;
pub(crate) use rows::has_uneven_rows;
pub(crate) use solve::Reduced;
use solve::Reduction;
use tilework_dense::{AsMatrix, Matrix, MatrixRef, Op, Real, Scalar};

use crate::panel::column;
use crate::{Element, Engine, Error, Factorisation, Factors, blas, checks};

/// The fit of A·X to B.
#[derive(Clone, Debug)]
pub struct LeastSquares<T: Scalar> {
    solution: Matrix<T>,
    residual_norms: Vec<f64>,
    rank: usize,
    rcond: f64,
    unscaled_rcond: f64,
    rows: usize,
    /// What standard errors need, if the columns of A are independent.
    triangle: Option<ScaledTriangle<T>>,
    engine: Engine,
}

/// The R of A with its columns reordered and scaled.
#[derive(Clone, Debug)]
struct ScaledTriangle<T: Scalar> {
    r: Matrix<T>,
    columns: Vec<Column>,
}

/// A·X ≈ B, as it was given.
#[derive(Clone, Copy)]
pub(crate) struct Problem<'a, T> {
    pub a: MatrixRef<'a, T>,
    pub b: MatrixRef<'a, T>,
}

impl<'a, T: Element> Problem<'a, T> {
    /// With no right-hand side, for the rank alone.
    fn of(a: MatrixRef<'a, T>) -> Self {
        Self { a, b: a.block(0..a.rows(), 0..0) }
    }
}

/// Fits A·X to B without changing either.
pub fn fit<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<LeastSquares<T>, Error> {
    checks::size("the rows of the right-hand side", b.rows(), a.rows())?;
    checks::magnitude("tolerance", tolerance)?;
    let reduced = (T::routines().reduce)(engine, a, b).map_err(|error| match error {
        // The arguments are intact, so the entry at fault can be named.
        Error::NotFinite { .. } => {
            let named =
                checks::finite("the matrix", a).and_then(|()| checks::right_hand_side(b, a.rows()));
            named.err().unwrap_or(error)
        }
        error => error,
    })?;
    let engine = engine.clone().for_factor();
    (T::routines().finish_fit)(&reduced, &engine, Some(Problem { a, b }), tolerance)
}

/// The same from the QR factors of A alone. Without a `tolerance`, it refuses rows that those have
/// lost.
pub fn fit_by_qr<T: Element>(
    qr: &Factorisation<impl AsMatrix<Entry = T>>,
    b: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<LeastSquares<T>, Error> {
    checks::magnitude("tolerance", tolerance)?;
    let factors @ Factors { engine, matrix, .. } = qr.factors();
    let fit = (T::routines().finish_fit)(&Reduced::by_qr(qr, b)?, engine, None, tolerance)?;
    if tolerance.is_none() && matrix.rows() >= matrix.cols() {
        factors.check_solution(fit.solution.view())?;
    }
    if tolerance.is_none()
        && fit.rank < matrix.rows().min(matrix.cols())
        && has_heavy_rows(factors)?
    {
        return Err(Error::Singular { index: fit.rank + 1, is_zero: false });
    }
    Ok(fit)
}

/// Solves a square system by orthogonal transformations, which neither growth nor the scales of the
/// rows can spoil. Dependent columns, within `tolerance` or the default, are an error.
pub(crate) fn solve_stably<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<Matrix<T>, Error> {
    let fit = self::fit(engine, a, b, tolerance)?;
    if fit.rank() < a.cols() {
        return Err(Error::Singular { index: fit.rank() + 1, is_zero: tolerance == Some(0.0) });
    }
    // Sums of many terms of one sign, which such matrices have, cost digits that this gives back.
    let (mut x, mut residual) = (fit.into_solution(), Matrix::try_from_view(b)?);
    let operands = [(a, Op::NONE), (x.view(), Op::NONE)];
    blas::gemm(engine, [-T::one(), T::one()], operands, residual.view_mut())?;
    let correction = self::fit(engine, a, residual.view(), tolerance)?.into_solution();
    x.view_mut().update(|i, j, x| x + correction[(i, j)]);
    Ok(x)
}

/// A fit's [`LeastSquares::rcond`] with nothing scaled, or less than that.
pub fn unscaled_rcond<T: Scalar>(fit: &LeastSquares<T>) -> f64 {
    fit.unscaled_rcond
}

/// ln |det A|, for a fit with a square A of full rank.
pub fn log_abs_det<T: Scalar>(fit: &LeastSquares<T>) -> Option<f64> {
    let ScaledTriangle { r, columns } = fit.triangle.as_ref().filter(|_| fit.rows == fit.rank)?;
    let pivot =
        |(j, column): (usize, &Column)| r[(j, j)].modulus().widen().ln() - column.scale.ln();
    Some(columns.iter().enumerate().map(pivot).sum())
}

impl<T: Element> LeastSquares<T> {
    /// For each column b of B, the shortest x among those that minimise ‖b − A·x‖₂.
    pub fn solution(&self) -> &Matrix<T> {
        &self.solution
    }

    /// Gives up all but the solution.
    pub fn into_solution(self) -> Matrix<T> {
        self.solution
    }

    /// ‖b − A·x‖₂ for each column, as the factors give it.
    pub fn residual_norms(&self) -> &[f64] {
        &self.residual_norms
    }

    /// How many columns of A are independent.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// An estimate of the reciprocal condition number of the independent columns, scaled to one
    /// length; for a wide A of full rank, of its rows. Rows of very different sizes are scaled first.
    pub fn rcond(&self) -> f64 {
        self.rcond
    }

    /// The standard error of each entry of the solution, for observations with independent errors
    /// of one variance, which is estimated from the residual.
    ///
    /// # Errors
    /// [`Error::Underdetermined`], unless the columns of A are independent and fewer than its rows.
    pub fn standard_errors(&self) -> Result<Matrix<T::Real>, Error> {
        let (rows, cols, rank) = (self.rows, self.solution.rows(), self.rank);
        let triangle = self.triangle.as_ref().filter(|_| rows > cols);
        let ScaledTriangle { r, columns } =
            triangle.ok_or(Error::Underdetermined { rows, cols, rank })?;
        // The diagonal of (Rᴴ·R)⁻¹ holds the squared lengths of the columns of R⁻ᴴ.
        let mut inverse = Factors::upper(&self.engine, r.view()).inverse_of_lower(Op::ADJOINT)?;
        let mut errors = Matrix::try_zeros(cols, self.solution.cols())?;
        for (place, &Column { origin: i, scale, .. }) in columns.iter().enumerate() {
            let length = self.engine.kernels().norm(column(&mut inverse.view_mut(), place)).widen();
            for (j, residual) in self.residual_norms.iter().enumerate() {
                errors[(i, j)] =
                    Scalar::from_f64(residual / ((rows - cols) as f64).sqrt() * scale * length);
            }
        }
        Ok(errors)
    }
}

/// A problem with no more rows than columns that has the same solutions.
pub(crate) fn reduce<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> Result<Reduced<T>, Error> {
    let (m, n, width) = (a.rows(), a.cols(), a.cols() + b.cols());
    if m < n {
        checks::finite("the matrix", a).and_then(|()| checks::right_hand_side(b, m))?;
        Reduced::new(engine, (Matrix::try_from_view(a)?, Reduction::Original), b, m)
    } else if tree::suits(m, width) {
        let r = tree::triangularise(engine, a, b)?;
        checks::finite("the triangular factor", r.view())?;
        Reduced::new(
            engine,
            (Matrix::try_from_view(r.view().block(0..n, 0..n))?, Reduction::Triangular),
            r.view().block(0..width, n..width),
            m,
        )
    } else {
        Reduced::of(engine, Matrix::try_from_view(a)?, b)
    }
}
