//! Operations on one vector, in loops that the compiler vectorises.

use num_traits::{Float, Zero};
use tilework_dense::{MatrixMut, Real, Scalar};

use super::simd::SimdOf;
use crate::streaming::{Stores, rewrite};
use crate::summation::{CompensatedSum, LANE_TERMS};

/// The sums that a sum of squares keeps side by side.
const SUMS: usize = 32;

pub fn largest<S: SimdOf<T>, T: Scalar>(s: S, x: &[T]) -> usize {
    const CHUNK: usize = 64;
    // Without their signs, floats are ordered as their bits are, with NaN last.
    let key = |x: &T| {
        let size = if T::IS_COMPLEX { x.re().abs() + x.im().abs() } else { x.re() };
        size.widen().abs().to_bits() as i64
    };
    run!(s, move || {
        let (mut most, mut start) = (0, 0);
        for (index, chunk) in x.chunks(CHUNK).enumerate() {
            let found = chunk.iter().fold(0, |found, x| key(x).max(found));
            if found > most {
                (most, start) = (found, index * CHUNK);
            }
        }
        start + x[start..].iter().position(|x| key(x) == most).unwrap_or(0)
    })
}

pub fn scale<S: SimdOf<T>, T: Scalar>(s: S, alpha: T, x: &mut [T]) {
    run!(s, move || x.iter_mut().for_each(|x| *x *= alpha));
}

pub fn rotate<S: SimdOf<T>, T: Scalar>(s: S, cosine: T::Real, sine: T, x: &mut [T], y: &mut [T]) {
    assert_eq!(x.len(), y.len());
    run!(s, move || for (x, y) in x.iter_mut().zip(y) {
        (*x, *y) = (x.scaled(cosine) + sine.conjugate() * *y, y.scaled(cosine) - sine * *x);
    });
}

pub fn sum_of_squares<S: SimdOf<T>, T: Scalar>(s: S, x: &[T]) -> T::Real {
    let parts: &[T::Real] = bytemuck::cast_slice(x);
    run!(s, move || {
        if parts.len() <= SUMS * LANE_TERMS {
            return block_of_squares(parts);
        }
        let mut sum = CompensatedSum::new(T::Real::zero());
        for block in parts.chunks(SUMS * LANE_TERMS) {
            sum.add(block_of_squares(block));
        }
        sum.total()
    })
}

#[inline(always)]
fn block_of_squares<R: Real>(parts: &[R]) -> R {
    let (chunks, rest) = parts.as_chunks::<SUMS>();
    let mut sums = [R::zero(); SUMS];
    for chunk in chunks {
        for (sum, &x) in sums.iter_mut().zip(chunk) {
            *sum += x * x;
        }
    }
    for (sum, &x) in sums.iter_mut().zip(rest) {
        *sum += x * x;
    }
    for half in [16, 8, 4, 2, 1] {
        for k in 0..half {
            sums[k] += sums[k + half];
        }
    }
    sums[0]
}

pub fn norm<S: SimdOf<T>, T: Scalar>(s: S, x: &[T]) -> T::Real {
    let sum = sum_of_squares(s, x);
    // Above this, what underflow has lost is below the rounding error.
    let least = T::Real::min_positive_value() / T::Real::epsilon().powi(2);
    if sum.is_nan() || (sum.is_finite() && sum >= least) {
        sum.sqrt()
    } else {
        scaled_norm(bytemuck::cast_slice(x))
    }
}

#[cold]
fn scaled_norm<R: Real>(x: &[R]) -> R {
    let most = x.iter().fold(R::zero(), |most, x| most.max(x.abs()));
    if most.is_zero() || most.is_infinite() {
        return most;
    }
    let mut sum = CompensatedSum::new(0.0);
    x.iter().for_each(|&x| sum.add((x / most).widen().powi(2)));
    most * R::narrow(sum.total().sqrt())
}

/// Row `i` becomes what row `sources[i]` was.
pub fn permute<T: Scalar>(a: MatrixMut<'_, T>, sources: &[usize], stores: Stores) {
    assert_eq!(sources.len(), a.rows());
    rewrite(a, stores, |old, new| new.iter_mut().zip(sources).for_each(|(x, &row)| *x = old[row]));
}
