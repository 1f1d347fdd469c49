//! What a task asks of a GPU. A tile there is stored by columns.

use tilework_dense::{Op, Triangular, c64};
use tilework_models::Precision;

/// A task's work, on the data of its accesses in their order.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The type of the entries.
    pub precision: Precision,
    /// A factor for those routines that have one.
    pub alpha: c64,
    /// What is done.
    pub operation: Operation,
}

/// What a GPU does to tiles. Each one's data is named in order in its description.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each description says what its fields mean")]
pub enum Operation {
    /// A, B, C: C ← C + α·A·B, or just the product, on the leading blocks of shape m × n × k.
    Product { a: StoredTile, b: StoredTile, c: StoredTile, shape: [usize; 3], overwrites: bool },
    /// A, B, C, then A and C of the others: `count` such products with one B, which add to their C.
    Products { a: StoredTile, b: StoredTile, c: StoredTile, shape: [usize; 3], count: usize },
    /// A, B, C, then A and B of the others: `count` such products into one C, which is as stored.
    Sum {
        a: StoredTile,
        b: StoredTile,
        c: StoredTile,
        shape: [usize; 3],
        overwrites: bool,
        count: usize,
    },
    /// A, C: C ← C + α·A·Aᴴ, or Aᵀ, in the lower triangle.
    Gram { a: StoredTile, c: StoredTile, is_hermitian: bool },
    /// C: C ← α·C.
    Scale { c: [usize; 2] },
    /// L, X: X ← L⁻¹·X, with the leading square of L.
    Solve { l: Triangular<StoredTile>, x: StoredTile },
    /// L, X: X ← L·X.
    Multiply { l: Triangular<StoredTile>, x: StoredTile },
    /// A: Cholesky of its lower triangle. It starts at row `start` of its matrix.
    Cholesky { a: StoredTile, start: usize },
    /// The tiles, then the swaps, as 64-bit rows of the matrix: LU of a panel at row `start`.
    /// NaN or infinity fails it if it `is_checked`.
    Lu { a: Column, start: usize, is_checked: bool },
    /// The tiles, then T: QR of a panel, likewise.
    Qr { a: Column, t: [usize; 2], start: usize, is_checked: bool },
    /// The swaps of successive panels, `counts` of each, then the tiles, which are at row `start`.
    Swap { counts: Vec<usize>, a: Column, start: usize, is_backwards: bool },
    /// V, T, C, W: W ← T·(W + Vᴴ·C), or without the first W, then C ← C − V·W. V is unit lower.
    Reflect { v: [usize; 2], t: StoredTile, c: [usize; 2], w: [usize; 2], overwrites: bool },
}

/// A tile as a routine sees it. One that is written is not conjugated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoredTile {
    /// Its shape in memory.
    pub stored: [usize; 2],
    /// What is done to that.
    pub op: Op,
}

impl StoredTile {
    pub(crate) fn with(self, op: Op) -> Self {
        Self { op: self.op.then(op), ..self }
    }

    pub(crate) fn shape(self) -> [usize; 2] {
        let [rows, cols] = self.stored;
        if self.op.transposes { [cols, rows] } else { [rows, cols] }
    }
}

/// Tiles one below the other, of which only the last may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// The shape of all.
    pub shape: [usize; 2],
    /// The rows of a whole tile.
    pub tile_rows: usize,
}

impl Column {
    /// The most tiles whose addresses fit in a kernel's arguments.
    pub const MOST_TILES: usize = 448;

    /// The first row and the height of each tile.
    pub(crate) fn tiles(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.shape[0])
            .step_by(self.tile_rows)
            .map(move |top| (top, self.tile_rows.min(self.shape[0] - top)))
    }
}

/// What a panel found in its data. Columns are those of the whole matrix, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Failure {
    /// Cholesky stopped.
    #[error("Cholesky stopped at column {column}")]
    Breakdown { column: usize, is_finite: bool },
    /// LU or QR met NaN or infinity.
    #[error("column {column} is not finite")]
    NotFinite { column: usize },
}

impl Kernel {
    /// For `count` products like this one that share their B, if one launch can make them.
    pub fn batched(self, count: usize) -> Option<Self> {
        match self.operation {
            Operation::Product { a, b, c, shape, overwrites: false }
                if 3 * count <= Column::MOST_TILES =>
            {
                Some(Self { operation: Operation::Products { a, b, c, shape, count }, ..self })
            }
            _ => None,
        }
    }

    /// The same for products that share their C.
    pub fn summed(self, count: usize) -> Option<Self> {
        match self.operation {
            Operation::Product { a, b, c, shape, overwrites }
                if 3 * count <= Column::MOST_TILES
                    && c.op == Op::NONE
                    && ![a.op, b.op].contains(&Op::CONJUGATE) =>
            {
                let operation = Operation::Sum { a, b, c, shape, overwrites, count };
                Some(Self { operation, ..self })
            }
            _ => None,
        }
    }

    /// The bytes of each piece of its data.
    pub(crate) fn sizes(&self) -> Vec<usize> {
        let bytes = |[rows, cols]: [usize; 2]| rows * cols * self.precision.bytes();
        let tiles = |a: Column| a.tiles().map(move |(_, height)| bytes([height, a.shape[1]]));
        match self.operation {
            Operation::Product { a, b, c, .. } => [a, b, c].map(|x| bytes(x.stored)).into(),
            Operation::Products { a, b, c, count, .. } => {
                let others = std::iter::repeat_n([a, c], count - 1).flatten();
                [a, b, c].into_iter().chain(others).map(|x| bytes(x.stored)).collect()
            }
            Operation::Sum { a, b, c, count, .. } => {
                let others = std::iter::repeat_n([a, b], count - 1).flatten();
                [a, b, c].into_iter().chain(others).map(|x| bytes(x.stored)).collect()
            }
            Operation::Gram { a, c, .. } => vec![bytes(a.stored), bytes(c.stored)],
            Operation::Scale { c }
            | Operation::Cholesky { a: StoredTile { stored: c, .. }, .. } => {
                vec![bytes(c)]
            }
            Operation::Solve { l, x } | Operation::Multiply { l, x } => {
                vec![bytes(l.square.stored), bytes(x.stored)]
            }
            Operation::Lu { a, .. } => tiles(a).chain([8 * a.shape[0].min(a.shape[1])]).collect(),
            Operation::Qr { a, t, .. } => tiles(a).chain([bytes(t)]).collect(),
            Operation::Swap { ref counts, a, .. } => {
                counts.iter().map(|count| 8 * count).chain(tiles(a)).collect()
            }
            Operation::Reflect { v, t, c, w, .. } => [v, t.stored, c, w].map(bytes).into(),
        }
    }

    pub(crate) fn is_panel(&self) -> bool {
        matches!(
            self.operation,
            Operation::Cholesky { .. } | Operation::Lu { .. } | Operation::Qr { .. }
        )
    }

    /// What decides which code the libraries load for it.
    pub(crate) fn variant(&self) -> (Precision, Operation) {
        let mut operation = self.operation.clone();
        if let Operation::Cholesky { start, .. }
        | Operation::Lu { start, .. }
        | Operation::Qr { start, .. }
        | Operation::Swap { start, .. } = &mut operation
        {
            *start = 0;
        }
        (self.precision, operation)
    }
}
