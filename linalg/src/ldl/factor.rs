//! The tile LDLᵀ factorisation.
//!
//! A pivot may come from any row and column of the trailing matrix, so a panel waits for all of
//! the last one's updates, and nothing can look ahead. A panel's time grows with its width, so a
//! column of tiles is several panels. One whose last pivot is of order 2 takes a column more. The
//! updates therefore read W and L in the packed form that the panel leaves for each row of tiles.

use super::tasks::{operands, panels, permute, sytrf, update};
use super::{BunchKaufman, Storage};
use crate::Element;
use crate::factors::TiledParts;
use crate::tiles::{Graph, Sweep};

/// Replaces the lower triangle of A = P·L·D·Lᴴ·Pᵀ with L and the diagonal of D. The blocks get the
/// entries below that diagonal.
pub(super) fn factor<'f, T: Element>(
    flow: &Graph<'f, '_>,
    BunchKaufman { symmetry, storage }: BunchKaufman,
    parts: TiledParts<'_, 'f, T>,
) {
    let (a, n) = (parts.matrix, parts.matrix.tile_cols());
    let operands = operands(flow, a);
    'steps: for step in flow.steps(Sweep::Triangle, n) {
        for columns in panels(a, step.k) {
            // Pᵀ · A[k.., k..] · P has these columns of L · D · Lᴴ, and W = L · D
            step.submit(sytrf(flow, symmetry, &parts, &operands, columns.clone()));
            if columns.rest == n {
                break 'steps;
            }

            // A[rest, rest] ← A[rest, rest] − W[rest] · L[rest]ᴴ
            for j in columns.rest..n {
                let both = |i: usize| [operands[i], operands[j]];
                step.submit_all((j..n).map(|i| update(symmetry, both(i), a.write(i, j), &columns)));
            }
        }
    }

    // L[k.., k] ← … · Pₖ₊₁ᵀ · Pₖᵀ · L[k.., k], for the swaps that came after each column
    if storage == Storage::Permuted {
        let last = flow.step(Sweep::Columns, n);
        (0..n).for_each(|k| last.submit(permute(&parts, k)));
    }
}
