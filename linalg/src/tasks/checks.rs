//! Tasks that fail a flow whose data is not fit to use.

use tilework_dense::{MatrixRef, Scalar};
use tilework_runtime::{Data, Task};

use crate::checks::{self, NonFinite};
use crate::error::not_finite;
use crate::tiles::{Graph, In, Tiles};
use crate::{Element, Error};

/// Finds NaN or infinity in the input of LU or QR from the factors of a panel that starts at column
/// `start`. Every product that follows such an entry carries it down its column, to the diagonal or
/// else to the last row.
pub(crate) fn finite_panel<T: Scalar>(
    a: MatrixRef<'_, T>,
    start: usize,
    non_finite: NonFinite,
) -> Result<(), Error> {
    if non_finite == NonFinite::Passes || a.rows() == 0 {
        return Ok(());
    }
    let column = (0..a.cols()).find(|&j| !a[(j.min(a.rows() - 1), j)].all_finite());
    column.map_or(Ok(()), |j| Err(not_finite(start + j)))
}

/// The same for the columns of a wide matrix that are in no panel. It looks at every entry of their
/// last tiles, since a GPU's solve need not have carried NaN down.
pub(crate) fn check_last_row<'f, T: Element>(flow: &Graph<'f, '_>, a: &Tiles<'f, T>) {
    let rows = a.tile_rows();
    let is_wanted = rows > 0 && flow.non_finite == NonFinite::Fails && !a.is_resident;
    for j in (rows..a.tile_cols()).filter(|_| is_wanted) {
        let start = a.start(j);
        flow.submit(Task::fallible("check", a.read(rows - 1, j).data.read(), move |a| {
            let (a, faulty) = (a.view(), T::routines().first_not_finite);
            let column = (0..a.cols()).find(|&j| faulty(a.block(0..a.rows(), j..j + 1)).is_some());
            column.map_or(Ok(()), |j| Err(not_finite(start + j).into()))
        }));
    }
}

/// Fails if a tile of `what` holds NaN or infinity.
pub(crate) fn finite<'f, T: Element>(
    what: &'static str,
    a: In<'f, T>,
    after: Data<'f, ()>,
) -> Task<'f> {
    let (accesses, corner) = ((a.data.read(), after.read()), a.corner);
    Task::fallible("check", accesses, move |(a, _)| Ok(checks::finite_at(what, a.view(), corner)?))
}

/// Fails at the first zero on the diagonal of a square matrix.
pub(crate) fn nonzero_diagonal<'f, T: Element>(a: &Tiles<'f, T>) -> Task<'f> {
    let (tiles, tile_size) = ((0..a.tile_cols()).map(|k| a.read(k, k).data.read()), a.start(1));
    Task::fallible("check", Vec::from_iter(tiles), move |tiles| {
        let mut tiles = tiles.iter().enumerate();
        Ok(tiles.try_for_each(|(k, tile)| checks::nonzero_diagonal(tile.view(), k * tile_size))?)
    })
}
