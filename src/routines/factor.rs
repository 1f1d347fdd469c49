//! The factorisations.

use super::routines;
#[cfg(doc)]
use crate::Error;
use crate::{
    AsMatrixMut, Cholesky, Element, Lu, MatrixMut, PivotedCholesky, Qr, Routine, Triangle,
};

routines! {
    /// Factors a Hermitian positive definite matrix as A = L·Lᴴ, in place.
    ///
    /// L replaces the lower triangle, and the other is neither read nor written. Pass `&mut` a
    /// matrix or a view to lend it to the factor, or a matrix to give it away.
    ///
    /// ```
    /// use tilework::{Layout, MatrixMut};
    ///
    /// let mut entries = [4.0, 2.0, 2.0, 10.0];
    /// let factor = tilework::cholesky(MatrixMut::new(&mut entries, Layout::row_major(2, 2))?)?;
    /// assert_eq!(factor.solve([8.0, 22.0])?.as_slice(), [1.0, 2.0]);
    /// assert_eq!(entries, [2.0, 2.0, 1.0, 3.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotPositiveDefinite`] and [`Error::NotFinite`] name the first leading minor that
    /// fails. They leave intermediate values in the triangle, so keep a copy if you will need A.
    /// [`Error::NotSquare`] and [`Error::Setting`] leave it unchanged.
    fn cholesky[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> Cholesky<M> {
        context.cholesky_triangle(a, Triangle::Lower)
    }

    /// [`cholesky()`] of either triangle. The upper one becomes U, where A = Uᴴ·U.
    fn cholesky_triangle[T: Element, M: AsMatrixMut<Entry = T>](context, a: M, triangle: Triangle) -> Cholesky<M> {
        Cholesky::new(context.engine_for(Routine::Cholesky, a.as_matrix())?, a, triangle)
    }

    /// [`cholesky()`] of a matrix that rounding may have made indefinite, such as a kernel matrix.
    ///
    /// `fill` writes the lower triangle of the matrix into `a`, before each attempt. The first adds
    /// nothing to the diagonal. The second adds 10·ε times its largest entry, and each later one
    /// ten times more, up to `largest`. [`Cholesky::jitter`] tells what was added. An attempt
    /// without jitter also fails if a pivot is only rounding error, so the factor always solves.
    ///
    /// ```
    /// let ones = |mut a: tilework::MatrixMut<'_, f64>| a.update(|_, _, _| 1.0);
    /// let factor = tilework::cholesky_with_jitter(tilework::Matrix::zeros(3, 3), 1e-6, ones)?;
    /// assert!(0.0 < factor.jitter() && factor.jitter() < 1e-12);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`cholesky()`], from the last attempt.
    fn cholesky_with_jitter[T: Element, M: AsMatrixMut<Entry = T>](context, a: M, largest: f64, fill: impl FnMut(MatrixMut<'_, T>)) -> Cholesky<M> {
        Cholesky::with_jitter(context.engine_for(Routine::Cholesky, a.as_matrix())?, a, largest, fill)
    }

    /// Factors the lower triangle of a positive semidefinite matrix in place, and finds its rank.
    ///
    /// It takes the largest remaining diagonal entry as each pivot, until none exceeds LAPACK's
    /// tolerance: n·ε times the largest diagonal entry. So the rank depends on the variables' units,
    /// as that of [`least_squares`](crate::least_squares()) does not.
    ///
    /// ```
    /// let a = tilework::Matrix::from_rows(&[[1.0, 2.0], [2.0, 4.0]]);
    /// let factor = tilework::cholesky_pivoted(a)?;
    /// assert_eq!((factor.rank(), factor.root()?.as_slice()), (1, &[1.0, 2.0][..]));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotSemidefinite`] leaves intermediate values in the triangle. [`Error::NotFinite`]
    /// and [`Error::NotSquare`] leave it unchanged.
    fn cholesky_pivoted[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> PivotedCholesky<M> {
        PivotedCholesky::new(&context.engine_for(Routine::Cholesky, a.as_matrix())?, a, None)
    }

    /// [`cholesky_pivoted()`], until no pivot exceeds `tolerance`.
    fn cholesky_pivoted_with_tolerance[T: Element, M: AsMatrixMut<Entry = T>](context, a: M, tolerance: f64) -> PivotedCholesky<M> {
        PivotedCholesky::new(&context.engine_for(Routine::Cholesky, a.as_matrix())?, a, Some(tolerance))
    }

    /// Factors a matrix of any shape as A = P·L·U, in place, with partial pivoting.
    ///
    /// A singular matrix is factored too, as is one whose factors grow too much, but solves with
    /// them are refused.
    ///
    /// ```
    /// let mut a = tilework::Matrix::from_rows(&[[2.0, 5.0, 4.0], [1.0, 2.0, 5.0], [4.0, 2.0, 4.0]]);
    /// let factor = tilework::lu(&mut a)?;
    /// assert_eq!(factor.solve([24.0, 20.0, 20.0])?.as_slice(), [1.0, 2.0, 3.0]);
    /// assert_eq!(factor.determinant()?.value(), 52.0);
    /// assert_eq!((factor.swaps(), factor.permutation()), (&[2, 2, 2][..], vec![2, 0, 1]));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFinite`] names the first column with NaN, infinity or an overflow, and
    /// [`Error::PivotGrowth`] one that grows until it overflows. Both leave intermediate values in
    /// the matrix.
    fn lu[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> Lu<M> {
        Lu::new(context.engine_for(Routine::Lu, a.as_matrix())?, a)
    }

    /// Factors a matrix of any shape as A = Q·R, in place.
    ///
    /// ```
    /// let factor = tilework::qr(tilework::Matrix::from_rows(&[[3.0], [4.0]]))?;
    /// assert_eq!(factor.r()?.as_slice(), [-5.0]);
    /// assert_eq!(factor.least_squares([6.0, 8.0])?.rank(), 1);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFinite`], as for [`lu()`].
    fn qr[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> Qr<M> {
        Qr::new(context.engine_for(Routine::Qr, a.as_matrix())?, a)
    }
}
