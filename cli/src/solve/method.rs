//! Which factorisation solves a system, and why.

use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use clap::builder::PossibleValue;
use tilework::{Error, Matrix, Place, Routine};
use tilework_linalg::{DESCRIPTIONS, Description, Form, Input};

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
            let routines = most_particular_first().into_iter().map(|it| Some(it.routine));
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

fn most_particular_first() -> Vec<&'static Description> {
    let mut routines = DESCRIPTIONS.to_vec();
    routines.sort_by_key(|routine| routine.input);
    routines
}

/// Solves by `method` a system whose A is from `path`. If the method was chosen, it also says why.
pub(super) fn solve<T: Entry>(
    method: Method,
    (a, b): (&impl Coefficients<T>, &Matrix<T>),
    path: &Path,
    budget: &Budget,
) -> Result<(Solution<T>, Option<String>), Failure> {
    let refusal = |why: &dyn Display| Failure::data(format!("{}: {why}", path.display()));
    let failure = |error: Error| match error {
        Error::Singular { .. } => refusal(&error).help(QR_HELP),
        // What the files hold is finite.
        Error::NotFinite { what, place, .. } => {
            let what = if what == "the solution" { what } else { "the factorisation" };
            refusal(&format!("{what} overflows {place}")).help("change the units of A or B")
        }
        Error::Setting { .. } | Error::Trace { .. } => error.into(),
        _ => refusal(&error),
    };
    let (rows, cols) = a.shape();
    let not_square =
        (rows != cols).then(|| format!("the matrix is not square: it is {rows} × {cols}"));

    let by_qr = |b: &Matrix<T>| {
        let more = a.more_for_least_squares(b.cols());
        budget.check(more).map_err(|why| Fault::Other(refusal(&format!("least squares {why}"))))?;
        a.least_squares(b)
    };
    let (solution, reason) = match (method.0.map(Description::of), not_square) {
        (Some(routine), _) if routine.input == Input::Any => (by_qr(b), None),
        (Some(_), Some(why)) => return Err(refusal(&why).help(QR_HELP)),
        (Some(routine), None) => {
            a.has(routine)?;
            attempt((a, b), routine, by_qr).map_err(|why| refusal(&why).help("try --method lu"))?
        }
        (None, reason @ Some(_)) => (by_qr(b), reason),
        (None, None) => first_that_suits((a, b), by_qr),
    };
    let solution = solution.map_err(|fault| match fault {
        Fault::Library(error) => failure(error),
        Fault::Other(failure) => failure,
    });
    Ok((solution?, reason))
}

/// A solution or a failure, and why its method was taken.
type Outcome<T> = (Result<Solution<T>, Fault>, Option<String>);

/// Tries the routines in turn, for a square matrix. The reason is why the last was passed over.
fn first_that_suits<T: Entry>(
    system @ (a, b): (&impl Coefficients<T>, &Matrix<T>),
    by_qr: impl Fn(&Matrix<T>) -> Result<Solution<T>, Fault> + Copy,
) -> Outcome<T> {
    let mut reason = format!("the matrix is {} and positive definite", symmetry::name::<T>());
    let is_candidate =
        |routine: &&Description| routine.input < Input::Any && a.has(routine).is_ok();
    for routine in most_particular_first().into_iter().filter(is_candidate) {
        reason = match attempt(system, routine, by_qr) {
            // Freer pivoting may find the exact zero, or else that there is none.
            Ok((Err(Fault::Library(error @ Error::Singular { .. })), _))
                if routine.input < Input::Square =>
            {
                format!("for {}, {error}", routine.form().kind.title)
            }
            Ok((solution, why)) => return (solution, why.or(Some(reason))),
            Err(why) => why,
        };
    }
    (by_qr(b), Some(reason))
}

