//! How the tiles of a matrix are dealt out to ranks.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Ranks in rows and columns. Tile (i, j) belongs to row i mod `rows` and column j mod `cols`.
///
/// As text it is `2x3`. Ranks are numbered along the rows, as in BLACS by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "[usize; 2]", into = "[usize; 2]")]
pub struct Grid {
    shape: [usize; 2],
    is_by_columns: bool,
    first: [usize; 2],
}

/// Square tiles on a [`Grid`]: ScaLAPACK's two-dimensional block-cyclic layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Distribution {
    /// The ranks.
    pub grid: Grid,
    /// ScaLAPACK's `MB` and `NB`.
    #[serde(rename = "nb")]
    pub tile_size: usize,
}

impl Distribution {
    /// The widest tile. It is one message, whose length MPI counts in 32 bits.
    pub const MAX_TILE_SIZE: usize = 16384;

    /// Tiles of this order on this grid.
    pub fn new(grid: Grid, tile_size: usize) -> Self {
        Self { grid, tile_size }
    }
}

impl Grid {
    /// A grid of this many rows and columns.
    pub fn new(rows: usize, cols: usize) -> Self {
        Self { shape: [rows, cols], is_by_columns: false, first: [0; 2] }
    }

    /// The squarest that has no more rows than columns.
    pub fn squarest(ranks: usize) -> Self {
        grids(ranks).take_while(|it| it.rows() <= it.cols()).last().unwrap_or(Self::new(0, 0))
    }

    /// The same with ranks numbered down the columns, as by BLACS's order `C`.
    #[must_use]
    pub fn by_columns(self) -> Self {
        Self { is_by_columns: true, ..self }
    }

    /// The same with the first tile in this row and column: ScaLAPACK's `RSRC` and `CSRC`.
    #[must_use]
    pub fn starting_at(self, row: usize, col: usize) -> Self {
        Self { first: [row % self.rows().max(1), col % self.cols().max(1)], ..self }
    }

    /// Its rows.
    pub fn rows(self) -> usize {
        self.shape[0]
    }

    /// Its columns.
    pub fn cols(self) -> usize {
        self.shape[1]
    }

    /// Its rows times its columns.
    pub fn ranks(self) -> usize {
        self.rows().saturating_mul(self.cols())
    }
}

/// Every grid of this many ranks, from one row to one column.
pub fn grids(ranks: usize) -> impl Iterator<Item = Grid> {
    let rows = (1..=ranks).filter(move |&rows| ranks.is_multiple_of(rows));
    rows.map(move |rows| Grid::new(rows, ranks / rows))
}

/// The rank that has a tile.
pub fn tile_owner(grid: Grid, tile: [usize; 2]) -> usize {
    let [p, q] = [0, 1].map(|axis| (tile[axis] + grid.first[axis]) % grid.shape[axis]);
    if grid.is_by_columns { q * grid.rows() + p } else { p * grid.cols() + q }
}

/// The first tile that a rank has.
pub fn first_tile(grid: Grid, rank: usize) -> [usize; 2] {
    let [rows, cols] = grid.shape;
    let place =
        if grid.is_by_columns { [rank % rows, rank / rows] } else { [rank / cols, rank % cols] };
    [0, 1].map(|axis| (place[axis] + grid.shape[axis] - grid.first[axis]) % grid.shape[axis])
}

impl From<[usize; 2]> for Grid {
    fn from([rows, cols]: [usize; 2]) -> Self {
        Self::new(rows, cols)
    }
}

impl From<Grid> for [usize; 2] {
    fn from(grid: Grid) -> Self {
        grid.shape
    }
}

/// Text that is no [`Grid`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a grid is its rows and its columns, such as 2x3, each at least 1")]
#[non_exhaustive]
pub struct NotAGrid;

impl FromStr for Grid {
    type Err = NotAGrid;

    fn from_str(text: &str) -> Result<Self, NotAGrid> {
        let (rows, cols) = text.split_once(['x', 'X', '×', ',']).ok_or(NotAGrid)?;
        let count =
            |text: &str| text.trim().parse().ok().filter(|&count| count > 0).ok_or(NotAGrid);
        Ok(Self::new(count(rows)?, count(cols)?))
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = format!("{}x{}", self.rows(), self.cols());
        if self.is_by_columns {
            text += " by columns";
        }
        if self.first != [0; 2] {
            text += &format!(" from {:?}", self.first);
        }
        f.pad(&text)
    }
}

impl fmt::Display for Distribution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tiles of {} on a grid of {}", self.tile_size, self.grid)
    }
}
