//! Solving to double precision with a factor in single precision (Langou and others, 2006).

mod passes;
mod refine;

use refine::Attempt;
use tilework_dense::{Matrix, MatrixRef, Scalar, c32, c64};

use crate::checks::{self, shape};
use crate::least_squares::{has_uneven_rows, solve_stably};
use crate::{Element, Engine, Error, Factorisation, Input, OwnGrain, cholesky, lu};

/// A backward error of so many roundoffs is accepted once it stops shrinking.
const GOOD_ENOUGH: f64 = 8.0;
/// An equation that is missed by so many has been lost in LU.
const DROWNED: f64 = 1e4;

/// `f64` or [`c64`].
pub trait Double: Element {
    /// The type of half the size.
    type Single: Element;

    #[doc(hidden)]
    fn solve_mixed(
        system: System<'_, Self>,
        single: Engine,
        double: Engine,
    ) -> Result<Refined<Self>, Error>;
}

macro_rules! doubles {
    ($($double:ty: $single:ty),+) => {$(
        impl Double for $double {
            type Single = $single;

            fn solve_mixed(system: System<'_, Self>, single: Engine, double: Engine) -> Result<Refined<Self>, Error> {
                system.solve(single, double)
            }
        }
    )+};
}
doubles!(f64: f32, c64: c32);

/// The result of a mixed-precision solve.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refined<T: Scalar> {
    /// X, with the backward error of a solve in double precision.
    pub solution: Matrix<T>,
    /// The corrections that were tried after the first solve in single precision.
    pub steps: usize,
    /// Whether single precision did not suffice, so that A was factored again in double.
    pub fell_back: bool,
}

/// A·X = B.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    /// A.
    pub a: MatrixRef<'a, T>,
    /// Square, or else definite, and then only its lower triangle may be read.
    pub input: Input,
    /// B.
    pub b: MatrixRef<'a, T>,
}

impl<T: Double> System<'_, T> {
    /// Makes one of the solve's passes over A, for the tuner to time.
    pub fn pass(self, engine: &Engine, own: OwnGrain) -> Result<(), Error> {
        let a = (self.a, self.input);
        if own == OwnGrain::Conversion {
            return passes::converted::<T, T::Single>(engine, a).map(drop);
        }
        let (mut r, weights) = (Matrix::try_from_view(self.b)?, vec![1.0; self.a.rows()]);
        passes::residual(engine, a, self.b, r.view_mut(), Some(&weights)).map(drop)
    }

    fn solve(self, single: Engine, double: Engine) -> Result<Refined<T>, Error> {
        checks::right_hand_side(self.b, checks::square(shape(self.a))?)?;
        let passes = &double.on_cores().for_factor();
        let steps = match self.attempt::<T::Single>(single, passes) {
            Ok(Attempt { x, steps, by_equation, .. }) if by_equation <= GOOD_ENOUGH => {
                return Ok(Refined { solution: x, steps, fell_back: false });
            }
            Ok(attempt) => attempt.steps,
            // These may be faults of single precision alone.
            Err(
                Error::NotPositiveDefinite { .. }
                | Error::Singular { .. }
                | Error::PivotGrowth { .. }
                | Error::NotFinite { .. },
            ) => 0,
            Err(error) => return Err(error),
        };
        let stably = || solve_stably(&double, self.a, self.b, None);
        let solution = match (self.attempt::<T>(double.clone(), passes), self.input) {
            // Growth in LU has lost more than refinement repairs.
            (Ok(attempt), Input::Square) if attempt.by_norm > GOOD_ENOUGH => stably()?,
            (Ok(attempt), Input::Square) if attempt.by_equation > DROWNED => {
                stably().unwrap_or(attempt.x)
            }
            (Err(Error::PivotGrowth { .. }), _) => stably()?,
            // Rows of very different sizes can cost LU a pivot that the matrix has.
            (Err(error @ Error::Singular { .. }), Input::Square) if has_uneven_rows(self.a)? => {
                stably().map_err(
                    |other| if let Error::Singular { .. } = other { error } else { other },
                )?
            }
            (outcome, _) => outcome?.x,
        };
        Ok(Refined { solution, steps, fell_back: true })
    }

    /// Factors in precision `U`, and refines.
    fn attempt<U: Element>(self, factoring: Engine, passes: &Engine) -> Result<Attempt<T>, Error> {
        let (copy, sums) = passes::converted::<T, U>(passes, (self.a, self.input))?;
        let form = if self.input == Input::Definite { &cholesky::LOWER } else { &lu::FORM };
        let mut factor = Factorisation::new(factoring, form, copy)?;
        // Refinement judges each equation for itself.
        factor.trust()?;
        factor.skip_pivot_check();
        self.refine(passes, &factor, &sums)
    }
}
