//! The packed form, and the copies to and from it.
//!
//! A matrix is cut into *slivers* one vector high, the last one padded with zeros. A sliver holds
//! its columns one after the other. A product loads whole vectors from its left operand and single
//! entries from its right one, so one form serves as both.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::simd::{MOST_LANES, Simd, lanes, load_some, store_some};
use crate::band::Band;
use crate::sharing::{settle_streams, streams_to};

/// The length of the packed form.
pub fn packed_len<S: Simd, T: Scalar>(rows: usize, cols: usize) -> usize {
    rows.next_multiple_of(lanes::<S, T>()) * cols
}

/// A block of a packed matrix.
#[derive(Clone, Copy)]
pub struct Slivers<'a, T> {
    /// From the block's first entry to at least its last sliver's last column.
    data: &'a [T],
    /// The rows of a sliver, and the distance from one sliver to the next.
    height: usize,
    stride: usize,
    rows: usize,
    cols: usize,
}

impl<'a, T: Scalar> Slivers<'a, T> {
    pub fn new<S: Simd>(data: &'a [T], rows: usize, cols: usize) -> Self {
        assert_eq!(
            data.len(),
            packed_len::<S, T>(rows, cols),
            "the packed form is of another shape"
        );
        let height = lanes::<S, T>();
        Self { data, height, stride: height * cols, rows, cols }
    }

    /// A part that is not empty, and starts on a sliver's first row.
    #[inline]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(
            rows.start & (self.height - 1) == 0 && rows.end <= self.rows && cols.end <= self.cols
        );
        let slivers_before = rows.start >> self.height.trailing_zeros();
        let data = &self.data[slivers_before * self.stride + cols.start * self.height..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    /// Its first entry and the distance between slivers, once it is seen to be as described.
    #[inline(always)]
    pub fn expect<S: Simd>(self, rows: usize, cols: usize) -> (*const T, isize) {
        assert!((self.height, self.rows, self.cols) == (lanes::<S, T>(), rows, cols));
        (self.data.as_ptr(), self.stride as isize)
    }

    pub fn cols(self) -> usize {
        self.cols
    }
}

/// Packs the entries of `a` in `band`. The others become zero in any vector that has one of those,
/// or lies below the diagonal, and have any value elsewhere.
pub fn pack<'a, S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: MatrixRef<'_, T>,
    band: Band,
    into: &'a mut [T],
) -> Slivers<'a, T> {
    assert_eq!(into.len(), packed_len::<S, T>(a.rows(), a.cols()));
    let copy = Transfer::new(a, a.as_ptr().cast_mut(), band, into.as_mut_ptr());
    // SAFETY: the view is only read, and the packed form has its shape.
    unsafe { copy.run::<S, true>(s) };
    Slivers::new::<S>(into, a.rows(), a.cols())
}

/// Packs a whole matrix for other cores to read.
pub fn pack_shared<S: Simd, T: Scalar<Real = S::Real>>(s: S, a: MatrixRef<'_, T>, into: &mut [T]) {
    assert_eq!(into.len(), packed_len::<S, T>(a.rows(), a.cols()));
    let copy = Transfer {
        streams: streams_to(into),
        ..Transfer::new(a, a.as_ptr().cast_mut(), Band::ALL, into.as_mut_ptr())
    };
    // SAFETY: as above, and it is aligned if it is streamed to.
    unsafe { copy.run::<S, true>(s) };
    settle_streams();
}

/// As [`pack`], but all the others become zero.
pub fn pack_filled<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: MatrixRef<'_, T>,
    band: Band,
    into: &mut [T],
) {
    assert_eq!(into.len(), packed_len::<S, T>(a.rows(), a.cols()));
    let copy = Transfer {
        is_lower: false,
        ..Transfer::new(a, a.as_ptr().cast_mut(), band, into.as_mut_ptr())
    };
    // SAFETY: as above.
    unsafe { copy.run::<S, true>(s) };
}

