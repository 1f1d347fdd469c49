//! Solves, inverses and determinants that keep their matrix, and so have a way round spoilt factors.

use tilework_dense::{Layout, Matrix, MatrixMut, MatrixRef, Op, Triangle, Triangular, c64};
use tilework_models::Routine;

use super::{Factors, Structure, copy, getrf, norm_1};
use crate::checks::{self, shape};
use crate::cholesky::factor_and_screen;
use crate::factors::identity;
use crate::least_squares::has_uneven_rows;
use crate::verdict::Refusal;
use crate::{Determinant, Element, Engine, Error, LeastSquares, Qr, blas};

/// The engine for each routine on a matrix of this size.
pub type Engines<'a> = &'a dyn Fn(Routine) -> Result<Engine, Error>;

/// Up to this order, LAPACK's rounding mostly leaves a singular matrix an exact zero. Ours, with its
/// fused multiply-adds, mostly does not.
const TINY: usize = 4;

impl Refusal {
    /// What refuses the singular matrices of this order that LAPACK's callers see refused.
    pub fn like_lapack(order: usize) -> Self {
        if order <= TINY { Self::Rounding } else { Self::Zero }
    }
}

/// A square matrix, ready to be solved with. NaN and infinity go through the arithmetic.
pub struct Solver<'a, T> {
    engine: Engine,
    structure: Structure,
    route: Route<'a, T>,
    /// ‖A‖₁, if it was asked for and came cheaply.
    norm: Option<f64>,
}

enum Route<'a, T> {
    Substitution(Triangular<MatrixRef<'a, T>>),
    Cholesky(Workspace<T>, Triangle),
    Lu(Workspace<T>, Vec<usize>),
    /// It holds A, whose LU is spoilt.
    LeastSquares(Workspace<T>),
}

