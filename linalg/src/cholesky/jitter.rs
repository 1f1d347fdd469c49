//! Retrying with a growing addition to the diagonal.

use num_traits::Float;
use tilework_dense::{AsMatrix, AsMatrixMut, MatrixMut, Real, Triangle};

use super::Cholesky;
use crate::checks::{self, shape};
use crate::verdict::Verdict;
use crate::{Element, Engine, Error};

/// Each retry adds this many times as much as the last.
const GROWTH: f64 = 10.0;

impl<T: Element, M: AsMatrixMut<Entry = T>> Cholesky<M> {
    /// Factors what `fill` writes to the lower triangle of `a`, plus up to `largest` times I.
    #[doc(hidden)]
    pub fn with_jitter(
        engine: Engine,
        mut a: M,
        largest: f64,
        mut fill: impl FnMut(MatrixMut<'_, T>),
    ) -> Result<Self, Error> {
        let n = checks::square(shape(a.as_matrix()))?;
        checks::magnitude("largest jitter", Some(largest))?;
        let (mut jitter, mut may_be_input) = (0.0, false);
        loop {
            let mut view = a.as_matrix_mut();
            fill(view.view_mut());
            if may_be_input {
                checks::finite_lower("the matrix", view.view())?;
            }
            let most = (0..n).map(|i| view[(i, i)].re().abs().widen()).fold(0.0, f64::max);
            (0..n).for_each(|i| view[(i, i)] += T::from_f64(jitter));
            // Without jitter, a pivot that is only rounding error is a failure too.
            let outcome = Cholesky::new(engine.clone(), view, Triangle::Lower).and_then(|factor| {
                if jitter == 0.0 && largest > 0.0 {
                    factor.check_invertible().map(drop)
                } else {
                    Ok(())
                }
            });
            match outcome {
                Ok(()) => {
                    let factor = Self::from_parts(engine, a, Triangle::Lower, jitter);
                    return Ok(Self { verdict: Verdict::known(largest > 0.0), ..factor });
                }
                // A pivot that is nearly zero makes the next overflow.
                Err(
                    error @ (Error::NotPositiveDefinite { .. }
                    | Error::NotFinite { .. }
                    | Error::Singular { .. }),
                ) if jitter < largest => {
                    may_be_input = matches!(error, Error::NotFinite { .. });
                    // Less would be lost in rounding the diagonal.
                    let least =
                        T::Real::epsilon().widen() * if most > 0.0 { most } else { largest };
                    jitter = (GROWTH * jitter.max(least).max(f64::MIN_POSITIVE)).min(largest);
                }
                Err(error) => return Err(error),
            }
        }
    }
}

impl<M: AsMatrix> Cholesky<M> {
    /// What `cholesky_with_jitter` added to each diagonal entry, and so is part of A. It is 0 for
    /// any other factor.
    pub fn jitter(&self) -> f64 {
        self.jitter
    }
}
