//! Solves, inverses and determinants that keep their matrix, and so have a way round spoilt factors.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Triangle, Triangular, c64};
use tilework_models::Routine;

use super::workspace::Workspace;
use super::{Factors, Structure, copy, getrf, norm_1};
use crate::checks::{self, shape};
use crate::cholesky::factor_and_screen;
use crate::factors::set_identity;
use crate::least_squares::has_uneven_rows;
use crate::verdict::{Refusal, Trust};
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
    source: Source<'a, T>,
    route: Route<T>,
    /// ‖A‖₁, if it was asked for and came cheaply.
    norm: Option<f64>,
}

enum Route<T> {
    Substitution(Triangle),
    Cholesky(Workspace<T>, Triangle),
    Lu(Workspace<T>, Vec<usize>, Trust),
    /// LU is spoilt. The tolerance for dependent columns is this, or the default.
    LeastSquares(Option<f64>),
}

/// A as it was given.
#[derive(Clone, Copy)]
struct Source<'a, T> {
    a: MatrixRef<'a, T>,
    structure: Structure,
    /// Whether all its entries count.
    is_whole: bool,
}

impl<T: Element> Source<'_, T> {
    /// Sets all of `work` to A, and tells whether what it has read is finite.
    fn fill(self, engine: &Engine, work: &mut Workspace<T>) -> Result<bool, Error> {
        // A symmetric matrix is copied faster from its other side.
        let is_symmetric = !T::IS_COMPLEX && matches!(self.structure, Structure::Hermitian(_));
        let is_turned = self.is_whole && is_symmetric && self.a.col_stride() == 1;
        let is_finite =
            copy(engine, if is_turned { self.a.transposed() } else { self.a }, work.view_mut())?;
        if !self.is_whole {
            self.structure.complete(work.view_mut());
        }
        Ok(is_finite)
    }

    fn whole(self, engine: &Engine) -> Result<Workspace<T>, Error> {
        let mut work = Workspace::new(self.a.rows())?;
        self.fill(engine, &mut work).map(|_| work)
    }
}

