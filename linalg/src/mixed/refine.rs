//! Iterative refinement, and the test that ends it.

use num_traits::Float;
use tilework_dense::{Matrix, Op, Real, Scalar};

use super::{System, passes};
use crate::{Element, Engine, Error, Factorisation, checks};

/// Refinement that has not converged by now is slower than factoring again.
const MOST_STEPS: usize = 30;
/// An unknown that is smaller than this, beside the others, need only be right beside those.
const NEGLIGIBLE: f64 = 1.0 / 4096.0;

/// A solution, with its backward errors in roundoffs.
pub(super) struct Attempt<T> {
    pub x: Matrix<T>,
    pub steps: usize,
    /// Of the worst equation, relative to its own terms. A few large entries, or one unknown in
    /// other units, would let a test of norms pass in single precision.
    pub by_equation: f64,
    pub by_norm: f64,
}

impl<T: Element> System<'_, T> {
    /// Refines while that helps. `column_sums` are A's.
    pub(super) fn refine<U: Element>(
        self,
        engine: &Engine,
        factor: &Factorisation<Matrix<U>>,
        column_sums: &[f64],
    ) -> Result<Attempt<T>, Error> {
        let (n, count, norm) = (self.b.rows(), self.b.cols(), largest(column_sums.iter().copied()));
        let roundoff = T::Real::epsilon().widen() / 2.0;
        let (mut x, mut residual) =
            (Matrix::<T>::try_zeros(n, count)?, Matrix::try_from_view(self.b)?);
        let mut correction = Matrix::<U>::try_zeros(n, count)?;
        let (mut terms, mut by_equation, mut steps) = (Vec::new(), f64::INFINITY, 0);
        loop {
            // Scaled to the size of A, a residual and its correction are in single precision's range.
            let scale = |j| match largest(sizes(&residual, j)) {
                size if size > 0.0 && U::PRECISION != T::PRECISION => {
                    Real::narrow(size / norm.sqrt())
                }
                _ => Real::narrow(1.0),
            };
            let scales: Vec<T::Real> = (0..count).map(scale).collect();
            correction
                .view_mut()
                .update(|i, j, _| residual[(i, j)].divided(T::from_real(scales[j])).cast());
            factor.solve(Op::NONE, correction.view_mut())?;
            x.view_mut().update(|i, j, x| x + correction[(i, j)].cast::<T>().scaled(scales[j]));

            residual.view_mut().copy_from(self.b);
            let (a, weights) =
                ((self.a, self.input), (steps == 0).then(|| envelope(&x, column_sums)));
            let found =
                passes::residual(engine, a, x.view(), residual.view_mut(), weights.as_deref())?;
            terms = found.unwrap_or(terms);
            checks::finite("the residual", residual.view())?;
            let of_column = |j| {
                let most = largest(sizes(&x, j));
                let equations = sizes(&residual, j).zip(&terms);
                largest(equations.map(|(missed, terms)| missed / terms / most))
            };
            let error = largest((0..count).map(of_column)) / roundoff;
            if std::mem::replace(&mut by_equation, error) / 2.0 <= error
                || error <= 1.0
                || steps == MOST_STEPS
            {
                break;
            }
            steps += 1;
        }
        let of_column = |j| sizes(&residual, j).sum::<f64>() / norm / sizes(&x, j).sum::<f64>();
        let by_norm = largest((0..count).map(of_column)) / roundoff;
        Ok(Attempt { x, steps, by_equation, by_norm })
    }
}

/// How large each unknown is, as a part of the largest, in the solution where that is most.
fn envelope<T: Scalar>(x: &Matrix<T>, column_sums: &[f64]) -> Vec<f64> {
    let mut envelope = vec![0.0; x.rows()];
    for j in 0..x.cols() {
        let most = largest(sizes(x, j));
        let parts = envelope.iter_mut().zip(sizes(x, j));
        parts.for_each(|(part, size)| *part = f64::max(*part, size / most));
    }
    let term = largest(envelope.iter().zip(column_sums).map(|(part, sum)| part * sum));
    let floors = column_sums.iter().map(|sum| NEGLIGIBLE * (term / sum).min(1.0));
    envelope.iter().zip(floors).map(|(part, floor)| part.max(floor)).collect()
}

fn sizes<T: Scalar>(a: &Matrix<T>, j: usize) -> impl Iterator<Item = f64> {
    (0..a.rows()).map(move |i| passes::size(a[(i, j)]))
}

/// It skips NaN, which here is 0 / 0: no error, beside a right-hand side of zeros.
fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, f64::max)
}
