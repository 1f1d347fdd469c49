//! The product of two matrices, added to a third one micro-tile at a time.
//!
//! A group of B's slivers stays in the L2 cache while panels of A pass by. Each panel is fetched,
//! from however far, while the one before it is at work.

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::parts;
use super::simd::{Factor, Simd, columns, lanes, load_some, prefetch_far, store_some, unrolled};
use super::slivers::Slivers;
use super::sums::{
    BOTH, Conjugation, HEIGHT, NEITHER, ONLY_B, Plain, Rows, Tile, next_height, round_len, sums,
};
use crate::band::Band;
use crate::claim_line;
use crate::strides::has_contiguous_columns;

/// The most micro-tiles side by side in a group. Fetching a panel takes the time of up to twelve.
const GROUP: usize = 18;

/// What is done with A·Bᵀ.
#[derive(Clone, Copy)]
pub struct Update<T> {
    pub alpha: T,
    pub conjugation: Conjugation,
    pub overwrites: bool,
    pub band: Band,
}

/// A and B. A plain A has contiguous columns, and a plain B contiguous rows.
#[derive(Clone, Copy)]
pub enum Operands<'a, T> {
    Packed(Slivers<'a, T>, Slivers<'a, T>),
    PlainB(Slivers<'a, T>, MatrixRef<'a, T>),
    Plain(MatrixRef<'a, T>, MatrixRef<'a, T>),
}

/// Updates `c`, whose columns are contiguous.
pub fn update<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    how: Update<T>,
    operands: Operands<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let (m, n, ldc) = (c.rows(), c.cols(), c.view().col_stride());
    assert!(has_contiguous_columns(c.view()));
    let c = c.as_mut_ptr();
    let by_rows = |b: MatrixRef<'_, T>, depth| {
        assert!((b.rows(), b.cols()) == (n, depth) && has_contiguous_columns(b.transposed()));
        (b.as_ptr(), b.row_stride())
    };
    // SAFETY: every shape is checked.
    unsafe {
        match operands {
            Operands::Packed(a, b) => {
                let depth = a.cols();
                let (a, b) = (a.expect::<S>(m, depth), b.expect::<S>(n, depth));
                Job::<T, NEITHER> { how, a, b, depth, c, ldc, m }.run(s, n);
            }
            Operands::PlainB(a, b) => {
                let depth = a.cols();
                let (a, b) = (a.expect::<S>(m, depth), by_rows(b, depth));
                Job::<T, ONLY_B> { how, a, b, depth, c, ldc, m }.run(s, n);
            }
            Operands::Plain(..) if const { !S::HAS_MASKS } => unreachable!("A is always packed"),
            Operands::Plain(a, b) => {
                let depth = a.cols();
                assert!(a.rows() == m && has_contiguous_columns(a));
                let (a, b) = ((a.as_ptr(), a.col_stride()), by_rows(b, depth));
                Job::<T, BOTH> { how, a, b, depth, c, ldc, m }.run(s, n);
            }
        }
    }
}

macro_rules! each_vector {
    ($v:ident, $j:ident => $body:block) => {
        unrolled!($j < columns::<S, T>() => { unrolled!($v < H => $body) })
    };
}

type Range = std::ops::Range<usize>;

struct Job<T, const PLAIN: Plain> {
    how: Update<T>,
    /// The first entry, and the stride that [`Rows`] has.
    a: (*const T, isize),
    b: (*const T, isize),
    depth: usize,
    c: *mut T,
    ldc: isize,
    m: usize,
}

impl<T: Scalar, const PLAIN: Plain> Job<T, PLAIN> {
    /// # Safety
    /// The matrices are as the fields say, and C has `n` columns.
    unsafe fn run<S: Simd<Real = T::Real>>(&self, s: S, n: usize) {
        let (height, width, m, band) = (lanes::<S, T>(), columns::<S, T>(), self.m, self.how.band);
        for group in parts(n, GROUP * width, height) {
            let rows = band.rows(group.start, m).start..band.rows(group.end - 1, m).end;
            let (mut sliver, end) = (rows.start / height, rows.end.div_ceil(height));
            while sliver < end {
                let slivers = next_height(end - sliver);
                let upcoming = if sliver + slivers < end { sliver + slivers } else { 0 };
                let rows = sliver * height..m.min((sliver + slivers) * height);
                // SAFETY: these rows and columns lie within the matrices.
                unsafe { self.panel(s, rows, group.clone(), upcoming) };
                sliver += slivers;
            }
        }
    }

