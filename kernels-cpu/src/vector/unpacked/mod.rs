//! Products and solves that read their operands where they lie, for when packing would not pay. Their
//! sums are those of the packed kernels, to the last bit.
//!
//! Vectors are loaded from the left operand, whose columns are contiguous. The right one is read entry
//! by entry, so it may have any strides.

/// Calls a method for a micro-tile of so many rows and columns, with the constants of its [`Tile`].
macro_rules! with_tile {
    ($rows:expr, $cols:expr, $this:ident.$method:ident $arguments:tt) => {{
        const { assert!(crate::vector::blocking::HEIGHT == 3, "each height needs its arms") };
        match ($rows.div_ceil(S::ENTRIES), 2 * $cols <= S::WIDTH) {
            (1, true) => $this.$method::<1, true> $arguments,
            (1, false) => $this.$method::<1, false> $arguments,
            (2, true) => $this.$method::<2, true> $arguments,
            (2, false) => $this.$method::<2, false> $arguments,
            (_, true) => $this.$method::<3, true> $arguments,
            (_, false) => $this.$method::<3, false> $arguments,
        }
    }};
}

pub mod product;
pub mod solve;

use std::marker::PhantomData;

use tilework_dense::{MatrixRef, Scalar};

use super::columns::Columns;
use super::micro_kernel::{MicroTile, combine_parts};
use super::simd::{MOST_COLUMNS, Mask, SimdOf};
use crate::kernels::Conjugation;
use crate::prefetch::prefetch;

/// Columns that are this many bytes apart are beyond the reach of the processor's own prefetching.
const APART: usize = 1024;
/// Such columns of the right operand are fetched so many terms ahead. Ice Lake runs half as fast again for it.
const TERMS_AHEAD: isize = 8;

/// Addresses in a matrix with any strides.
#[derive(Clone, Copy)]
struct Strided<T> {
    first: *const T,
    down: isize,
    along: isize,
}

impl<T: Scalar> Strided<T> {
    #[inline(always)]
    fn of(a: MatrixRef<'_, T>) -> Self {
        Self { first: a.as_ptr(), down: a.row_stride(), along: a.col_stride() }
    }

    #[inline(always)]
    fn at(self, i: usize, j: usize) -> *const T {
        self.first.wrapping_offset(i as isize * self.down + j as isize * self.along)
    }

    #[inline(always)]
    fn has_columns_apart(self) -> bool {
        self.along.unsigned_abs() * size_of::<T>() >= APART
    }

    /// Given a micro-tile's first row, brings a later column to the L1 cache at each call.
    #[inline(always)]
    fn fetch_ahead<S: SimdOf<T>>(self, top: usize) -> impl FnMut() {
        let mut entry = self.at(top + S::WIDTH - 1, 0).wrapping_offset(TERMS_AHEAD * self.along);
        inlined!(move || {
            prefetch(entry);
            entry = entry.wrapping_offset(self.along);
        })
    }

    /// The starts of `count` rows from `top` on. Those that are not there repeat the last one.
    #[inline(always)]
    fn rows(self, top: usize, count: usize) -> [*const T; MOST_COLUMNS] {
        let mut rows = [self.at(top, 0); MOST_COLUMNS];
        for j in 1..MOST_COLUMNS {
            rows[j] = rows[j - 1].wrapping_offset(if j < count { self.down } else { 0 });
        }
        rows
    }
}

/// A micro-tile that is `H` vectors high, and half as wide as usual if it `IS_NARROW`.
#[derive(Clone, Copy)]
struct Tile<S, T, const H: usize, const IS_NARROW: bool> {
    s: S,
    /// The entries of the last vector.
    last: usize,
    entries: PhantomData<T>,
}

impl<S: SimdOf<T>, T: Scalar, const H: usize, const IS_NARROW: bool> Tile<S, T, H, IS_NARROW> {
    const WIDTH: usize = if IS_NARROW { S::WIDTH / 2 } else { S::WIDTH };

    #[inline(always)]
    fn new(s: S, rows: usize) -> Self {
        Self { s, last: rows - (H - 1) * S::ENTRIES, entries: PhantomData }
    }

    /// Reads vector `v` of a column.
    ///
    /// # Safety
    /// Here and below: the tile's rows of the column are there.
    #[inline(always)]
    unsafe fn read(self, column: *const T, v: usize) -> S::Vector {
        let mask = if v + 1 < H { Mask::All } else { Mask::Lanes(S::bits(0..self.last) as u32) };
        // SAFETY: the caller's promise.
        unsafe { self.s.read(column.wrapping_add(v * S::ENTRIES), mask) }
    }

    #[inline(always)]
    unsafe fn write(self, column: *mut T, v: usize, value: S::Vector) {
        let mask = if v + 1 < H { Mask::All } else { S::mask(0..self.last) };
        // SAFETY: the caller's promise.
        unsafe { self.s.write(column.wrapping_add(v * S::ENTRIES), mask, value) }
    }

    /// A·Bᵀ, where B comes as its rows and the step along them. `meanwhile` is given each column of A.
    ///
    /// # Safety
    /// Both have `depth` columns.
    #[inline(always)]
    unsafe fn product(
        self,
        a: Columns<T>,
        (b, along): ([*const T; MOST_COLUMNS], isize),
        (depth, conjugation): (usize, Conjugation),
        mut meanwhile: impl FnMut(*const T),
    ) -> MicroTile<S, H> {
        let s = self.s;
        let (mut tile, mut from, mut offset) = ([[s.zero(); H]; MOST_COLUMNS], a.first, 0);
        macro_rules! add_terms {
            ($v:ident => $read:expr) => {
                for _ in 0..depth {
                    meanwhile(from);
                    let mut column = [s.zero(); H];
                    // SAFETY: the caller's promise.
                    unsafe {
                        unrolled!($v < H => { column[$v] = $read });
                        unrolled!(j < Self::WIDTH * S::PARTS => {
                            let entry = s.splat(*b[j / S::PARTS].offset(offset).cast::<S::Real>().add(j % S::PARTS));
                            unrolled!(v < H => { tile[j][v] = s.in_register(s.add_product(tile[j][v], column[v], entry)) });
                        });
                    }
                    (from, offset) = (from.wrapping_offset(a.stride), offset + along);
                }
            };
        }
        if const { S::MASK_SLOWS_PRODUCT } && self.last == S::ENTRIES {
            add_terms!(v => s.read(from.wrapping_add(v * S::ENTRIES), Mask::All));
        } else {
            add_terms!(v => self.read(from, v));
        }
        combine_parts::<S, T, H>(s, tile, conjugation)
    }
}
