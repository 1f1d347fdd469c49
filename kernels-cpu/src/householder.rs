//! Householder reflectors, as LAPACK's `larfg` makes them.

use num_traits::{Float, One, Zero};
use tilework_dense::Scalar;

use crate::kernels::Kernels;

/// Replaces x with the v, whose first entry is 1, for which Hᴴ·x = (β, 0, …). Gives β and τ.
pub fn householder<T: Scalar>(kernels: &(impl Kernels<T> + ?Sized), x: &mut [T]) -> (T, T) {
    let (alpha, rest) = (x[0], kernels.norm(&x[1..]));
    if rest.is_zero() && alpha.im().is_zero() {
        x[0] = T::one();
        return (alpha, T::zero());
    }
    let size = alpha.modulus().hypot(rest);
    // Outside this range α − β or its reciprocal overflows, or v loses digits to underflow.
    let (least, step) =
        (T::Real::min_positive_value() / T::Real::epsilon(), T::Real::epsilon().powi(2));
    if size < least || (size > least.recip() && size.is_finite()) {
        let scale = if size < T::Real::one() { step.recip() } else { step };
        kernels.scale(T::from_real(scale), x);
        let (beta, tau) = householder(kernels, x);
        return (beta.scaled(scale.recip()), tau);
    }
    let beta = T::from_real(-size.copysign(alpha.re()));
    kernels.scale(T::one().divided(alpha - beta), &mut x[1..]);
    x[0] = T::one();
    (beta, (beta - alpha).divided(beta))
}

/// β, τ and what scales x to v, from the first entry of x and the squares of any others. Nothing,
/// if those are too near the ends of the range to be trusted.
#[inline(always)]
pub fn reflector<T: Scalar>(alpha: T, below: Option<T::Real>) -> Option<(T, T, T)> {
    let least = T::Real::min_positive_value() / T::Real::epsilon().powi(2);
    let all = alpha.modulus_squared() + below.unwrap_or(T::Real::zero());
    if !(below.unwrap_or(all) >= least && all <= least.recip()) {
        return None;
    }
    let beta = -all.sqrt().copysign(alpha.re());
    let lead = alpha - T::from_real(beta);
    let tau = T::from_parts(-lead.re() / beta, -lead.im() / beta);
    Some((T::from_real(beta), tau, T::one().divided(lead)))
}
