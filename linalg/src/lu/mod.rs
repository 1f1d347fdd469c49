//! A = P·L·U, with partial pivoting.

mod factor;

pub(crate) use factor::factor;
use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Op, Triangular, memory};
use tilework_models::Routine;

use crate::blas::Part;
use crate::checks::{self, NonFinite, shape};
use crate::factors::{Steps, Stored, square_methods};
use crate::panel::{self, Order};
use crate::verdict::{self, Kind, Verdict};
use crate::{Determinant, Element, Engine, Error, Place, tasks};

/// The LU factors of a matrix A of any shape, in the storage `M` that held A.
///
/// `M` is a `&mut Matrix`, a view, or an owned matrix. The factors can be used any number of times,
/// and from several threads at once.
#[derive(Clone, Debug)]
pub struct Lu<M> {
    storage: M,
    swaps: Vec<usize>,
    verdict: Verdict,
    engine: Engine,
}

/// Sets the min(m, n) `swaps` too.
#[inline]
pub(crate) fn factor_in_place<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    swaps: &mut [usize],
    non_finite: NonFinite,
) -> Result<(), Error> {
    if engine.is_direct(a.rows().max(a.cols())) {
        memory::catching(|| (T::routines().getrf)(engine.tools(), a.view_mut(), swaps))?;
        return tasks::finite_panel(a.view(), 0, non_finite);
    }
    engine.factor::<T>(Routine::Lu, shape(a.view()), |flow| {
        let a = flow.tiles_mut(a)?;
        let panels = (T::routines().lu)(&flow.where_non_finite(non_finite), &a);
        for (from, to) in panels.into_iter().zip(swaps.chunks_mut(a.start(1))) {
            flow.submit(tasks::pivots(from, to));
        }
        Ok(())
    })
}

impl<T: Element, M: AsMatrixMut<Entry = T>> Lu<M> {
    /// Factors `a` in place.
    #[doc(hidden)]
    pub fn new(engine: Engine, mut a: M) -> Result<Self, Error> {
        let view = a.as_matrix_mut();
        let mut swaps = vec![0; view.rows().min(view.cols())];
        match factor_in_place(&engine, view, &mut swaps, NonFinite::Fails) {
            Err(Error::NotFinite { place: Place::Column(column), .. }) => {
                Err(verdict::overflow(a.as_matrix(), column - 1))
            }
            outcome => outcome.map(|()| Self::from_parts(engine, a, swaps)),
        }
    }

    /// Factors `a` and solves for `b`, both in place, once their shapes are seen to fit.
    #[doc(hidden)]
    pub fn solve_once(engine: Engine, a: M, b: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::right_hand_side(b.view(), checks::square(shape(a.as_matrix()))?)?;
        Self { engine: engine.clone(), ..Self::new(engine, a)? }.solve_in_place(b)
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Lu<M> {
    pub(crate) fn from_parts(engine: Engine, storage: M, swaps: Vec<usize>) -> Self {
        Self { storage, swaps, verdict: Verdict::default(), engine: engine.for_factor() }
    }

    /// U on and above the diagonal, and below it L without its diagonal of ones.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.storage.as_matrix()
    }

    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// The pivots as successive exchanges: row `i` with row `swaps[i]`, for `i` from 0 up. These are
    /// LAPACK's `ipiv` less one. They are not a permutation; see [`Lu::permutation`].
    pub fn swaps(&self) -> &[usize] {
        &self.swaps
    }

    /// The pivots as an order of the rows: row `i` of L·U is row `permutation[i]` of A.
    pub fn permutation(&self) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..self.matrix().rows()).collect();
        self.swaps.iter().enumerate().for_each(|(i, &other)| rows.swap(i, other));
        rows
    }

    /// The first zero on the diagonal of U, counted from 1 like LAPACK's `info`. Rounding usually
    /// leaves a singular matrix a tiny pivot instead, which a solve refuses too.
    pub fn zero_pivot(&self) -> Option<usize> {
        checks::first_zero(self.matrix())
    }

    /// The determinant of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        checks::square(shape(self.matrix()))?;
        Ok(Determinant::of_lu(self.matrix(), &self.swaps))
    }

    /// The inverse of a square A. Solving is faster and more accurate than multiplying by it.
    pub fn inverse(&self) -> Result<Matrix<T>, Error> {
        let trust = self.check_invertible()?;
        // A⁻¹ = U⁻¹·L⁻¹·Pᵀ
        let (l, u) = (Triangular::lower(Op::NONE).unit(), Triangular::upper(Op::NONE));
        let mut x = self.stored().inverse_of_lower(l, Some((u, Part::Whole)))?;
        panel::swap_rows(x.view_mut().transposed(), &self.swaps, 0, Order::Backwards);
        checks::finite("the inverse", x.view())?;
        self.check_solution(trust, x.view()).map(|()| x)
    }

    fn stored(&self) -> Stored<'_, T> {
        Stored { swaps: &self.swaps, ..Stored::new(&self.engine, self.matrix()) }
    }

    fn product(&self) -> Steps {
        Steps::lu()
    }

    fn kind(&self) -> Kind {
        Kind::Lu
    }
}

square_methods!(Lu);
