//! LDLᵀ of a few rows, in scalars. A panel's kernels would take longer to call than to run.

use tilework_dense::{MatrixMut, Op, Scalar};

use super::pivots::{ALPHA, Pivot, size};
use crate::Symmetry;
use crate::operators::Action;

/// The largest order.
pub(super) const ORDER: usize = 16;

/// Factors as a panel does, and sets each column's swap and its entry of D below the diagonal.
pub(super) fn factor<T: Scalar>(
    symmetry: Symmetry,
    mut given: MatrixMut<'_, T>,
    mut found: impl FnMut(usize, T),
) {
    // Column j is `a[j]`.
    let (n, mut a) = (given.rows().min(ORDER), [[T::zero(); ORDER]; ORDER]);
    (0..n).for_each(|j| (j..n).for_each(|i| a[j][i] = given[(i, j)]));
    let mut k = 0;
    while k < n {
        let (order, source) = choose(symmetry, &a, [k, n]);
        let near = k + order - 1;
        if source != near {
            (source + 1..n).for_each(|i| (a[near][i], a[source][i]) = (a[source][i], a[near][i]));
            (near + 1..source).for_each(|i| {
                (a[near][i], a[i][source]) =
                    (symmetry.image(a[i][source]), symmetry.image(a[near][i]));
            });
            (a[near][near], a[source][source]) = (a[source][source], a[near][near]);
            a[near][source] = symmetry.image(a[near][source]);
            (k..near).for_each(|j| a[j].swap(near, source));
        }
        (k..=near).for_each(|j| a[j][j] = symmetry.on_diagonal(a[j][j]));
        let (w, below) = ([a[k], a[near]], if order == 2 { a[k][near] } else { T::zero() });
        if order == 2 {
            let pair = Pivot::Pair([[a[k][k], symmetry.image(below)], [below, a[near][near]]]);
            let rows = MatrixMut::new(
                a.as_flattened_mut(),
                tilework_dense::Layout::row_major(ORDER, ORDER),
            );
            pair.with(Op::TRANSPOSE)
                .apply(Action::Solve, rows.expect("it is square").block(k..k + 2, k + 2..n));
            a[k][near] = T::zero();
            found(k, below);
        } else if !w[0][k].is_zero() {
            (k + 1..n).for_each(|i| a[k][i] = a[k][i].divided(w[0][k]));
        }
        found(source, T::zero());
        let (done, rest) = a[..n].split_at_mut(near + 1);
        for (j, column) in (near + 1..).zip(rest) {
            for (l, w) in done[k..].iter().zip(&w) {
                // Whole columns are updated, though nothing reads what is above the diagonal.
                let l = symmetry.image(l[j]);
                column.iter_mut().zip(w).for_each(|(x, &w)| *x -= w * l);
            }
        }
        k += order;
    }
    (0..n).for_each(|j| (j..n).for_each(|i| given[(i, j)] = a[j][i]));
}

/// The order of the pivot at column `k`, and the row that its last one comes from.
#[inline]
fn choose<T: Scalar>(
    symmetry: Symmetry,
    a: &[[T; ORDER]; ORDER],
    [k, n]: [usize; 2],
) -> (usize, usize) {
    let diagonal = |j: usize| size(symmetry.on_diagonal(a[j][j]));
    // Without their signs, floats are ordered as their bits are, with NaN last.
    let key = |x: T| size(x).abs().to_bits();
    let Some(row) = (k + 1..n).rev().max_by_key(|&i| key(a[k][i])) else { return (1, k) };
    let (own, largest) = (diagonal(k), size(a[k][row]));
    if own >= ALPHA * largest || own.is_nan() {
        return (1, k);
    }
    let others = (k..row).map(|j| key(a[j][row])).chain((row + 1..n).map(|i| key(a[row][i])));
    let other_largest = f64::from_bits(others.max().unwrap_or(0));
    if own >= ALPHA * largest * (largest / other_largest) && own > 0.0 {
        (1, k)
    } else {
        (if diagonal(row) >= ALPHA * other_largest { 1 } else { 2 }, row)
    }
}
