//! LAPACK's way to store L, and its `sytrf` and `sytrs`.
//!
//! LAPACK leaves each column of L as it was when it was made, so A = P₁·L₁·P₂·L₂·…·D·(…)ᴴ. We make
//! the later swaps in each column too, so that L is one triangle, which tiles can solve with.
//!
//! For an upper triangle LAPACK starts from the last column. That is the same factorisation of the
//! matrix with its rows and columns reversed.

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle};
use tilework_kernels_cpu::bunch_kaufman::{Step, Storage};

use super::pivots::{Pivot, Pivots};
use super::substitution::Interleaved;
use super::{BunchKaufman, HERMITIAN, SYMMETRIC};
use crate::checks::{self, shape};
use crate::panel::{FEW, group_size, in_groups};
use crate::{Element, Engine, Error, Form, Short, Symmetry};

/// These are never solved with, or saved.
static INTERLEAVED: [Form; 2] = [
    Form {
        algorithm: &BunchKaufman { symmetry: Symmetry::Hermitian, storage: Storage::Interleaved },
        ..HERMITIAN
    },
    Form {
        algorithm: &BunchKaufman { symmetry: Symmetry::Symmetric, storage: Storage::Interleaved },
        ..SYMMETRIC
    },
];

/// Converts some columns of L, from their diagonal down, `to` one storage from the other. `swaps` are
/// all those from their first row on, counted from there.
pub(super) fn convert<T: Scalar>(
    mut l: MatrixMut<'_, T>,
    swaps: &[usize],
    starts_a_pair: impl Fn(usize) -> bool,
    to: Storage,
) {
    let m = l.rows();
    // Where each row goes under the swaps from `made` on.
    let (mut targets, mut made, mut before) = (Vec::from_iter(0..m), m, vec![T::zero(); m]);
    for j in (0..l.cols()).rev() {
        let top = m.min(j + 1 + usize::from(starts_a_pair(j)));
        (top..made).rev().for_each(|i| targets.swap(i, swaps[i]));
        made = top;
        let mut column = l.view_mut().block(0..m, j..j + 1);
        MatrixMut::from_column(&mut before[top..]).copy_from(column.view().block(top..m, 0..1));
        for (i, &target) in targets.iter().enumerate().skip(top) {
            let (from, into) = if to == Storage::Permuted { (i, target) } else { (target, i) };
            column[(into, 0)] = before[from];
        }
    }
}

/// Turns a row of the triangle into one of the lower triangle that it is factored as, and back.
fn turned(triangle: Triangle, n: usize) -> impl Fn(usize) -> usize + Copy {
    move |i| if triangle == Triangle::Lower { i } else { n - 1 - i }
}

/// `sytrf` or `hetrf`. Gives the first pivot to be met that is zero or NaN, counted from 1.
pub fn sytrf<T: Element>(
    engine: &Engine,
    (symmetry, triangle): (Symmetry, Triangle),
    a: MatrixMut<'_, T>,
    ipiv: &mut [i32],
) -> Result<Option<usize>, Error> {
    let (n, turned) = (checks::square(shape(a.view()))?, turned(triangle, a.rows()));
    checks::size("the pivots", ipiv.len(), n)?;
    let mut a = if triangle == Triangle::Lower { a } else { a.rows_reversed().cols_reversed() };
    let (mut pairs, mut singular) = (Short::new(), None);
    INTERLEAVED[symmetry as usize].with_factors(engine, a.view_mut(), |made| {
        let below = |k| made.blocks.map_or(T::zero(), |blocks| blocks[(0, k)]);
        for (k, pivot) in Pivots::new(symmetry, n, |k| [made.matrix[(k, k)], below(k)]) {
            let row = turned(made.swaps[k + pivot.order() - 1]) as i32 + 1;
            if let Pivot::Pair([_, [below, _]]) = pivot {
                (ipiv[turned(k)], ipiv[turned(k + 1)]) = (-row, -row);
                pairs.push((k, below));
            } else {
                ipiv[turned(k)] = row;
            }
            // The search chooses no pair that is singular.
            let is_zero = matches!(pivot, Pivot::Single(d) if d.is_zero());
            singular = singular.or((is_zero || pivot.has_nan()).then_some(turned(k) + 1));
        }
        Ok(())
    })?;
    pairs.iter().for_each(|&(k, below)| a[(k + 1, k)] = below);
    Ok(singular)
}

/// `sytrs` or `hetrs`.
pub fn sytrs<T: Element>(
    engine: &Engine,
    (symmetry, triangle): (Symmetry, Triangle),
    (a, ipiv): (MatrixRef<'_, T>, &[i32]),
    mut b: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (n, count, is_lower) = (checks::square(shape(a))?, b.cols(), triangle == Triangle::Lower);
    checks::size("the pivots", ipiv.len(), n)?;
    checks::size("the rows of the right-hand side", b.rows(), n)?;
    let (mut steps, turned) = (Short::new(), turned(triangle, n));
    while steps.len() < n {
        let (k, pivot) = (steps.len(), ipiv[turned(steps.len())]);
        let top = n.min(k + 1 + usize::from(pivot < 0));
        let row = (pivot.unsigned_abs() as usize).checked_sub(1).filter(|&row| row < n).map(turned);
        let source = row.filter(|&row| row + 1 >= top).ok_or_else(|| Error::Setting {
            name: "pivots",
            cause: format!("number {} is {pivot}, which no factorisation gives", turned(k) + 1),
        })?;
        steps.push(Step { top, source });
        if top > k + 1 {
            steps.push(Step { top, source: k + 1 });
        }
    }
    let by_vectors = count < FEW && a.row_stride() == 1 && b.view().row_stride() == 1;
    let a = if is_lower { a } else { a.rows_reversed().cols_reversed() };
    let factors = Interleaved { kernels: engine.kernels(), symmetry, a, steps: &steps };
    if by_vectors || count == 0 {
        for j in 0..count {
            let x = b.view_mut().block(0..n, j..j + 1);
            factors.solve_vector(if is_lower { x } else { x.rows_reversed() });
        }
        return Ok(());
    }
    let (engine, work) = (engine.untraced(), n * n * count.saturating_sub(8));
    let solve = |x: MatrixMut<'_, T>| {
        factors.solve_group(if is_lower { x } else { x.cols_reversed() }, count)
    };
    // Only groups are shared, so each worker is to have one, as with a matrix that is in cache.
    let size = group_size::<T>([n.min(128), count], engine.sharers::<T>(work));
    engine.sharing::<T, _>(work, || in_groups(factors.kernels, b, size, &solve))
}
