//! The methods that every factor of a square matrix has.

/// Adds them to a type with `stored()`, `product()` and `check_invertible()`.
macro_rules! square_methods {
    ($factor:ident) => {
        const _: () = {
            use tilework_dense::{AsMatrix, AsMatrixMut, Matrix};
            use $crate::{Element, Error};

            impl<T: Element, M: AsMatrix<Entry = T>> $factor<M> {
                /// The solution X of A·X = B, for a square A. `b` is a matrix, a view, or a slice
                /// for one right-hand side.
                ///
                /// # Errors
                /// If A has a zero pivot, `b` has the wrong number of rows or is not finite, or
                /// the solution overflows.
                pub fn solve(&self, b: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
                    let mut x = Matrix::try_from_view(b.as_matrix())?;
                    self.solve_in_place(&mut x).map(|()| x)
                }

                /// Replaces B with the solution X of A·X = B. Of the errors of [`Self::solve`],
                /// only an overflow leaves `b` changed.
                pub fn solve_in_place(
                    &self,
                    mut b: impl AsMatrixMut<Entry = T>,
                ) -> Result<(), Error> {
                    self.check_invertible()?;
                    self.stored().apply_checked(self.product().inverse(), b.as_matrix_mut())
                }

                /// The solution X of Aᴴ·X = B.
                pub fn solve_adjoint(
                    &self,
                    b: impl AsMatrix<Entry = T>,
                ) -> Result<Matrix<T>, Error> {
                    self.check_invertible()?;
                    let mut x = Matrix::try_from_view(b.as_matrix())?;
                    self.stored()
                        .apply_checked(self.product().inverse().adjoint(), x.view_mut())
                        .map(|()| x)
                }

                /// The solution X of Aᵀ·X = B.
                pub fn solve_transposed(
                    &self,
                    b: impl AsMatrix<Entry = T>,
                ) -> Result<Matrix<T>, Error> {
                    self.check_invertible()?;
                    let mut x = Matrix::try_from_view(b.as_matrix())?;
                    $crate::factors::conjugate(x.view_mut());
                    self.stored()
                        .apply_checked(self.product().inverse().adjoint(), x.view_mut())?;
                    $crate::factors::conjugate(x.view_mut());
                    Ok(x)
                }

                /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁) for a square A, from the factors alone, in
                /// O(n²). It is 0 if a pivot is, and is rarely more than three times too large.
                ///
                /// A solution has about log₁₀(rcond / ε) correct digits.
                pub fn rcond(&self) -> Result<f64, Error> {
                    match self.check_invertible() {
                        Err(Error::Singular { .. }) => Ok(0.0),
                        checked => checked.and_then(|()| {
                            (T::routines().rcond)(self.stored(), self.product(), None)
                        }),
                    }
                }
            }
        };
    };
}
pub(crate) use square_methods;
