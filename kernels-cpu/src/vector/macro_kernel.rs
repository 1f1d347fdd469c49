//! The product of two matrices, added to a third one micro-tile at a time.
//!
//! A group of B's micro-panels stays in the L2 cache while strips of A pass by. Each strip is
//! fetched, from however far, while the one before it is at work.

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::blocking::{HEIGHT, blocks, strips};
use super::columns::Columns;
use super::micro_kernel::{MicroTile, Rows, claim_column, micro_kernel, round_len};
use super::packing::Packed;
use super::simd::{Factor, MOST_COLUMNS, Mask, SimdOf};
use crate::band::Band;
use crate::kernels::{Conjugation, Product};
use crate::prefetch::prefetch_far;

type Range = std::ops::Range<usize>;

/// The most micro-tiles side by side in a group. Fetching a strip takes the time of up to twelve.
const GROUP: usize = 18;

/// What is done with A·Bᵀ.
#[derive(Clone, Copy)]
pub struct Update<T> {
    pub alpha: T,
    pub conjugation: Conjugation,
    pub overwrites: bool,
    pub band: Band,
}

/// B. Where it lies, its rows are contiguous.
#[derive(Clone, Copy)]
pub enum Form<'a, T> {
    Packed(Packed<'a, T>),
    InPlace(MatrixRef<'a, T>),
}

impl<T: Scalar> Update<T> {
    pub fn of(&Product { alpha, a, b, overwrites, triangle }: &Product<'_, T>) -> Self {
        let conjugation = Conjugation { a: a.is_conjugated, b: b.is_conjugated };
        Self { alpha, conjugation, overwrites, band: Band::of(triangle) }
    }

    /// Updates `c`, whose columns are contiguous.
    #[inline]
    pub fn apply<S: SimdOf<T>>(
        self,
        s: S,
        (a, b): (Packed<T>, Form<T>),
        depth: usize,
        mut c: MatrixMut<T>,
    ) {
        let (update, m, n, c) = (self, c.rows(), c.cols(), Columns::of_mut(&mut c));
        let kernel = |b| MacroKernel { s, update, a: a.expect::<S>(m, depth), b, depth, c };
        // SAFETY: every shape is checked.
        unsafe {
            match b {
                Form::Packed(b) => kernel(b.expect::<S>(n, depth)).run::<false>(n),
                Form::InPlace(b) => {
                    assert_eq!((b.rows(), b.cols()), (n, depth));
                    let rows = Columns::of(b.transposed());
                    kernel((rows.first.cast_const(), rows.stride)).run::<true>(n)
                }
            }
        }
    }
}

macro_rules! each_vector {
    ($v:ident, $j:ident => $body:block) => {
        unrolled!($j < S::WIDTH => { unrolled!($v < H => $body) })
    };
}

struct MacroKernel<S, T> {
    s: S,
    update: Update<T>,
    /// The first entry, and the stride that [`Rows`] has.
    a: (*const T, isize),
    b: (*const T, isize),
    depth: usize,
    c: Columns<T>,
}

impl<S: SimdOf<T>, T: Scalar> MacroKernel<S, T> {
    /// # Safety
    /// The matrices are as the fields say, and C has `n` columns.
    unsafe fn run<const IN_PLACE: bool>(&self, n: usize) {
        let (m, band) = (self.c.rows, self.update.band);
        for group in blocks(n, GROUP * S::WIDTH, S::ENTRIES) {
            let top = band.rows(group.start, m).start / S::ENTRIES * S::ENTRIES;
            let end = m.min(band.rows(group.end - 1, m).end.next_multiple_of(S::ENTRIES));
            for rows in strips(top..end, S::ENTRIES) {
                let upcoming = if rows.end < end { rows.end / S::ENTRIES } else { 0 };
                // SAFETY: these rows and columns lie within the matrices.
                unsafe { self.strip::<IN_PLACE>(rows, group.clone(), upcoming) };
            }
        }
    }

    /// Updates a row of micro-tiles, and fetches the strip that starts with micro-panel `upcoming`.
    ///
    /// # Safety
    /// Here and below: the ranges lie within C and start on micro-panels. The rows are a strip.
    unsafe fn strip<const IN_PLACE: bool>(&self, rows: Range, cols: Range, upcoming: usize) {
        let mut upcoming = self.a.0.wrapping_offset(upcoming as isize * self.a.1);
        let (last, band) = (upcoming.wrapping_offset(HEIGHT as isize * self.a.1), self.update.band);
        let is_whole = rows.len() == HEIGHT * S::ENTRIES
            && band.from(rows.start, cols.start).covers(rows.len(), cols.len());
        // If the compiler knows how many rows of B are in place, it loads them all ahead, and spills.
        let shape = [HEIGHT * S::ENTRIES, std::hint::black_box(S::WIDTH)];
        // SAFETY: the caller's promise.
        run!(self.s, move || unsafe {
            for left in cols.clone().step_by(S::WIDTH) {
                let right = cols.end.min(left + S::WIDTH);
                if is_whole && right == left + S::WIDTH {
                    let tile =
                        self.product::<HEIGHT, IN_PLACE>([rows.start, left], shape, upcoming);
                    self.add(tile, rows.start, left);
                } else {
                    let top =
                        rows.start.max(band.rows(left, rows.end).start / S::ENTRIES * S::ENTRIES);
                    let bottom = band.rows(right - 1, rows.end).end;
                    const { assert!(HEIGHT == 3, "each height needs its arm") };
                    match bottom.saturating_sub(top).div_ceil(S::ENTRIES) {
                        0 => {}
                        1 => self.edge::<1, IN_PLACE>(top..bottom, left..right, upcoming),
                        2 => self.edge::<2, IN_PLACE>(top..bottom, left..right, upcoming),
                        _ => self.edge::<3, IN_PLACE>(top..bottom, left..right, upcoming),
                    }
                }
                upcoming = last.min(upcoming.wrapping_byte_add(self.depth / round_len::<S>() * 64));
            }
        });
    }

    /// Any micro-tile. It is compiled apart, which leaves all registers to the common one.
    #[inline(always)]
    unsafe fn edge<const H: usize, const IN_PLACE: bool>(
        &self,
        rows: Range,
        cols: Range,
        upcoming: *const T,
    ) {
        // SAFETY: the caller's promise, and the lanes that are touched lie in `rows`.
        run!(self.s, move || unsafe {
            let (s, top, left) = (self.s, rows.start, cols.start);
            let (rows, cols, band) = (rows.len(), cols.len(), self.update.band.from(top, left));
            let mut tile = self.product::<H, IN_PLACE>([top, left], [rows, cols], upcoming);
            if (rows, cols) == (H * S::ENTRIES, S::WIDTH) && band.covers(rows, cols) {
                return self.add(tile, top, left);
            }
            let (alpha, c) = (Factor::new(s, self.update.alpha), self.c.block(top, left));
            let (all, mut bits) = (S::bits(0..S::ENTRIES) as u32, [0; MOST_COLUMNS]);
            unrolled!(j < S::WIDTH => { if j < cols { bits[j] = S::bits(band.rows(j, rows)) } });
            let lanes = |v: usize, j: usize| (bits[j] >> (v * S::LANES)) as u32 & all;
            let mask = |lanes: u32| if lanes == all { Mask::All } else { Mask::Lanes(lanes) };
            each_vector!(v, j => {
                let lanes = if self.update.overwrites { 0 } else { lanes(v, j) };
                let mask = if S::HAS_MASKS { Mask::Lanes(lanes) } else { mask(lanes) };
                tile[j][v] = alpha.add_times(s, s.read(c.at(v * S::ENTRIES, j), mask), tile[j][v]);
            });
            each_vector!(v, j => {
                if j < cols {
                    s.write(c.at(v * S::ENTRIES, j), mask(lanes(v, j)), tile[j][v]);
                }
            });
        });
    }

    #[inline(always)]
    unsafe fn product<const H: usize, const IN_PLACE: bool>(
        &self,
        [top, left]: [usize; 2],
        [rows, cols]: [usize; 2],
        upcoming: *const T,
    ) -> MicroTile<S, H> {
        let packed =
            |i: usize, stride| (i / S::ENTRIES) as isize * stride + (i % S::ENTRIES) as isize;
        let a = packed(top, self.a.1);
        let b = if IN_PLACE { left as isize * self.b.1 } else { packed(left, self.b.1) };
        let a = Rows { first: self.a.0.wrapping_offset(a), stride: self.a.1, count: rows };
        let b = Rows { first: self.b.0.wrapping_offset(b), stride: self.b.1, count: cols };
        let c = self.c.block(top, left);
        let meanwhile = |round: usize| {
            if round < S::WIDTH {
                claim_column::<S, T>(c.at(0, round));
            }
            prefetch_far(upcoming.wrapping_byte_add(round * 64));
        };
        let Self { s, depth, update: Update { conjugation, .. }, .. } = *self;
        // SAFETY: the caller's promise.
        unsafe { micro_kernel::<S, T, H, IN_PLACE>(s, [a, b], depth, conjugation, meanwhile) }
    }

    #[inline(always)]
    unsafe fn add<const H: usize>(&self, mut tile: MicroTile<S, H>, top: usize, left: usize) {
        let (s, c) = (self.s, self.c.block(top, left));
        let alpha = Factor::new(s, self.update.alpha);
        let at = |v: usize, j: usize| c.at(v * S::ENTRIES, j).cast();
        // Here and in `edge`, all loads come first. One that follows a store waits for it if
        // their addresses end alike, as they do where columns are a power of two apart.
        // SAFETY: the caller's promise, for a whole micro-tile.
        unsafe {
            if self.update.overwrites {
                each_vector!(v, j => { tile[j][v] = alpha.add_times(s, s.zero(), tile[j][v]) });
            } else {
                each_vector!(v, j => { tile[j][v] = alpha.add_times(s, s.load(at(v, j)), tile[j][v]) });
            }
            each_vector!(v, j => { s.store(at(v, j), tile[j][v]) });
        }
    }
}
