//! Cholesky and QR of a few rows and columns, in scalars. Their time is all latency, and scalars
//! pass through memory sooner than parts of vectors do. They need fused multiplication and addition.

use num_traits::{Float, One, Zero};
use tilework_dense::{MatrixMut, Real, Scalar};

use crate::householder::reflector;

pub const ORDER: usize = 8;

/// A lower triangle, by columns.
pub type Block<T> = [[T; ORDER]; ORDER];

/// c − a·b, fused.
#[inline(always)]
pub fn minus_product<T: Scalar>(c: T, a: T, b: T) -> T {
    let (re, im) = (a.re().mul_add(-b.re(), c.re()), a.re().mul_add(-b.im(), c.im()));
    if T::IS_COMPLEX {
        T::from_parts(a.im().mul_add(b.im(), re), a.im().mul_add(-b.re(), im))
    } else {
        T::from_real(re)
    }
}

/// The factor of the leading `N` columns, and the reciprocals of its diagonal. Nothing, if a pivot is
/// near an end of the range, or is so small that rounding decides its sign.
///
/// Each pivot waits only for the last one's reciprocal, and not for its root too.
#[inline(always)]
pub fn factor<T: Scalar, const N: usize>(mut a: Block<T>) -> Option<(Block<T>, [T::Real; ORDER])> {
    let least = T::Real::min_positive_value() / T::Real::epsilon();
    let (mut is_safe, mut reciprocals) = (true, [T::Real::one(); ORDER]);
    let (given, noise) = (a, T::Real::epsilon() * T::Real::narrow(ORDER as f64));
    unrolled!(j < N => {
        let pivot = a[j][j].re();
        is_safe &= pivot > noise * given[j][j].re();
        is_safe &= (pivot >= least) & (pivot <= least.recip()) & a[j][j].im().is_finite();
        let (inverse, root) = (pivot.recip(), pivot.sqrt());
        reciprocals[j] = root.recip();
        unrolled!(later < N => {
            if later > j {
                let multiplier = a[j][later].conjugate().scaled(inverse);
                unrolled!(i < N => {
                    if i >= later {
                        a[later][i] = minus_product(a[later][i], a[j][i], multiplier);
                    }
                });
            }
        });
        unrolled!(i < N => { if i > j { a[j][i] = a[j][i].scaled(reciprocals[j]) } });
        a[j][j] = T::from_real(root);
    });
    is_safe.then_some((a, reciprocals))
}

/// Here and below: factors a matrix where it lies, or else leaves it as it was for a more careful
/// kernel.
#[inline(always)]
pub fn cholesky<T: Scalar>(a: &mut MatrixMut<'_, T>) -> Option<()> {
    let (n, mut block) = (a.rows(), [[T::zero(); ORDER]; ORDER]);
    // With the shape checked once, no entry needs a check of its own.
    let mut a = a.view_mut().block(0..n, 0..n);
    unrolled!(j < ORDER => {
        block[j][j] = T::one();
        unrolled!(i < ORDER => { if j <= i && i < n { block[j][i] = a[(i, j)] } });
    });
    let (block, _) =
        if n <= ORDER / 2 { factor::<T, { ORDER / 2 }>(block) } else { factor::<T, ORDER>(block) }?;
    unrolled!(j < ORDER => { unrolled!(i < ORDER => { if j <= i && i < n { a[(i, j)] = block[j][i] } }) });
    Some(())
}

/// For a square of [`ORDER`], as [`Kernels::narrow_qr`](crate::Kernels::narrow_qr).
#[inline(always)]
pub fn qr<T: Scalar>([a, r, t]: &mut [MatrixMut<'_, T>; 3]) -> Option<()> {
    let mut a = a.view_mut().block(0..ORDER, 0..ORDER);
    let mut r = r.view_mut().block(0..ORDER, 0..ORDER);
    let mut t = t.view_mut().block(0..ORDER, 0..ORDER);
    let mut rows = [[T::zero(); ORDER]; ORDER];
    let (mut triangle, mut diagonal) = (rows, rows[0]);
    unrolled!(j < ORDER => { unrolled!(i < ORDER => { rows[i][j] = a[(i, j)] }) });
    unrolled!(j < ORDER => {
        let mut below = T::Real::zero();
        for row in &rows[j + 1..] {
            below += row[j].modulus_squared();
        }
        let is_finished = j + 1 == ORDER && rows[j][j].im().is_zero();
        let (beta, tau, scale) = match is_finished {
            true => (rows[j][j], T::zero(), T::one()),
            false => reflector(rows[j][j], (j + 1 < ORDER).then_some(below))?,
        };
        let (mut v, mut dots) = ([T::one(); ORDER], rows[j]);
        for i in j + 1..ORDER {
            v[i] = rows[i][j] * scale;
            dots = less(dots, -v[i].conjugate(), rows[i]);
        }
        let mut weights = [T::zero(); ORDER];
        unrolled!(p < ORDER => { if p > j { weights[p] = tau.conjugate() * dots[p] } });
        for i in j..ORDER {
            rows[i] = less(rows[i], v[i], weights);
            rows[i][j] = v[i];
        }
        for p in 0..j {
            triangle[j] = less(triangle[j], tau * dots[p].conjugate(), triangle[p]);
        }
        (triangle[j][j], diagonal[j]) = (tau, beta);
    });
    unrolled!(j < ORDER => {
        unrolled!(i < ORDER => {
            a[(i, j)] = if i < j { T::zero() } else { rows[i][j] };
            if i <= j {
                (r[(i, j)], t[(i, j)]) = (if i < j { rows[i][j] } else { diagonal[j] }, triangle[j][i]);
            }
        });
    });
    Some(())
}

/// y − α·x.
#[inline(always)]
fn less<T: Scalar>(mut y: [T; ORDER], alpha: T, x: [T; ORDER]) -> [T; ORDER] {
    unrolled!(p < ORDER => { y[p] = minus_product(y[p], alpha, x[p]) });
    y
}
