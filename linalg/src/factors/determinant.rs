//! Determinants, whose range far exceeds that of a float.

use std::marker::PhantomData;
use std::num::FpCategory;

use tilework_dense::{Scalar, c64};

/// A determinant, which keeps its logarithm and its sign where its value would overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Determinant<T> {
    /// Zero, or near 1 in size.
    mantissa: c64,
    /// Of 2.
    exponent: i64,
    scalar: PhantomData<T>,
}

impl<T: Scalar> Determinant<T> {
    pub(crate) fn product(factors: impl Iterator<Item = T>) -> Self {
        let (mantissa, exponent) = factors.fold((c64::ONE, 0), |(product, exponent), factor| {
            let (factor, more) = split(factor.cast());
            // A real infinity has no imaginary part, which a complex product would make NaN.
            let is_real = product.im == 0.0 && factor.im == 0.0;
            let (product, carried) =
                split(if is_real { (product.re * factor.re).into() } else { product * factor });
            (product, exponent + more + carried)
        });
        Self { mantissa, exponent, scalar: PhantomData }
    }

    pub(crate) fn cast<U>(self) -> Determinant<U> {
        Determinant { mantissa: self.mantissa, exponent: self.exponent, scalar: PhantomData }
    }

    /// ±1, or a complex number of modulus 1. It is 0 for a singular matrix.
    pub fn sign(&self) -> T {
        if self.mantissa == c64::ZERO {
            T::zero()
        } else if self.mantissa.im == 0.0 {
            T::from_f64(self.mantissa.re.signum())
        } else {
            (self.mantissa / self.mantissa.modulus()).cast()
        }
    }

    /// The natural logarithm of the absolute value. It is −∞ for a singular matrix.
    pub fn log_abs(&self) -> f64 {
        self.mantissa.modulus().ln() + self.exponent as f64 * std::f64::consts::LN_2
    }

    /// The determinant, which may overflow to infinity or underflow to zero.
    pub fn value(&self) -> T {
        shifted(self.mantissa, self.exponent).cast()
    }
}

#[inline]
fn split(x: c64) -> (c64, i64) {
    let size = x.re.abs().max(x.im.abs());
    let exponent = match size.classify() {
        FpCategory::Normal => (size.to_bits() >> 52) as i64 - 1023,
        FpCategory::Subnormal => i64::from(size.to_bits().ilog2()) - 1074,
        _ => 0,
    };
    (shifted(x, -exponent), exponent)
}

/// x·2ᵉ, in three steps if that power itself is not a float.
#[inline]
fn shifted(x: c64, exponent: i64) -> c64 {
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    let (exponent, third) = (exponent.clamp(-3000, 3000), exponent.clamp(-3000, 3000) / 3);
    if exponent.abs() < 1000 {
        x * power(exponent)
    } else {
        x * power(third) * power(third) * power(exponent - 2 * third)
    }
}
