//! How good a solution is, measured against the matrix as its file gives it.

use tilework::Matrix;
use tilework_testing::{RESIDUAL_BOUND, backward_error_given, least_squares_residual_given};

use super::method::QR_HELP;
use super::solver::{Coefficients, Fault, ROUNDOFF, Solution};
use super::{Entry, preview};
use crate::report::Report;
use crate::warn;

/// Where the right-hand side comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RightSide {
    File,
    /// b = A·1, which has an exact solution whatever A is.
    RowSums,
}

/// Adds the measures that apply, and warns of those that are bad.
pub(super) fn judge<T: Entry>(
    (a, b): (&impl Coefficients<T>, &Matrix<T>),
    right_side: RightSide,
    solution: &Solution<T>,
    report: &mut Report,
) -> Result<(), Fault> {
    let Solution { x, rcond, log_abs_det, fit, .. } = solution;
    let (rows, cols) = a.shape();
    let rank = fit.map_or(cols, |fit| fit.rank);
    if let Some(log_abs_det) = *log_abs_det {
        report.field("log_abs_det", log_abs_det);
    }
    report.figure("rcond", *rcond);
    if let Some(fit) = fit {
        report.field("rank", fit.rank);
        report.field_as("residual_norm", fit.residual_norm, preview::exact(fit.residual_norm));
    }
    let residual = if rank == rows || right_side == RightSide::RowSums {
        let error = match solution.backward_error {
            Some(error) => error,
            None => backward_error_given(a.times(x.view())?, a.norm_1()?, x.view(), b.view()),
        };
        report.figure("backward_error", error);
        // Least squares sums whole rows and columns, and LAPACK's ratio for it allows for that.
        error / ROUNDOFF / fit.map_or(1, |_| rows.max(cols).max(1)) as f64
    } else {
        least_squares_residual_given(a.times(x.view())?, a.norm_1()?, [x.view(), b.view()], |y| {
            a.after(y)
        })?
    };
    report.figure("residual", residual);
    if solution.is_refined {
        report.field("refined", true);
    }
    if right_side == RightSide::RowSums && rank == cols {
        let errors = x.as_slice().iter().map(|&entry| (entry - T::one()).modulus());
        report.figure("forward_error", errors.fold(0.0, f64::max));
    }

    if residual.is_nan() || residual >= RESIDUAL_BOUND {
        warn(format_args!(
            "the scaled residual is {residual:.2e}, not under {RESIDUAL_BOUND}: \
             the solution may be less accurate than the data allows"
        ));
    }
    if rank < rows.min(cols) {
        warn(format_args!(
            "the matrix has rank {rank}, not {}: of many equally good solutions, this is the shortest",
            rows.min(cols)
        ));
    } else if rcond.is_nan() || *rcond < f64::EPSILON {
        warn(format_args!(
            "rcond is {rcond:.2e}: the matrix is nearly singular or badly scaled, and the solution \
             may have no correct digit; {QR_HELP}"
        ));
    }
    Ok(())
}
