//! A = L·Lᴴ.

use tilework_dense::{Real, Scalar};
use tilework_linalg::{Factorisation, Operators, cholesky};

use super::{routines, square_methods};
use crate::{
    AsMatrix, AsMatrixMut, Determinant, Element, Error, Matrix, MatrixMut, MatrixRef, Routine,
    Triangle,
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
        context.factor(cholesky::form(triangle), a).map(Cholesky::from_inner)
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
        let engine = context.engine_for(Routine::Cholesky, a.as_matrix())?;
        cholesky::with_jitter(engine, a, largest, fill).map(|(inner, jitter)| Cholesky { inner, jitter })
    }
}

/// The Cholesky factor of a matrix A, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factor can be used any number of times,
/// and from several threads at once. L below is Uᴴ if the upper triangle was factored.
#[derive(Clone, Debug)]
pub struct Cholesky<M> {
    inner: Factorisation<M>,
    jitter: f64,
}

square_methods!(Cholesky, Routine::Cholesky, jitter);

impl<M: AsMatrix> Cholesky<M> {
    /// What [`cholesky_with_jitter`] added to each diagonal entry, and so is part of A. It is 0 for
    /// any other factor.
    pub fn jitter(&self) -> f64 {
        self.jitter
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Cholesky<M> {
    #[inline]
    pub(super) fn from_inner(inner: Factorisation<M>) -> Self {
        Self { inner, jitter: 0.0 }
    }

    /// Whoever adds jitter has said what is to be done about small pivots.
    fn trust_jitter(&mut self) {
        if self.jitter > 0.0 {
            self.inner.skip_pivot_check();
        }
    }

    fn with_jitter(inner: Factorisation<M>, jitter: f64) -> Self {
        let mut factor = Self { inner, jitter };
        factor.trust_jitter();
        factor
    }

    /// The order of A.
    pub fn order(&self) -> usize {
        self.matrix().rows()
    }

    /// The triangle that holds the factor: L of A = L·Lᴴ, or U of A = Uᴴ·U.
    pub fn triangle(&self) -> Triangle {
        self.inner.factors().form.kind.part.unwrap_or_default()
    }

    /// The factored matrix. Outside [`Cholesky::triangle`] it holds what it held before.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.inner.factors().matrix
    }

    /// The natural logarithm of the determinant of A, which is finite where that would overflow.
    pub fn log_det(&self) -> f64 {
        let factor = self.matrix();
        2.0 * (0..self.order()).fold(0.0, |sum, i| sum + Scalar::re(factor[(i, i)]).widen().ln())
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        self.inner.factors().determinant().expect("the factor is square")
    }

    /// The diagonal of the inverse of A, in a third of the operations of the whole.
    pub fn inverse_diagonal(&self) -> Result<Vec<T::Real>, Error> {
        self.inner.trust()?;
        cholesky::inverse_diagonal(self.inner.factors())
    }

    /// L⁻¹·B, which whitens samples whose covariance is A.
    pub fn solve_lower(&self, b: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.inner.trust()?;
        self.applied(self.inner.factors().form.lower.inverse(), b.as_matrix())
    }

    /// L⁻ᴴ·Z, which turns white noise into samples whose precision matrix is A.
    pub fn solve_upper(&self, z: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.inner.trust()?;
        self.applied(self.inner.factors().form.upper.inverse(), z.as_matrix())
    }

    /// L·Z, which turns white noise into samples whose covariance is A.
    pub fn multiply_lower(&self, z: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.applied(self.inner.factors().form.lower, z.as_matrix())
    }

    /// The lower factor of A with k more rows and columns. `rows` is k × (n + k): the last rows of
    /// the larger matrix, of which what lies above its diagonal is not read. Any
    /// [jitter](Cholesky::jitter) is added to their diagonal too.
    ///
    /// # Errors
    /// If `rows` has the wrong shape, or the larger matrix is not finite or positive definite.
    pub fn append(&self, rows: impl AsMatrix<Entry = T>) -> Result<Cholesky<Matrix<T>>, Error> {
        let larger = cholesky::append(self.inner.factors(), rows.as_matrix(), self.jitter)?;
        Ok(Cholesky::with_jitter(larger, self.jitter))
    }

    fn applied(&self, operators: Operators, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let mut x = Matrix::try_from_view(b)?;
        self.inner.apply(operators, x.view_mut()).map(|()| x)
    }
}

impl<T: Element, M: AsMatrixMut<Entry = T>> Cholesky<M> {
    /// Becomes the factor of A + X·Xᴴ, for an X of n rows.
    ///
    /// # Errors
    /// If `x` has the wrong number of rows or is not finite, which changes nothing, or if the
    /// factor overflows, which spoils it.
    pub fn update(&mut self, x: impl AsMatrix<Entry = T>) -> Result<(), Error> {
        let outcome = cholesky::update(&mut self.inner, x.as_matrix());
        self.trust_jitter();
        outcome
    }

    /// Becomes the factor of A − X·Xᴴ, for an X of n rows.
    ///
    /// # Errors
    /// As for [`Cholesky::update`], and [`Error::NotPositiveDefinite`], which changes nothing. It
    /// also comes if all that would be left of a pivot is the rounding error of taking X away.
    pub fn downdate(&mut self, x: impl AsMatrix<Entry = T>) -> Result<(), Error> {
        let outcome = cholesky::downdate(&mut self.inner, x.as_matrix());
        self.trust_jitter();
        outcome
    }
}
