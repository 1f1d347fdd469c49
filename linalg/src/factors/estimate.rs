//! The 1-norm of a matrix that can only be applied (Hager, 1984; Higham, 1988).

use tilework_dense::{MatrixMut, Real};

use super::Factors;
use crate::{Element, Error, Operators};

const MOST_ROUNDS: usize = 5;

/// 1 / (‖A‖₁·‖A⁻¹‖₁). ‖A‖₁ is estimated too, unless `norm` gives it.
pub(crate) fn rcond<T: Element>(factors: Factors<'_, T>, norm: Option<f64>) -> Result<f64, Error> {
    let factors = Factors { engine: &factors.engine.on_cores(), ..factors };
    let apply = |operators, x: &mut [T]| factors.apply(operators, MatrixMut::from_column(x));
    let pivot = factors.form.algorithm().largest_pivot(factors);
    estimate_rcond((factors.form.product, factors.matrix.rows()), pivot, norm, &apply)
}

type Apply<'a, T, E> = &'a dyn Fn(Operators, &mut [T]) -> Result<(), E>;

/// The same for any matrix `a` of order `n` that can be applied, given the size of its largest `pivot`.
pub fn estimate_rcond<T: Element, E>(
    (a, n): (Operators, usize),
    pivot: f64,
    norm: Option<f64>,
    apply: Apply<'_, T, E>,
) -> Result<f64, E> {
    if n == 0 {
        return Ok(1.0);
    }
    // The vectors are scaled so that neither they nor the results leave the floating-point range.
    let up = pivot.sqrt().recip();
    let known = norm.filter(|norm| norm.is_finite()).map(|norm| Ok(norm * up));
    let scaled_norm = known.unwrap_or_else(|| norm_1(n, apply, a, up))?;
    let down = (scaled_norm.sqrt() / up.sqrt()).min(f64::MAX);
    let condition = scaled_norm / down * (norm_1(n, apply, a.inverse(), down)? / up);
    Ok(if condition > 0.0 { condition.recip().min(1.0) } else { 0.0 })
}

/// A lower bound on `scale`·‖A‖₁ that is almost always close, or infinity after an overflow.
fn norm_1<T: Element, E>(
    n: usize,
    apply: Apply<'_, T, E>,
    a: Operators,
    scale: f64,
) -> Result<f64, E> {
    let times = |a: Operators, entry: &dyn Fn(usize) -> T| {
        let mut x: Vec<T> = (0..n).map(|i| entry(i).scaled(Real::narrow(scale))).collect();
        apply(a, &mut x).map(|()| x)
    };
    let size = |x: T| if x.all_finite() { x.modulus().widen() } else { f64::INFINITY };
    let sum = |x: &[T]| x.iter().map(|&x| size(x)).sum::<f64>();

    // Climb from the average column to the one that the gradient of ‖A·x‖₁ points at.
    let mut y = times(a, &|_| T::from_f64(1.0 / n as f64))?;
    let (mut best, mut last) = (sum(&y), None);
    for _ in 0..MOST_ROUNDS {
        let sign = |i: usize| {
            if y[i].is_zero() { T::one() } else { y[i].divided(T::from_real(y[i].modulus())) }
        };
        let gradient = times(a.adjoint(), &sign)?;
        let column = (0..n).max_by(|&i, &j| size(gradient[i]).total_cmp(&size(gradient[j])));
        if std::mem::replace(&mut last, column) == column {
            break;
        }
        y = times(a, &|i| if Some(i) == column { T::one() } else { T::zero() })?;
        if sum(&y) <= best {
            break;
        }
        best = sum(&y);
    }
    // Alternating signs catch the matrices that are known to fool the climb.
    let weight = |i: usize| (1.0 + i as f64 / (n - 1).max(1) as f64) / (1.5 * n as f64);
    let y = times(a, &|i| T::from_f64(if i % 2 == 0 { weight(i) } else { -weight(i) }))?;
    Ok(best.max(sum(&y)))
}
