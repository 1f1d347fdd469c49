//! Matrices of which one triangle says all.

use tilework_dense::{MatrixMut, Op, Scalar};

/// A block and its mirror image stay in cache together.
const BLOCK: usize = 32;

/// How one triangle of a matrix gives the other. For real numbers the two are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symmetry {
    /// A = Aᴴ. The diagonal is real, and its imaginary parts are not read.
    Hermitian,
    /// A = Aᵀ.
    Symmetric,
}

/// How many eigenvalues of a Hermitian matrix have each sign.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Inertia {
    /// Those above zero.
    pub positive: usize,
    /// Those below.
    pub negative: usize,
    /// The others.
    pub zero: usize,
}

impl Symmetry {
    /// What leaves the matrix as it is.
    pub const fn op(self) -> Op {
        match self {
            Self::Hermitian => Op::ADJOINT,
            Self::Symmetric => Op::TRANSPOSE,
        }
    }

    /// The entry across the diagonal from `x`.
    #[inline]
    pub fn image<T: Scalar>(self, x: T) -> T {
        if self == Self::Hermitian { x.conjugate() } else { x }
    }

    /// What counts of an entry on the diagonal.
    #[inline]
    pub(crate) fn on_diagonal<T: Scalar>(self, x: T) -> T {
        if self == Self::Hermitian { T::from_real(x.re()) } else { x }
    }

    /// Replaces each entry below the diagonal, and its image, by what `merge` makes of the two.
    pub(crate) fn mirror<T: Scalar>(self, mut a: MatrixMut<'_, T>, merge: impl Fn(T, T) -> T) {
        all_below(a.rows(), |i, j| {
            a[(i, j)] = merge(a[(i, j)], self.image(a[(j, i)]));
            a[(j, i)] = self.image(a[(i, j)]);
            true
        });
        (0..a.rows()).for_each(|i| a[(i, i)] = self.on_diagonal(a[(i, i)]));
    }
}

/// Whether `holds` for every place below the diagonal. It stops at the first where not.
pub(crate) fn all_below(n: usize, mut holds: impl FnMut(usize, usize) -> bool) -> bool {
    let mut lefts = (0..n).step_by(BLOCK);
    lefts.all(|left| (left..n).all(|i| (left..i.min(left + BLOCK)).all(|j| holds(i, j))))
}
