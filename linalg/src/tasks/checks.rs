//! Tasks that fail a flow whose data is not fit to use.

use tilework_dense::{Matrix, Triangle};
use tilework_runtime::{Data, Task};

use crate::factors::{Stored, Tiled};
use crate::tiles::{In, Tiles, whole};
use crate::verdict::{Kind, Refusal, Trust};
use crate::{Element, Engine, checks};

/// Fails if the factors of a square matrix could not be solved with for X. It writes `passed`, like the next.
pub(crate) fn judge<'f, T: Element>(
    engine: Engine,
    (Tiled { tiles: a, t, .. }, kind): (&Tiled<'f, T>, Kind),
    x: &Tiles<'f, T>,
    passed: Data<'f, ()>,
) -> Task<'f> {
    let reads = |a: &Tiles<'f, T>| {
        let places = (0..a.tile_cols()).flat_map(|j| (0..a.tile_rows()).map(move |i| (i, j)));
        places.map(|(i, j)| a.read(i, j).data.read()).collect::<Vec<_>>()
    };
    let (count, [rows, cols]) = (a.tile_rows(), t.as_ref().map_or([0; 2], Tiles::shape));
    let accesses = (reads(a), t.as_ref().map_or(Vec::new(), reads), reads(x), passed.write());
    Task::fallible("check", accesses, move |(a, blocks, x, _)| {
        let mut t = Matrix::try_zeros(rows, cols)?;
        t.view_mut().update(|i, j, _| blocks[j / rows].view()[(i, j % rows)]);
        let part = matches!(kind, Kind::Cholesky(_)).then_some(Triangle::Lower);
        let t = (kind == Kind::Qr).then(|| t.view());
        let stored = Stored { t, part, ..Stored::new(&engine, whole(&a, count)) };
        if (T::routines().judge)(stored, kind, Refusal::Rounding)? == Trust::Full || x.is_empty() {
            return Ok(());
        }
        Ok((T::routines().check_solution)(stored, kind, whole(&x, count))?)
    })
}

/// Fails at the first zero on the diagonal of a square matrix. It writes `passed`, for checks of
/// symptoms to wait for that of their cause.
pub(crate) fn nonzero_diagonal<'f, T: Element>(a: &Tiles<'f, T>, passed: Data<'f, ()>) -> Task<'f> {
    let (tiles, tile_size) = ((0..a.tile_cols()).map(|k| a.read(k, k).data.read()), a.start(1));
    Task::fallible("check", (tiles.collect::<Vec<_>>(), passed.write()), move |(tiles, _)| {
        let mut tiles = tiles.iter().enumerate();
        Ok(tiles.try_for_each(|(k, tile)| checks::nonzero_diagonal(tile.view(), k * tile_size))?)
    })
}

/// Fails if a tile, which starts at `corner` of `what`, holds NaN or infinity.
pub(crate) fn finite<'f, T: Element>(
    what: &'static str,
    a: In<'f, T>,
    corner: [usize; 2],
    after: Data<'f, ()>,
) -> Task<'f> {
    let accesses = (a.data.read(), after.read());
    Task::fallible("check", accesses, move |(a, _)| Ok(checks::finite_at(what, a.view(), corner)?))
}