/// Writes the entries of `a` in `band` from its packed form.
pub fn unpack<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    from: &[T],
    band: Band,
    mut a: MatrixMut<'_, T>,
) {
    assert_eq!(from.len(), packed_len::<S, T>(a.rows(), a.cols()));
    let origin = a.as_mut_ptr();
    let copy = Transfer::new(a.view(), origin, band, from.as_ptr().cast_mut());
    // SAFETY: the packed form is only read, and has the view's shape.
    unsafe { copy.run::<S, false>(s) };
}

/// A view and its packed form.
struct Transfer<T> {
    origin: *mut T,
    rows: usize,
    cols: usize,
    row_stride: isize,
    col_stride: isize,
    band: Band,
    /// Whether the vectors above the diagonal are passed over.
    is_lower: bool,
    streams: bool,
    packed: *mut T,
}

impl<T: Scalar> Transfer<T> {
    /// Columns that are read side by side, which keeps several lines in flight from memory.
    const GROUP: usize = 8;

    fn new(a: MatrixRef<'_, T>, origin: *mut T, band: Band, packed: *mut T) -> Self {
        let (row_stride, col_stride) = (a.row_stride(), a.col_stride());
        Self {
            origin,
            rows: a.rows(),
            cols: a.cols(),
            row_stride,
            col_stride,
            band,
            is_lower: band != Band::ALL,
            streams: false,
            packed,
        }
    }

    #[inline(always)]
    fn entry(&self, i: usize, j: usize) -> *mut T {
        self.origin.wrapping_offset(i as isize * self.row_stride + j as isize * self.col_stride)
    }

    /// Column `j` of the sliver that starts at row `top`.
    #[inline(always)]
    fn vector<S: Simd>(&self, top: usize, j: usize) -> *mut T {
        self.packed.wrapping_add(top * self.cols + j * lanes::<S, T>())
    }

    /// The columns of the sliver that starts at `top`, but for those wholly above a triangle.
    #[inline(always)]
    fn reach<S: Simd>(&self, top: usize) -> usize {
        if self.is_lower { self.cols.min(top + lanes::<S, T>()) } else { self.cols }
    }

    /// # Safety
    /// Here and below: the source can be read and the target written. `PACKS` gives the direction.
    unsafe fn run<S: Simd, const PACKS: bool>(&self, s: S) {
        let is_reversed_whole = self.col_stride == -1 && self.band == Band::ALL;
        // SAFETY: the caller's promise.
        unsafe {
            if self.row_stride == 1 {
                s.run(
                    #[inline(always)]
                    || self.by_columns::<S, PACKS>(s),
                );
            } else if self.col_stride == 1 || is_reversed_whole {
                s.run(
                    #[inline(always)]
                    || self.by_rows::<S, PACKS>(s),
                );
            } else {
                self.by_entries::<S, PACKS>();
            }
        }
    }

    #[inline(always)]
    unsafe fn put<S: Simd>(&self, s: S, to: *mut S::Real, x: S::Vector) {
        // SAFETY: the caller's promise.
        unsafe { if self.streams { s.stream(to, x) } else { s.store(to, x) } }
    }

    #[inline(always)]
    unsafe fn by_columns<S: Simd, const PACKS: bool>(&self, s: S) {
        let height = lanes::<S, T>();
        for left in (0..self.cols).step_by(Self::GROUP) {
            for top in (0..self.rows).step_by(height) {
                let (band, rows) = (self.band.from(top, 0), height.min(self.rows - top));
                let cols = left..self.reach::<S>(top).min(left + Self::GROUP);
                let is_whole = rows == height && band.from(0, left).covers(height, cols.len());
                for j in cols {
                    let some = if is_whole { 0..height } else { band.rows(j, rows) };
                    let (entry, vector) = (self.entry(top, j), self.vector::<S>(top, j));
                    // SAFETY: the lanes are rows of the view, and the vector is in the packed form.
                    unsafe {
                        if PACKS {
                            self.put(s, vector.cast(), load_some(s, entry, some));
                        } else {
                            store_some(s, entry, some, s.load(vector.cast()));
                        }
                    }
                }
            }
        }
    }

