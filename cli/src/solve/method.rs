//! Which factorisation solves a system, and why.

use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use tilework::{Error, Matrix, Place, Routine};
use tilework_linalg::lapack::{ELIMINATIONS, lost_pivot, usual_forms};
use tilework_linalg::{DESCRIPTIONS, Description, Form, Input, Symmetry};

use super::solver::{Coefficients, Fault, Solution};
use super::{Entry, symmetry};
use crate::Failure;
use crate::memory::Budget;

pub(super) const QR_HELP: &str =
    "--method qr gives the rank and the shortest least-squares solution";

/// A routine, or else the first that suits the matrix.
#[derive(Clone, Copy)]
pub(super) struct Method(pub Option<Routine>);

impl clap::ValueEnum for Method {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Method>> = LazyLock::new(|| {
            let mut routines = DESCRIPTIONS.to_vec();
            routines.retain(|routine| !routine.forms.is_empty());
            routines.sort_by_key(|routine| routine.input);
            let routines = routines.into_iter().map(|it| Some(it.routine));
            [None].into_iter().chain(routines).map(Method).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self.0.map(Description::of) {
            Some(it) => PossibleValue::new(it.routine.name()).help(it.purpose),
            None => {
                PossibleValue::new("auto").help("The first of the others that suits the matrix")
            }
        })
    }
}

/// A·X = B, where A is from `path`.
pub(super) struct System<'a, T, A> {
    pub a: &'a A,
    pub b: &'a Matrix<T>,
    pub path: &'a Path,
    pub budget: &'a Budget,
}

type Outcome<T> = Result<Solution<T>, Fault>;

