//! The four number types of LAPACK.

use std::fmt::{Debug, Display, LowerExp};
use std::iter::Sum;
use std::ops::Neg;

use num_complex::Complex;
use num_traits::{Float, NumAssign, Zero};

/// A complex number of two `f32`.
#[allow(non_camel_case_types)]
pub type c32 = Complex<f32>;
/// A complex number of two `f64`.
#[allow(non_camel_case_types)]
pub type c64 = Complex<f64>;

mod sealed {
    pub trait Sealed {}
}

/// `f32`, `f64`, [`c32`] or [`c64`].
pub trait Scalar:
    sealed::Sealed
    + bytemuck::Pod
    + NumAssign
    + Neg<Output = Self>
    + Sum
    + Default
    + Debug
    + Display
    + LowerExp
    + Send
    + Sync
{
    /// The type of the real and imaginary parts.
    type Real: Real;
    /// Whether there is an imaginary part.
    const IS_COMPLEX: bool;

    /// `re + i·im`. A real type drops `im`.
    fn from_parts(re: Self::Real, im: Self::Real) -> Self;
    /// The real part.
    fn re(self) -> Self::Real;
    /// The imaginary part, zero for a real type.
    fn im(self) -> Self::Real;

    /// `re` with no imaginary part.
    #[inline(always)]
    fn from_real(re: Self::Real) -> Self {
        Self::from_parts(re, Self::Real::zero())
    }

    /// The nearest value to `re`.
    #[inline]
    fn from_f64(re: f64) -> Self {
        Self::from_real(Self::Real::narrow(re))
    }

    /// The nearest value in another precision. A real type drops the imaginary part.
    #[inline]
    fn cast<U: Scalar>(self) -> U {
        U::from_parts(Real::narrow(self.re().widen()), Real::narrow(self.im().widen()))
    }

    /// The complex conjugate.
    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::from_parts(self.re(), -self.im())
    }

    /// The absolute value, with no overflow or underflow on the way.
    #[inline]
    fn modulus(self) -> Self::Real {
        if !Self::IS_COMPLEX {
            return self.re().abs();
        }
        // `hypot` takes ten times as long as a root.
        let (square, least) =
            (self.modulus_squared(), Self::Real::min_positive_value() / Self::Real::epsilon());
        if square >= least && square.is_finite() {
            square.sqrt()
        } else {
            self.re().hypot(self.im())
        }
    }

    /// The square of the absolute value.
    #[inline(always)]
    fn modulus_squared(self) -> Self::Real {
        let re = self.re() * self.re();
        if Self::IS_COMPLEX { re + self.im() * self.im() } else { re }
    }

    /// The product with a real number.
    #[inline(always)]
    fn scaled(self, by: Self::Real) -> Self {
        Self::from_parts(self.re() * by, self.im() * by)
    }

    /// `self / divisor`. The complex operator squares the divisor's modulus, which leaves the
    /// floating-point range long before the quotient does; this scales instead (Smith, 1962).
    #[inline]
    fn divided(self, divisor: Self) -> Self {
        let (mut a, mut b, mut c, mut d) = (self.re(), self.im(), divisor.re(), divisor.im());
        if d.is_zero() {
            return Self::from_parts(a / c, b / c);
        }
        let half = Self::Real::narrow(0.5);
        if a.abs().max(b.abs()).max(c.abs()).max(d.abs()) > Self::Real::max_value() * half {
            (a, b, c, d) = (a * half, b * half, c * half, d * half);
        }
        if d.abs() > c.abs() {
            // Multiply both by −i, so that the divisor's larger part is the real one.
            (a, b, c, d) = (b, -a, d, -c);
        }
        let ratio = d / c;
        let scale = c + d * ratio;
        Self::from_parts((a + b * ratio) / scale, (b - a * ratio) / scale)
    }

    /// Whether no part is NaN or infinite.
    #[inline(always)]
    fn all_finite(self) -> bool {
        self.re().is_finite() && self.im().is_finite()
    }
}

/// `f32` or `f64`.
pub trait Real: Scalar<Real = Self> + Float {
    /// The nearest value to `x`.
    fn narrow(x: f64) -> Self;
    /// The same value as an `f64`.
    fn widen(self) -> f64;
}

macro_rules! real_and_complex {
    ($real:ty) => {
        impl sealed::Sealed for $real {}
        impl sealed::Sealed for Complex<$real> {}

        impl Real for $real {
            #[inline(always)]
            fn narrow(x: f64) -> Self {
                x as $real
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                f64::from(self)
            }
        }

        impl Scalar for $real {
            type Real = $real;
            const IS_COMPLEX: bool = false;
            #[inline(always)]
            fn from_parts(re: $real, _: $real) -> Self {
                re
            }
            #[inline(always)]
            fn re(self) -> $real {
                self
            }
            #[inline(always)]
            fn im(self) -> $real {
                0.0
            }
        }

        impl Scalar for Complex<$real> {
            type Real = $real;
            const IS_COMPLEX: bool = true;
            #[inline(always)]
            fn from_parts(re: $real, im: $real) -> Self {
                Self { re, im }
            }
            #[inline(always)]
            fn re(self) -> $real {
                self.re
            }
            #[inline(always)]
            fn im(self) -> $real {
                self.im
            }
        }
    };
}

real_and_complex!(f32);
real_and_complex!(f64);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn complex_division_stays_in_range() {
        for s in [1.0, 1e200, 1e-200, 3e307] {
            for divisor in [c64::new(3.0, 4.0), c64::new(-4.0, 3.0), c64::new(2.0, 0.0)] {
                let quotient = c64::new(0.5, -1.0);
                let found = (quotient * divisor * s).divided(divisor * s);
                assert!((found - quotient).modulus() < 1e-15, "{s} {divisor}: {found}");
            }
        }
    }
}
