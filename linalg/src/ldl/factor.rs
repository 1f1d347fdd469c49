//! The tile LDLᵀ factorisation.
//!
//! A pivot may come from any row and column of the trailing matrix, so a panel waits for all of
//! the last one's updates, and nothing can look ahead. A panel's time grows with its width, so a
//! column of tiles is several panels. One whose last pivot is of order 2 takes a column more. The
//! updates therefore read L and W from workspaces that have room for that column.

use super::tasks::{Corner, PanelOperands, permute, sytrf, update};
use super::{BunchKaufman, Storage};
use crate::factors::TiledParts;
use crate::tiles::{Graph, Sweep};
use crate::{Element, Error};

/// Replaces the lower triangle of A = P·L·D·Lᴴ·Pᵀ with L and the diagonal of D. The blocks get the
/// entries below that diagonal.
pub(super) fn factor<'f, T: Element>(
    flow: &Graph<'f, '_>,
    BunchKaufman { symmetry, storage }: BunchKaufman,
    parts: TiledParts<'_, 'f, T>,
) -> Result<(), Error> {
    let (a, n) = (parts.matrix, parts.matrix.tile_cols());
    let operands @ PanelOperands { l, w } = &PanelOperands::new(flow, a)?;
    for step in flow.steps(Sweep::Triangle, n) {
        let k = step.k;
        for columns in operands.panels(a, k) {
            // Pᵀ · A[k.., k..] · P has these columns of L · D · Lᴴ, and W = L · D
            let rest = Corner::after(a, k, &columns);
            step.submit(sytrf(symmetry, &parts, operands, (k, columns)));

            // A[rest, rest] ← A[rest, rest] − L[rest] · W[rest]ᴴ
            for j in rest.tile..n {
                let row = w.read(j, 0).with(symmetry.op());
                step.submit_all((j..n).map(|i| update(l.read(i, 0), row, a.write(i, j), rest)));
            }
        }
    }

    // L[k.., k] ← … · Pₖ₊₁ᵀ · Pₖᵀ · L[k.., k], for the swaps that came after each column
    if storage == Storage::Permuted {
        let last = flow.step(Sweep::Columns, n);
        (0..n).for_each(|k| last.submit(permute(&parts, k)));
    }
    Ok(())
}
