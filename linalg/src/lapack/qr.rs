//! QR, and products with reflectors that come without their T.

use tilework_dense::{MatrixMut, MatrixRef, Op, Side};

use crate::checks::{self, NonFinite};
use crate::factors::{Step, Steps, conjugate, set_identity};
use crate::verdict::{Kind, Refusal, Trust};
use crate::{Element, Engine, Error, Qr};

/// A T costs as much to make as applying it to half as many vectors as it is wide. Below this width
/// the tasks would be too short.
const LEAST_WIDTH: usize = 64;

/// Replaces A with R and the reflectors, and gives their scalars.
pub fn geqrf<T: Element>(engine: &Engine, a: MatrixMut<'_, T>) -> Result<Vec<T>, Error> {
    Ok(Qr::factor(engine.clone(), a, NonFinite::Passes)?.tau())
}

/// The Q that `geqrf` leaves.
#[derive(Clone, Copy)]
pub struct Reflectors<'a, T> {
    /// Below the diagonal of its first columns.
    pub vectors: MatrixRef<'a, T>,
    /// One scalar for each.
    pub tau: &'a [T],
}

impl<'a, T: Element> Reflectors<'a, T> {
    /// C ← op(Q)·C or C·op(Q), where `op` is none or the adjoint: `ormqr`.
    pub fn apply(
        self,
        engine: &Engine,
        side: Side,
        op: Op,
        c: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        // C·op(Q) = (op(Q)ᴴ·Cᴴ)ᴴ
        let (op, mut c) =
            if side == Side::Left { (op, c) } else { (op.then(Op::ADJOINT), c.transposed()) };
        checks::size("the rows of the matrix that Q multiplies", c.rows(), self.vectors.rows())?;
        if self.tau.is_empty() || c.cols() == 0 {
            return Ok(());
        }
        let (q, steps) = (self.blocked(engine, c.cols())?, Steps::product(&[Step::Reflect(op)]));
        if side == Side::Left {
            return q.stored().apply(steps, c);
        }
        conjugate(c.view_mut());
        q.stored().apply(steps, c.view_mut()).map(|()| conjugate(c))
    }

    /// Sets `q` to the first columns of Q, at least one for each reflector: `orgqr`.
    pub fn form(self, engine: &Engine, mut q: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::size("the rows of Q", q.rows(), self.vectors.rows())?;
        checks::size("the columns of Q", q.cols(), q.cols().max(self.tau.len()).min(q.rows()))?;
        set_identity(&mut q);
        if self.tau.is_empty() { Ok(()) } else { self.blocked(engine, q.cols())?.form_q(q) }
    }

    /// As [`Factors::judge`](super::Factors::judge), with the R above them, of a matrix that is not wide.
    pub fn judge(self, engine: &Engine) -> Result<Trust, Error> {
        (T::routines().judge)(self.with_r(engine)?.stored(), Kind::Qr, Refusal::Rounding)
    }

    /// As [`Factors::check_solution`](super::Factors::check_solution), likewise.
    pub fn check_solution(self, engine: &Engine, x: MatrixRef<'_, T>) -> Result<(), Error> {
        checks::size("the rows of the solution", x.rows(), self.vectors.cols())?;
        (T::routines().check_solution)(self.with_r(engine)?.stored(), Kind::Qr, x)
    }

    fn with_r(self, engine: &Engine) -> Result<Qr<MatrixRef<'a, T>>, Error> {
        checks::size("the columns of R", self.vectors.cols(), self.tau.len())?;
        Qr::from_parts(engine.clone(), self.vectors, self.tau)
    }

    fn blocked(self, engine: &Engine, vectors: usize) -> Result<Qr<MatrixRef<'a, T>>, Error> {
        let Self { vectors: v, tau } = self;
        let engine = match engine.is_direct(v.rows()) {
            true => engine.clone(),
            false => engine.for_vectors(vectors).narrowed(vectors.next_multiple_of(LEAST_WIDTH)),
        };
        Qr::from_parts(engine, v.block(0..v.rows(), 0..tau.len().min(v.cols())), tau)
    }
}
