//! QR, and products with reflectors that come without their T.

use tilework_dense::{MatrixMut, MatrixRef, Op, Side};

use crate::factors::set_identity;
use crate::panel::{Target, suits_reflectors};
use crate::verdict::ErrorModel;
use crate::{Element, Engine, Error, Factorisation, Form, Operators, checks, qr};

/// A T costs as much to make as applying it to half as many vectors as it is wide. Below this width
/// the tasks would be too short.
const LEAST_WIDTH: usize = 64;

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
        // C·op(Q) = (op(Q)ᵀ·Cᵀ)ᵀ
        let (op, c) =
            if side == Side::Left { (op, c) } else { (op.then(Op::TRANSPOSE), c.transposed()) };
        checks::size("the rows of the matrix that Q multiplies", c.rows(), self.vectors.rows())?;
        if self.tau.is_empty() || c.cols() == 0 {
            return Ok(());
        }
        if self.suits(engine, c.cols()) && !(T::IS_COMPLEX && op.transposes != op.conjugates) {
            return (T::routines().reflect_each)(
                engine,
                (self.vectors, self.tau),
                op,
                (c, Target::Any),
            );
        }
        self.blocked(engine, c.cols())?.factors().apply_as(op, Operators::OWN, c)
    }

    /// Sets `q` to the first columns of Q, at least one for each reflector: `orgqr`.
    pub fn form(self, engine: &Engine, mut q: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::size("the rows of Q", q.rows(), self.vectors.rows())?;
        checks::size("the columns of Q", q.cols(), q.cols().max(self.tau.len()).min(q.rows()))?;
        set_identity(&mut q);
        if self.tau.is_empty() {
            return Ok(());
        }
        if self.suits(engine, q.cols()) {
            return (T::routines().reflect_each)(
                engine,
                (self.vectors, self.tau),
                Op::NONE,
                (q, Target::Identity),
            );
        }
        qr::form_q(self.blocked(engine, q.cols())?.factors(), q)
    }

    /// Whether they are best applied one at a time.
    fn suits(self, engine: &Engine, vectors: usize) -> bool {
        let is_whole = self.tau.len() <= self.vectors.cols().min(self.vectors.rows());
        is_whole && !engine.needs_tiles(vectors) && suits_reflectors(self.vectors, vectors)
    }

    fn blocked(
        self,
        engine: &Engine,
        vectors: usize,
    ) -> Result<Factorisation<MatrixRef<'a, T>>, Error> {
        let Self { vectors: v, tau } = self;
        let v = v.block(0..v.rows(), 0..tau.len().min(v.cols()));
        Factorisation::from_parts(
            engine.for_applying(&qr::FORM, v, vectors),
            &qr::FORM,
            v,
            Vec::new(),
            tau,
        )
    }
}

impl Engine {
    /// For factors that come without their blocks, and will be applied once, to so many vectors.
    pub fn for_applying<T: Element>(
        &self,
        form: &Form,
        a: MatrixRef<'_, T>,
        vectors: usize,
    ) -> Self {
        if form.errors != ErrorModel::Reflection || self.is_direct(a.rows()) {
            return self.clone();
        }
        let tile_size = self.tile_size.min(vectors.max(1).next_multiple_of(LEAST_WIDTH));
        Self { tile_size, ..self.for_vectors(vectors) }
    }
}
