//! One reflector H = I − τ·v·vᴴ of a reduction.

use tilework_dense::Scalar;
use tilework_kernels_cpu::{ReductionKernels, reflector};

/// The real β, τ, and what scales x to v, given the first entry of x and the squares of the others. The matrix
/// has been [scaled](crate::unit), so whatever is too small to be squared is far below its rounding errors,
/// and is dropped. That also keeps the noise of a matrix of low rank from sinking into subnormal numbers.
#[inline(always)]
pub(super) fn scalars<T: Scalar>(alpha: T, below: T::Real) -> (T::Real, T, T) {
    let only_turns = || (alpha != alpha.conjugate()).then(|| reflector(alpha, None)).flatten();
    let (beta, tau, scale) = reflector(alpha, Some(below))
        .or_else(|| only_turns().map(|(beta, tau, _)| (beta, tau, T::zero())))
        .unwrap_or((alpha, T::zero(), T::zero()));
    (beta.re(), tau, scale)
}

/// Sets the v for which Hᴴ·x = (β, 0, …), and gives β and τ.
#[inline]
pub(super) fn make<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    x: &[T],
    v: &mut [T],
) -> (T::Real, T) {
    let (beta, tau, scale) = scalars(x[0], kernels.dot(&x[1..], &x[1..]).re());
    kernels.axpby(scale, x, T::zero(), v);
    v[0] = T::one();
    (beta, tau)
}

/// Given two vectors whose sum is A·v, replaces the first with the w for which Hᴴ·A·H = A − v·wᴴ − w·vᴴ.
#[inline]
pub(super) fn for_both_sides<T: Scalar>(
    kernels: &dyn ReductionKernels<T>,
    (v, tau): (&[T], T),
    w: &mut [T],
    rest: &[T],
) {
    kernels.axpby(tau, rest, tau, w);
    let overlap = (tau.conjugate() * kernels.dot(v, w)).re();
    kernels.axpby(T::from_real(overlap) * T::from_f64(-0.5), v, T::one(), w);
}
