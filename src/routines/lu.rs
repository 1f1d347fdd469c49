//! A = P·L·U.

use tilework_linalg::{Factorisation, lu};

use super::{routines, square_methods};
use crate::{AsMatrix, AsMatrixMut, Determinant, Element, Error, MatrixRef};

routines! {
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
        context.factor(&lu::FORM, a).map(Lu::from_inner)
    }
}

/// The LU factors of a matrix A of any shape, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factors can be used any number of times,
/// and from several threads at once.
#[derive(Clone, Debug)]
pub struct Lu<M> {
    inner: Factorisation<M>,
}

square_methods!(Lu, crate::Routine::Lu);

impl<T: Element, M: AsMatrix<Entry = T>> Lu<M> {
    /// U on and above the diagonal, and below it L without its diagonal of ones.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.inner.factors().matrix
    }

    /// The pivots as successive exchanges: row `i` with row `swaps[i]`, for `i` from 0 up. These are
    /// LAPACK's `ipiv` less one. They are not a permutation; see [`Lu::permutation`].
    pub fn swaps(&self) -> &[usize] {
        self.inner.swaps()
    }

    /// The pivots as an order of the rows: row `i` of L·U is row `permutation[i]` of A.
    pub fn permutation(&self) -> Vec<usize> {
        self.inner.factors().permutation()
    }

    /// The first zero on the diagonal of U, counted from 1 like LAPACK's `info`. Rounding usually
    /// leaves a singular matrix a tiny pivot instead, which a solve refuses too.
    pub fn zero_pivot(&self) -> Option<usize> {
        self.inner.factors().first_zero()
    }

    /// The determinant of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        self.inner.factors().determinant()
    }
}