    /// Transposes squares of one vector a side.
    #[inline(always)]
    unsafe fn by_rows<S: Simd, const PACKS: bool>(&self, s: S) {
        let side = lanes::<S, T>();
        for top in (0..self.rows).step_by(side) {
            let rows = side.min(self.rows - top);
            for left in (0..self.reach::<S>(top)).step_by(side) {
                let (band, cols) = (self.band.from(top, left), side.min(self.cols - left));
                // SAFETY: the square is part of the view.
                unsafe {
                    if rows == side && cols == side && band.covers(side, side) {
                        self.square::<S, PACKS>(s, (top, left), (side, side), None);
                    } else {
                        self.square::<S, PACKS>(s, (top, left), (rows, cols), Some(band));
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn square<S: Simd, const PACKS: bool>(
        &self,
        s: S,
        (top, left): (usize, usize),
        (rows, cols): (usize, usize),
        band: Option<Band>,
    ) {
        // Lanes follow memory, so along a reversed row the first lane is the last column.
        let first = if self.col_stride == 1 { left } else { left + cols - 1 };
        let vector = |lane: usize| {
            let step = self.col_stride * (lane * lanes::<S, T>()) as isize;
            self.vector::<S>(top, first).wrapping_offset(step).cast()
        };
        let some = |i| band.map_or(0..cols, |band| band.transposed().rows(i, cols));
        let mut square = [s.splat(bytemuck::Zeroable::zeroed()); MOST_LANES];
        for (k, x) in square.iter_mut().enumerate().take(if PACKS { rows } else { cols }) {
            // SAFETY: the lanes are columns of the view, and the vector is in the packed form.
            *x = unsafe {
                if PACKS {
                    load_some(s, self.entry(top + k, first), some(k))
                } else {
                    s.load(vector(k))
                }
            };
        }
        let square = transposed::<S, T>(s, square);
        for (k, &x) in square.iter().enumerate().take(if PACKS { cols } else { rows }) {
            // SAFETY: as above.
            unsafe {
                if PACKS {
                    self.put(s, vector(k), x)
                } else {
                    store_some(s, self.entry(top + k, first), some(k), x)
                }
            }
        }
    }

    unsafe fn by_entries<S: Simd, const PACKS: bool>(&self) {
        let height = lanes::<S, T>();
        for top in (0..self.rows).step_by(height) {
            for j in 0..self.reach::<S>(top) {
                let some = self.band.from(top, 0).rows(j, height.min(self.rows - top));
                let vector = self.vector::<S>(top, j);
                // SAFETY: the entries are the view's, and the vector is in the packed form.
                unsafe {
                    if PACKS {
                        vector.write_bytes(0, height);
                        some.for_each(|i| *vector.add(i) = *self.entry(top + i, j));
                    } else {
                        some.for_each(|i| *self.entry(top + i, j) = *vector.add(i));
                    }
                }
            }
        }
    }
}

/// A perfect shuffle of the vectors, once for each bit of their number, transposes them.
#[inline(always)]
fn transposed<S: Simd, T: Scalar>(
    s: S,
    mut square: [S::Vector; MOST_LANES],
) -> [S::Vector; MOST_LANES] {
    use super::simd::unrolled;
    unrolled!(_round < lanes::<S, T>().ilog2() => {
        let before = square;
        unrolled!(k < lanes::<S, T>() / 2 => {
            let other = before[k + lanes::<S, T>() / 2];
            [square[2 * k], square[2 * k + 1]] = s.zip::<T>(before[k], other);
        });
    });
    square
}
