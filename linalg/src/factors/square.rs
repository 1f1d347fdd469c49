//! The methods that every factor of a square matrix has.

/// Adds them to a type with a `verdict`, and with `stored()`, `product()` and `kind()`.
macro_rules! square_methods {
    ($factor:ident) => {
        const _: () = {
            use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixRef};
            use $crate::verdict::{Refusal, Trust, Verdict};
            use $crate::{Element, Error, checks};

            impl<T: Element, M: AsMatrix<Entry = T>> $factor<M> {
                /// The solution X of A·X = B, for a square A. `b` is a matrix, a view, or a slice
                /// for one right-hand side.
                ///
                /// # Errors
                /// [`Error::Singular`] if a pivot is zero or cannot be told from its rounding error,
                /// [`Error::PivotGrowth`] after LU, and [`Error::DrownedRow`] after LU or QR. Also if
                /// `b` has the wrong number of rows or
                /// is not finite, or the solution overflows.
                pub fn solve(&self, b: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
                    let mut x = Matrix::try_from_view(b.as_matrix())?;
                    self.solve_in_place(&mut x).map(|()| x)
                }

                /// Replaces B with the solution X of A·X = B. Of the errors of [`Self::solve`],
                /// only an overflow and a drowned row leave `b` changed.
                pub fn solve_in_place(
                    &self,
                    mut b: impl AsMatrixMut<Entry = T>,
                ) -> Result<(), Error> {
                    let trust = self.check_invertible()?;
                    self.stored().apply_checked(self.product().inverse(), b.as_matrix_mut())?;
                    self.check_solution(trust, b.as_matrix())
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

                /// The same factor, which solves and inverts unless a pivot is exactly zero.
                ///
                /// Inverse iteration needs this: it wants only the direction of a solution, and
                /// that is right even if a pivot is nothing but rounding error.
                #[must_use]
                pub fn without_pivot_check(self) -> Self {
                    let verdict = Verdict::known(checks::first_zero(self.matrix()).is_none());
                    Self { verdict, ..self }
                }

                /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁) for a square A, from the factors alone, in
                /// O(n²). It is 0 if a pivot is, and is rarely more than three times too large.
                ///
                /// A solution has about log₁₀(rcond / ε) correct digits.
                ///
                /// # Errors
                /// [`Error::PivotGrowth`], since such factors no longer describe A.
                pub fn rcond(&self) -> Result<f64, Error> {
                    match self.check_invertible() {
                        Err(Error::Singular { is_zero: true, .. }) => Ok(0.0),
                        Ok(_) | Err(Error::Singular { .. } | Error::DrownedRow { .. }) => {
                            (T::routines().rcond)(self.stored(), self.product(), None)
                        }
                        Err(error) => Err(error),
                    }
                }

                #[inline]
                fn check_solution(&self, trust: Trust, x: MatrixRef<'_, T>) -> Result<(), Error> {
                    match trust {
                        Trust::Full => Ok(()),
                        Trust::Conditional => {
                            (T::routines().check_solution)(self.stored(), self.kind(), x)
                        }
                    }
                }

                #[inline]
                pub(crate) fn check_invertible(&self) -> Result<Trust, Error> {
                    checks::square(checks::shape(self.matrix()))?;
                    let judge = T::routines().judge;
                    self.verdict.check(|| judge(self.stored(), self.kind(), Refusal::Rounding))
                }
            }
        };
    };
}
pub(crate) use square_methods;
