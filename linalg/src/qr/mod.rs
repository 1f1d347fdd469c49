//! A = Q·R, by Householder reflectors.

mod factor;

pub(crate) use factor::{Target, factor, multiply};
use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Op, memory};
use tilework_models::Routine;

use crate::checks::{self, NonFinite, shape};
use crate::factors::{Step, Steps, Stored, identity, square_methods};
use crate::least_squares::{self, Form, Reduced};
use crate::verdict::{Kind, Verdict};
use crate::{Determinant, Element, Engine, Error, LeastSquares, tasks};

/// The QR factors of an m × n matrix A, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factors can be used any number of times,
/// and from several threads at once.
#[derive(Clone, Debug)]
pub struct Qr<M: AsMatrix> {
    storage: M,
    /// The T of each panel, or of each block of a single tile, side by side.
    t: Matrix<M::Entry>,
    verdict: Verdict,
    engine: Engine,
}

/// The shape that holds every panel's T.
pub(crate) fn t_shape([rows, cols]: [usize; 2], tile_size: usize) -> [usize; 2] {
    [rows.min(cols).min(tile_size), rows.min(cols)]
}

/// Room for the T of each panel. In a matrix of one tile, a wide T costs more than it saves.
#[inline]
fn blank_t<T: Element>(engine: &Engine, [m, n]: [usize; 2]) -> Result<Matrix<T>, Error> {
    let width = match (engine.is_direct(m.max(n)), n) {
        (false, _) => engine.tile_size(),
        (_, ..=96) => 8,
        _ => 24,
    };
    let [rows, cols] = t_shape([m, n], width);
    Ok(Matrix::try_zeros(rows, cols)?)
}

impl<T: Element, M: AsMatrixMut<Entry = T>> Qr<M> {
    /// Factors `a` in place.
    #[doc(hidden)]
    pub fn new(engine: Engine, a: M) -> Result<Self, Error> {
        Self::factor(engine, a, NonFinite::Fails)
    }

    pub(crate) fn factor(engine: Engine, mut a: M, non_finite: NonFinite) -> Result<Self, Error> {
        let mut view = a.as_matrix_mut();
        let mut t = blank_t(&engine, shape(view.view()))?;
        if engine.is_direct(view.rows().max(view.cols())) {
            memory::catching(|| {
                (T::routines().geqrf)(engine.tools(), view.view_mut(), t.view_mut())
            })?;
            tasks::finite_panel(view.view(), 0, non_finite)?;
        } else {
            engine.factor::<T>(Routine::Qr, shape(view.view()), |flow| {
                let (a, t) = (flow.tiles_mut(view)?, flow.tiles_mut(t.view_mut())?);
                (T::routines().qr)(&flow.where_non_finite(non_finite), &a, &t);
                Ok(())
            })?;
        }
        Ok(Self { storage: a, t, verdict: Verdict::default(), engine: engine.for_factor() })
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Qr<M> {
    /// Takes what `geqrf` leaves.
    #[doc(hidden)]
    pub fn from_parts(engine: Engine, storage: M, tau: &[T]) -> Result<Self, Error> {
        let (v, engine) = (storage.as_matrix(), engine.for_factor());
        let mut t = blank_t(&engine, shape(v))?;
        checks::size("the scalars of the reflectors", tau.len(), t.cols())?;
        if !tau.is_empty() {
            let v = v.block(0..v.rows(), 0..tau.len());
            engine.forking(v.rows(), || {
                (T::routines().larft)(engine.tools(), v, tau, t.view_mut())
            })?;
        }
        Ok(Self { storage, t, verdict: Verdict::default(), engine })
    }

    /// R on and above the diagonal, and below it the reflectors without their leading ones, as
    /// LAPACK's `geqrf` leaves them.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.storage.as_matrix()
    }

    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// The scalar of each reflector, as in `geqrf`: Q is the product of the I − τ·v·vᴴ.
    pub fn tau(&self) -> Vec<T> {
        (0..self.t.cols()).zip((0..self.t.rows()).cycle()).map(|(j, i)| self.t[(i, j)]).collect()
    }

    /// The min(m, n) × n matrix R, with zeros below its diagonal.
    pub fn r(&self) -> Result<Matrix<T>, Error> {
        let stored = self.matrix();
        let mut r = Matrix::try_zeros(self.t.cols(), stored.cols())?;
        r.view_mut().update(|i, j, zero| if i <= j { stored[(i, j)] } else { zero });
        Ok(r)
    }

    /// The first min(m, n) columns of Q, which times [`Qr::r`] are A.
    pub fn thin_q(&self) -> Result<Matrix<T>, Error> {
        self.columns_of_q(self.t.cols())
    }

    /// The m × m matrix Q.
    pub fn full_q(&self) -> Result<Matrix<T>, Error> {
        self.columns_of_q(self.matrix().rows())
    }

    /// B ← Q·B, for a B of m rows, without forming Q.
    pub fn apply_q(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.stored().apply_checked(Steps::product(&[Step::Reflect(Op::NONE)]), b.as_matrix_mut())
    }

    /// B ← Qᴴ·B, for a B of m rows, without forming Q.
    pub fn apply_q_adjoint(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.stored()
            .apply_checked(Steps::product(&[Step::Reflect(Op::ADJOINT)]), b.as_matrix_mut())
    }

    /// For each column b of B, the shortest x among those that minimise ‖b − A·x‖₂. A may have
    /// any shape and any rank.
    ///
    /// The factors alone must serve here, so a column counts as dependent within their rounding
    /// error, which is max(n / 4, 3) times the tolerance of `least_squares`, up to 512·ε.
    ///
    /// # Errors
    /// As for `least_squares`, and for rows of very different sizes [`Error::DrownedRow`], or
    /// [`Error::Singular`] if they make the columns look dependent. `least_squares` solves those.
    pub fn least_squares(&self, b: impl AsMatrix<Entry = T>) -> Result<LeastSquares<T>, Error> {
        let fit = self.fit(b.as_matrix(), None)?;
        if self.matrix().rows() >= self.matrix().cols() {
            (T::routines().check_solution)(self.stored(), Kind::Qr, fit.solution().view())?;
        }
        if fit.rank() < self.t.cols() && least_squares::has_heavy_rows(self)? {
            return Err(Error::Singular { index: fit.rank() + 1, is_zero: false });
        }
        Ok(fit)
    }

    /// [`Qr::least_squares`], with the tolerance of `least_squares_with_tolerance`.
    pub fn least_squares_with_tolerance(
        &self,
        b: impl AsMatrix<Entry = T>,
        tolerance: f64,
    ) -> Result<LeastSquares<T>, Error> {
        checks::magnitude("tolerance", Some(tolerance))?;
        self.fit(b.as_matrix(), Some(tolerance))
    }

    fn fit(&self, b: MatrixRef<'_, T>, tolerance: Option<f64>) -> Result<LeastSquares<T>, Error> {
        (T::routines().finish_fit)(&self.reduce(b)?, &self.engine, None, tolerance)
    }

    /// The determinant of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        let r = self.matrix();
        let diagonal = (0..checks::square(shape(r))?).map(|i| r[(i, i)]);
        let reflectors = self.tau().into_iter().filter(|tau| !tau.is_zero());
        Ok(Determinant::product(
            diagonal.chain(reflectors.map(|tau| -tau.divided(tau.conjugate()))),
        ))
    }

