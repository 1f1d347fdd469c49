//! Least squares, for any shape and rank.
//!
//! Orthogonal transformations first reduce the problem to one with no more rows than columns. Its
//! rank is judged with the columns scaled to one length, so that their units do not matter
//! (`columns`). If that leaves any doubt, the rows are looked at too (`rows`, `weighted`).

mod columns;
mod matrices;
mod pivoted;
mod reduced;
mod rows;
mod scaling;
mod solution;
mod solve;
mod tree;
mod weighted;
mod wide;

pub(crate) use reduced::{Problem, Reduced, reduce};
use rows::has_heavy_rows;
pub(crate) use rows::{has_uneven_rows, is_uneven};
pub use solution::{LeastSquares, log_abs_det, unscaled_rcond};
use tilework_dense::{AsMatrix, Matrix, MatrixRef};

use crate::{Element, Engine, Error, Factorisation, Factors, checks};

/// Fits A·X to B without changing either.
pub fn fit<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<LeastSquares<T>, Error> {
    checks::size("the rows of the right-hand side", b.rows(), a.rows())?;
    checks::magnitude("tolerance", tolerance)?;
    (T::routines().fit)(engine, Problem { a, b }, tolerance).map_err(|error| match error {
        // The arguments are intact, so the entry at fault can be named.
        Error::NotFinite { .. } => {
            let named =
                checks::finite("the matrix", a).and_then(|()| checks::right_hand_side(b, a.rows()));
            named.err().unwrap_or(error)
        }
        error => error,
    })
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
    if tolerance.is_some() {
        return Ok(fit);
    }
    if matrix.rows() >= matrix.cols() {
        factors.check_solution(fit.solution().view())?;
    }
    if fit.rank() < matrix.rows().min(matrix.cols()) && has_heavy_rows(factors)? {
        return Err(Error::Singular { index: fit.rank() + 1, is_zero: false });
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
    let mut x = fit.into_solution();
    let residual = Problem { a, b }.residual(engine, &x)?;
    matrices::add(&mut x, self::fit(engine, a, residual.view(), tolerance)?.solution());
    Ok(x)
}