impl<'a, T: Element> Solver<'a, T> {
    /// Factors a copy of A, whose `structure` is looked for unless it is given.
    pub fn new(
        engines: Engines<'_>,
        a: MatrixRef<'a, T>,
        structure: Option<Structure>,
        needs_rcond: bool,
    ) -> Result<Self, Error> {
        let refusal = Refusal::like_lapack(checks::square(shape(a))?);
        let (is_whole, structure) =
            (structure.is_none(), structure.unwrap_or_else(|| Structure::of(a)));
        let by = |engine, route, norm| Ok(Self { engine, structure, route, norm });
        match structure {
            Structure::Triangular(triangle) => {
                checks::nonzero_diagonal(a, 0)?;
                return by(
                    engines(Routine::Cholesky)?,
                    Route::Substitution(Triangular::new(a, triangle)),
                    None,
                );
            }
            Structure::Definite(triangle) => {
                let engine = engines(Routine::Cholesky)?;
                let mut factor = Workspace::of(&engine, a)?;
                super::potrf(&engine, triangle, factor.view_mut())?;
                if refusal == Refusal::Rounding {
                    Factors::Cholesky(factor.view(), triangle)
                        .judge(&engine, refusal)
                        .or_else(pass_nan)?;
                }
                return by(engine, Route::Cholesky(factor, triangle), None);
            }
            _ => {}
        }

        let is_positive = |i| a[(i, i)].cast::<c64>().re > 0.0;
        let may_be_definite =
            matches!(structure, Structure::Hermitian(_)) && (0..a.rows()).all(is_positive);
        let engine = engines(if may_be_definite { Routine::Cholesky } else { Routine::Lu })?;
        let mut work = Workspace::new(a.rows())?;
        let fill = |work: &mut Workspace<T>| {
            // A Hermitian matrix in the other order is its own conjugate.
            let is_own = is_whole && !T::IS_COMPLEX && matches!(structure, Structure::Hermitian(_));
            let a = if is_own && a.col_stride() == 1 { a.transposed() } else { a };
            let is_finite = copy(&engine, a, work.view_mut())?;
            if !is_whole {
                structure.complete(work.view_mut());
            }
            Ok::<_, Error>(is_finite)
        };
        let is_finite = fill(&mut work)?;
        let norm = needs_rcond.then(|| norm_1(&engine, work.view())).transpose()?;
        if may_be_definite {
            // LU may find the exact zero where Cholesky has left a rounding error.
            let factored =
                factor_and_screen(&engine, work.view_mut()).and_then(|is_clear| match is_clear {
                    true => Ok(()),
                    false => Factors::Cholesky(work.view(), Triangle::Lower)
                        .judge(&engine, Refusal::Rounding),
                });
            match factored {
                Ok(()) => return by(engine, Route::Cholesky(work, Triangle::Lower), norm),
                Err(
                    Error::NotPositiveDefinite { .. }
                    | Error::NotFinite { .. }
                    | Error::Singular { .. },
                ) => {}
                Err(error) => return Err(error),
            }
            fill(&mut work)?;
        }

        let lu = if may_be_definite { engines(Routine::Lu)? } else { engine.clone() };
        let swaps = getrf(&lu, work.view_mut())?;
        match Factors::Lu(work.view(), &swaps).judge(&lu, refusal) {
            Ok(()) => by(lu, Route::Lu(work, swaps), norm),
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) if !is_finite => {
                checks::nonzero_diagonal(work.view(), 0)?;
                by(lu, Route::Lu(work, swaps), norm)
            }
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
                fill(&mut work)?;
                by(engines(Routine::Qr)?, Route::LeastSquares(work), norm)
            }
            // Rows of very different sizes can cost LU a pivot that the matrix has.
            Err(error @ Error::Singular { is_zero: false, .. }) => {
                fill(&mut work)?;
                let (engine, a) = (engines(Routine::Qr)?, work.view());
                let rank = || {
                    LeastSquares::new(&engine, a, a.block(0..a.rows(), 0..0), None)
                        .map(|fit| fit.rank())
                };
                if has_uneven_rows(a)? && rank()? == a.cols() {
                    by(engine, Route::LeastSquares(work), norm)
                } else {
                    Err(error)
                }
            }
            Err(error) => Err(error),
        }
    }

    /// B ← op(A)⁻¹·B, where `op` is none or the transpose.
    pub fn solve(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let a = match self.factors() {
            Ok(factors) => return factors.solve(&self.engine, op, b),
            Err(a) => {
                if op.transposes {
                    a.transposed()
                } else {
                    a
                }
            }
        };
        // A right-hand side that is not finite has no solution, and must not keep the others from theirs.
        let is_lost = |j| (0..b.rows()).any(|i| !b[(i, j)].all_finite());
        let lost: Vec<bool> = (0..b.cols()).map(is_lost).collect();
        b.update(|_, j, entry| if lost[j] { T::zero() } else { entry });
        let x = solve_stably(&self.engine, a, b.view(), Some(0.0))?;
        b.update(|i, j, _| if lost[j] { T::from_f64(f64::NAN) } else { x[(i, j)] });
        Ok(())
    }

    /// Sets X to A⁻¹, which is triangular, symmetric or Hermitian if A is.
    pub fn invert_into(&self, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        match self.factors() {
            Ok(factors @ Factors::Cholesky(..)) => return factors.invert_into(&self.engine, x),
            Ok(factors) => factors.invert_into(&self.engine, x.view_mut())?,
            Err(a) => {
                x.copy_from(identity(a.rows(), a.rows())?.view());
                self.solve(Op::NONE, x.view_mut())?;
            }
        }
        self.structure.restore(x);
        Ok(())
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁).
    pub fn rcond(&self) -> Result<f64, Error> {
        match self.factors() {
            Ok(factors) => factors.rcond(&self.engine, self.norm),
            Err(a) => Qr::new(self.engine.clone(), Matrix::try_from_view(a)?)?.rcond(),
        }
    }

    /// The factors, or else A itself.
    fn factors(&self) -> Result<Factors<'_, T>, MatrixRef<'_, T>> {
        match &self.route {
            Route::Substitution(a) => Ok(Factors::Triangle(*a)),
            Route::Cholesky(factor, triangle) => Ok(Factors::Cholesky(factor.view(), *triangle)),
            Route::Lu(factors, swaps) => Ok(Factors::Lu(factors.view(), swaps)),
            Route::LeastSquares(a) => Err(a.view()),
        }
    }
}