impl<'a, T: Element> Solver<'a, T> {
    /// Factors a copy of A, whose `structure` is looked for unless it is given.
    pub fn new(
        engines: Engines<'_>,
        a: MatrixRef<'a, T>,
        structure: Option<Structure>,
        needs_rcond: bool,
    ) -> Result<Self, Error> {
        let n = checks::square(shape(a))?;
        let is_whole = structure.is_none();
        let source =
            Source { a, structure: structure.unwrap_or_else(|| Structure::of(a)), is_whole };
        let may_be_definite = match source.structure {
            Structure::Triangular(triangle) => {
                checks::nonzero_diagonal(a, 0)?;
                let route = Route::Substitution(triangle);
                return Ok(Self { engine: engines(Routine::Cholesky)?, source, route, norm: None });
            }
            Structure::Definite(triangle) => {
                let engine = engines(Routine::Cholesky)?;
                return Ok(Self {
                    route: definite(&engine, a, triangle)?,
                    engine,
                    source,
                    norm: None,
                });
            }
            Structure::Hermitian(_) => (0..n).all(|i| a[(i, i)].cast::<c64>().re > 0.0),
            _ => false,
        };
        let mut engine = engines(if may_be_definite { Routine::Cholesky } else { Routine::Lu })?;
        let mut work = Workspace::new(n)?;
        let is_finite = source.fill(&engine, &mut work)?;
        let norm = needs_rcond.then(|| norm_1(&engine, work.view())).transpose()?;
        if may_be_definite {
            if is_sound_by_cholesky(&engine, &mut work)? {
                return Ok(Self {
                    engine,
                    source,
                    route: Route::Cholesky(work, Triangle::Lower),
                    norm,
                });
            }
            engine = engines(Routine::Lu)?;
            source.fill(&engine, &mut work)?;
        }

        let swaps = getrf(&engine, work.view_mut())?;
        let route = match Factors::Lu(work.view(), &swaps).judge(&engine, Refusal::like_lapack(n)) {
            Ok(trust) => Route::Lu(work, swaps, trust),
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) if !is_finite => {
                checks::nonzero_diagonal(work.view(), 0)?;
                Route::Lu(work, swaps, Trust::Full)
            }
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
                Route::LeastSquares(Some(0.0))
            }
            // Rows of very different sizes can cost LU a pivot that the matrix has.
            Err(error @ Error::Singular { .. }) if is_finite => {
                source.fill(&engine, &mut work)?;
                let (a, none) = (work.view(), work.view().block(0..n, 0..0));
                if !has_uneven_rows(a)? || LeastSquares::new(&engine, a, none, None)?.rank() < n {
                    return Err(error);
                }
                Route::LeastSquares(None)
            }
            Err(error) => return Err(error),
        };
        Ok(Self { engine, source, route, norm })
    }

    /// B ← op(A)⁻¹·B, where `op` is none or the transpose.
    pub fn solve(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let Some(factors) = self.factors() else { return self.solve_by_qr(op, b) };
        if op.transposes || self.is_trusted() {
            return factors.solve(&self.engine, op, b);
        }
        let given = Matrix::try_from_view(b.view())?;
        factors.solve(&self.engine, op, b.view_mut())?;
        if self.has_drowned(factors, b.view())? {
            b.copy_from(given.view());
            self.solve_by_qr(op, b)?;
        }
        Ok(())
    }

    /// Sets X to A⁻¹, which is triangular, symmetric or Hermitian if A is.
    pub fn invert_into(&self, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let factors = self.factors();
        factors.map(|factors| factors.invert_into(&self.engine, x.view_mut())).transpose()?;
        if factors.map_or(Ok(true), |factors| self.has_drowned(factors, x.view()))? {
            set_identity(&mut x);
            self.solve_by_qr(Op::NONE, x.view_mut())?;
        }
        if !matches!(self.route, Route::Cholesky(..)) {
            self.source.structure.restore(x);
        }
        Ok(())
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁).
    pub fn rcond(&self) -> Result<f64, Error> {
        match self.factors() {
            Some(factors) => factors.rcond(&self.engine, self.norm),
            None => {
                Qr::new(self.engine.clone(), self.source.whole(&self.engine)?.view_mut())?.rcond()
            }
        }
    }

    fn factors(&self) -> Option<Factors<'_, T>> {
        match &self.route {
            &Route::Substitution(triangle) => {
                Some(Factors::Triangle(Triangular::new(self.source.a, triangle)))
            }
            Route::Cholesky(factor, triangle) => Some(Factors::Cholesky(factor.view(), *triangle)),
            Route::Lu(factors, swaps, _) => Some(Factors::Lu(factors.view(), swaps)),
            Route::LeastSquares(_) => None,
        }
    }

    fn is_trusted(&self) -> bool {
        !matches!(self.route, Route::Lu(.., Trust::Conditional))
    }

    fn has_drowned(&self, factors: Factors<'_, T>, x: MatrixRef<'_, T>) -> Result<bool, Error> {
        match (!self.is_trusted()).then(|| factors.check_solution(&self.engine, x)) {
            Some(Err(Error::DrownedRow { .. })) => Ok(true),
            outcome => outcome.transpose().map(|_| false),
        }
    }

    fn solve_by_qr(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let a = self.source.whole(&self.engine)?;
        let a = if op.transposes { a.view().transposed() } else { a.view() };
        let tolerance =
            if let Route::LeastSquares(tolerance) = self.route { tolerance } else { Some(0.0) };
        // A right-hand side that is not finite has no solution, and must not keep the others from theirs.
        let is_lost = |j| (0..b.rows()).any(|i| !b[(i, j)].all_finite());
        let lost: Vec<bool> = (0..b.cols()).map(is_lost).collect();
        b.update(|_, j, entry| if lost[j] { T::zero() } else { entry });
        let x = solve_stably(&self.engine, a, b.view(), tolerance)?;
        b.update(|i, j, _| if lost[j] { T::from_f64(f64::NAN) } else { x[(i, j)] });
        Ok(())
    }
}

/// For a matrix that is said to be positive definite.
fn definite<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    triangle: Triangle,
) -> Result<Route<T>, Error> {
    let mut factor = Workspace::new(a.rows())?;
    let is_finite = copy(engine, a, factor.view_mut())?;
    super::potrf(engine, triangle, factor.view_mut())?;
    if is_finite && Refusal::like_lapack(a.rows()) == Refusal::Rounding {
        Factors::Cholesky(factor.view(), triangle).judge(engine, Refusal::Rounding)?;
    }
    Ok(Route::Cholesky(factor, triangle))
}

/// Tries Cholesky. A pivot that is only rounding error fails too, since LU may find the exact zero.
fn is_sound_by_cholesky<T: Element>(
    engine: &Engine,
    work: &mut Workspace<T>,
) -> Result<bool, Error> {
    let judged = factor_and_screen(engine, work.view_mut()).and_then(|is_clear| match is_clear {
        true => Ok(Trust::Full),
        false => Factors::Cholesky(work.view(), Triangle::Lower).judge(engine, Refusal::Rounding),
    });
    match judged {
        Err(
            Error::NotPositiveDefinite { .. } | Error::NotFinite { .. } | Error::Singular { .. },
        ) => Ok(false),
        outcome => outcome.map(|_| true),
    }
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
        Ok(_)
        | Err(Error::Singular { .. } | Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
            Ok(Determinant::of_lu(work.view(), &swaps))
        }
        Err(error) => Err(error),
    }
}
