//! What `solve` needs of a matrix, wherever it is kept. A and B stay as they are, to judge X by.

use std::time::{Duration, Instant};

use tilework::{AllocationError, Error, Matrix, MatrixRef, Routine};
use tilework_dense::Cyclic;
use tilework_formats::Bytes;
use tilework_linalg::{Description, Form, Inertia, Symmetry};
use tilework_testing::{RESIDUAL_BOUND, backward_error_given};

use super::{Entry, Input};
use crate::Failure;
use crate::report::Report;

/// LAPACK's ε, the unit roundoff, which is half of Rust's.
pub(super) const ROUNDOFF: f64 = f64::EPSILON / 2.0;

/// A process that has all of A, or a share of it.
pub trait Keeper {
    type Kept<T: Entry>: Coefficients<T>;

    /// The rows and columns that it reads of a file, which will be factored by `routine` if square.
    fn share(&self, a: Input, routine: Routine) -> Result<[Cyclic; 2], Failure>;

    fn keep<T: Entry>(
        &self,
        share: Matrix<T>,
        shape: (usize, usize),
    ) -> Result<Self::Kept<T>, Fault>;

    /// Whether this process writes X.
    fn writes(&self) -> bool;
}

/// The A of A·X = B.
pub trait Coefficients<T: Entry> {
    fn shape(&self) -> (usize, usize);

    /// A·X, in plain loops.
    fn times(&self, x: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault>;

    /// Y·A, likewise.
    fn after(&self, y: MatrixRef<'_, T>) -> Result<Matrix<T>, Fault>;

    fn norm_1(&self) -> Result<f64, Fault>;

    /// The sum of the sizes of the entries in each row.
    fn row_sizes(&self) -> Result<Vec<f64>, Fault>;

    /// Why a square A lacks a symmetry, if it does.
    fn asymmetry(&self, symmetry: Symmetry) -> Result<Option<String>, Fault>;

    /// What least squares takes beyond a factorisation.
    fn more_for_least_squares(&self, right_sides: usize) -> Bytes;

    /// Fails if the routine does not run where A is kept.
    fn has(&self, _routine: &Description) -> Result<(), Error> {
        Ok(())
    }

    /// For a square A.
    fn solve(&self, form: &'static Form, b: &Matrix<T>) -> Result<Solution<T>, Fault>;

    fn least_squares(&self, b: &Matrix<T>) -> Result<Solution<T>, Fault>;

    /// Adds how `routine` cuts it into tiles.
    fn describe(&self, routine: Routine, report: &mut Report);
}

/// How far X is from solving a square system.
struct Misfit<T> {
    /// B − A·X.
    residual: Matrix<T>,
    backward_error: f64,
    /// The same with each equation at its own scale, which a light one cannot hide behind.
    by_rows: f64,
}

impl<T: Entry> Misfit<T> {
    fn of(
        (a, b): (&impl Coefficients<T>, &Matrix<T>),
        x: &Matrix<T>,
        row_sizes: &[f64],
    ) -> Result<Self, Fault> {
        let mut residual = a.times(x.view())?;
        let product = Matrix::try_from_view(residual.view())?;
        let backward_error = backward_error_given(product, a.norm_1()?, x.view(), b.view());
        residual.view_mut().update(|i, j, product| b[(i, j)] - product);
        let largest = |sizes: &mut dyn Iterator<Item = f64>| sizes.fold(0.0, f64::max);
        let of_column = |j| {
            let most = largest(&mut (0..x.rows()).map(|i| x[(i, j)].modulus()));
            largest(&mut (0..x.rows()).map(|i| residual[(i, j)].modulus() / row_sizes[i] / most))
        };
        let by_rows = largest(&mut (0..x.cols()).map(of_column));
        Ok(Self { residual, backward_error, by_rows })
    }

    /// The larger error, in roundoffs.
    fn worst(&self) -> f64 {
        self.backward_error.max(self.by_rows) / ROUNDOFF
    }
}

/// The library's errors are told apart, since they may call for another method.
pub enum Fault {
    Library(Error),
    /// Why the matrix is not one that the routine is for.
    Unsuited(String),
    Other(Failure),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Library(error)
    }
}

impl From<AllocationError> for Fault {
    fn from(error: AllocationError) -> Self {
        Self::Library(error.into())
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Library(error) => error.into(),
            Fault::Unsuited(why) => Self::data(why),
            Fault::Other(failure) => failure,
        }
    }
}

/// X, and what finding it has shown.
pub struct Solution<T> {
    pub x: Matrix<T>,
    pub routine: Routine,
    /// Why that routine was taken, if it was not asked for.
    pub reason: Option<String>,
    pub time: Duration,
    pub rcond: f64,
    pub log_abs_det: Option<f64>,
    pub inertia: Option<Inertia>,
    /// X's, if it has been measured.
    pub backward_error: Option<f64>,
    pub is_refined: bool,
    /// Whether even that has left its equations unmet, by more than their own rounding.
    pub is_inaccurate: bool,
    pub fit: Option<Fit>,
}

/// What only least squares tells.
#[derive(Clone, Copy)]
pub struct Fit {
    pub rank: usize,
    /// The largest over the columns.
    pub residual_norm: f64,
}

impl<T: Entry> Solution<T> {
    pub fn new(x: Matrix<T>, routine: Routine, start: Instant) -> Self {
        Self {
            x,
            routine,
            reason: None,
            time: start.elapsed(),
            rcond: 0.0,
            log_abs_det: None,
            inertia: None,
            backward_error: None,
            is_refined: false,
            is_inaccurate: false,
            fit: None,
        }
    }

    /// Gives it a reason, unless it has a more particular one.
    pub(super) fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: self.reason.or(Some(reason.into())), ..self }
    }

    /// Solves with a factor of a square A, and refines once if the residual is large, which repairs
    /// moderate growth in the factor and rows of different sizes.
    pub fn refined(
        (a, b): (&impl Coefficients<T>, &Matrix<T>),
        routine: Routine,
        start: Instant,
        solve: impl Fn(&mut Matrix<T>) -> Result<(), Fault>,
    ) -> Result<Self, Fault> {
        let mut x = Matrix::try_from_view(b.view())?;
        solve(&mut x)?;
        let mut solution = Self::new(x, routine, start);
        let (x, row_sizes) = (&mut solution.x, a.row_sizes()?);
        let mut misfit = Misfit::of((a, b), x, &row_sizes)?;
        if misfit.worst() >= RESIDUAL_BOUND {
            // X ← X + A⁻¹·(B − A·X)
            let mut step = std::mem::replace(&mut misfit.residual, Matrix::zeros(0, 0));
            match solve(&mut step) {
                Ok(()) => {
                    step.view_mut().update(|i, j, step| x[(i, j)] + step);
                    let refined = Misfit::of((a, b), &step, &row_sizes)?;
                    if refined.worst() < misfit.worst() {
                        (*x, misfit, solution.is_refined) = (step, refined, true);
                    }
                }
                Err(Fault::Library(Error::NotFinite { .. } | Error::DrownedRow { .. })) => {}
                Err(fault) => return Err(fault),
            }
        }
        // A row's residual is a sum of n terms, which rounds too.
        let is_inaccurate = misfit.worst() >= RESIDUAL_BOUND * (x.rows().max(1) as f64).sqrt();
        Ok(Self { backward_error: Some(misfit.backward_error), is_inaccurate, ..solution })
    }
}