fn pass_nan(error: Error) -> Result<(), Error> {
    if let Error::NotFinite { .. } = error { Ok(()) } else { Err(error) }
}

/// Solves a square system by orthogonal transformations, which neither growth nor the scales of the
/// rows can spoil. Dependent columns, within `tolerance` or the default, are an error.
pub(crate) fn solve_stably<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
    tolerance: Option<f64>,
) -> Result<Matrix<T>, Error> {
    let fit = LeastSquares::new(engine, a, b, tolerance)?;
    if fit.rank() < a.cols() {
        return Err(Error::Singular { index: fit.rank() + 1, is_zero: tolerance == Some(0.0) });
    }
    // Sums of many terms of one sign, which such matrices have, cost digits that this gives back.
    let (mut x, mut residual) = (fit.into_solution(), Matrix::try_from_view(b)?);
    let operands = [(a, Op::NONE), (x.view(), Op::NONE)];
    blas::gemm(engine, [-T::one(), T::one()], operands, residual.view_mut())?;
    let correction = LeastSquares::new(engine, a, residual.view(), tolerance)?.into_solution();
    x.view_mut().update(|i, j, x| x + correction[(i, j)]);
    Ok(x)
}

/// That of a square matrix, in double precision: by LU, or by QR if that grows too much.
pub fn determinant<T: Element>(
    engines: Engines<'_>,
    a: MatrixRef<'_, T>,
) -> Result<Determinant<c64>, Error> {
    let (mut work, engine) = (Workspace::new(checks::square(shape(a))?)?, engines(Routine::Lu)?);
    let is_finite = copy(&engine, a, work.view_mut())?;
    let swaps = getrf(&engine, work.view_mut())?;
    match Factors::Lu(work.view(), &swaps).judge(&engine, Refusal::Zero) {
        Err(Error::PivotGrowth { .. }) if is_finite => {
            copy(&engine, a, work.view_mut())?;
            Ok(Qr::new(engines(Routine::Qr)?, work.view_mut())?.determinant()?.widened())
        }
        Ok(())
        | Err(Error::Singular { .. } | Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
            Ok(Determinant::of_lu(work.view(), &swaps))
        }
        Err(error) => Err(error),
    }
}

/// A square matrix that starts on a cache line.
struct Workspace<T> {
    entries: Vec<T>,
    order: usize,
}

impl<T: Element> Workspace<T> {
    const LINE: usize = 64;

    fn new(order: usize) -> Result<Self, Error> {
        // One more column leaves the room to choose the start, unless the matrix is too small to gain.
        let spare = usize::from(order * size_of::<T>() >= Self::LINE);
        Ok(Self { entries: Matrix::try_zeros(order, order + spare)?.into_vec(), order })
    }

    fn of(engine: &Engine, a: MatrixRef<'_, T>) -> Result<Self, Error> {
        let mut work = Self::new(a.rows())?;
        copy(engine, a, work.view_mut()).map(|_| work)
    }

    fn start(&self) -> usize {
        let to_line = self.entries.as_ptr().addr().wrapping_neg() % Self::LINE / size_of::<T>();
        to_line.min(self.entries.len() - self.order * self.order)
    }

    fn view(&self) -> MatrixRef<'_, T> {
        let layout = Layout::column_major(self.order, self.order);
        MatrixRef::new(&self.entries[self.start()..], layout).expect("it has the room")
    }

    fn view_mut(&mut self) -> MatrixMut<'_, T> {
        let (layout, start) = (Layout::column_major(self.order, self.order), self.start());
        MatrixMut::new(&mut self.entries[start..], layout).expect("it has the room")
    }
}
