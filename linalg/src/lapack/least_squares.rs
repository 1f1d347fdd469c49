//! Least squares: LAPACK's for full rank, and ours with the reduced problem in view.

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real};
use tilework_kernels_cpu::Kernels;

use crate::least_squares::{LeastSquares, Problem};
use crate::{Element, Engine, Error, checks, qr};

/// Solves op(A)·X = B, where `op` is none or the adjoint, for an A of full rank: in the least squares
/// sense, or else the shortest X.
///
/// `b` has max(m, n) rows. X replaces the first of them, and any others get the residual's
/// coordinates. A is replaced as by `geqrf`, or by `gelqf` if it is wide.
pub fn gels<T: Element>(
    engine: &Engine,
    op: Op,
    a: MatrixMut<'_, T>,
    mut b: MatrixMut<'_, T>,
) -> Result<(), Error> {
    // The QR of the transpose leaves what `gelqf` does.
    let (mut tall, op) =
        if a.rows() >= a.cols() { (a, op) } else { (a.transposed(), op.then(Op::TRANSPOSE)) };
    let (m, n, count) = (tall.rows(), tall.cols(), b.cols());
    checks::size("the rows of the right-hand side", b.rows(), m)?;
    if count == 0 {
        return Ok(());
    }
    let Some(scale_of_a) = into_range(engine.kernels(), tall.view_mut()) else {
        b.fill(T::zero());
        return Ok(());
    };
    let [given, found] = if op.transposes { [n, m] } else { [m, n] };
    let scale_of_b =
        into_range(engine.kernels(), b.view_mut().block(0..given, 0..count)).unwrap_or(1.0);
    qr::FORM.with_factors(engine, tall, |factors| {
        factors.check_invertible().and_then(|()| factors.solve(op, b.view_mut()))
    })?;
    let (x, residual) = b.split_rows(found);
    rescale(x, scale_of_a / scale_of_b);
    rescale(residual, scale_of_b.recip());
    Ok(())
}

/// Scales a matrix that is near an end of the range by a power of two, and gives that. Nothing, if
/// the matrix is zero.
fn into_range<T: Element>(kernels: &dyn Kernels<T>, mut a: MatrixMut<'_, T>) -> Option<f64> {
    // NaN must not pass for zero, nor hide the others.
    let lines = if a.view().row_stride() == 1 { a.view() } else { a.view().transposed() };
    let mut largest =
        if lines.row_stride() == 1 { kernels.largest_part(lines) } else { T::Real::nan() };
    let mut is_zero = largest.is_zero();
    if largest.is_nan() {
        (largest, is_zero) = (T::Real::zero(), true);
        super::passes::for_lines(a.view(), |line| {
            let parts = bytemuck::cast_slice::<T, T::Real>(line);
            is_zero &= parts.iter().all(Zero::is_zero);
            largest = parts.iter().fold(largest, |most, x| most.max(x.abs()));
        });
    }
    let (epsilon, largest) = (T::Real::epsilon().widen(), largest.widen());
    let least = T::Real::min_positive_value().widen() / epsilon;
    let scale = match largest {
        _ if is_zero => return None,
        // As in LAPACK, nothing is left beside infinity.
        f64::INFINITY => 0.0,
        _ if largest < least => epsilon.powi(-2),
        _ if largest > least.recip() => epsilon.powi(2),
        _ => 1.0,
    };
    rescale(a.view_mut(), scale);
    Some(scale)
}

fn rescale<T: Element>(mut a: MatrixMut<'_, T>, by: f64) {
    if by != 1.0 {
        a.update(|_, _, x| x.scaled(Real::narrow(by)));
    }
}

/// A fit, and a problem with no more rows than columns that has the same solutions.
pub struct Fit<T: Element> {
    /// As [`LeastSquares`] gives it, unless that overflows.
    pub solved: Option<LeastSquares<T>>,
    /// The R and the C of R·X ≈ C, unless the problem is wide, and so its own. R has the singular values of A.
    pub reduced: Option<[Matrix<T>; 2]>,
    /// The length of the part of each column of B that lies outside C.
    pub unreached: Vec<f64>,
}

/// Fits A·X to B for any rank. They must be finite, and are not changed.
pub fn fit<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    b: MatrixRef<'_, T>,
) -> Result<Fit<T>, Error> {
    checks::size("the rows of the right-hand side", b.rows(), a.rows())?;
    let unless_overflowed = |outcome| match outcome {
        Err(Error::NotFinite { .. }) => Ok(None),
        outcome => outcome.map(Some),
    };
    if a.rows() < a.cols() {
        let solved = unless_overflowed((T::routines().fit)(engine, Problem { a, b }, None))?;
        if solved.is_none() {
            checks::finite("the matrix", a).and_then(|()| checks::right_hand_side(b, a.rows()))?;
        }
        return Ok(Fit { solved, reduced: None, unreached: vec![0.0; b.cols()] });
    }
    let (reduced, problem) = ((T::routines().reduce)(engine, a, b)?, Some(Problem { a, b }));
    let solved =
        unless_overflowed((T::routines().finish_fit)(&reduced, &engine.untraced(), problem, None))?;
    let (r, c, unreached) = reduced.into_parts();
    Ok(Fit { solved, reduced: Some([r, c]), unreached })
}
