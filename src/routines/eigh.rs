//! Eigenvalues and eigenvectors of Hermitian matrices.

use tilework_linalg::eigh::{self, Pencil, Request};
pub use tilework_linalg::eigh::{Eigh, Subset};

use super::routines;
use crate::{
    AsMatrix, AsMatrixMut, Context, Element, Error, MatrixMut, MatrixRef, Routine, Triangle,
};

routines! {
    /// All eigenvalues and orthonormal eigenvectors of a symmetric or Hermitian matrix: A = V·Λ·Vᴴ.
    ///
    /// It reads the lower triangle, and works there: pass a copy to keep it. The other triangle is not touched.
    ///
    /// ```
    /// let found = tilework::eigh(tilework::Matrix::<f64>::from_rows(&[[2.0, 1.0], [1.0, 2.0]]))?;
    /// assert!((found.values()[0] - 1.0).abs() < 1e-15 && (found.values()[1] - 3.0).abs() < 1e-15);
    /// assert!((found.vectors()[(0, 0)] + found.vectors()[(1, 0)]).abs() < 1e-15);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotSquare`], and [`Error::NotFinite`] for NaN or infinity in the triangle, leave it unchanged.
    /// The latter is also the error of an eigenvalue that overflows.
    fn eigh[T: Element](context, a: impl AsMatrixMut<Entry = T>) -> Eigh<T> {
        context.eigh_with(a, Triangle::Lower, Subset::All)
    }

    /// [`eigh()`] from either triangle, for some of the eigenvalues.
    ///
    /// ```
    /// use tilework::{Matrix, Subset, Triangle};
    /// let a = Matrix::<f64>::from_fn(50, 50, |i, j| (i.min(j) + 1) as f64);
    /// let largest = tilework::eigh_with(a, Triangle::Upper, Subset::Indices(47..50))?;
    /// assert_eq!((largest.values().len(), largest.vectors().cols()), (3, 3));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    fn eigh_with[T: Element](context, a: impl AsMatrixMut<Entry = T>, triangle: Triangle, subset: Subset) -> Eigh<T> {
        standard(context, { a }.as_matrix_mut(), Request { triangle, subset, has_vectors: true })
    }

    /// The eigenvalues of [`eigh()`], to the last bit, in a fraction of its time and memory.
    fn eigenvalues[T: Element](context, a: impl AsMatrixMut<Entry = T>) -> Vec<T::Real> {
        context.eigenvalues_with(a, Triangle::Lower, Subset::All)
    }

    /// The eigenvalues of [`eigh_with()`].
    fn eigenvalues_with[T: Element](context, a: impl AsMatrixMut<Entry = T>, triangle: Triangle, subset: Subset) -> Vec<T::Real> {
        let request = Request { triangle, subset, has_vectors: false };
        Ok(standard(context, { a }.as_matrix_mut(), request)?.into_parts().0)
    }

    /// Solves A·x = λ·B·x, for Hermitian matrices of which B is positive definite. The vectors have Xᴴ·B·X = I.
    ///
    /// It reads one triangle of each, and leaves that of B with its Cholesky factor.
    ///
    /// # Errors
    /// Those of [`eigh()`], [`Error::Shape`], and [`Error::NotPositiveDefinite`] for B.
    fn eigh_generalised[T: Element](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrixMut<Entry = T>, triangle: Triangle, subset: Subset) -> Eigh<T> {
        generalised(context, (a.as_matrix(), { b }.as_matrix_mut()), Request { triangle, subset, has_vectors: true })
    }

    /// The eigenvalues of [`eigh_generalised()`].
    fn eigenvalues_generalised[T: Element](context, a: impl AsMatrix<Entry = T>, b: impl AsMatrixMut<Entry = T>, triangle: Triangle, subset: Subset) -> Vec<T::Real> {
        let request = Request { triangle, subset, has_vectors: false };
        Ok(generalised(context, (a.as_matrix(), { b }.as_matrix_mut()), request)?.into_parts().0)
    }
}

fn standard<T: Element>(
    context: &Context,
    a: MatrixMut<'_, T>,
    request: Request,
) -> Result<Eigh<T>, Error> {
    let engine = context.lent_engine(Routine::Eigh, T::PRECISION, [a.rows(); 2])?;
    eigh::eigh(&engine, a, &request)
}

fn generalised<T: Element>(
    context: &Context,
    a_b: (MatrixRef<'_, T>, MatrixMut<'_, T>),
    request: Request,
) -> Result<Eigh<T>, Error> {
    let engine = |routine| context.lent_engine(routine, T::PRECISION, [a_b.0.rows(); 2]);
    let engines = [engine(Routine::Cholesky)?, engine(Routine::Eigh)?];
    eigh::generalised([&engines[0], &engines[1]], a_b, Pencil::Quotient, &request)
}
