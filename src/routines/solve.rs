//! Solvers that leave their arguments unchanged, and keep no factor.

use tilework_linalg::mixed::System;
use tilework_linalg::{Input, least_squares};

use super::routines;
use crate::{AsMatrix, Context, Double, Element, Error, LeastSquares, Refined, Routine};

routines! {
    /// For each column b of B, the shortest x among those that minimise ‖b − A·x‖₂.
    ///
    /// A may have any shape and any rank. A tall, skinny one is read once, by all cores, and not
    /// copied. The rank depends neither on the units of the columns nor on the weights of the rows:
    /// with both scaled, columns are dependent if a combination of them is within 8·ε of zero.
    ///
    /// ```
    /// let a = tilework::Matrix::from_fn(4, 2, |i, j| (i as f64).powi(j as i32));
    /// let fit = tilework::least_squares(&a, [3.0, 3.0, 5.0, 9.0])?;
    /// assert!((fit.solution()[(1, 0)] - 2.0).abs() < 1e-14); // the slope
    /// assert!((fit.residual_norms()[0] - 2.0).abs() < 1e-14);
    /// assert!((fit.standard_errors()?[(1, 0)] - 0.4f64.sqrt()).abs() < 1e-14);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the numbers of rows differ, an argument is not finite, or the solution overflows.
    fn least_squares[T: Element](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrix<Entry = T>) -> LeastSquares<T> {
        let a = a.as_matrix();
        least_squares::fit(&context.engine_for(Routine::Qr, a)?, a, b.as_matrix(), None)
    }

    /// [`least_squares()`], where a column counts as dependent if, scaled to about unit length,
    /// no more than `tolerance` of it lies outside the span of the others.
    ///
    /// A tolerance above the rounding error of QR, 8·ε·√max(min(m, 4096), n, 64), is applied to the
    /// rows as they are weighted.
    fn least_squares_with_tolerance[T: Element](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrix<Entry = T>, tolerance: f64) -> LeastSquares<T> {
        let a = a.as_matrix();
        least_squares::fit(&context.engine_for(Routine::Qr, a)?, a, b.as_matrix(), Some(tolerance))
    }

    /// Solves A·X = B in `f64` or `c64` by an LU factorisation in single precision, which takes
    /// half the time, and iterative refinement.
    ///
    /// If refinement stalls, as it does for condition numbers above about 10⁷, it factors a copy of
    /// A in double precision instead, and if pivot growth spoils that, it uses QR. It pays for large matrices and few right-hand sides.
    ///
    /// ```
    /// let a = tilework::Matrix::from_rows(&[[3.0, 1.0], [1.0, 7.0]]);
    /// let refined = tilework::solve_mixed(&a, [1.0, 2.0])?;
    /// assert!(!refined.fell_back && f64::abs(refined.solution[(0, 0)] - 0.25) < 1e-15);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`lu()`](crate::lu()) and its solve in double precision, but for growth.
    fn solve_mixed[T: Double](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrix<Entry = T>) -> Refined<T> {
        let system = System { a: a.as_matrix(), input: Input::Square, b: b.as_matrix() };
        mixed(context, Routine::Lu, system)
    }

    /// [`solve_mixed()`] by Cholesky. Only the lower triangle of A is read.
    fn solve_mixed_positive_definite[T: Double](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrix<Entry = T>) -> Refined<T> {
        let input = Input::Definite;
        mixed(context, Routine::Cholesky, System { a: a.as_matrix(), input, b: b.as_matrix() })
    }
}

fn mixed<T: Double>(
    context: &Context,
    routine: Routine,
    system: System<'_, T>,
) -> Result<Refined<T>, Error> {
    let engine = |precision| context.engine(routine, precision, [system.a.rows(); 2]);
    T::solve_mixed(system, engine(T::Single::PRECISION)?, engine(T::PRECISION)?)
}