    /// The inverse of a square A. Solving is faster and more accurate than multiplying by it.
    pub fn inverse(&self) -> Result<Matrix<T>, Error> {
        let trust = self.check_invertible()?;
        let mut x = identity(self.t.cols(), self.t.cols())?;
        self.stored().apply(self.product().inverse(), x.view_mut())?;
        checks::finite("the inverse", x.view())?;
        self.check_solution(trust, x.view()).map(|()| x)
    }

    /// The problem in R that has the same solutions.
    pub(crate) fn reduce(&self, b: MatrixRef<'_, T>) -> Result<Reduced<T>, Error> {
        let mut c = Matrix::try_from_view(b)?;
        self.apply_q_adjoint(&mut c)?;
        Reduced::new(&self.engine, (self.r()?, Form::Triangular), c.view(), b.rows())
    }

    fn columns_of_q(&self, count: usize) -> Result<Matrix<T>, Error> {
        let mut q = identity(self.matrix().rows(), count)?;
        self.form_q(q.view_mut()).map(|()| q)
    }

    /// `q` comes as the first columns of the identity, at least one for each reflector.
    pub(crate) fn form_q(&self, q: MatrixMut<'_, T>) -> Result<(), Error> {
        if self.engine.is_direct(q.rows()) {
            return self.stored().apply(Steps::product(&[Step::Reflect(Op::NONE)]), q);
        }
        self.engine.run(self.engine.room_for(q.view()), |flow| {
            let (v, t) = (flow.tiles(self.matrix())?, flow.tiles(self.t.view())?);
            let q = flow.tiles_mut(q)?;
            (T::routines().multiply_by_q)(flow, (Op::NONE, [&v, &t]), &q, Target::Identity);
            Ok(())
        })
    }

    pub(crate) fn stored(&self) -> Stored<'_, T> {
        Stored { t: Some(self.t.view()), ..Stored::new(&self.engine, self.matrix()) }
    }

    fn product(&self) -> Steps {
        Steps::qr()
    }

    fn kind(&self) -> Kind {
        Kind::Qr
    }
}

square_methods!(Qr);
