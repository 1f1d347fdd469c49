//! Which factorisation solves a system, and why.

use std::fmt::Display;
use std::path::Path;

use crate::Failure;
use tilework::{Error, Matrix, Place, Routine};

use super::solver::{Coefficients, Fault, Solution};
use super::{Entry, symmetry};
use crate::memory::Budget;

pub(super) const QR_HELP: &str =
    "--method qr gives the rank and the shortest least-squares solution";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Method {
    /// The first of the others that suits the matrix
    Auto,
    /// For a symmetric or Hermitian positive definite matrix
    Cholesky,
    /// For a square matrix that is not singular
    Lu,
    /// Least squares, for any shape and rank
    Qr,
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
        a.solve(Routine::Qr, b)
    };
    let by_lu = |reason| or_by_qr((a, b), (a.solve(Routine::Lu, b), reason), by_qr);

    let (solution, reason) = match (method, not_square) {
        (Method::Cholesky | Method::Lu, Some(why)) => return Err(refusal(&why).help(QR_HELP)),
        (Method::Qr, _) => (by_qr(b), None),
        (Method::Auto, reason @ Some(_)) => (by_qr(b), reason),
        (Method::Lu, None) => by_lu(None),
        (Method::Auto | Method::Cholesky, None) => match try_cholesky(a, b) {
            Ok(Err(Fault::Library(error @ Error::Singular { .. }))) if method == Method::Auto => {
                by_lu(Some(format!("for Cholesky, {error}")))
            }
            Ok(solution) => {
                let reason =
                    format!("the matrix is {} and positive definite", symmetry::name::<T>());
                (solution, Some(reason).filter(|_| method == Method::Auto))
            }
            Err(why) if method == Method::Auto => by_lu(Some(why)),
            Err(why) => return Err(refusal(&why).help("try --method lu")),
        },
    };
    let solution = solution.map_err(|fault| match fault {
        Fault::Library(error) => failure(error),
        Fault::Other(failure) => failure,
    });
    Ok((solution?, reason))
}

/// A solution or a failure, and why its method was taken.
type Outcome<T> = (Result<Solution<T>, Fault>, Option<String>);

/// What LU gave, unless LU itself may be what is wrong with it and QR finds a full rank.
fn or_by_qr<T: Entry>(
    (a, b): (&impl Coefficients<T>, &Matrix<T>),
    (by_lu, reason): Outcome<T>,
    by_qr: impl Fn(&Matrix<T>) -> Result<Solution<T>, Fault>,
) -> Outcome<T> {
    let why = match &by_lu {
        Ok(solution) if solution.is_inaccurate => "LU left a large residual".to_owned(),
        Err(Fault::Library(Error::PivotGrowth { column, .. })) => {
            format!("pivot growth in column {column} spoilt LU")
        }
        Err(Fault::Library(Error::DrownedRow { row, .. })) => format!("LU drowned row {row}"),
        Err(Fault::Library(Error::NotFinite { what: "the matrix", .. })) => {
            "LU overflowed".to_owned()
        }
        Err(Fault::Library(Error::Singular { .. })) => match a.row_sizes() {
            Ok(sizes) if are_uneven(&sizes) => {
                "rows of very different sizes cost LU a pivot".to_owned()
            }
            Ok(_) => return (by_lu, reason),
            Err(fault) => return (Err(fault), None),
        },
        _ => return (by_lu, reason),
    };
    let n = a.shape().1;
    match by_qr(b).map(|solution| (solution.fit.map_or(n, |fit| fit.rank), solution)) {
        Ok((rank, solution)) if rank == n => (corrected((a, b), solution, by_qr), Some(why)),
        _ if matches!(by_lu, Err(Fault::Library(Error::Singular { .. }))) => (by_lu, reason),
        Ok((rank, _)) => (Err(tilework::lapack::lost_pivot(rank + 1).into()), None),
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

/// The outcome of Cholesky on a square matrix, or why the matrix does not suit it.
fn try_cholesky<T: Entry>(
    a: &impl Coefficients<T>,
    b: &Matrix<T>,
) -> Result<Result<Solution<T>, Fault>, String> {
    match a.asymmetry() {
        Ok(None) => {}
        Ok(Some(why)) => return Err(why),
        Err(fault) => return Ok(Err(fault)),
    }
    match a.solve(Routine::Cholesky, b) {
        Err(Fault::Library(error @ Error::NotPositiveDefinite { .. })) => Err(error.to_string()),
        // The factor of a finite, positive definite matrix cannot overflow.
        Err(Fault::Library(Error::NotFinite { place: Place::Minor(order), .. })) => Err(format!(
            "the matrix is not positive definite: its leading minor of order {order} fails"
        )),
        outcome => Ok(outcome),
    }
}
