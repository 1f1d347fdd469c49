//! Retrying with a growing addition to the diagonal.

use num_traits::Float;
use tilework_dense::{AsMatrixMut, MatrixMut, Real, Triangle};

use super::LOWER;
use crate::checks::{self, shape};
use crate::{Element, Engine, Error, Factorisation};

/// Each retry adds this many times as much as the last.
const GROWTH: f64 = 10.0;

/// Factors what `fill` writes to the lower triangle of `a`, plus up to `largest` times I, and gives
/// what was added.
pub fn with_jitter<T: Element, M: AsMatrixMut<Entry = T>>(
    engine: Engine,
    mut a: M,
    largest: f64,
    mut fill: impl FnMut(MatrixMut<'_, T>),
) -> Result<(Factorisation<M>, f64), Error> {
    let n = checks::square(shape(a.as_matrix()))?;
    checks::magnitude("largest jitter", Some(largest))?;
    let (mut jitter, mut may_be_input) = (0.0, false);
    loop {
        let mut view = a.as_matrix_mut();
        fill(view.view_mut());
        if may_be_input {
            checks::finite_triangle("the matrix", view.view(), Triangle::Lower)?;
        }
        let most = (0..n).map(|i| view[(i, i)].re().abs().widen()).fold(0.0, f64::max);
        (0..n).for_each(|i| view[(i, i)] += T::from_f64(jitter));
        // Without jitter, a pivot that is only rounding error is a failure too.
        let is_judged = jitter == 0.0 && largest > 0.0;
        let outcome = Factorisation::new(engine.clone(), &LOWER, view)
            .and_then(|factor| if is_judged { factor.trust().map(|_| factor) } else { Ok(factor) });
        match outcome.map(|factor| factor.with_storage(())) {
            Ok(factor) => {
                let mut factor = factor.with_storage(a);
                if largest > 0.0 {
                    factor.skip_pivot_check();
                }
                return Ok((factor, jitter));
            }
            // A pivot that is nearly zero makes the next overflow.
            Err(
                error @ (Error::NotPositiveDefinite { .. }
                | Error::NotFinite { .. }
                | Error::Singular { .. }),
            ) if jitter < largest => {
                may_be_input = matches!(error, Error::NotFinite { .. });
                // Less would be lost in rounding the diagonal.
                let least = T::Real::epsilon().widen() * if most > 0.0 { most } else { largest };
                jitter = (GROWTH * jitter.max(least).max(f64::MIN_POSITIVE)).min(largest);
            }
            Err(error) => return Err(error),
        }
    }
}
