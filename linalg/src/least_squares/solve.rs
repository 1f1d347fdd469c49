//! The rank and the solution of a reduced problem.

use num_traits::Float;
use tilework_dense::{MatrixRef, Real};

use super::columns::Columns;
use super::matrices::{add, joined, lengths, terms};
use super::reduced::{Problem, Reduced, Reduction, reduce};
use super::rows::harmful_ratio;
use super::scaling::noise;
use super::solution::{Found, LeastSquares};
use super::weighted;
use super::wide::Wide;
use crate::{Element, Engine, Error, checks};

impl<T: Element> Problem<'_, T> {
    /// Fits a problem of any shape. A wide one is not copied unless its rank is in doubt.
    pub fn fit(
        engine: &Engine,
        problem: Problem<'_, T>,
        tolerance: Option<f64>,
    ) -> Result<LeastSquares<T>, Error> {
        let Problem { a, b } = problem;
        if a.rows() < a.cols() {
            checks::right_hand_side(b, a.rows())?;
            if let Some(found) = problem.by_rows(engine, tolerance)? {
                return finished(engine, found, a.rows());
            }
        }
        let (reduced, engine) = (reduce(engine, a, b)?, engine.untraced());
        finished(&engine, reduced.by_columns(&engine, Some(problem), tolerance)?, a.rows())
    }

    /// The quick way for a wide matrix with independent rows. Its errors are relative to the
    /// longest column, so it gives up if the residual shows that shorter ones have drowned.
    fn by_rows(self, engine: &Engine, tolerance: Option<f64>) -> Result<Option<Found<T>>, Error> {
        let (rank, engine) = (self.a.rows(), &*engine.untraced());
        let limits = (tolerance, noise::<T>(rank, self.a.cols()));
        let Some((wide, [rcond, evenness])) = Wide::if_independent(engine, self.a, limits)? else {
            return Ok(None);
        };
        let (mut x, of_columns) = (wide.solve(self.b)?, lengths(engine, self.a));
        for _ in 0..3 {
            let residual = self.residual(engine, &x)?;
            let residual_norms = lengths(engine, residual.view());
            let rounding = |j| 4.0 * T::Real::epsilon().widen() * terms(&of_columns, &x, j);
            if residual_norms.iter().enumerate().all(|(j, &missed)| missed <= rounding(j)) {
                let triangle = None;
                return Ok(Some(Found { x, residual_norms, rank, rcond, evenness, triangle }));
            }
            add(&mut x, &wide.solve(residual.view())?);
        }
        Ok(None)
    }
}

fn finished<T: Element>(
    engine: &Engine,
    found: Found<T>,
    rows: usize,
) -> Result<LeastSquares<T>, Error> {
    checks::finite("the solution", found.x.view())?;
    let norms = MatrixRef::from_column(&found.residual_norms).transposed();
    checks::finite("the residual's length", norms)?;
    Ok(LeastSquares { found, rows, engine: engine.clone().for_factor() })
}

impl<T: Element> Reduced<T> {
    /// Solves it, with the help of the `problem` that it comes from if that is still there.
    pub fn finish(
        &self,
        engine: &Engine,
        problem: Option<Problem<'_, T>>,
        tolerance: Option<f64>,
    ) -> Result<LeastSquares<T>, Error> {
        let wide = (self.reduction == Reduction::Original)
            .then(|| self.problem().by_rows(engine, tolerance));
        let found = match wide.transpose()?.flatten() {
            Some(found) => found,
            None => self.by_columns(engine, problem, tolerance)?,
        };
        finished(engine, found, self.rows)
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
            let residual = self.problem().residual(engine, &found.x)?;
            found.residual_norms = joined(&lengths(engine, residual.view()), &self.unreached);
        }
        Ok(found)
    }
}