/// The outcome of a routine on a square matrix, or why the matrix does not suit it.
fn attempt<T: Entry>(
    system @ (a, b): (&impl Coefficients<T>, &Matrix<T>),
    routine: &Description,
    by_qr: impl Fn(&Matrix<T>) -> Result<Solution<T>, Fault>,
) -> Result<Outcome<T>, String> {
    let form = match suitable_form(a, routine) {
        Ok(form) => form?,
        Err(fault) => return Ok((Err(fault), None)),
    };
    match a.solve(form, b) {
        Err(Fault::Library(error @ Error::NotPositiveDefinite { .. })) => Err(error.to_string()),
        // The factor of a finite, positive definite matrix cannot overflow.
        Err(Fault::Library(Error::NotFinite { place: Place::Minor(order), .. })) => Err(format!(
            "the matrix is not positive definite: its leading minor of order {order} fails"
        )),
        outcome if routine.input == Input::Definite => Ok((outcome, None)),
        outcome => {
            let (outcome, why) = or_by_qr(system, (form.kind.title, outcome), by_qr);
            let is_unusual = !std::ptr::eq(form, routine.form());
            Ok((outcome, why.or(is_unusual.then(|| "the matrix is complex symmetric".to_owned()))))
        }
    }
}

/// The first of a routine's forms whose symmetry the matrix has, or why it lacks that of the first.
fn suitable_form<T: Entry>(
    a: &impl Coefficients<T>,
    routine: &Description,
) -> Result<Result<&'static Form, String>, Fault> {
    let mut first = None;
    for &form in routine.forms.iter().filter(|form| form.kind.part == routine.form().kind.part) {
        match form.symmetry.map(|symmetry| a.asymmetry(symmetry)).transpose()?.flatten() {
            Some(why) => _ = first.get_or_insert(why),
            None => return Ok(Ok(form)),
        }
    }
    Ok(Err(first.unwrap_or_default()))
}

/// What the elimination of this `title` gave, unless it may itself be what is wrong with that and QR
/// finds a full rank.
fn or_by_qr<T: Entry>(
    (a, b): (&impl Coefficients<T>, &Matrix<T>),
    (title, outcome): (&str, Result<Solution<T>, Fault>),
    by_qr: impl Fn(&Matrix<T>) -> Result<Solution<T>, Fault>,
) -> Outcome<T> {
    let why = match &outcome {
        Ok(solution) if solution.is_inaccurate => format!("{title} left a large residual"),
        Err(Fault::Library(Error::PivotGrowth { column, .. })) => {
            format!("pivot growth in column {column} spoilt {title}")
        }
        Err(Fault::Library(Error::DrownedRow { row, .. })) => format!("{title} drowned row {row}"),
        Err(Fault::Library(Error::NotFinite { what: "the matrix", .. })) => {
            format!("{title} overflowed")
        }
        Err(Fault::Library(Error::Singular { .. })) => match a.row_sizes() {
            Ok(sizes) if are_uneven(&sizes) => {
                format!("rows of very different sizes cost {title} a pivot")
            }
            Ok(_) => return (outcome, None),
            Err(fault) => return (Err(fault), None),
        },
        _ => return (outcome, None),
    };
    let n = a.shape().1;
    match by_qr(b).map(|solution| (solution.fit.map_or(n, |fit| fit.rank), solution)) {
        Ok((rank, solution)) if rank == n => (corrected((a, b), solution, by_qr), Some(why)),
        _ if matches!(outcome, Err(Fault::Library(Error::Singular { .. }))) => (outcome, None),
        Ok((rank, _)) => (Err(tilework_linalg::lapack::lost_pivot(rank + 1).into()), None),
        Err(fault) => (Err(fault), None),
    }
}

/// X ← X + A⁻¹·(B − A·X). Matrices that defeat LU have long sums of one sign, which cost QR digits.
fn corrected<T: Entry>(
    (a, b): (&impl Coefficients<T>, &Matrix<T>),
    mut solution: Solution<T>,
    solve: impl Fn(&Matrix<T>) -> Result<Solution<T>, Fault>,
) -> Result<Solution<T>, Fault> {
    let mut residual = a.times(solution.x.view())?;
    residual.view_mut().update(|i, j, product| b[(i, j)] - product);
    let step = solve(&residual)?.x;
    solution.x.view_mut().update(|i, j, x| x + step[(i, j)]);
    Ok(Solution { is_refined: true, ..solution })
}

fn are_uneven(row_sizes: &[f64]) -> bool {
    let least = row_sizes.iter().copied().fold(f64::MAX, f64::min);
    least > 0.0 && row_sizes.iter().any(|&size| size > 1e3 * least)
}
