//! The innermost loop: the sums of products of one micro-tile, held in registers.

use tilework_dense::{Real, Scalar};

use super::simd::{MOST_COLUMNS, Simd, columns, lanes, parts, prefetch, prefetch_far, unrolled};

/// The most slivers in a micro-tile.
pub const HEIGHT: usize = 3;

/// How far ahead of the loop, in bytes, each sliver is fetched.
const AHEAD: usize = 384;

/// The columns in one round of the loop: four cache lines of each sliver, or two of the smallest.
pub const fn round_len<S: Simd>() -> usize {
    if size_of::<S::Vector>() == 64 { 4 } else { 8 }
}

/// A micro-tile of `H` slivers, by column.
pub type Tile<S, const H: usize> = [[<S as Simd>::Vector; H]; MOST_COLUMNS];

/// The slivers to take next, of `left`. Two and two run faster than three and one.
#[inline(always)]
pub fn next_height(left: usize) -> usize {
    if left == HEIGHT + 1 { 2 } else { left.min(HEIGHT) }
}

/// Which operands of a product are conjugated.
#[derive(Clone, Copy)]
pub struct Conjugation {
    pub a: bool,
    pub b: bool,
}

/// A micro-tile's rows of A, or of B, from the first column on.
#[derive(Clone, Copy)]
pub struct Rows<T> {
    pub first: *const T,
    /// Of a packed A, from one sliver to the next. Of a plain A, whose columns are contiguous, from
    /// one column to the next. Of a plain B, whose rows are contiguous, from one row to the next.
    pub stride: isize,
    /// How many there are. Packed rows are padded, so that it does not matter.
    pub count: usize,
}

/// Which operands are read where they lie.
pub type Plain = u8;
pub const NEITHER: Plain = 0;
pub const ONLY_B: Plain = 1;
pub const BOTH: Plain = 2;

/// A·Bᵀ over `depth` columns, for `H` vectors of A and one micro-tile's width of rows of B. Calls
/// `meanwhile` with 0, 1, … in each round, to prefetch what comes next. The sums are the same
/// whichever operands are plain.
///
/// Complex numbers take the same loop as real ones: B's real and imaginary parts are columns of
/// their own, which are combined at the end.
///
/// # Safety
/// Those parts of A and B can be read, and the last of A's vectors has at least one row.
#[inline(always)]
pub unsafe fn sums<S: Simd, T: Scalar<Real = S::Real>, const H: usize, const PLAIN: Plain>(
    s: S,
    a: Rows<T>,
    b: Rows<T>,
    depth: usize,
    conjugation: Conjugation,
    mut meanwhile: impl FnMut(usize),
) -> Tile<S, H> {
    let mut tile = [[s.splat(Real::narrow(0.0)); H]; MOST_COLUMNS];
    let height = lanes::<S, T>() as isize;
    let (down, along) = if PLAIN == BOTH { (height, a.stride) } else { (a.stride, height) };
    let mut at = Cursor::<S, T, H, PLAIN> {
        a: std::array::from_fn(|v| a.first.wrapping_offset(v as isize * down)),
        along,
        last_rows: a.count.wrapping_sub((H - 1) * lanes::<S, T>()),
        // Rows that are not there repeat the last one.
        b: std::array::from_fn(|j| b.first.wrapping_offset(j.min(b.count - 1) as isize * b.stride)),
        s,
    };
    for round in 0..depth / round_len::<S>() {
        meanwhile(round);
        unrolled!(p < round_len::<S>() => {
            // So many columns of B fill a cache line between them.
            let every = 64 / (S::COLUMNS * size_of::<S::Real>());
            if PLAIN == ONLY_B && p.is_multiple_of(every) {
                let row = (round * round_len::<S>() + p) / every % columns::<S, T>();
                let entry = at.b[0].wrapping_offset(row as isize * b.stride);
                prefetch(entry.wrapping_byte_add(128));
                prefetch_far(entry.wrapping_offset(columns::<S, T>() as isize * b.stride));
            }
            // SAFETY: the caller's promise.
            unsafe { at.step(&mut tile, p) }
        });
        at.advance(round_len::<S>());
    }
    for _ in 0..depth % round_len::<S>() {
        // SAFETY: the caller's promise.
        unsafe { at.step(&mut tile, 0) };
        at.advance(1);
    }
    if T::IS_COMPLEX {
        let sign = |negative: bool| Real::narrow(if negative { -1.0 } else { 1.0 });
        let Conjugation { a, b } = conjugation;
        let (by_re, by_im) = (s.pairs(sign(false), sign(a)), s.pairs(sign(a == b), sign(b)));
        unrolled!(j < columns::<S, T>() => {
            unrolled!(v < H => {
                let (re, im) = (tile[2 * j % MOST_COLUMNS][v], tile[(2 * j + 1) % MOST_COLUMNS][v]);
                tile[j][v] = s.add_product(s.mul(re, by_re), s.swap_pairs(im), by_im);
            });
        });
    }
    tile
}

/// One column of the operands.
struct Cursor<S, T, const H: usize, const PLAIN: Plain> {
    s: S,
    a: [*const T; H],
    along: isize,
    /// In the last vector of a plain A.
    last_rows: usize,
    /// Of a packed B, only the first counts.
    b: [*const T; MOST_COLUMNS],
}

impl<S: Simd, T: Scalar<Real = S::Real>, const H: usize, const PLAIN: Plain>
    Cursor<S, T, H, PLAIN>
{
    const B_ALONG: usize = if PLAIN == NEITHER { lanes::<S, T>() } else { 1 };

    #[inline(always)]
    fn advance(&mut self, columns: usize) {
        unrolled!(v < H => { self.a[v] = self.a[v].wrapping_offset(columns as isize * self.along) });
        unrolled!(j < MOST_COLUMNS => { self.b[j] = self.b[j].wrapping_add(columns * Self::B_ALONG) });
    }

    /// Adds the product of the columns that are `p` further on.
    #[inline(always)]
    unsafe fn step(&self, tile: &mut Tile<S, H>, p: usize) {
        let (s, size) = (self.s, size_of::<S::Vector>());
        let starts_line = (p * size).is_multiple_of(64);
        let mut column = tile[0];
        unrolled!(v < H => {
            let from = self.a[v].wrapping_offset(p as isize * self.along);
            if PLAIN != BOTH && starts_line {
                prefetch(from.wrapping_byte_add(AHEAD));
            } else if PLAIN == BOTH && (v * size).is_multiple_of(64) {
                prefetch(from.wrapping_byte_add(HEIGHT * size));
            }
            // SAFETY: the promise made to `sums`.
            column[v] = unsafe {
                if PLAIN == BOTH && v + 1 == H {
                    s.load_lanes(from.cast(), 0..self.last_rows * parts::<T>())
                } else {
                    s.load(from.cast())
                }
            };
        });
        if PLAIN == NEITHER && starts_line {
            prefetch(self.b[0].wrapping_add(p * Self::B_ALONG).wrapping_byte_add(AHEAD));
        }
        unrolled!(j < S::COLUMNS => {
            let (row, part) = if PLAIN == NEITHER { (0, j) } else { (j / parts::<T>(), j % parts::<T>()) };
            // SAFETY: the promise made to `sums`.
            let entry = s.splat(unsafe { *self.b[row].add(p * Self::B_ALONG).cast::<S::Real>().add(part) });
            unrolled!(v < H => { tile[j][v] = s.settled(s.add_product(tile[j][v], column[v], entry)) });
        });
    }
}
