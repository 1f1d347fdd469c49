//! The tile LU factorisation, with partial pivoting over whole columns.

use tilework_dense::{Side, Triangular};

use crate::Element;
use crate::checks::NonFinite;
use crate::panel::Order::Forwards;
use crate::tasks::{Swaps, finite_beyond, gemm_run, getrf, laswp, look_ahead, trsm};
use crate::tiles::{Graph, TilesMut};

/// Replaces A = P·L·U with L and U, and gives the swaps of each panel.
pub(crate) fn factor<'f, T: Element>(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) -> Vec<Swaps<'f>> {
    let steps = a.tile_rows().min(a.tile_cols());
    let count = |k| a.read(k, k).shape.into_iter().min().unwrap_or(0);
    let swaps: Vec<Swaps<'f>> = (0..steps).map(|k| flow.swaps(vec![0; count(k)].into())).collect();
    for k in (0..steps).take_while(|_| !flow.is_cancelled()) {
        // A[k.., k] = Pₖ · L[k.., k] · U[k, k]
        flow.submit(
            getrf(a.write_column(k, k), swaps[k], a.start(k), flow)
                .priority(look_ahead(k, k))
                .home(k, k),
        );

        for j in k + 1..a.tile_cols() {
            let priority = look_ahead(k, j);
            // A[k.., j] ← Pₖᵀ · A[k.., j]
            // The swaps go ahead of the last step's other updates, while this column is in cache.
            let early = if a.offloads { priority } else { look_ahead(k, k) };
            for task in laswp(&swaps[k..=k], Forwards, a, [k, j]) {
                flow.submit(task.priority(early).home(j, k));
            }
            // U[k, j] = L[k, k]⁻¹ · A[k, j]
            let diagonal = Triangular::lower(a.read(k, k)).unit();
            flow.submit(
                trsm(Side::Left, diagonal, a.write(k, j).unshared()).priority(priority).home(j, k),
            );
            // A[k+1.., j] ← A[k+1.., j] − L[k+1.., k] · U[k, j]
            flow.submit_column(
                priority,
                a.runs_from(k + 1).map(|rows| {
                    let home = flow.batch_of(a.run_of(rows.start));
                    gemm_run(a.read_run(rows.clone(), k), a.read(k, j), a.write_run(rows, j))
                        .home(j, home)
                }),
            );
            flow.retire(a.read(k, j));
        }
        flow.retire(a.read(k, k));
        a.runs_from(k + 1).for_each(|rows| flow.set_aside(a.read(rows.start, k)));
    }
    // Each column of L takes all later swaps at once, in one pass.
    for k in 1..steps {
        for task in laswp(&swaps[k..], Forwards, a, [k, k - 1]) {
            flow.submit(task.priority(look_ahead(steps, steps)).home(k - 1, k));
        }
    }
    for j in (steps..a.tile_cols()).filter(|_| steps > 0 && flow.non_finite == NonFinite::Fails) {
        flow.submit(finite_beyond(a.read(steps - 1, j), a.start(j)));
    }
    swaps
}
