//! The tile Cholesky factorisation.

use tilework_dense::{Side, Triangular};

use crate::Element;
use crate::tasks::{gemm, herk, potrf, trsm};
use crate::tiles::{Graph, Sweep, TilesMut};

/// Replaces the lower triangle of A = L·Lᴴ with L.
pub(super) fn factor<'f, T: Element>(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) {
    let n = a.tile_cols();
    for step in flow.steps(Sweep::Triangle, n) {
        let k = step.k;
        // A[k, k] = L[k, k] · L[k, k]ᴴ
        step.submit(potrf(a.write(k, k)));

        // A[k+1.., k] ← A[k+1.., k] · L[k, k]⁻ᴴ
        let diagonal = Triangular::upper(a.read(k, k).adjoint());
        for i in k + 1..n {
            step.submit(trsm(Side::Right, diagonal, a.write(i, k)));
            flow.finished(a.read(i, k));
        }
        flow.done(a.read(k, k));

        // A[k+1.., k+1..] ← A[k+1.., k+1..] − A[k+1.., k] · A[k+1.., k]ᴴ
        for j in k + 1..n {
            let row = a.read(j, k);
            step.submit(herk(row, a.write(j, j)));
            step.submit_all(
                step.rows(j + 1..n, j).map(|i| gemm(a.read(i, k), row.adjoint(), a.write(i, j))),
            );
            flow.done(row);
        }
    }
}
