//! The 1-norm of a matrix that can only be applied (Hager, 1984; Higham, 1988).

use tilework_dense::{MatrixMut, Real};

use super::Factors;
use crate::{Element, Error, Operators, Short};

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
    let times = |a: Operators, x: &mut [T]| {
        x.iter_mut().for_each(|x| *x = x.scaled(Real::narrow(scale)));
        apply(a, x)
    };
    let size = |x: T| if x.all_finite() { x.modulus().widen() } else { f64::INFINITY };
    let sum = |x: &[T]| x.iter().map(|&x| size(x)).sum::<f64>();

    // Climb from the average column to the one that the gradient of ‖A·x‖₁ points at.
    let mut y = Short::from_elem(T::from_f64(1.0 / n as f64), n);
    times(a, &mut y)?;
    let (mut best, mut last) = (sum(&y), None);
    for _ in 0..MOST_ROUNDS {
        let sign = |x: T| if x.is_zero() { T::one() } else { x.divided(T::from_real(x.modulus())) };
        y.iter_mut().for_each(|x| *x = sign(*x));
        times(a.adjoint(), &mut y)?;
        let larger = |most: (usize, f64), it: (usize, f64)| if it.1 >= most.1 { it } else { most };
        let (column, _) = y.iter().map(|&x| size(x)).enumerate().fold((0, 0.0), larger);
        if last.replace(column) == Some(column) {
            break;
        }
        y.fill(T::zero());
        y[column] = T::one();
        times(a, &mut y)?;
        let found = sum(&y);
        if found <= best {
            break;
        }
        best = found;
    }
    // Alternating signs catch the matrices that are known to fool the climb.
    let weight = |i: usize| (1.0 + i as f64 / (n - 1).max(1) as f64) / (1.5 * n as f64);
    (0..n).for_each(|i| y[i] = T::from_f64(if i % 2 == 0 { weight(i) } else { -weight(i) }));
    times(a, &mut y)?;
    Ok(best.max(sum(&y)))
}
