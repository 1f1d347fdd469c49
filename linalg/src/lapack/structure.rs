//! What is known of a square matrix, or can be seen in it.

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle};

use super::passes::clear_outside;
use crate::symmetry::{Symmetry, all_below};

/// Which entries of a matrix count, and what the others are.
#[derive(Clone, Copy, PartialEq)]
pub enum Structure {
    /// All of them.
    General,
    /// One triangle, whose transpose is the other.
    Symmetric(Triangle),
    /// One triangle, whose adjoint is the other.
    Hermitian(Triangle),
    /// The same, of a positive definite matrix.
    Definite(Triangle),
    /// One triangle. The other is zero.
    Triangular(Triangle),
    /// The diagonal.
    Diagonal,
    /// The diagonal and its two neighbours.
    Tridiagonal,
}

impl Structure {
    /// The structure that a matrix has exactly. Most show in their first entries that they have none.
    pub fn of<T: Scalar>(a: MatrixRef<'_, T>) -> Self {
        let (n, lower) = (a.rows(), Triangle::Lower);
        let is_real = || (0..n).all(|i| a[(i, i)] == a[(i, i)].conjugate());
        if all_below(n, |i, j| a[(i, j)].is_zero()) {
            Self::Triangular(Triangle::Upper)
        } else if all_below(n, |i, j| a[(j, i)].is_zero()) {
            Self::Triangular(lower)
        } else if all_below(n, |i, j| a[(i, j)] == a[(j, i)].conjugate()) && is_real() {
            Self::Hermitian(lower)
        } else if T::IS_COMPLEX && all_below(n, |i, j| a[(i, j)] == a[(j, i)]) {
            Self::Symmetric(lower)
        } else {
            Self::General
        }
    }

    /// Sets the entries that do not count to what they stand for.
    pub(super) fn complete<T: Scalar>(self, mut a: MatrixMut<'_, T>) {
        let n = a.rows();
        match self {
            Self::General => {}
            Self::Triangular(triangle) => clear_outside(triangle, a),
            Self::Diagonal | Self::Tridiagonal => {
                let width = usize::from(self == Self::Tridiagonal).min(n);
                clear_outside(Triangle::Upper, a.view_mut().block(width..n, 0..n));
                clear_outside(Triangle::Lower, a.block(0..n, width..n));
            }
            Self::Symmetric(triangle) | Self::Hermitian(triangle) | Self::Definite(triangle) => {
                let lower = if triangle == Triangle::Lower { a } else { a.transposed() };
                self.symmetry().expect("these have one").mirror(lower, |x, _| x);
            }
        }
    }

    /// Gives a computed inverse the symmetry of its matrix, to the last bit.
    pub(super) fn restore<T: Scalar>(self, inverse: MatrixMut<'_, T>) {
        let half = T::from_f64(0.5).re();
        let mean =
            |x: T, image: T| if x == image { x } else { x.scaled(half) + image.scaled(half) };
        if let Some(symmetry) = self.symmetry() {
            symmetry.mirror(inverse, mean);
        }
    }

    /// How one triangle gives the other, if it does.
    pub(super) fn symmetry(self) -> Option<Symmetry> {
        match self {
            Self::Symmetric(_) => Some(Symmetry::Symmetric),
            Self::Hermitian(_) | Self::Definite(_) => Some(Symmetry::Hermitian),
            _ => None,
        }
    }
}
