//! LAPACK's unblocked factorisations, as careless of NaN as cuSOLVER may be.

use super::{Matrix, Scalar};

/// Overwrites the lower triangle with L, and gives `info`. NaN passes for positive, and a pivot
/// that fails is left as NaN.
pub fn potrf<T: Scalar>(a: &mut Matrix<T>) -> i32 {
    for j in 0..a.rows {
        (0..j).for_each(|k| a.subtract_column(j, j, k, a[(j, k)].conjugate()));
        let square = a[(j, j)].widen().re;
        if square <= 0.0 {
            a[(j, j)] = T::real(f64::NAN);
            return j as i32 + 1;
        }
        a[(j, j)] = T::real(square.sqrt());
        a.divide_column(j + 1, j, a[(j, j)]);
    }
    0
}

/// Overwrites A with L and U, and gives the pivots, from 1, and `info`. The search skips the NaN
/// of an overflow, and ends beyond the last row if there is nothing else.
pub fn getrf<T: Scalar>(a: &mut Matrix<T>, pivoting: bool) -> (Vec<i32>, i32) {
    let (mut pivots, mut info) = (Vec::new(), 0);
    for k in 0..a.rows.min(a.columns) {
        let pivot = if pivoting { largest(&a.column(k)[k..]) + k } else { k };
        pivots.push(pivot as i32 + 1);
        if pivot < a.rows {
            (0..a.columns).for_each(|j| a.column_mut(j).swap(k, pivot));
        }
        if !a[(k, k)].is_zero() {
            a.divide_column(k + 1, k, a[(k, k)]);
        } else if info == 0 {
            info = k as i32 + 1;
        }
        (k + 1..a.columns).for_each(|j| a.subtract_column(k + 1, j, k, a[(k, j)]));
    }
    (pivots, info)
}

fn largest<T: Scalar>(entries: &[T]) -> usize {
    let sizes = entries.iter().map(|entry| entry.widen().l1_norm()).enumerate();
    sizes.fold((entries.len(), -1.0), |best, next| if next.1 > best.1 { next } else { best }).0
}

/// Overwrites A with R and the reflectors, and gives their factors τ as a column.
pub fn geqrf<T: Scalar>(a: &mut Matrix<T>) -> Matrix<T> {
    let mut taus = Matrix::zeros(a.rows.min(a.columns), 1);
    for k in 0..taus.rows {
        let alpha = a[(k, k)].widen();
        let below = a.column(k)[k + 1..].iter().fold(0.0, |sum, x| x.widen().norm().hypot(sum));
        if below == 0.0 && alpha.im == 0.0 {
            continue;
        }
        // H = I − τ · v · vᴴ, with v(k) = 1, is such that Hᴴ maps the column to β · e(k).
        let beta = -alpha.norm().hypot(below).copysign(alpha.re);
        let tau = T::narrow((beta - alpha) / beta);
        a.divide_column(k + 1, k, T::narrow(alpha - beta));
        a[(k, k)] = T::real(1.0);
        for j in k + 1..a.columns {
            let pairs = a.column(k)[k..].iter().zip(&a.column(j)[k..]);
            let dot = pairs.fold(T::default(), |sum, (v, &x)| sum + v.conjugate() * x);
            a.subtract_column(k, j, k, tau.conjugate() * dot);
        }
        (a[(k, k)], taus[(k, 0)]) = (T::real(beta), tau);
    }
    taus
}
