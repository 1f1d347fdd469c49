//! Bringing a matrix near 1 by a power of two, which changes no digit. The reductions can then square its
//! entries freely, and take what underflows for zero.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Real, Scalar, Triangle};
use tilework_kernels_cpu::Kernels;

use crate::lapack::rows_of;
use crate::{Element, Error, Place, checks};

/// A matrix whose largest entry is within 2^± this of 1 is reduced as it is.
pub(crate) const SLACK: i32 = 8;

/// What a matrix has been divided by, as a power of two.
#[derive(Clone, Copy)]
pub(crate) struct Unit(i32);

impl Unit {
    /// That of a matrix, or of the Hermitian one in a triangle of it. It is 1 if the largest entry is within 2^±`slack` of that.
    pub fn of<T: Element>(
        kernels: &dyn Kernels<T>,
        (a, part): (MatrixRef<'_, T>, Option<Triangle>),
        slack: i32,
    ) -> Result<Self, Error> {
        let largest = largest_part(kernels, a, part);
        if !largest.is_finite() {
            match part {
                Some(triangle) => checks::finite_triangle("the matrix", a, triangle),
                None => checks::finite("the matrix", a),
            }?;
        }
        Ok(Self::near(largest)).map(|unit| if unit.0.abs() <= slack { Self(0) } else { unit })
    }

    /// The one nearest to 1 in which the sums of a matrix of this unit neither overflow nor lose digits. Unlike
    /// this, it keeps entries that are far smaller than the largest.
    pub fn away_from_ends<T: Scalar>(self) -> Self {
        let (Self(own), most) = (self, if size_of::<T::Real>() == 4 { 104 } else { 980 });
        Self(if own < -most / 2 { own } else { (own - most).max(0) })
    }

    /// The greatest that does not exceed a finite size, or 1 for zero.
    #[inline]
    pub fn near(size: f64) -> Self {
        let exponent = |x: f64| (x.to_bits() >> 52) as i32 - 1023;
        Self(match size {
            0.0 => 0,
            f64::MIN_POSITIVE.. => exponent(size),
            _ => exponent(size * power(64)) - 64,
        })
    }

    /// The same for a right-hand side. It follows its matrix down, or the solution would grow by as much.
    pub fn beside<T: Scalar>(self, of_matrix: Self) -> Self {
        let (own, shared) = (self.away_from_ends::<T>(), self.0.min(of_matrix.0));
        if shared > 0 { Self(own.0.max(shared)) } else { own }
    }

    pub fn is_one(self) -> bool {
        self.0 == 0
    }

    /// Their quotient, as far as it is in range.
    pub fn over(self, other: Self) -> Self {
        Self((self.0 - other.0).clamp(-2040, 2040))
    }

    pub fn inverse(self) -> Self {
        Self(-self.0)
    }

    /// `x` in this unit.
    #[inline]
    pub fn divide(self, x: f64) -> f64 {
        self.inverse().multiply(x)
    }

    /// The reverse. The power itself may be out of range, so it comes in halves.
    #[inline]
    pub fn multiply(self, x: f64) -> f64 {
        x * power(self.0 / 2) * power(self.0 - self.0 / 2)
    }

    /// A value in this unit, as the user sees it.
    #[inline]
    pub fn restore<R: Real>(self, x: f64) -> R {
        R::narrow(self.multiply(x))
    }

    /// The same for a list, unless it overflows.
    pub fn restore_all<'a, R: Real>(
        self,
        what: &'static str,
        list: impl Iterator<Item = &'a f64>,
    ) -> Result<Vec<R>, Error> {
        let list = Vec::from_iter(list.map(|&x| self.restore::<R>(x)));
        match list.iter().position(|x| !x.is_finite()) {
            Some(at) => Err(Error::NotFinite { what, place: Place::Column(at + 1) }),
            None => Ok(list),
        }
    }

    /// Divides a matrix, or a triangle of it, and conjugates that too if it is told to.
    pub fn divide_matrix<T: Scalar>(
        self,
        (a, part): (MatrixMut<'_, T>, Option<Triangle>),
        conjugates: bool,
    ) {
        let conjugates = T::IS_COMPLEX && conjugates;
        if self.is_one() && !conjugates {
            return;
        }
        let (mut a, part) = match is_by_rows(a.view()) {
            true => (a.transposed(), part.map(Triangle::transposed)),
            false => (a, part),
        };
        let inverse = self.inverse();
        let divided = |x: T::Real| Real::narrow(inverse.multiply(x.widen()));
        for j in 0..a.cols() {
            let rows = rows_of(part, a.rows(), j);
            let mut column = a.view_mut().block(rows, j..j + 1);
            column.update(|_, _, x| {
                T::from_parts(divided(x.re()), divided(if conjugates { -x.im() } else { x.im() }))
            });
        }
    }
}

#[inline]
fn power(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

fn is_by_rows<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    a.row_stride() != 1 && a.col_stride().unsigned_abs() < a.row_stride().unsigned_abs()
}

/// The largest |re| or |im|, or NaN if there is one.
fn largest_part<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: MatrixRef<'_, T>,
    part: Option<Triangle>,
) -> f64 {
    let (a, part) =
        if is_by_rows(a) { (a.transposed(), part.map(Triangle::transposed)) } else { (a, part) };
    let larger =
        |most: f64, x: T::Real| if x.widen() > most || x.is_nan() { x.widen() } else { most };
    // The imaginary parts of a Hermitian diagonal do not count.
    let is_apart = T::IS_COMPLEX && part.is_some();
    let of_diagonal =
        (0..a.cols() * usize::from(is_apart)).map(|i| a[(i, i)].re().abs()).fold(0.0, larger);
    let columns = (0..a.cols()).map(|j| match part {
        Some(Triangle::Lower) if is_apart => a.block(j + 1..a.rows(), j..j + 1),
        Some(Triangle::Upper) if is_apart => a.block(0..j, j..j + 1),
        _ => a.block(rows_of(part, a.rows(), j), j..j + 1),
    });
    match (a.row_stride(), part) {
        (1, None) => kernels.largest_part(a).widen(),
        (1, _) if a.rows() > 8 => {
            columns.map(|column| kernels.largest_part(column)).fold(of_diagonal, larger)
        }
        _ => {
            let entries =
                columns.flat_map(|column| (0..column.rows()).map(move |i| column[(i, 0)]));
            entries.fold(of_diagonal, |most, x| larger(larger(most, x.re().abs()), x.im().abs()))
        }
    }
}
