//! What is known of a square matrix, or can be seen in it.

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle};

use super::clear_outside;

/// A block and its mirror image stay in cache together.
const BLOCK: usize = 32;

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
                self.mirror(if triangle == Triangle::Lower { a } else { a.transposed() }, |x, _| x);
            }
        }
    }

    /// Gives a computed inverse the symmetry of its matrix, to the last bit.
    pub(super) fn restore<T: Scalar>(self, inverse: MatrixMut<'_, T>) {
        if let Self::Symmetric(_) | Self::Hermitian(_) = self {
            let half = T::from_f64(0.5).re();
            self.mirror(
                inverse,
                |x, image| if x == image { x } else { x.scaled(half) + image.scaled(half) },
            );
        }
    }

    /// Replaces each entry on or below the diagonal, and its mirror image, by what `merge` makes of them.
    fn mirror<T: Scalar>(self, mut a: MatrixMut<'_, T>, merge: impl Fn(T, T) -> T) {
        let is_hermitian = !matches!(self, Self::Symmetric(_));
        let image = |x: T| if is_hermitian { x.conjugate() } else { x };
        all_below(a.rows(), |i, j| {
            a[(i, j)] = merge(a[(i, j)], image(a[(j, i)]));
            a[(j, i)] = image(a[(i, j)]);
            true
        });
        for i in (0..a.rows()).filter(|_| is_hermitian) {
            a[(i, i)] = T::from_real(a[(i, i)].re());
        }
    }
}

/// Whether `holds` for every place below the diagonal. It stops at the first where not.
fn all_below(n: usize, mut holds: impl FnMut(usize, usize) -> bool) -> bool {
    let mut lefts = (0..n).step_by(BLOCK);
    lefts.all(|left| (left..n).all(|i| (left..i.min(left + BLOCK)).all(|j| holds(i, j))))
}