    /// Updates a row of micro-tiles, and fetches the panel that starts with sliver `upcoming`.
    ///
    /// # Safety
    /// Here and below: the ranges lie within C and start on slivers. The rows are at most a panel.
    unsafe fn panel<S: Simd<Real = T::Real>>(
        &self,
        s: S,
        rows: Range,
        cols: Range,
        upcoming: usize,
    ) {
        let (height, width) = (lanes::<S, T>(), columns::<S, T>());
        let mut upcoming = self.a.0.wrapping_offset(upcoming as isize * self.a.1);
        let last = upcoming.wrapping_offset(HEIGHT as isize * self.a.1);
        let band = self.how.band;
        let is_whole = rows.len() == HEIGHT * height
            && band.from(rows.start, cols.start).covers(rows.len(), cols.len());
        s.run(
            #[inline(always)]
            move || {
                for left in cols.clone().step_by(width) {
                    let right = cols.end.min(left + width);
                    // SAFETY: the caller's promise.
                    unsafe {
                        if is_whole && right == left + width {
                            let tile = self.sums::<S, HEIGHT>(
                                s,
                                [rows.start, HEIGHT * height],
                                [left, width],
                                upcoming,
                            );
                            self.add_whole(s, tile, rows.start, left);
                        } else {
                            let top =
                                rows.start.max(band.rows(left, self.m).start / height * height);
                            let bottom = rows.end.min(band.rows(right - 1, self.m).end);
                            match bottom.saturating_sub(top).div_ceil(height) {
                                0 => {}
                                1 => self.edge::<S, 1>(s, top..bottom, left..right, upcoming),
                                2 => self.edge::<S, 2>(s, top..bottom, left..right, upcoming),
                                _ => self.edge::<S, 3>(s, top..bottom, left..right, upcoming),
                            }
                        }
                    }
                    upcoming =
                        last.min(upcoming.wrapping_byte_add(self.depth / round_len::<S>() * 64));
                }
            },
        );
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> *mut T {
        self.c.wrapping_offset(i as isize + j as isize * self.ldc)
    }

    #[inline(always)]
    unsafe fn sums<S: Simd<Real = T::Real>, const H: usize>(
        &self,
        s: S,
        [top, rows]: [usize; 2],
        [left, cols]: [usize; 2],
        upcoming: *const T,
    ) -> Tile<S, H> {
        let (height, width) = (lanes::<S, T>(), columns::<S, T>());
        let in_slivers =
            |row: usize, stride| (row / height) as isize * stride + (row % height) as isize;
        let a = if PLAIN == BOTH { top as isize } else { in_slivers(top, self.a.1) };
        let b =
            if PLAIN == NEITHER { in_slivers(left, self.b.1) } else { left as isize * self.b.1 };
        let a = Rows { first: self.a.0.wrapping_offset(a), stride: self.a.1, count: rows };
        let b = Rows { first: self.b.0.wrapping_offset(b), stride: self.b.1, count: cols };
        // Short sums are over before their own part of C could arrive.
        let (corner, ldc) =
            (self.entry(top + if PLAIN == BOTH { HEIGHT * height } else { 0 }, left), self.ldc);
        let meanwhile = |round: usize| {
            if round < width {
                prefetch_column::<S, T>(corner.wrapping_offset(round as isize * ldc));
            }
            if PLAIN != BOTH {
                prefetch_far(upcoming.wrapping_byte_add(round * 64));
            }
        };
        // SAFETY: the caller's promise.
        unsafe { sums::<S, T, H, PLAIN>(s, a, b, self.depth, self.how.conjugation, meanwhile) }
    }

    #[inline(always)]
    unsafe fn add_whole<S: Simd<Real = T::Real>, const H: usize>(
        &self,
        s: S,
        mut tile: Tile<S, H>,
        top: usize,
        left: usize,
    ) {
        let (alpha, corner, ldc) =
            (Factor::new(s, self.how.alpha), self.entry(top, left), self.ldc);
        let at = |v: usize, j: usize| {
            corner.wrapping_offset(j as isize * ldc).wrapping_add(v * lanes::<S, T>()).cast()
        };
        // Here and below, all loads come first. One that follows a store waits for it if their
        // addresses end alike, as they do where columns are a power of two apart.
        // SAFETY: the caller's promise, for a whole micro-tile.
        unsafe {
            if self.how.overwrites {
                let zero = s.splat(bytemuck::Zeroable::zeroed());
                each_vector!(v, j => { tile[j][v] = alpha.add_times(s, zero, tile[j][v]) });
            } else {
                each_vector!(v, j => { tile[j][v] = alpha.add_times(s, s.load(at(v, j)), tile[j][v]) });
            }
            each_vector!(v, j => { s.store(at(v, j), tile[j][v]) });
        }
    }

    /// Any micro-tile. It is compiled apart, which leaves all registers to the common one.
    #[inline(always)]
    unsafe fn edge<S: Simd<Real = T::Real>, const H: usize>(
        &self,
        s: S,
        rows: Range,
        cols: Range,
        upcoming: *const T,
    ) {
        let (height, width) = (lanes::<S, T>(), columns::<S, T>());
        let Update { alpha, overwrites, band, .. } = self.how;
        let band = band.from(rows.start, cols.start);
        s.run(
            #[inline(always)]
            // SAFETY: the caller's promise, and the lanes that are touched lie in `rows`.
            move || unsafe {
                let mut tile = self.sums::<S, H>(
                    s,
                    [rows.start, rows.len()],
                    [cols.start, cols.len()],
                    upcoming,
                );
                let is_whole = (rows.len(), cols.len()) == (H * height, width);
                if is_whole && band.covers(H * height, width) {
                    return self.add_whole(s, tile, rows.start, cols.start);
                }
                let (alpha, corner, ldc) =
                    (Factor::new(s, alpha), self.entry(rows.start, cols.start), self.ldc);
                let at = |v: usize, j: usize| corner.wrapping_offset(j as isize * ldc).wrapping_add(v * height);
                let some = |v: usize, j: usize| {
                    let within = band.rows(j, if j < cols.len() { rows.len() } else { 0 });
                    let lane = |row: usize| row.saturating_sub(v * height).min(height);
                    lane(within.start)..lane(within.end)
                };
                each_vector!(v, j => {
                    let before = load_some(s, at(v, j), if overwrites { 0..0 } else { some(v, j) });
                    tile[j][v] = alpha.add_times(s, before, tile[j][v]);
                });
                each_vector!(v, j => { if j < cols.len() { store_some(s, at(v, j), some(v, j), tile[j][v]) } });
            },
        );
    }
}

/// Asks for a micro-tile's column, to write it. It need not start on a cache line.
#[inline(always)]
pub fn prefetch_column<S: Simd, T>(top: *const T) {
    let bytes = HEIGHT * size_of::<S::Vector>();
    (0..bytes).step_by(64).for_each(|byte| claim_line(top.wrapping_byte_add(byte)));
    claim_line(top.wrapping_byte_add(bytes - 1));
}
