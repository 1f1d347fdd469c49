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

/// Solves by `method` a system whose A is from `path`. `Auto` also gives the reason for its choice.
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

    let (solution, reason) = match (method, not_square) {
        (Method::Cholesky | Method::Lu, Some(why)) => return Err(refusal(&why).help(QR_HELP)),
        (Method::Qr, reason) | (Method::Auto, reason @ Some(_)) => {
            let more = a.more_for_least_squares(b.cols());
            budget.check(more).map_err(|why| refusal(&format!("least squares {why}")))?;
            (a.solve(Routine::Qr, b), reason)
        }
        (Method::Lu, None) => (a.solve(Routine::Lu, b), None),
        (Method::Auto | Method::Cholesky, None) => match try_cholesky(a, b) {
            Ok(solution) => {
                let kind = symmetry::name::<T>();
                (solution, Some(format!("the matrix is {kind} and positive definite")))
            }
            Err(why) if method == Method::Auto => (a.solve(Routine::Lu, b), Some(why)),
            Err(why) => return Err(refusal(&why).help("try --method lu")),
        },
    };
    let solution = solution.map_err(|fault| match fault {
        Fault::Library(error) => failure(error),
        Fault::Other(failure) => failure,
    });
    Ok((solution?, reason.filter(|_| method == Method::Auto)))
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
