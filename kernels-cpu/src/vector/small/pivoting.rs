//! The order that swaps would have left the rows in, and the search for a pivot among those that are left.

use num_traits::Zero;
use tilework_dense::Scalar;

use super::block::Block;
use crate::vector::simd::SimdOf;

const MOST_VECTORS: usize = 16;
/// A search has a bit for each.
const MOST_LANES: usize = u128::BITS as usize;

/// A *row* is one of the block, and its *place* is where the swaps so far would have put it.
pub struct Pivoting {
    rows: [u8; MOST_LANES],
    places: [u8; MOST_LANES],
    /// In each vector, the lanes of the rows that may still be chosen.
    open: [u32; MOST_VECTORS],
}

impl Pivoting {
    #[inline(always)]
    pub fn fits<S: SimdOf<T>, T: Scalar>(rows: usize) -> bool {
        rows <= (MOST_VECTORS * S::ENTRIES).min(MOST_LANES / S::PARTS)
    }

    /// For a number of rows that fits.
    #[inline(always)]
    pub fn new<S: SimdOf<T>, T: Scalar>(count: usize) -> Self {
        const IN_ORDER: [u8; MOST_LANES] = {
            let (mut rows, mut i) = ([0; MOST_LANES], 0);
            while i < MOST_LANES {
                (rows[i], i) = (i as u8, i + 1);
            }
            rows
        };
        let mut open = [S::bits(0..S::ENTRIES) as u32; MOST_VECTORS];
        if let Some(ragged) = open.get_mut(count / S::ENTRIES) {
            *ragged = S::bits(0..count % S::ENTRIES) as u32;
        }
        Self { rows: IN_ORDER, places: IN_ORDER, open }
    }

    #[inline(always)]
    pub fn row(&self, place: usize) -> usize {
        self.rows[place % MOST_LANES].into()
    }

    #[inline(always)]
    pub fn open(&self, vector: usize) -> u32 {
        self.open[vector % MOST_VECTORS]
    }

    /// Closes a row to searches, or opens it again.
    #[inline(always)]
    pub fn toggle<S: SimdOf<T>, T: Scalar>(&mut self, row: usize) {
        let lanes = (S::bits(0..1) as u32) << (row % S::ENTRIES * S::PARTS);
        self.open[row / S::ENTRIES % MOST_VECTORS] ^= lanes;
    }

    /// Swaps a row into a place, and gives the place that it had.
    #[inline(always)]
    pub fn swap(&mut self, place: usize, row: usize) -> usize {
        let (before, other) = (self.places[row % MOST_LANES], self.row(place));
        self.rows[usize::from(before) % MOST_LANES] = other as u8;
        self.places[other % MOST_LANES] = before;
        (self.rows[place % MOST_LANES], self.places[row % MOST_LANES]) = (row as u8, place as u8);
        before.into()
    }

    /// The open row whose entry in column `j` has the largest `size`, and that size. Of several it is the one
    /// in the first place. Nothing, unless it is positive.
    ///
    /// # Safety
    /// The block has that column, and as many rows as this was made for.
    #[inline(always)]
    pub unsafe fn search<S: SimdOf<T>, T: Scalar>(
        &self,
        (block, j): (Block<S, T>, usize),
        size: impl Fn(S::Vector) -> S::Vector,
    ) -> Option<(usize, T::Real)> {
        const { assert!(S::LANES <= 16, "`first_parts` has 16 bits") };
        let s = block.s;
        // SAFETY: the caller's promise.
        let sizes = inlined!(|v: usize| size(unsafe { block.get_lanes(v, j, self.open(v)) }));
        let (mut most, mut ties) = (s.zero(), 0_u128);
        for v in 0..block.vectors {
            most = s.max(sizes(v), most);
        }
        let most = s.largest(most);
        for v in (0..block.vectors).rev() {
            let first_parts = if T::IS_COMPLEX { 0x5555 } else { 0xffff };
            ties = ties << S::LANES | u128::from(s.equal_lanes(sizes(v), most) & first_parts);
        }
        let (most, mut row) = (s.lanes(most)[0], ties.trailing_zeros() as usize / S::PARTS);
        if most.is_zero() || ties == 0 {
            return None;
        }
        loop {
            ties &= ties - 1;
            if ties == 0 {
                return Some((row, most));
            }
            let other = ties.trailing_zeros() as usize / S::PARTS;
            row = std::cmp::min_by_key(row, other, |row| self.places[row % MOST_LANES]);
        }
    }
}
