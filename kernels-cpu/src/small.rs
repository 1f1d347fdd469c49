//! Whole factorisations of matrices that fit in the first cache.

use tilework_dense::{MatrixMut, Op, Scalar};

use crate::bunch_kaufman::Storage;

/// Each works on a copy, and gives nothing if the matrix is too large for it, or needs more care: if it has
/// entries that are not finite, or pivots that are zero or near an end of the range. It then leaves the
/// matrix as it was.
pub trait SmallKernels<T: Scalar> {
    /// LU with partial pivoting, for contiguous columns. Sets min(rows, cols) swaps.
    fn lu(&self, a: MatrixMut<'_, T>, swaps: &mut [usize]) -> Option<()>;

    /// QR as LAPACK stores it, for contiguous columns and no fewer rows.
    fn qr(&self, a: MatrixMut<'_, T>, tau: &mut [T]) -> Option<()>;

    /// Replaces such a matrix with the first columns of the Q whose reflectors it holds.
    fn form_q(&self, a: MatrixMut<'_, T>, tau: &[T]) -> Option<()>;

    /// LDLᵀ of the lower triangle of a matrix that `mirror` leaves as it is. Sets each column's swap, and
    /// its entry of D below the diagonal.
    fn ldl(
        &self,
        a: MatrixMut<'_, T>,
        how: (Op, Storage),
        swaps: &mut [usize],
        below: &mut [T],
    ) -> Option<()>;

    /// Cholesky of a lower triangle with diagonal pivoting, while a pivot exceeds `tolerance`. Sets the
    /// order of the rows, gives the rank, and leaves the Schur complement beyond that.
    fn pivoted_cholesky(
        &self,
        a: MatrixMut<'_, T>,
        tolerance: f64,
        order: &mut [usize],
    ) -> Option<usize>;
}

/// Whether a matrix is small enough for [`SmallKernels::qr`].
#[inline]
pub fn is_small_for_qr<T>([rows, cols]: [usize; 2]) -> bool {
    rows <= 256 && rows * cols.min(rows) * size_of::<T>() <= 24 << 10
}

/// The same for [`SmallKernels::form_q`], whose alternative is slower.
#[inline]
pub fn is_small_for_q<T>([rows, cols]: [usize; 2]) -> bool {
    rows <= 256 && rows * cols * size_of::<T>() <= 40 << 10
}
