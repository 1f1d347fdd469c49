//! How large a matrix the memory allows, given all that a run allocates for it.

use std::cmp::Ordering;
use std::fmt::Display;

use tilework::Scalar;
use tilework_formats::Bytes;

use crate::Failure;

/// The matrix, which is kept for the residual, its factor, and packed tiles.
pub const COPIES_TO_FACTOR: f64 = 2.15;

/// Stacks, buffers, the task window, vectors, and the full residual of a small matrix.
const RESERVE: u64 = 64 << 20;

/// What least squares may take beyond [`COPIES_TO_FACTOR`] of A and the copies of B. That is for
/// a rank just short of full, which is not known beforehand.
pub fn more_for_least_squares<T: Scalar>(rows: usize, cols: usize, right_sides: usize) -> Bytes {
    let (m, n) = (rows as f64, cols as f64);
    // R, the conditions on X, and their QR and its R. A tall A's factor is freed before the last
    // three, and a wide A stands for R.
    let matrices = match rows.cmp(&cols) {
        Ordering::Greater => (n * n).max((4.0 * n - m) * n),
        Ordering::Equal => 4.0 * n * n,
        Ordering::Less => (2.0 * n + m) * m,
    };
    // X may be far larger than B. Each column also has its length, scale and place.
    let vectors = n * (3.0 * right_sides as f64 + 8.0);
    Bytes(((matrices + vectors) * size_of::<T>() as f64) as u64)
}

/// The memory that a run has not yet spoken for. It is counted rather than asked for again,
/// because the system does not see pages that are allocated but untouched.
#[derive(Clone)]
pub struct Budget {
    left: u64,
}

impl Budget {
    pub fn new(memory: Bytes) -> Self {
        Self { left: memory.0 }
    }

    /// Where the system does not say what is available, only a failed allocation refuses a matrix.
    pub fn available() -> Self {
        let available = tilework::internal::available_memory().unwrap_or(u64::MAX);
        Self::new(Bytes(available.saturating_sub(RESERVE)))
    }

    /// The largest matrix of which `copies` fit.
    pub fn limit(&self, copies: f64) -> Bytes {
        Bytes((self.left as f64 / copies) as u64)
    }

    /// Says, as the end of a sentence, that `more` does not fit.
    pub fn check(&self, more: Bytes) -> Result<(), String> {
        if more.0 <= self.left {
            return Ok(());
        }
        Err(format!("needs {more} more memory, and {} is available", Bytes(self.left)))
    }

    /// Refuses `what` unless so many `copies` of it fit.
    pub fn check_matrix(
        &self,
        needed: Bytes,
        copies: f64,
        what: impl Display,
    ) -> Result<(), Failure> {
        let limit = self.limit(copies);
        if needed <= limit {
            return Ok(());
        }
        let message = format!("{what} takes {needed} of memory, and the limit is {limit}");
        Err(Failure::data(message).help(self.explain(copies)))
    }

    /// For one of so many processes on this machine.
    pub fn shared_by(self, processes: usize) -> Self {
        Self { left: self.left / processes as u64 }
    }

    pub fn spend(&mut self, copies: f64, matrix: Bytes) {
        self.left = self.left.saturating_sub((copies * matrix.0 as f64) as u64);
    }

    /// Why the limit is lower than the memory that a user knows to be free.
    pub fn explain(&self, copies: f64) -> String {
        format!("the run needs {copies} times the matrix, and {} is available", Bytes(self.left))
    }
}
