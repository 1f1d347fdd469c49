//! The tile Cholesky factorisation.

use tilework_dense::{Side, Triangular};

use crate::Element;
use crate::tasks::{gemm, herk, look_ahead, potrf, trsm};
use crate::tiles::{Graph, TilesMut};

/// Replaces the lower triangle of A = L·Lᴴ with L.
pub(crate) fn factor<'f, T: Element>(flow: &Graph<'f, '_>, a: &TilesMut<'f, T>) {
    for k in (0..a.tile_cols()).take_while(|_| !flow.is_cancelled()) {
        // A[k, k] = L[k, k] · L[k, k]ᴴ
        flow.submit(potrf(a.write(k, k), a.start(k)).priority(look_ahead(k, k)).home(k, k));

        // A[k+1.., k] ← A[k+1.., k] · L[k, k]⁻ᴴ
        let diagonal = Triangular::upper(a.read(k, k).adjoint());
        for i in k + 1..a.tile_rows() {
            flow.submit(
                trsm(Side::Right, diagonal, a.write(i, k)).priority(look_ahead(k, k)).home(i, k),
            );
        }
        flow.retire(a.read(k, k));

        // A[k+1.., k+1..] ← A[k+1.., k+1..] − A[k+1.., k] · A[k+1.., k]ᴴ
        for j in k + 1..a.tile_cols() {
            let priority = look_ahead(k, j);
            flow.submit(herk(a.read(j, k), a.write(j, j)).priority(priority).home(j, j));
            flow.submit_column(
                priority,
                (j + 1..a.tile_rows()).map(|i| {
                    gemm(a.read(i, k), a.read(j, k).adjoint(), a.write(i, j))
                        .home(flow.batch_of(i), j)
                }),
            );
            flow.retire(a.read(j, k));
        }
    }
}
