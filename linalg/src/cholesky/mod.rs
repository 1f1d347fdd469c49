//! A = L·Lᴴ, for a Hermitian positive definite matrix.

mod factor;
pub(crate) mod inverse;
mod jitter;
mod modify;
pub(crate) mod pivoted;
pub(crate) mod update;

pub(crate) use factor::factor;
pub use pivoted::PivotedCholesky;
use tilework_dense::{
    AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Op, Real, Scalar, Triangle, Triangular,
};
use tilework_models::Routine;

use crate::checks::{self, shape};
use crate::factors::{Step, Steps, Stored, square_methods};
use crate::tasks::breakdown;
use crate::verdict::{Kind, Verdict, cholesky_is_clear};
use crate::{Determinant, Element, Engine, Error};

/// The Cholesky factor of a matrix A, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factor can be used any number of times,
/// and from several threads at once. L below is Uᴴ if the upper triangle was factored.
#[derive(Clone, Debug)]
pub struct Cholesky<M> {
    storage: M,
    triangle: Triangle,
    jitter: f64,
    verdict: Verdict,
    engine: Engine,
}

/// Whoever adds jitter has said what is to be done about small pivots.
fn verdict_of(jitter: f64) -> Verdict {
    Verdict::known(jitter > 0.0)
}

/// What makes L of the stored entries.
pub(crate) fn to_lower(triangle: Triangle) -> Op {
    if triangle == Triangle::Upper { Op::ADJOINT } else { Op::NONE }
}

/// The upper triangle of A = Uᴴ·U is the lower one of Aᵀ = Uᵀ·(Uᵀ)ᴴ.
pub(crate) fn as_lower<T: Scalar>(a: MatrixMut<'_, T>, triangle: Triangle) -> MatrixMut<'_, T> {
    if triangle == Triangle::Upper { a.transposed() } else { a }
}

pub(crate) fn factor_in_place<T: Element>(
    engine: &Engine,
    lower: MatrixMut<'_, T>,
) -> Result<(), Error> {
    if engine.is_direct(checks::square(shape(lower.view()))?) {
        return engine
            .directly(|kernels| kernels.potrf(lower, None))?
            .map_err(|at| breakdown(at, 0));
    }
    engine.factor::<T>(Routine::Cholesky, shape(lower.view()), |flow| {
        (T::routines().cholesky)(flow, &flow.part_mut(lower, Some(Triangle::Lower))?);
        Ok(())
    })
}

/// The same, and tells whether every pivot is plainly more than its rounding error.
#[inline]
pub(crate) fn factor_and_screen<T: Element>(
    engine: &Engine,
    mut lower: MatrixMut<'_, T>,
) -> Result<bool, Error> {
    let (_, longest) = diagonal_range(lower.view());
    factor_in_place(engine, lower.view_mut())?;
    Ok(cholesky_is_clear::<T>(diagonal_range(lower.view()).0, longest))
}

/// The least and the greatest real part on the diagonal.
#[inline]
fn diagonal_range<T: Scalar>(a: MatrixRef<'_, T>) -> (f64, f64) {
    let diagonal = (0..a.rows().min(a.cols())).map(|i| a[(i, i)].re().widen());
    // Unlike `min` and `max`, a comparison is one instruction.
    diagonal.fold((f64::MAX, 0.0), |(least, most), x| {
        (if x < least { x } else { least }, if x > most { x } else { most })
    })
}

impl<T: Element, M: AsMatrixMut<Entry = T>> Cholesky<M> {
    /// Factors `triangle` of `a` in place.
    #[doc(hidden)]
    pub fn new(engine: Engine, mut a: M, triangle: Triangle) -> Result<Self, Error> {
        // Before the transposition, so that an error has the caller's shape.
        checks::square(shape(a.as_matrix()))?;
        let is_clear = factor_and_screen(&engine, as_lower(a.as_matrix_mut(), triangle))?;
        let (verdict, engine) = (Verdict::known(is_clear), engine.for_factor());
        Ok(Self { storage: a, triangle, jitter: 0.0, verdict, engine })
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Cholesky<M> {
    /// Takes a square matrix that already holds a factor.
    #[doc(hidden)]
    pub fn from_parts(engine: Engine, storage: M, triangle: Triangle, jitter: f64) -> Self {
        Self { storage, triangle, jitter, verdict: verdict_of(jitter), engine: engine.for_factor() }
    }

    /// The order of A.
    pub fn order(&self) -> usize {
        self.matrix().rows()
    }

    /// The triangle that holds the factor: L of A = L·Lᴴ, or U of A = Uᴴ·U.
    pub fn triangle(&self) -> Triangle {
        self.triangle
    }

    /// The factored matrix. Outside [`Cholesky::triangle`] it holds what it held before.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.storage.as_matrix()
    }

    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// The natural logarithm of the determinant of A, which is finite where that would overflow.
    pub fn log_det(&self) -> f64 {
        let factor = self.matrix();
        2.0 * (0..self.order()).fold(0.0, |sum, i| sum + Scalar::re(factor[(i, i)]).widen().ln())
    }

    /// The determinant of A.
    pub fn determinant(&self) -> Determinant<T> {
        Determinant::product((0..self.order()).flat_map(|i| [self.matrix()[(i, i)]; 2]))
    }

    /// L⁻¹·B, which whitens samples whose covariance is A.
    pub fn solve_lower(&self, b: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.check_invertible()?;
        self.applied(self.lower().inverse(), b.as_matrix())
    }

    /// L⁻ᴴ·Z, which turns white noise into samples whose precision matrix is A.
    pub fn solve_upper(&self, z: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.check_invertible()?;
        self.applied(self.lower().inverse().adjoint(), z.as_matrix())
    }

    /// L·Z, which turns white noise into samples whose covariance is A.
    pub fn multiply_lower(&self, z: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        self.applied(self.lower(), z.as_matrix())
    }

    fn applied(&self, steps: Steps, b: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let mut x = Matrix::try_from_view(b)?;
        self.stored().apply_checked(steps, x.view_mut()).map(|()| x)
    }

    fn to_lower(&self) -> Op {
        to_lower(self.triangle)
    }

    fn lower(&self) -> Steps {
        Steps::product(&[Step::Multiply(Triangular::lower(self.to_lower()))])
    }

    fn stored(&self) -> Stored<'_, T> {
        Stored { part: Some(self.triangle), ..Stored::new(&self.engine, self.matrix()) }
    }

    fn product(&self) -> Steps {
        Steps::cholesky(self.to_lower())
    }

    fn kind(&self) -> Kind {
        Kind::Cholesky(self.to_lower())
    }
}

square_methods!(Cholesky);
