//! What is done with the factors of a square matrix.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Triangle, Triangular, c64};

use crate::blas::Part;
use crate::checks::{self, shape};
use crate::cholesky::to_lower;
use crate::factors::{Step, Steps, Stored, conjugate, set_identity};
use crate::panel::{self, Order};
use crate::verdict::{Kind, Refusal, Trust};
use crate::{Cholesky, Determinant, Element, Engine, Error};

/// A square matrix A, as its factors.
#[derive(Clone, Copy)]
pub enum Factors<'a, T> {
    /// What `potrf` leaves in a triangle.
    Cholesky(MatrixRef<'a, T>, Triangle),
    /// What `getrf` leaves, and swaps between its rows.
    Lu(MatrixRef<'a, T>, &'a [usize]),
    /// A is triangular already.
    Triangle(Triangular<MatrixRef<'a, T>>),
}

impl<'a, T: Element> Factors<'a, T> {
    /// Fails if a solve would divide by zero.
    pub fn check_invertible(self) -> Result<(), Error> {
        match self {
            Self::Triangle(Triangular { diagonal: Diagonal::Unit, .. }) => Ok(()),
            Self::Triangle(Triangular { square: a, .. })
            | Self::Cholesky(a, _)
            | Self::Lu(a, _) => checks::nonzero_diagonal(a, 0),
        }
    }

    /// Fails if they are not finite, have grown too much, or have a pivot that `refusal` is for. A
    /// triangle is taken for the R of some matrix.
    pub fn judge(self, engine: &Engine, refusal: Refusal) -> Result<Trust, Error> {
        (T::routines().judge)(self.stored(engine)?.0, self.kind(), refusal)
    }

    /// Fails if X, which they have given, shows that a row has drowned in them.
    pub fn check_solution(self, engine: &Engine, x: MatrixRef<'_, T>) -> Result<(), Error> {
        let stored = self.stored(engine)?.0;
        checks::size("the rows of the solution", x.rows(), stored.matrix.cols())?;
        (T::routines().check_solution)(stored, self.kind(), x)
    }

    fn kind(self) -> Kind {
        match self {
            Self::Cholesky(_, triangle) => Kind::Cholesky(to_lower(triangle)),
            Self::Lu(..) => Kind::Lu,
            Self::Triangle(_) => Kind::R,
        }
    }

    /// That of A from its LU factors, in double precision.
    pub fn determinant(lu: MatrixRef<'_, T>, swaps: &[usize]) -> Result<Determinant<c64>, Error> {
        checks::size("the pivots", swaps.len(), checks::square(shape(lu))?)?;
        Ok(Determinant::of_lu(lu, swaps))
    }

    /// B ← op(A)⁻¹·B: `potrs`, `getrs` and `trtrs`.
    pub fn solve(self, engine: &Engine, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let (stored, product) = self.stored(engine)?;
        checks::size("the rows of the right-hand side", b.rows(), stored.matrix.rows())?;
        let steps = if op.transposes { product.adjoint() } else { product }.inverse();
        if op.transposes == op.conjugates {
            return stored.apply(steps, b);
        }
        conjugate(b.view_mut());
        stored.apply(steps, b.view_mut()).map(|()| conjugate(b))
    }

    /// Sets all of X to A⁻¹. From LU, as with `getri`, it is X·A that is nearest the identity.
    pub fn invert_into(self, engine: &Engine, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let stored = self.stored(engine)?.0;
        checks::size(
            "the rows of the inverse",
            checks::square(shape(x.view()))?,
            stored.matrix.rows(),
        )?;
        set_identity(&mut x);
        match self {
            Self::Cholesky(a, triangle) => {
                Cholesky::from_parts(engine.clone(), a, triangle, 0.0).invert_into(x)
            }
            // Xᵀ = P·L⁻ᵀ·U⁻ᵀ
            Self::Lu(_, swaps) => {
                let (u, l) = (Triangular::lower(Op::TRANSPOSE), Triangular::upper(Op::TRANSPOSE));
                let mut x = x.transposed();
                stored.invert_lower_into(u, Some((l.unit(), Part::Whole)), x.view_mut())?;
                panel::swap_rows(x, swaps, 0, Order::Backwards);
                Ok(())
            }
            Self::Triangle(a) => {
                let op = if a.triangle == Triangle::Lower { Op::NONE } else { Op::TRANSPOSE };
                stored.invert_lower_into(a.after(op).of(op), None, op.target(x))
            }
        }
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁), which takes half as long if `norm` gives ‖A‖₁.
    pub fn rcond(self, engine: &Engine, norm: Option<f64>) -> Result<f64, Error> {
        let (stored, product) = self.stored(engine)?;
        if self.check_invertible().is_ok() {
            (T::routines().rcond)(stored, product, norm)
        } else {
            Ok(0.0)
        }
    }

    fn stored(self, engine: &'a Engine) -> Result<(Stored<'a, T>, Steps), Error> {
        let (matrix, part, swaps, product) = match self {
            Self::Cholesky(a, triangle) => {
                (a, Some(triangle), &[][..], Steps::cholesky(to_lower(triangle)))
            }
            Self::Lu(a, swaps) => (a, None, swaps, Steps::lu()),
            Self::Triangle(a) => (
                a.square,
                Some(a.triangle),
                &[][..],
                Steps::product(&[Step::Multiply(a.of(Op::NONE))]),
            ),
        };
        let n = checks::square(shape(matrix))?;
        if part.is_none() {
            checks::size("the pivots", swaps.len(), n)?;
        }
        Ok((Stored { swaps, part, ..Stored::new(engine, matrix) }, product))
    }
}
