//! A matrix whose columns are whole, aligned vectors.

use std::ops::Range;

use tilework_dense::Scalar;

use crate::vector::columns::Columns;
use crate::vector::simd::{Factor, Mask, SimdOf};

/// It checks no index. In every unsafe method, the vectors and the columns must be its own.
#[derive(Clone, Copy)]
pub struct Block<S, T> {
    pub s: S,
    pub entries: Columns<T>,
    /// In a column.
    pub vectors: usize,
}

impl<S: SimdOf<T>, T: Scalar> Block<S, T> {
    /// The room that a column takes. An odd number of vectors spreads a row over the cache's sets.
    #[inline(always)]
    pub fn stride(rows: usize) -> usize {
        (rows.div_ceil(S::ENTRIES) | 1) * S::ENTRIES
    }

    /// As many columns as there is room for, with any values.
    #[inline(always)]
    pub fn new(s: S, room: &mut [T], rows: usize) -> Self {
        let entries =
            Columns { first: room.as_mut_ptr(), stride: Self::stride(rows) as isize, rows };
        Self { s, entries, vectors: rows.div_ceil(S::ENTRIES) }
    }

    #[inline(always)]
    pub fn at(self, i: usize, j: usize) -> *mut T {
        self.entries.at(i, j)
    }

    /// Vector `v` of column `j`.
    #[inline(always)]
    pub unsafe fn get(self, v: usize, j: usize) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { self.s.load(self.at(v * S::ENTRIES, j).cast()) }
    }

    /// Some lanes of it, and zeros in the others.
    #[inline(always)]
    pub unsafe fn get_lanes(self, v: usize, j: usize, lanes: u32) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { self.s.load_and_keep(self.at(v * S::ENTRIES, j).cast(), lanes) }
    }

    #[inline(always)]
    pub unsafe fn set(self, v: usize, j: usize, value: S::Vector) {
        // SAFETY: the caller's promise.
        unsafe { self.s.store(self.at(v * S::ENTRIES, j).cast(), value) }
    }

    /// Copies the first columns of a matrix with as many rows, and pads them with zeros.
    #[inline(always)]
    pub unsafe fn load(self, a: Columns<T>, cols: usize) {
        for_vectors!(top, mask in 0..a.rows => {
            for j in 0..cols {
                // SAFETY: the caller's promise.
                unsafe { self.s.store(self.at(top, j).cast(), self.s.read(a.at(top, j), mask)) };
            }
        });
    }

    /// Copies them back.
    #[inline(always)]
    pub unsafe fn store(self, a: Columns<T>, cols: usize) {
        for_vectors!(top, mask in 0..a.rows => {
            for j in 0..cols {
                // SAFETY: the caller's promise.
                unsafe { self.s.write(a.at(top, j), mask, self.s.load(self.at(top, j).cast())) };
            }
        });
    }

    /// Subtracts `RANK` columns from `source` on, times their `weights` for each of `cols`, from vector `first`
    /// down.
    #[inline(always)]
    pub unsafe fn subtract<const RANK: usize>(
        self,
        first: usize,
        source: usize,
        cols: Range<usize>,
        weights: impl Fn(usize) -> [T; RANK],
    ) {
        let update = Update::<S, T, _, RANK> { block: self, source, weights };
        // SAFETY: the caller's promise.
        unsafe { in_runs!(first..self.vectors, update.run(cols.clone())) }
    }
}

struct Update<S, T, W, const RANK: usize> {
    block: Block<S, T>,
    source: usize,
    weights: W,
}

impl<S: SimdOf<T>, T: Scalar, W: Fn(usize) -> [T; RANK], const RANK: usize> Update<S, T, W, RANK> {
    /// # Safety
    /// As for [`Block::subtract`].
    #[inline(always)]
    unsafe fn run<const ACROSS: usize>(&self, first: usize, cols: Range<usize>) {
        let (block, s) = (self.block, self.block.s);
        let mut x = [[s.zero(); ACROSS]; RANK];
        // SAFETY: the caller's promise.
        unsafe {
            unrolled!(r < RANK => { unrolled!(v < ACROSS => { x[r][v] = block.get(first + v, self.source + r) }) });
            for j in cols {
                let (weights, mut y) = ((self.weights)(j), [s.zero(); ACROSS]);
                unrolled!(v < ACROSS => { y[v] = block.get(first + v, j) });
                unrolled!(r < RANK => {
                    let weight = Factor::new(s, weights[r]);
                    unrolled!(v < ACROSS => { y[v] = weight.sub_times(s, y[v], x[r][v]) });
                });
                unrolled!(v < ACROSS => { block.set(first + v, j, y[v]) });
            }
        }
    }
}
