//! The tile LU factorisation, with pivots from whole columns.

use tilework_dense::Triangular;

use super::tournament::Tournament;
use crate::panel::Order::Forwards;
use crate::tasks::{check_last_row, gemm_range, getrf, laswp, trsm_above};
use crate::tiles::{Graph, Swaps, Sweep, TilesMut};
use crate::{Element, Error};

/// Replaces A = P·L·U with L and U, and sets the swaps of each panel.
pub(super) fn factor<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: &TilesMut<'f, T>,
    swaps: &[Swaps<'f>],
) -> Result<(), Error> {
    // The columns of L get each later panel's swaps. One pass over each at the end reads least, but
    // then none of L could go home from a GPU before that, and no work would hide the messages
    // between ranks.
    let (goes_home, tournament) = (flow.fits_on_gpus(a), Tournament::new(flow, a));
    let swaps_at_once = goes_home || a.is_on_several_ranks(0);
    for step in flow.steps(Sweep::Columns, swaps.len()) {
        let k = step.k;
        // A[k.., k] = Pₖ · L[k.., k] · U[k, k]
        if a.is_on_several_ranks(k) {
            tournament.factor(step, a, swaps[k])?;
        } else {
            step.submit(getrf(flow, a.write_column(k, k), swaps[k]));
        }

        for j in k + 1..a.tile_cols() {
            // A[k.., j] ← Pₖᵀ · A[k.., j]
            laswp(step, &swaps[k..=k], Forwards, a, [k, j]);

            // U[k, j] = L[k, k]⁻¹ · A[k, j]
            step.submit(trsm_above(Triangular::lower(a.read(k, k)).unit(), a.write(k, j)));
            flow.finished(a.read(k, j));

            // A[k+1.., j] ← A[k+1.., j] − L[k+1.., k] · U[k, j]
            step.submit_all(step.ranges_below(a, j).map(|rows| {
                gemm_range(a.read_range(rows, k), a.read(k, j), a.write_range(rows, j))
            }));
            flow.done(a.read(k, j));
        }

        // L[k.., ..k] ← Pₖᵀ · L[k.., ..k]
        for j in (0..k).filter(|_| swaps_at_once) {
            laswp(step, &swaps[k..=k], Forwards, a, [k, j]);
            flow.finished(a.read(k, j));
        }
        if goes_home {
            flow.done(a.read(k, k));
        } else {
            flow.done_with_panel(a, k);
        }
    }

    // L[k.., k−1] ← … · Pₖ₊₁ᵀ · Pₖᵀ · L[k.., k−1]
    let last = flow.step(Sweep::Columns, swaps.len());
    for k in (1..swaps.len()).filter(|_| !swaps_at_once) {
        laswp(last, &swaps[k..], Forwards, a, [k, k - 1]);
    }
    check_last_row(flow, a);
    Ok(())
}