impl<T: Entry, A: Coefficients<T>> System<'_, T, A> {
    pub fn solve(&self, method: Method) -> Result<Solution<T>, Failure> {
        let (rows, cols) = self.a.shape();
        let not_square =
            (rows != cols).then(|| format!("the matrix is not square: it is {rows} × {cols}"));
        let outcome = match (method.0.map(Description::of), not_square) {
            (Some(routine), _) if routine.input == Input::Any => self.by_qr(self.b),
            (Some(_), Some(why)) => return Err(self.refusal(why).help(QR_HELP)),
            (Some(routine), None) => {
                self.a.has(routine)?;
                self.by(routine)
            }
            (None, Some(why)) => self.by_qr(self.b).map(|solution| solution.because(why)),
            (None, None) => self.by_first_that_suits(),
        };
        outcome.map_err(|fault| match fault {
            Fault::Unsuited(why) => self.refusal(why).help("try --method lu"),
            Fault::Library(error @ Error::Singular { .. }) => self.refusal(error).help(QR_HELP),
            // What the files hold is finite.
            Fault::Library(Error::NotFinite { what, place, .. }) => {
                let what = if what == "the solution" { what } else { "the factorisation" };
                self.refusal(format!("{what} overflows {place}")).help("change the units of A or B")
            }
            Fault::Library(error @ (Error::Setting { .. } | Error::Trace { .. })) => error.into(),
            Fault::Library(error) => self.refusal(error),
            Fault::Other(failure) => failure,
        })
    }

    fn refusal(&self, why: impl Display) -> Failure {
        Failure::data(format!("{}: {why}", self.path.display()))
    }

    fn by_qr(&self, b: &Matrix<T>) -> Outcome<T> {
        let too_large = |why| Fault::Other(self.refusal(format!("least squares {why}")));
        self.budget.check(self.a.more_for_least_squares(b.cols())).map_err(too_large)?;
        self.a.least_squares(b)
    }

    /// For a square matrix. The reason is why the routine before was passed over.
    fn by_first_that_suits(&self) -> Outcome<T> {
        let mut reason = format!("the matrix is {} and positive definite", symmetry::name::<T>());
        for routine in ELIMINATIONS.map(Description::of) {
            if self.a.has(routine).is_err() {
                continue;
            }
            reason = match self.by(routine) {
                Err(Fault::Unsuited(why)) => why,
                // Freer pivoting may find the exact zero, or else that there is none.
                Err(Fault::Library(error @ Error::Singular { .. }))
                    if routine.input < Input::Square =>
                {
                    format!("for {}, {error}", routine.form().kind.title)
                }
                outcome => return Ok(outcome?.because(reason)),
            };
        }
        Ok(self.by_qr(self.b)?.because(reason))
    }

    /// For a square matrix.
    fn by(&self, routine: &Description) -> Outcome<T> {
        let form = self.suitable_form(routine)?;
        let solution = match self.a.solve(form, self.b) {
            Err(Fault::Library(error @ Error::NotPositiveDefinite { .. })) => {
                Err(Fault::Unsuited(error.to_string()))
            }
            // The factor of a finite, positive definite matrix cannot overflow.
            Err(Fault::Library(Error::NotFinite { place: Place::Minor(order), .. })) => {
                Err(Fault::Unsuited(format!(
                    "the matrix is not positive definite: its leading minor of order {order} fails"
                )))
            }
            outcome if routine.input == Input::Definite => outcome,
            outcome => self.or_by_qr(form.kind.title, outcome),
        }?;
        let is_complex_symmetric = T::IS_COMPLEX && form.symmetry == Some(Symmetry::Symmetric);
        Ok(if is_complex_symmetric {
            solution.because("the matrix is complex symmetric")
        } else {
            solution
        })
    }

    /// The first of a routine's forms whose symmetry the matrix has, or why it lacks that of the first.
    fn suitable_form(&self, routine: &Description) -> Result<&'static Form, Fault> {
        let mut first = None;
        for form in usual_forms(routine.routine) {
            match form.symmetry.map(|symmetry| self.a.asymmetry(symmetry)).transpose()?.flatten() {
                Some(why) => _ = first.get_or_insert(why),
                None => return Ok(form),
            }
        }
        Err(Fault::Unsuited(first.unwrap_or_default()))
    }

    /// What the elimination of this `title` gave, unless it may itself be what is wrong with that
    /// and QR finds a full rank.
    fn or_by_qr(&self, title: &str, outcome: Outcome<T>) -> Outcome<T> {
        let why = match &outcome {
            Ok(solution) if solution.is_inaccurate => format!("{title} left a large residual"),
            Err(Fault::Library(Error::PivotGrowth { column, .. })) => {
                format!("pivot growth in column {column} spoilt {title}")
            }
            Err(Fault::Library(Error::DrownedRow { row, .. })) => {
                format!("{title} drowned row {row}")
            }
            Err(Fault::Library(Error::NotFinite { what: "the matrix", .. })) => {
                format!("{title} overflowed")
            }
            Err(Fault::Library(Error::Singular { .. })) if are_uneven(&self.a.row_sizes()?) => {
                format!("rows of very different sizes cost {title} a pivot")
            }
            _ => return outcome,
        };
        let n = self.a.shape().1;
        match self.by_qr(self.b).map(|solution| (solution.fit.map_or(n, |fit| fit.rank), solution))
        {
            Ok((rank, solution)) if rank == n => self.corrected(solution.because(why)),
            _ if matches!(outcome, Err(Fault::Library(Error::Singular { .. }))) => outcome,
            deficient => Err(lost_pivot(deficient?.0 + 1).into()),
        }
    }

    /// X ← X + A⁻¹·(B − A·X). Matrices that defeat LU have long sums of one sign, which cost QR digits.
    fn corrected(&self, mut solution: Solution<T>) -> Outcome<T> {
        let mut residual = self.a.times(solution.x.view())?;
        residual.view_mut().update(|i, j, product| self.b[(i, j)] - product);
        let step = self.by_qr(&residual)?.x;
        solution.x.view_mut().update(|i, j, x| x + step[(i, j)]);
        Ok(Solution { is_refined: true, ..solution })
    }
}

fn are_uneven(row_sizes: &[f64]) -> bool {
    let least = row_sizes.iter().copied().fold(f64::MAX, f64::min);
    least > 0.0 && row_sizes.iter().any(|&size| size > 1e3 * least)
}
