//! A = P·L·D·Lᴴ·Pᵀ.

use tilework_linalg::{Factorisation, ldl};
pub use tilework_linalg::{Inertia, Symmetry};

use super::{routines, square_methods};
use crate::{AsMatrix, AsMatrixMut, Determinant, Element, Error, Matrix, MatrixRef, Triangle};

routines! {
    /// Factors a real symmetric or Hermitian matrix that need not be definite, such as that of a
    /// saddle-point problem, as A = P·L·D·Lᴴ·Pᵀ, in place. That is half the work of [`lu()`](crate::lu()).
    ///
    /// L has ones on its diagonal, and D has blocks of order 1 and 2, which are chosen as LAPACK's
    /// `sytrf` chooses them (Bunch–Kaufman). They replace the lower triangle, and the other is neither
    /// read nor written. A singular matrix is factored too, but solves with it are refused.
    ///
    /// ```
    /// // Minimise x² + y² subject to x + y = 2.
    /// let a = tilework::Matrix::from_rows(&[[2.0, 0.0, 1.0], [0.0, 2.0, 1.0], [1.0, 1.0, 0.0]]);
    /// let factor = tilework::ldl(a)?;
    /// assert_eq!(factor.solve([0.0, 0.0, 2.0])?.as_slice(), [1.0, 1.0, -2.0]);
    /// let inertia = factor.inertia()?;
    /// assert_eq!((inertia.positive, inertia.negative, inertia.zero), (2, 1, 0));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// It runs on cores alone, whatever GPUs there are.
    ///
    /// # Errors
    /// [`Error::NotFinite`] names a column with NaN, infinity or an overflow, and leaves intermediate
    /// values in the triangle. [`Error::NotSquare`] leaves it unchanged.
    fn ldl[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> Ldl<M> {
        context.ldl_triangle(a, Triangle::Lower, Symmetry::Hermitian)
    }

    /// [`ldl()`] of either triangle, and of a complex symmetric matrix too, which is P·L·D·Lᵀ·Pᵀ.
    ///
    /// The upper triangle gets Lᴴ, or Lᵀ, as that of [`cholesky_triangle()`](crate::cholesky_triangle())
    /// does. The triangle whose columns are contiguous as those of L is the faster one.
    fn ldl_triangle[T: Element, M: AsMatrixMut<Entry = T>](context, a: M, triangle: Triangle, symmetry: Symmetry) -> Ldl<M> {
        context.factor(ldl::form(symmetry, triangle), a).map(Ldl::from_inner)
    }
}

/// The LDLᴴ or LDLᵀ factors of a matrix A, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factors can be used any number of times,
/// and from several threads at once.
#[derive(Clone, Debug)]
pub struct Ldl<M> {
    inner: Factorisation<M>,
}

square_methods!(Ldl, crate::Routine::Ldl);

impl<T: Element, M: AsMatrix<Entry = T>> Ldl<M> {
    /// The order of A.
    pub fn order(&self) -> usize {
        self.matrix().rows()
    }

    /// The triangle that holds the factors.
    pub fn triangle(&self) -> Triangle {
        self.inner.factors().form.kind.part.unwrap_or_default()
    }

    /// The symmetry that A was taken to have.
    pub fn symmetry(&self) -> Symmetry {
        self.inner.factors().form.symmetry.unwrap_or(Symmetry::Hermitian)
    }

    /// The diagonal of D, and beside it L without its diagonal of ones. Outside [`Ldl::triangle`] it
    /// holds what it held before.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.inner.factors().matrix
    }

    /// L, with its ones and its zeros. L·D·Lᴴ is not A itself, but A with its rows and columns in the
    /// order of [`Ldl::permutation`].
    pub fn l(&self) -> Result<Matrix<T>, Error> {
        let (stored, mut l) = (self.matrix(), Matrix::try_zeros(self.order(), self.order())?);
        let (is_lower, symmetry) = (self.triangle() == Triangle::Lower, self.symmetry());
        l.view_mut().update(|i, j, zero| match i.cmp(&j) {
            std::cmp::Ordering::Less => zero,
            std::cmp::Ordering::Equal => T::one(),
            _ if is_lower => stored[(i, j)],
            _ => symmetry.image(stored[(j, i)]),
        });
        Ok(l)
    }

    /// The n entries on the diagonal of D.
    pub fn diagonal(&self) -> Vec<T> {
        (0..self.order()).map(|i| self.matrix()[(i, i)]).collect()
    }

    /// The n − 1 entries below it, which are zero but within the blocks of order 2.
    pub fn subdiagonal(&self) -> Vec<T> {
        let below = self.inner.factors().scalars().into_iter().take(self.order().saturating_sub(1));
        let (is_lower, symmetry) = (self.triangle() == Triangle::Lower, self.symmetry());
        below.map(|x| if is_lower { x } else { symmetry.image(x) }).collect()
    }

    /// Row and column `i` of L·D·Lᴴ are row and column `permutation[i]` of A.
    pub fn permutation(&self) -> Vec<usize> {
        self.inner.factors().permutation()
    }

    /// The first block of D that is exactly singular, by its row, counted from 1. Rounding usually
    /// leaves a singular matrix a tiny pivot instead, which a solve refuses too.
    pub fn zero_pivot(&self) -> Option<usize> {
        self.inner.factors().first_zero()
    }

    /// How many eigenvalues of A are positive, negative and zero.
    ///
    /// These are the counts of a matrix within rounding error of A, so an eigenvalue of about ε·‖A‖
    /// or less may be counted under any of the three. [`Ldl::rcond`] tells whether there is one.
    ///
    /// # Errors
    /// [`Error::Setting`] for a complex symmetric matrix, whose eigenvalues are not real.
    pub fn inertia(&self) -> Result<Inertia, Error> {
        let cause = || "a complex symmetric matrix has no inertia".to_owned();
        self.inner
            .factors()
            .inertia()
            .ok_or_else(|| Error::Setting { name: "symmetry", cause: cause() })
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        self.inner.factors().determinant().expect("the factors are square")
    }
}
