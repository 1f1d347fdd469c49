//! The size of a call.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::within;
use crate::{Precision, Routine, flop_weight, square_order};

/// No side of a matrix in a file is longer.
const MAX_SIDE: usize = 1 << 31;

/// The shape of a matrix that is factored, or of one whose factors solve for some vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dimensions {
    /// The rows of the matrix.
    pub rows: usize,
    /// Its columns.
    pub cols: usize,
    /// The right-hand sides of a solve. A factorisation has none.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub vectors: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Dimensions {
    /// Of the factorisation of a matrix of this shape.
    #[inline]
    pub const fn of([rows, cols]: [usize; 2]) -> Self {
        Self { rows, cols, vectors: 0 }
    }

    /// The same for a square one.
    #[inline]
    pub const fn square(n: usize) -> Self {
        Self::of([n; 2])
    }

    /// Of a solve with square factors.
    pub const fn solve(n: usize, vectors: usize) -> Self {
        Self { rows: n, cols: n, vectors }
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    /// The longer side.
    #[inline]
    pub fn long(self) -> usize {
        self.rows.max(self.cols)
    }

    /// The order of the square matrix whose factorisation takes as many operations as this one's.
    #[inline]
    pub fn order(self) -> usize {
        square_order(self.shape())
    }

    /// Whether it is a solve's.
    #[inline]
    pub fn is_solve(self) -> bool {
        self.vectors > 0
    }

    /// Whether the matrix is too far from a square for a square's plan to suit it.
    #[inline]
    pub fn is_oblong(self) -> bool {
        self.long() / 3 >= self.rows.min(self.cols).div_ceil(2)
    }

    /// The real floating-point operations of the call, to leading order.
    pub fn flops(self, routine: Routine, precision: Precision) -> f64 {
        if !self.is_solve() {
            return routine.flops(precision, self.order());
        }
        2.0 * flop_weight(precision) * self.rows as f64 * self.cols as f64 * self.vectors as f64
    }

    /// The greatest ratio between a size of one and that of the other. It is infinite between a
    /// solve and a factorisation, and between an oblong matrix and one that is not.
    #[inline]
    pub fn distance(self, other: Self) -> f64 {
        if (self.is_solve(), self.is_oblong()) != (other.is_solve(), other.is_oblong()) {
            return f64::INFINITY;
        }
        let ratio = |a: usize, b: usize| a.max(b).max(1) as f64 / a.min(b).max(1) as f64;
        let of_matrix = ratio(self.rows, other.rows).max(ratio(self.cols, other.cols));
        of_matrix.max(ratio(self.vectors, other.vectors))
    }

    pub(crate) fn check(self) -> Result<(), String> {
        within("rows", self.rows, 1..=MAX_SIDE)?;
        within("cols", self.cols, 1..=MAX_SIDE)?;
        within("vectors", self.vectors, 0..=MAX_SIDE)
    }
}

impl fmt::Display for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, cols, vectors } = *self;
        let matrix = if rows == cols { format!("n = {rows}") } else { format!("{rows} × {cols}") };
        f.pad(&match vectors {
            0 => matrix,
            1 => format!("{matrix}, solving for 1 vector"),
            _ => format!("{matrix}, solving for {vectors} vectors"),
        })
    }
}
