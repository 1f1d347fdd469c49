//! The singular value decomposition, and what follows from it.

use tilework_linalg::svd::{self, CutOff};
pub use tilework_linalg::svd::{Svd, Vectors};

use super::routines;
use crate::{AsMatrix, AsMatrixMut, Context, Element, Error, Matrix, MatrixRef, Real, Routine};

routines! {
    /// The thin singular value decomposition A = U·Σ·Vᴴ of a matrix of any shape.
    ///
    /// It works in the matrix: pass a copy to keep it.
    ///
    /// ```
    /// let found = tilework::svd(tilework::Matrix::from_rows(&[[0.0, 2.0], [3.0, 0.0], [4.0, 0.0]]))?;
    /// assert_eq!(found.values(), [5.0, 2.0]);
    /// assert_eq!((found.u().rows(), found.u().cols(), found.v().rows()), (3, 2, 2));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFinite`], for NaN or infinity, which leaves the matrix unchanged, or for a singular value that
    /// overflows.
    fn svd[T: Element](context, a: impl AsMatrixMut<Entry = T>) -> Svd<T> {
        context.svd_with(a, Vectors::Thin, Vectors::Thin)
    }

    /// [`svd()`], with thin, full or no vectors on each side.
    fn svd_with[T: Element](context, a: impl AsMatrixMut<Entry = T>, left: Vectors, right: Vectors) -> Svd<T> {
        let mut a = a;
        let a = a.as_matrix_mut();
        let engine = context.lent_engine(Routine::Svd, T::PRECISION, [a.rows(), a.cols()])?;
        svd::svd(&engine, a, [left, right])
    }

    /// The singular values of [`svd()`], to the last bit, in a fraction of its time and memory.
    fn singular_values[T: Element](context, a: impl AsMatrixMut<Entry = T>) -> Vec<T::Real> {
        Ok(context.svd_with(a, Vectors::None, Vectors::None)?.into_parts().1)
    }

    /// The Moore–Penrose pseudo-inverse. Singular values that do not count for [`rank()`] are taken for zero.
    ///
    /// To fit a model, [`least_squares`](crate::least_squares()) is several times faster.
    fn pinv[T: Element](context, a: impl AsMatrix<Entry = T>) -> Matrix<T> {
        pseudo_inverse(context, a.as_matrix(), None)
    }

    /// [`pinv()`], with the tolerance of [`rank_with_tolerance()`].
    fn pinv_with_tolerance[T: Element](context, a: impl AsMatrix<Entry = T>, tolerance: f64) -> Matrix<T> {
        pseudo_inverse(context, a.as_matrix(), Some(tolerance))
    }

    /// How many singular values of an m × n matrix exceed max(m, n)·ε times the largest.
    ///
    /// This depends on the units of the columns, as the rank of [`least_squares`](crate::least_squares()) does not.
    fn rank[T: Element](context, a: impl AsMatrix<Entry = T>) -> usize {
        rank_within(context, a.as_matrix(), None)
    }

    /// How many singular values exceed `tolerance` times the largest.
    fn rank_with_tolerance[T: Element](context, a: impl AsMatrix<Entry = T>, tolerance: f64) -> usize {
        rank_within(context, a.as_matrix(), Some(tolerance))
    }

    /// ‖A‖₂, the largest singular value. That of an empty matrix is 0.
    fn norm_2[T: Element](context, a: impl AsMatrix<Entry = T>) -> f64 {
        Ok(values_of_copy(context, a.as_matrix())?.first().map_or(0.0, |value| value.widen()))
    }

    /// The largest singular value over the smallest: infinite if that is zero, and 1 for an empty matrix.
    fn condition_number[T: Element](context, a: impl AsMatrix<Entry = T>) -> f64 {
        let values = values_of_copy(context, a.as_matrix())?;
        let ends = values.first().zip(values.last()).map(|(most, least)| (most.widen(), least.widen()));
        Ok(ends.map_or(1.0, |(most, least)| if least == 0.0 { f64::INFINITY } else { most / least }))
    }
}

fn values_of_copy<T: Element>(
    context: &Context,
    a: MatrixRef<'_, T>,
) -> Result<Vec<T::Real>, Error> {
    context.singular_values(Matrix::try_from_view(a)?)
}

fn rank_within<T: Element>(
    context: &Context,
    a: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<usize, Error> {
    let cut_off = CutOff::new::<T>([a.rows(), a.cols()], tolerance)?;
    Ok(cut_off.places(&values_of_copy(context, a)?).count())
}

fn pseudo_inverse<T: Element>(
    context: &Context,
    a: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<Matrix<T>, Error> {
    let (cut_off, engine) =
        (CutOff::new::<T>([a.rows(), a.cols()], tolerance)?, context.engine_for(Routine::Svd, a)?);
    let (mut copy, mut x) = (Matrix::try_from_view(a)?, Matrix::try_zeros(a.cols(), a.rows())?);
    svd::pseudo_inverse(&engine, (copy.view_mut(), None), cut_off, x.view_mut()).map(|_| x)
}
