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
        checks::size("the scalars", self.tau.len(), self.tau.len().min(self.vectors.cols()))?;
        if qr::is_formed_in_place::<T>(engine, checks::shape(q.view())) {
            return (T::routines().form_q_of)(engine, Some(self.vectors), q, self.tau);
        }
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

/// Replaces a matrix that has a reflector for each τ with the first columns of their Q.
pub fn orgqr<T: Element>(engine: &Engine, a: MatrixMut<'_, T>, tau: &[T]) -> Result<(), Error> {
    let [m, n] = checks::shape(a.view());
    checks::size("the columns of Q", n, n.max(tau.len()).min(m))?;
    if qr::is_formed_in_place::<T>(engine, [m, n]) {
        return (T::routines().form_q_of)(engine, None, a, tau);
    }
    let vectors = engine.copy_of(a.view().block(0..m, 0..tau.len()))?;
    Reflectors { vectors: vectors.view(), tau }.form(engine, a)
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
        // Tiles that narrow would be a launch for every few microseconds of a GPU's work.
        let is_narrow = tile_size < self.tile_size && self.setup.cores > 0;
        Self { tile_size, ..if is_narrow { self.on_cores() } else { self.for_vectors(vectors) } }
    }
}
