//! Solves, inverses and determinants that keep their matrix, and so have a way round spoilt factors.

use tilework_dense::{
    AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Op, Triangle, Triangular, c64,
};
use tilework_models::Routine;

use super::passes::{copy, norm_1};
use super::structure::Structure;
use super::workspace::Workspace;
use crate::checks::{self, shape};
use crate::factors::set_identity;
use crate::least_squares::{self, has_uneven_rows, solve_stably};
use crate::{
    Description, Determinant, Element, Engine, Error, Factorisation, Factors, Form, Input, Refusal,
    Trust, cholesky, lu, qr, triangle,
};

/// The engine for each routine on a matrix of this size.
pub type Engines<'a> = &'a dyn Fn(Routine) -> Result<Engine, Error>;

/// The routines that a square system is tried with before QR, from the fastest to the most general.
pub const ELIMINATIONS: [Routine; 3] = [Routine::Cholesky, Routine::Ldl, Routine::Lu];

/// The forms of a routine that are stored as its usual one. They differ in the symmetry that A needs.
pub fn usual_forms(routine: Routine) -> impl Iterator<Item = &'static Form> {
    let description = Description::of(routine);
    let part = description.form().kind.part;
    description.forms.iter().copied().filter(move |form| form.kind.part == part)
}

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
    Factors(Factorisation<Workspace<T>>, Trust),
    /// Elimination has failed. The tolerance for dependent columns is this, or the default.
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
        let is_finite = copy(
            engine,
            if is_turned { self.a.transposed() } else { self.a },
            work.as_matrix_mut(),
        )?;
        if !self.is_whole {
            self.structure.complete(work.as_matrix_mut());
        }
        Ok(is_finite)
    }

    fn whole(self, engine: &Engine) -> Result<Workspace<T>, Error> {
        let mut work = Workspace::new(self.a.rows())?;
        self.fill(engine, &mut work).map(|_| work)
    }

    /// Whether a form is for a symmetric matrix, and this may be one of its kind.
    fn may_suit(self, form: &Form) -> bool {
        let is_positive = |i| self.a[(i, i)].cast::<c64>().re > 0.0;
        let must_be_definite = Description::of(form.routine).input == Input::Definite;
        form.symmetry.is_some_and(|needed| self.structure.symmetry() == Some(needed))
            && (!must_be_definite || (0..self.a.rows()).all(is_positive))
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
        Self::refusing(Refusal::like_lapack(a.rows()), engines, (a, structure), needs_rcond)
    }

    /// The same with another rule than LAPACK's for what is singular.
    pub fn refusing(
        refusal: Refusal,
        engines: Engines<'_>,
        (a, structure): (MatrixRef<'a, T>, Option<Structure>),
        needs_rcond: bool,
    ) -> Result<Self, Error> {
        let (n, is_whole) = (checks::square(shape(a))?, structure.is_none());
        let structure = structure.unwrap_or_else(|| Structure::of(a));
        let source = Source { a, structure, is_whole };
        if let Structure::Triangular(triangle) | Structure::Definite(triangle) = structure {
            let engine = engines(Routine::Cholesky)?;
            let route = match structure {
                Structure::Definite(_) => definite(&engine, (a, triangle), refusal)?,
                _ => checks::nonzero_diagonal(a, 0).map(|()| Route::Substitution(triangle))?,
            };
            return Ok(Self { engine, source, route, norm: None });
        }

        let (mut work, mut norm) = (Workspace::new(n)?, None);
        let mut prepare = |routine, work: &mut Workspace<T>| -> Result<_, Error> {
            let engine = engines(routine)?;
            let is_finite = source.fill(&engine, work)?;
            if needs_rcond && norm.is_none() {
                norm = Some(norm_1(&engine, work.as_matrix())?);
            }
            Ok((engine, is_finite))
        };
        for form in ELIMINATIONS.into_iter().flat_map(usual_forms).filter(|it| source.may_suit(it))
        {
            let (engine, _) = prepare(form.routine, &mut work)?;
            if let Some((factor, trust)) = try_form(&engine, form, &mut work)? {
                let route = Route::Factors(factor.with_storage(work), trust);
                return Ok(Self { engine, source, route, norm });
            }
        }

        let (engine, is_finite) = prepare(Routine::Lu, &mut work)?;
        let factor = Factorisation::unchecked(engine.clone(), &lu::FORM, work)?;
        let route = match factor.factors().judge(refusal) {
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) if !is_finite => {
                factor.factors().check_invertible()?;
                Route::Factors(factor, Trust::Full)
            }
            Err(Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
                Route::LeastSquares(Some(0.0))
            }
            // Rows of very different sizes can cost elimination a pivot that the matrix has.
            Err(error @ Error::Singular { .. }) if is_finite => {
                let mut work = factor.into_inner();
                source.fill(&engine, &mut work)?;
                let (a, none) = (work.as_matrix(), work.as_matrix().block(0..n, 0..0));
                if !has_uneven_rows(a)? || least_squares::fit(&engine, a, none, None)?.rank() < n {
                    return Err(error);
                }
                Route::LeastSquares(None)
            }
            trust => Route::Factors(factor, trust?),
        };
        Ok(Self { engine, source, route, norm })
    }

    /// B ← op(A)⁻¹·B, where `op` is none or the transpose.
    pub fn solve(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let Some(factors) = self.factors() else { return self.solve_by_qr(op, b) };
        if op.transposes || self.is_trusted() {
            return factors.solve(op, b);
        }
        let given = Matrix::try_from_view(b.view())?;
        factors.solve(op, b.view_mut())?;
        if self.has_drowned(factors, b.view())? {
            b.copy_from(given.view());
            self.solve_by_qr(op, b)?;
        }
        Ok(())
    }

    /// Sets X to A⁻¹, which is triangular, symmetric or Hermitian if A is.
    pub fn invert_into(&self, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let factors = self.factors();
        factors.map(|factors| factors.invert_into(x.view_mut())).transpose()?;
        if factors.map_or(Ok(true), |factors| self.has_drowned(factors, x.view()))? {
            set_identity(&mut x);
            self.solve_by_qr(Op::NONE, x.view_mut())?;
        }
        // The inverse from one triangle is symmetric already.
        if factors.is_none_or(|factors| factors.form.kind.part.is_none()) {
            self.source.structure.restore(x);
        }
        Ok(())
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁).
    pub fn rcond(&self) -> Result<f64, Error> {
        let Some(factors) = self.factors() else {
            let a = self.source.whole(&self.engine)?;
            return Factorisation::new(self.engine.clone(), &qr::FORM, a)?.rcond();
        };
        factors.rcond(self.norm)
    }

    fn factors(&self) -> Option<Factors<'_, T>> {
        match &self.route {
            &Route::Substitution(part) => {
                Some(Factors::of(&self.engine, triangle(Triangular::new((), part)), self.source.a))
            }
            Route::Factors(factorisation, _) => Some(factorisation.factors()),
            Route::LeastSquares(_) => None,
        }
    }

    fn is_trusted(&self) -> bool {
        !matches!(self.route, Route::Factors(_, Trust::Conditional))
    }

    fn has_drowned(&self, factors: Factors<'_, T>, x: MatrixRef<'_, T>) -> Result<bool, Error> {
        match (!self.is_trusted()).then(|| factors.check_solution(x)) {
            Some(Err(Error::DrownedRow { .. })) => Ok(true),
            outcome => outcome.transpose().map(|_| false),
        }
    }

    fn solve_by_qr(&self, op: Op, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        let a = self.source.whole(&self.engine)?;
        let a = if op.transposes { a.as_matrix().transposed() } else { a.as_matrix() };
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
    (a, triangle): (MatrixRef<'_, T>, Triangle),
    refusal: Refusal,
) -> Result<Route<T>, Error> {
    let mut work = Workspace::new(a.rows())?;
    let is_finite = copy(engine, a, work.as_matrix_mut())?;
    let factor = Factorisation::unchecked(engine.clone(), cholesky::form(triangle), work)?;
    if is_finite && refusal == Refusal::Rounding {
        factor.trust()?;
    }
    Ok(Route::Factors(factor, Trust::Full))
}

/// Tries to factor a symmetric matrix. A pivot that is only rounding error fails too, since LU may find
/// the exact zero.
fn try_form<T: Element>(
    engine: &Engine,
    form: &'static Form,
    work: &mut Workspace<T>,
) -> Result<Option<(Factorisation<()>, Trust)>, Error> {
    let factor = Factorisation::new(engine.clone(), form, work.as_matrix_mut());
    match factor.and_then(|factor| factor.trust().map(|trust| (factor.with_storage(()), trust))) {
        Err(
            Error::NotPositiveDefinite { .. }
            | Error::NotFinite { .. }
            | Error::Singular { .. }
            | Error::PivotGrowth { .. },
        ) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// That of a square matrix, in double precision: by LU, or by QR if that grows too much.
pub fn determinant<T: Element>(
    engines: Engines<'_>,
    a: MatrixRef<'_, T>,
) -> Result<Determinant<c64>, Error> {
    let (mut work, engine) = (Workspace::new(checks::square(shape(a))?)?, engines(Routine::Lu)?);
    let is_finite = copy(&engine, a, work.as_matrix_mut())?;
    let factor = Factorisation::unchecked(engine.clone(), &lu::FORM, work)?;
    match factor.factors().judge(Refusal::Zero) {
        Err(Error::PivotGrowth { .. }) if is_finite => {
            let mut work = factor.into_inner();
            copy(&engine, a, work.as_matrix_mut())?;
            Factorisation::new(engines(Routine::Qr)?, &qr::FORM, work)?.factors().determinant()
        }
        Ok(_)
        | Err(Error::Singular { .. } | Error::PivotGrowth { .. } | Error::NotFinite { .. }) => {
            factor.factors().determinant()
        }
        Err(error) => Err(error),
    }
}
