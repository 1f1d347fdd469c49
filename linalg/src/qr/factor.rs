//! The tile QR factorisation.

use tilework_dense::Op;

use super::reflect::Reflectors;
use super::tree;
use crate::tasks::{check_last_row, geqrf};
use crate::tiles::{Graph, Sweep, TilesMut};
use crate::{Element, Error};

/// Replaces A = Q·R with R and the reflectors. `t` is a row of tiles that gets each panel's T.
pub(super) fn factor<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: &TilesMut<'f, T>,
    t: &TilesMut<'f, T>,
) -> Result<(), Error> {
    let q = Reflectors::while_factoring(flow, a, t)?;
    for step in flow.steps(Sweep::Columns, t.tile_cols()) {
        let k = step.k;
        // A[k.., k] = Qₖ · R[k, k], where Qₖ = I − V·T·Vᴴ
        if a.is_on_several_ranks(k) && !a.has_uneven_rows {
            tree::factor(step, a, t.write(0, k))?;
        } else {
            step.submit(geqrf(flow, a.write_column(k, k), t.write(0, k)));
        }
        (k..a.tile_rows()).for_each(|i| flow.finished(a.read(i, k)));

        // A[k.., k+1..] ← Qₖᴴ · A[k.., k+1..]
        q.apply(step, Op::ADJOINT, a, k + 1..a.tile_cols());
        (k + 1..a.tile_cols()).for_each(|j| flow.finished(a.read(k, j)));
    }
    check_last_row(flow, a);
    Ok(())
}
