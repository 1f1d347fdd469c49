//! The methods that every factor of a square matrix has, and its saved form.

/// Adds them to a type whose field `inner` is a factorisation by `$routine`. If it has a `jitter`
/// too, it brings its own `from_inner` and `with_jitter`.
macro_rules! square_methods {
    ($factor:ident, $routine:expr) => {
        impl<M> $factor<M> {
            #[inline]
            pub(super) fn from_inner(inner: tilework_linalg::Factorisation<M>) -> Self {
                Self { inner }
            }
        }

        square_methods!($factor, $routine, |_| 0.0, |inner, _| Self::from_inner(inner));
    };
    ($factor:ident, $routine:expr, jitter) => {
        square_methods!($factor, $routine, Self::jitter, Self::with_jitter);
    };
    ($factor:ident, $routine:expr, $jitter:expr, $restore:expr) => {
        const _: () = {
            use $crate::{AsMatrix, AsMatrixMut, Element, Error, Matrix, MatrixRef, Op};

            impl<T: Element, M: AsMatrix<Entry = T>> $factor<M> {
                /// Gives the storage back.
                pub fn into_inner(self) -> M {
                    self.inner.into_inner()
                }

                /// The solution X of A·X = B, for a square A. `b` is a matrix, a view, or a slice
                /// for one right-hand side.
                ///
                /// # Errors
                /// [`Error::Singular`] if a pivot is zero or cannot be told from its rounding error.
                /// After any routine but Cholesky, [`Error::DrownedRow`], and after one that pivots,
                /// [`Error::PivotGrowth`]. Also if `b` has the wrong number of rows or is not finite,
                /// or the solution overflows.
                pub fn solve(&self, b: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
                    self.solved(Op::NONE, b.as_matrix())
                }

                /// Replaces B with the solution X of A·X = B. Of the errors of [`Self::solve`],
                /// only an overflow and a drowned row leave `b` changed.
                pub fn solve_in_place(
                    &self,
                    mut b: impl AsMatrixMut<Entry = T>,
                ) -> Result<(), Error> {
                    self.inner.solve(Op::NONE, b.as_matrix_mut())
                }

                /// The solution X of Aᴴ·X = B.
                pub fn solve_adjoint(
                    &self,
                    b: impl AsMatrix<Entry = T>,
                ) -> Result<Matrix<T>, Error> {
                    self.solved(Op::ADJOINT, b.as_matrix())
                }

                /// The solution X of Aᵀ·X = B.
                pub fn solve_transposed(
                    &self,
                    b: impl AsMatrix<Entry = T>,
                ) -> Result<Matrix<T>, Error> {
                    self.solved(Op::TRANSPOSE, b.as_matrix())
                }

                /// The inverse of a square A, all of it. Solving is faster and more accurate than
                /// multiplying by it.
                pub fn inverse(&self) -> Result<Matrix<T>, Error> {
                    self.inner.inverse()
                }

                /// The same factor, which solves and inverts unless a pivot is exactly zero.
                ///
                /// Inverse iteration needs this: it wants only the direction of a solution, and
                /// that is right even if a pivot is nothing but rounding error.
                #[must_use]
                pub fn without_pivot_check(mut self) -> Self {
                    self.inner.skip_pivot_check();
                    self
                }

                /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁) for a square A, from the factors alone, in
                /// O(n²). It is 0 if a pivot is, and is rarely more than three times too large.
                ///
                /// A solution has about log₁₀(rcond / ε) correct digits.
                ///
                /// # Errors
                /// [`Error::PivotGrowth`], since such factors no longer describe A.
                pub fn rcond(&self) -> Result<f64, Error> {
                    self.inner.rcond()
                }

                #[inline]
                fn solved(&self, op: Op, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
                    let mut x = Matrix::try_from_view(b)?;
                    self.inner.solve(op, x.view_mut()).map(|()| x)
                }
            }

            #[cfg(feature = "serde")]
            use tilework_linalg::saved::{Record, refusal};

            #[cfg(feature = "serde")]
            impl<T: Element, M: AsMatrix<Entry = T>> serde::Serialize for $factor<M> {
                fn serialize<S: serde::Serializer>(
                    &self,
                    serializer: S,
                ) -> Result<S::Ok, S::Error> {
                    Record::of(self.inner.factors(), $jitter(self)).serialize(serializer)
                }
            }

            /// A loaded factor works in the shared context.
            #[cfg(feature = "serde")]
            impl<'de, T: Element> serde::Deserialize<'de> for $factor<Matrix<T>> {
                fn deserialize<D: serde::Deserializer<'de>>(
                    deserializer: D,
                ) -> Result<Self, D::Error> {
                    let engine =
                        |shape| $crate::Context::shared()?.engine($routine, T::PRECISION, shape);
                    let description = tilework_linalg::Description::of($routine);
                    let loaded =
                        Record::deserialize(deserializer)?.factorisation(description, engine);
                    loaded.map(|(inner, jitter)| $restore(inner, jitter)).map_err(refusal)
                }
            }
        };
    };
}
pub(super) use square_methods;
