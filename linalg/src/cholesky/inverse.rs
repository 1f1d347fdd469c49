//! A⁻¹ = L⁻ᴴ·L⁻¹.

use tilework_dense::{AsMatrix, Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangular};

use super::Cholesky;
use crate::blas::Part;
use crate::factors::identity;
use crate::panel::column;
use crate::{Element, Error, checks};

impl<T: Element, M: AsMatrix<Entry = T>> Cholesky<M> {
    /// The inverse of A, in both triangles. Solving is faster and more accurate than multiplying
    /// by it.
    pub fn inverse(&self) -> Result<Matrix<T>, Error> {
        self.check_invertible()?;
        let mut x = identity(self.order(), self.order())?;
        self.invert_into(x.view_mut())?;
        checks::finite("the inverse", x.view()).map(|()| x)
    }

    /// `x` comes as the identity.
    pub(crate) fn invert_into(&self, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let (lower, upper) = (self.to_lower(), self.to_lower().then(Op::ADJOINT));
        let next = Some((Triangular::upper(upper), Part::Lower));
        self.stored().invert_lower_into(Triangular::lower(lower), next, x.view_mut())?;
        (T::routines().mirror)(x);
        Ok(())
    }

    /// The diagonal of the inverse of A, in a third of the operations of the whole.
    pub fn inverse_diagonal(&self) -> Result<Vec<T::Real>, Error> {
        self.check_invertible()?;
        let mut x = self.stored().inverse_of_lower(Triangular::lower(self.to_lower()), None)?;
        let lengths = (0..self.order())
            .map(|j| self.engine.kernels().norm(&column(&mut x.view_mut(), j)[j..]));
        let diagonal: Vec<T::Real> = lengths.map(|length| length * length).collect();
        let as_entries: Vec<T> = diagonal.iter().map(|&x| T::from_real(x)).collect();
        checks::finite("the inverse's diagonal", MatrixRef::from_column(&as_entries))
            .map(|()| diagonal)
    }
}

/// Makes a matrix Hermitian from its lower triangle, in blocks that stay in cache.
pub(crate) fn mirror<T: Scalar>(mut a: MatrixMut<'_, T>) {
    const BLOCK: usize = 32;
    let n = a.rows();
    for left in (0..n).step_by(BLOCK) {
        for i in left..n {
            (left..i.min(left + BLOCK)).for_each(|j| a[(j, i)] = a[(i, j)].conjugate());
        }
    }
    (0..n).for_each(|i| a[(i, i)] = T::from_real(a[(i, i)].re()));
}
