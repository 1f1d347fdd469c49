//! The tiles of a matrix that is spread over ranks. Those of other ranks are blank while they are away.

use tilework_dense::{MatrixMut, MatrixRef, Triangle};

use super::{Entries, Graph, Tiles, TilesMut};
use crate::spread::{Residence, Share, Spread};
use crate::{Element, Error};

/// Whose each tile is.
#[derive(Clone, Copy)]
pub(crate) enum Owners {
    Grid,
    /// The same, but tiles go to the tasks.
    Roaming,
    /// For a row of tiles, each of which is beside the diagonal tile of its column.
    Diagonal,
}

impl<'f> Graph<'f, '_> {
    pub(crate) fn share<T: Element>(
        &self,
        a: Share<MatrixRef<'f, T>>,
        part: Option<Triangle>,
        owners: Owners,
    ) -> Result<Tiles<'f, T>, Error> {
        self.shared_out(a.shape, part, owners, self.cut(a.local))
    }

    pub(crate) fn share_mut<T: Element>(
        &self,
        a: Share<MatrixMut<'f, T>>,
        part: Option<Triangle>,
        owners: Owners,
    ) -> Result<TilesMut<'f, T>, Error> {
        self.shared_out(a.shape, part, owners, self.cut_mut(a.local)).map(TilesMut)
    }

    pub(super) fn shared_out<T: Element>(
        &self,
        shape: [usize; 2],
        part: Option<Triangle>,
        owners: Owners,
        own: impl Iterator<Item = Entries<'f, T>>,
    ) -> Result<Tiles<'f, T>, Error> {
        self.check_count(shape)?;
        let spread @ Spread { grid, .. } = self.spread().expect("only a spread graph has shares");
        let residence = |[i, j]: [usize; 2]| {
            let tile = [i / grid.rows(), j / grid.cols()];
            match owners {
                Owners::Grid => Residence::Fixed { rank: grid.owner([i, j]), tile },
                Owners::Roaming => Residence::Roaming { rank: grid.owner([i, j]), tile },
                Owners::Diagonal => Residence::Fixed { rank: grid.owner([j, j]), tile },
            }
        };
        Ok(self.resident(spread, shape, part, residence, own))
    }

    /// `own` has this rank's tiles, column after column.
    pub(super) fn resident<T: Element>(
        &self,
        spread: &Spread<'f>,
        shape: [usize; 2],
        part: Option<Triangle>,
        residence: impl Fn([usize; 2]) -> Residence,
        mut own: impl Iterator<Item = Entries<'f, T>>,
    ) -> Tiles<'f, T> {
        let entries = self.blocks(shape).map(|(rows, cols)| {
            match residence([rows.start, cols.start].map(|start| start / self.tile_size)) {
                Residence::Fixed { rank, .. } | Residence::Roaming { rank, .. }
                    if Some(rank) == spread.own_rank() =>
                {
                    own.next().expect("a share has its rank's tiles")
                }
                _ => Entries::Blank { shape: [rows.len(), cols.len()], is_workspace: true },
            }
        });
        let tiles = self.grid(shape, part, entries);
        let rows = tiles.tile_rows();
        for at @ [i, j] in (0..rows * tiles.tile_cols()).map(|index| [index % rows, index / rows]) {
            let tile = tiles.read(i, j);
            spread.register(
                tile.data,
                tile.shape[0] * tile.shape[1] * size_of::<T>(),
                residence(at),
            );
        }
        tiles
    }
}
