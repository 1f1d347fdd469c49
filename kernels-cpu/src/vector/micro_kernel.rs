//! The innermost loop: the sums of products of one micro-tile, held in registers.

use tilework_dense::{Real, Scalar};

use super::blocking::HEIGHT;
use super::simd::{MOST_COLUMNS, Simd, SimdOf};
use crate::kernels::Conjugation;
use crate::prefetch::{claim_line, prefetch_ahead, prefetch_far};

/// How far ahead of the loop, in cache lines, each micro-panel is fetched.
const AHEAD: usize = 6;

/// The columns in one round of the loop: four cache lines of each micro-panel, or two of the smallest.
pub const fn round_len<S: Simd>() -> usize {
    if size_of::<S::Vector>() == 64 { 4 } else { 8 }
}

/// A micro-tile that is `H` vectors high, by column.
pub type MicroTile<S, const H: usize> = [[<S as Simd>::Vector; H]; MOST_COLUMNS];

/// A micro-tile's rows of A, or of B, from the first column on.
#[derive(Clone, Copy)]
pub struct Rows<T> {
    pub first: *const T,
    /// In A, from one micro-panel to the next. In an unpacked B, from one contiguous row to the next.
    pub stride: isize,
    /// How many there are. Packed rows are padded, so that it does not matter.
    pub count: usize,
}

/// A·Bᵀ over `depth` columns, for `H` vectors of A and one micro-tile's width of rows of B. Calls
/// `meanwhile` with 0, 1, … in each round, to prefetch what comes next. The sums are the same
/// whether B is packed or `IN_PLACE`.
///
/// Complex numbers take the same loop as real ones: B's real and imaginary parts are columns of
/// their own, which are combined at the end.
///
/// # Safety
/// Those parts of A and B can be read.
#[inline(always)]
pub unsafe fn micro_kernel<S: SimdOf<T>, T: Scalar, const H: usize, const IN_PLACE: bool>(
    s: S,
    [a, b]: [Rows<T>; 2],
    depth: usize,
    conjugation: Conjugation,
    mut meanwhile: impl FnMut(usize),
) -> MicroTile<S, H> {
    let mut tile = [[s.zero(); H]; MOST_COLUMNS];
    let mut at = Cursor::<S, T, H, IN_PLACE> {
        a: std::array::from_fn(|v| a.first.wrapping_offset(v as isize * a.stride)),
        // Rows that are not there repeat the last one.
        b: std::array::from_fn(|j| b.first.wrapping_offset(j.min(b.count - 1) as isize * b.stride)),
        s,
    };
    for round in 0..depth / round_len::<S>() {
        meanwhile(round);
        unrolled!(p < round_len::<S>() => {
            // So many columns of B fill a cache line between them.
            let every = 64 / (S::COLUMNS * size_of::<S::Real>());
            if IN_PLACE && p.is_multiple_of(every) {
                let row = (round * round_len::<S>() + p) / every % S::WIDTH;
                let entry = at.b[0].wrapping_offset(row as isize * b.stride);
                prefetch_ahead(entry, 2);
                prefetch_far(entry.wrapping_offset(S::WIDTH as isize * b.stride));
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
    combine_parts::<S, T, H>(s, tile, conjugation)
}

/// Makes complex sums of those with the real and the imaginary parts of B.
#[inline(always)]
pub fn combine_parts<S: SimdOf<T>, T: Scalar, const H: usize>(
    s: S,
    mut tile: MicroTile<S, H>,
    conjugation: Conjugation,
) -> MicroTile<S, H> {
    if T::IS_COMPLEX {
        let sign = |negative: bool| Real::narrow(if negative { -1.0 } else { 1.0 });
        let Conjugation { a, b } = conjugation;
        let (by_re, by_im) = (s.pairs(sign(false), sign(a)), s.pairs(sign(a == b), sign(b)));
        unrolled!(j < S::WIDTH => {
            unrolled!(v < H => {
                let (re, im) = (tile[2 * j % MOST_COLUMNS][v], tile[(2 * j + 1) % MOST_COLUMNS][v]);
                tile[j][v] = s.add_product(s.mul(re, by_re), s.swap_pairs(im), by_im);
            });
        });
    }
    tile
}

/// One column of the operands.
struct Cursor<S, T, const H: usize, const IN_PLACE: bool> {
    s: S,
    a: [*const T; H],
    /// Of a packed B, only the first counts.
    b: [*const T; MOST_COLUMNS],
}

impl<S: SimdOf<T>, T: Scalar, const H: usize, const IN_PLACE: bool> Cursor<S, T, H, IN_PLACE> {
    const B_ALONG: usize = if IN_PLACE { 1 } else { S::ENTRIES };

    #[inline(always)]
    fn advance(&mut self, columns: usize) {
        unrolled!(v < H => { self.a[v] = self.a[v].wrapping_add(columns * S::ENTRIES) });
        unrolled!(j < MOST_COLUMNS => { self.b[j] = self.b[j].wrapping_add(columns * Self::B_ALONG) });
    }

    /// Adds the product of the columns that are `p` further on.
    #[inline(always)]
    unsafe fn step(&self, tile: &mut MicroTile<S, H>, p: usize) {
        let (s, size) = (self.s, size_of::<S::Vector>());
        let (starts_line, ahead) = ((p * size).is_multiple_of(64), p * size / 64 + AHEAD);
        let mut column = tile[0];
        unrolled!(v < H => {
            let from = self.a[v].wrapping_add(p * S::ENTRIES);
            if !S::STRIP_STAYS_IN_L1 && starts_line {
                prefetch_ahead(self.a[v], ahead);
            }
            // SAFETY: the promise made to `micro_kernel`.
            column[v] = unsafe { s.load(from.cast()) };
        });
        if !IN_PLACE && starts_line {
            prefetch_ahead(self.b[0], ahead);
        }
        let packed = if IN_PLACE {
            None
        } else {
            // SAFETY: the promise made to `micro_kernel`. A packed B has a micro-tile's rows side by side.
            Some(unsafe { s.splats(self.b[0].add(p * Self::B_ALONG).cast()) })
        };
        unrolled!(j < S::COLUMNS => {
            let entry = match &packed {
                Some(splat) => splat(j),
                // SAFETY: the promise made to `micro_kernel`.
                None => s.splat(unsafe { *self.b[j / S::PARTS].add(p).cast::<S::Real>().add(j % S::PARTS) }),
            };
            unrolled!(v < H => { tile[j][v] = s.in_register(s.add_product(tile[j][v], column[v], entry)) });
        });
    }
}

/// Asks for a micro-tile's column, to write it. It need not start on a cache line.
#[inline(always)]
pub fn claim_column<S: Simd, T>(top: *const T) {
    let bytes = HEIGHT * size_of::<S::Vector>();
    (0..bytes).step_by(64).for_each(|byte| claim_line(top.wrapping_byte_add(byte)));
    claim_line(top.wrapping_byte_add(bytes - 1));
}
