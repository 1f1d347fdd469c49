//! Ways to read stored entries as another matrix, without moving them.

use crate::{AllocationError, Diagonal, Matrix, MatrixMut, MatrixRef, Scalar, Triangle};

/// What a routine does to a matrix before it uses it. No entry moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Op {
    /// Whether rows and columns are exchanged.
    pub transposes: bool,
    /// Whether each entry is conjugated.
    pub conjugates: bool,
}

impl Op {
    /// A itself.
    pub const NONE: Self = Self { transposes: false, conjugates: false };
    /// Aᵀ.
    pub const TRANSPOSE: Self = Self { transposes: true, conjugates: false };
    /// The complex conjugate of each entry.
    pub const CONJUGATE: Self = Self { transposes: false, conjugates: true };
    /// Aᴴ, which for real numbers is Aᵀ.
    pub const ADJOINT: Self = Self { transposes: true, conjugates: true };

    /// This, followed by `next`.
    #[inline]
    pub fn then(self, next: Self) -> Self {
        Self {
            transposes: self.transposes ^ next.transposes,
            conjugates: self.conjugates ^ next.conjugates,
        }
    }
}

#[doc(hidden)]
impl Op {
    /// A shape or a position, on the other side of this operation.
    #[inline]
    pub fn pair(self, [i, j]: [usize; 2]) -> [usize; 2] {
        if self.transposes { [j, i] } else { [i, j] }
    }

    /// The result as a matrix of its own.
    pub fn copy<T: Scalar>(self, a: MatrixRef<'_, T>) -> Result<Matrix<T>, AllocationError> {
        let mut copy = Matrix::try_from_view(if self.transposes { a.transposed() } else { a })?;
        if T::IS_COMPLEX && self.conjugates {
            copy.as_mut_slice().iter_mut().for_each(|x| *x = x.conjugate());
        }
        Ok(copy)
    }

    /// What is written is never conjugated.
    #[inline]
    pub fn target<T: Scalar>(self, a: MatrixMut<'_, T>) -> MatrixMut<'_, T> {
        debug_assert!(!self.conjugates);
        if self.transposes { a.transposed() } else { a }
    }
}

/// One triangle of a square matrix. The entries outside it are never read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Triangular<A> {
    /// The whole matrix.
    pub square: A,
    /// The half that is read.
    pub triangle: Triangle,
    /// Whether the diagonal is read.
    pub diagonal: Diagonal,
}

impl<A> Triangular<A> {
    /// Either triangle.
    pub fn new(square: A, triangle: Triangle) -> Self {
        Self { square, triangle, diagonal: Diagonal::Stored }
    }

    /// The entries on and below the diagonal.
    pub fn lower(square: A) -> Self {
        Self::new(square, Triangle::Lower)
    }

    /// The entries on and above the diagonal.
    pub fn upper(square: A) -> Self {
        Self::new(square, Triangle::Upper)
    }

    /// The same with ones on the diagonal, whatever is stored there.
    #[must_use]
    pub fn unit(self) -> Self {
        Self { diagonal: Diagonal::Unit, ..self }
    }
}

#[doc(hidden)]
impl<A> Triangular<A> {
    /// The kind of triangle that `op` makes of this one.
    pub fn after(&self, op: Op) -> Triangular<()> {
        let triangle = if op.transposes { self.triangle.transposed() } else { self.triangle };
        Triangular { triangle, ..self.of(()) }
    }

    /// The same triangle of another square.
    pub fn of<B>(&self, square: B) -> Triangular<B> {
        Triangular { square, triangle: self.triangle, diagonal: self.diagonal }
    }
}
