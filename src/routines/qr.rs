//! A = Q·R.

use tilework_linalg::{Factorisation, Operators, least_squares, qr};

use super::{routines, square_methods};
use crate::{AsMatrix, AsMatrixMut, Determinant, Element, Error, LeastSquares, Matrix, MatrixRef};

routines! {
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
    /// [`Error::NotFinite`], as for [`lu()`](crate::lu()).
    fn qr[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> Qr<M> {
        context.factor(&qr::FORM, a).map(Qr::from_inner)
    }
}

/// The QR factors of an m × n matrix A, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factors can be used any number of times,
/// and from several threads at once.
#[derive(Clone, Debug)]
pub struct Qr<M> {
    inner: Factorisation<M>,
}

square_methods!(Qr, crate::Routine::Qr);

impl<T: Element, M: AsMatrix<Entry = T>> Qr<M> {
    /// R on and above the diagonal, and below it the reflectors without their leading ones, as
    /// LAPACK's `geqrf` leaves them.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.inner.factors().matrix
    }

    /// The scalar of each reflector, as in `geqrf`: Q is the product of the I − τ·v·vᴴ.
    pub fn tau(&self) -> Vec<T> {
        self.inner.factors().scalars()
    }

    /// The min(m, n) × n matrix R, with zeros below its diagonal.
    pub fn r(&self) -> Result<Matrix<T>, Error> {
        self.inner.factors().upper_part()
    }

    /// The first min(m, n) columns of Q, which times [`Qr::r`] are A.
    pub fn thin_q(&self) -> Result<Matrix<T>, Error> {
        qr::columns_of_q(self.inner.factors(), self.matrix().rows().min(self.matrix().cols()))
    }

    /// The m × m matrix Q.
    pub fn full_q(&self) -> Result<Matrix<T>, Error> {
        qr::columns_of_q(self.inner.factors(), self.matrix().rows())
    }

    /// B ← Q·B, for a B of m rows, without forming Q.
    pub fn apply_q(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.inner.apply(Operators::OWN, b.as_matrix_mut())
    }

    /// B ← Qᴴ·B, for a B of m rows, without forming Q.
    pub fn apply_q_adjoint(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.inner.apply(Operators::OWN.adjoint(), b.as_matrix_mut())
    }

    /// For each column b of B, the shortest x among those that minimise ‖b − A·x‖₂. A may have
    /// any shape and any rank.
    ///
    /// The factors alone must serve here, so a column counts as dependent within their rounding
    /// error, which is max(n / 4, 3) times the tolerance of `least_squares`, up to 512·ε.
    ///
    /// # Errors
    /// As for `least_squares`, and for rows of very different sizes [`Error::DrownedRow`], or
    /// [`Error::Singular`] if they make the columns look dependent. `least_squares` solves those.
    pub fn least_squares(&self, b: impl AsMatrix<Entry = T>) -> Result<LeastSquares<T>, Error> {
        least_squares::fit_by_qr(&self.inner, b.as_matrix(), None)
    }

    /// [`Qr::least_squares`], with the tolerance of `least_squares_with_tolerance`.
    pub fn least_squares_with_tolerance(
        &self,
        b: impl AsMatrix<Entry = T>,
        tolerance: f64,
    ) -> Result<LeastSquares<T>, Error> {
        least_squares::fit_by_qr(&self.inner, b.as_matrix(), Some(tolerance))
    }

    /// The determinant of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        self.inner.factors().determinant()
    }
}
