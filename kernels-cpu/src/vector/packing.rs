//! The packed form, and the copies to and from it.
//!
//! A matrix is cut into micro-panels one vector high, the last one padded with zeros. Each holds its
//! columns one after the other. A product loads whole vectors from its left operand and single
//! entries from its right one, so one form serves as both.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::columns::Columns;
use super::simd::{MOST_LANES, Mask, SimdOf};
use crate::band::Band;
use crate::streaming::Fence;

/// Columns that are read side by side, which keeps several lines in flight from memory.
const GROUP: usize = 8;

/// A block of a packed matrix.
#[derive(Clone, Copy)]
pub struct Packed<'a, T> {
    /// From the block's first entry to at least its last micro-panel's last column.
    data: &'a [T],
    /// The rows of a micro-panel, and the distance from one micro-panel to the next.
    height: usize,
    stride: usize,
    rows: usize,
    cols: usize,
}

impl<'a, T: Scalar> Packed<'a, T> {
    pub fn new<S: SimdOf<T>>(data: &'a [T], rows: usize, cols: usize) -> Self {
        assert_eq!(data.len(), S::packed_len(rows, cols), "the packed form is of another shape");
        let height = S::ENTRIES;
        Self { data, height, stride: height * cols, rows, cols }
    }

    /// A part that is not empty, and starts on a micro-panel's first row.
    #[inline]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let before = rows.start >> self.height.trailing_zeros();
        assert!(
            before * self.height == rows.start && rows.end <= self.rows && cols.end <= self.cols
        );
        let data = &self.data[before * self.stride + cols.start * self.height..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    /// Its first entry and the distance between micro-panels, once it is seen to be as described.
    #[inline(always)]
    pub fn expect<S: SimdOf<T>>(self, rows: usize, cols: usize) -> (*const T, isize) {
        assert!((self.height, self.rows, self.cols) == (S::ENTRIES, rows, cols));
        (self.data.as_ptr(), self.stride as isize)
    }
}

/// Which entries are copied, and how.
#[derive(Clone, Copy, PartialEq)]
pub enum Packing {
    /// All of them.
    Whole,
    /// All of them, past the caches, to a packed form that starts on a cache line.
    Streamed,
    /// Those in the band. The others become zero.
    Filled(Band),
    /// The same, except that vectors wholly above the diagonal are passed over.
    Lower(Band),
}

pub fn pack<'a, S: SimdOf<T>, T: Scalar>(
    s: S,
    a: MatrixRef<'_, T>,
    packing: Packing,
    into: &'a mut [T],
) -> Packed<'a, T> {
    let fence = (packing == Packing::Streamed).then(|| Fence);
    assert!(fence.is_none() || into.as_ptr().cast::<S::Vector>().is_aligned());
    // SAFETY: the view is only read, and the packed form is aligned if it is streamed to.
    unsafe { Transfer::<S, T, true>::run(s, a, packing, into) };
    Packed::new::<S>(into, a.rows(), a.cols())
}

pub fn unpack<S: SimdOf<T>, T: Scalar>(s: S, from: &[T], packing: Packing, a: MatrixMut<'_, T>) {
    let from = std::ptr::from_ref(from).cast_mut();
    // SAFETY: the packed form is only read, and the view's pointer keeps its right to write.
    unsafe { Transfer::<S, T, false>::run(s, a.into_view(), packing, from) };
}

/// A view and its packed form. `PACKS` gives the direction.
#[derive(Clone, Copy)]
struct Transfer<'a, S, T, const PACKS: bool> {
    s: S,
    view: MatrixRef<'a, T>,
    packed: *mut T,
    band: Band,
    /// The columns that a micro-panel has beyond its first row's number.
    overhang: usize,
    streams: bool,
}

impl<'a, S: SimdOf<T>, T: Scalar, const PACKS: bool> Transfer<'a, S, T, PACKS> {
    /// # Safety
    /// Here and below: the source can be read and the target written.
    unsafe fn run(s: S, view: MatrixRef<'a, T>, packing: Packing, packed: *mut [T]) {
        assert_eq!(packed.len(), S::packed_len(view.rows(), view.cols()));
        let (band, overhang) = match packing {
            Packing::Whole | Packing::Streamed => (Band::ALL, view.cols()),
            Packing::Filled(band) => (band, view.cols()),
            Packing::Lower(band) => (band, S::ENTRIES),
        };
        let streams = packing == Packing::Streamed;
        let transfer = Self { s, view, packed: packed.cast(), band, overhang, streams };
        // SAFETY: the caller's promise.
        unsafe {
            if view.row_stride() == 1 {
                run!(s, move || transfer.by_columns());
            } else if view.col_stride().abs() == 1 {
                run!(s, move || transfer.by_rows());
            } else if PACKS && view.row_stride() == -1 {
                run!(s, move || transfer.by_reversed_columns());
            } else {
                transfer.by_entries();
            }
        }
    }

    #[inline(always)]
    fn entry(self, i: usize, j: usize) -> *mut T {
        let offset = i as isize * self.view.row_stride() + j as isize * self.view.col_stride();
        self.view.as_ptr().cast_mut().wrapping_offset(offset)
    }

    /// Column `j` of the micro-panel that starts at row `top`.
    #[inline(always)]
    fn vector(self, top: usize, j: usize) -> *mut T {
        self.packed.wrapping_add(top * self.view.cols() + j * S::ENTRIES)
    }

    /// The rows and columns that are copied of the micro-panel that starts at row `top`.
    #[inline(always)]
    fn shape(self, top: usize) -> (usize, usize) {
        (S::ENTRIES.min(self.view.rows() - top), self.view.cols().min(top + self.overhang))
    }

    /// Reads some entries of the view, or a vector of the packed form, whichever is the source.
    #[inline(always)]
    unsafe fn get(self, entries: *mut T, mask: Mask, vector: *mut T) -> S::Vector {
        // SAFETY: the caller's promise.
        unsafe { if PACKS { self.s.read(entries, mask) } else { self.s.load(vector.cast()) } }
    }

    /// Writes whichever is the target.
    #[inline(always)]
    unsafe fn put(self, entries: *mut T, mask: Mask, vector: *mut T, value: S::Vector) {
        // SAFETY: the caller's promise.
        unsafe {
            match (PACKS, self.streams) {
                (true, true) => self.s.stream(vector.cast(), value),
                (true, false) => self.s.store(vector.cast(), value),
                (false, _) => self.s.write(entries, mask, value),
            }
        }
    }

    #[inline(always)]
    unsafe fn by_columns(self) {
        for left in (0..self.view.cols()).step_by(GROUP) {
            // The micro-panels above this one do not reach so far.
            let first = left.saturating_sub(self.overhang - 1).next_multiple_of(S::ENTRIES);
            for top in (first..self.view.rows()).step_by(S::ENTRIES) {
                let (band, (rows, cols)) = (self.band.from(top, 0), self.shape(top));
                let cols = left..cols.min(left + GROUP);
                let is_whole = rows == S::ENTRIES && band.from(0, left).covers(rows, cols.len());
                if is_whole && cols.len() == GROUP {
                    let (entries, vector) = (self.entry(top, left), self.vector(top, left));
                    let at = |j: usize| {
                        let along = j as isize * self.view.col_stride();
                        (entries.wrapping_offset(along), vector.wrapping_add(j * S::ENTRIES))
                    };
                    let mut values = [self.s.zero(); GROUP];
                    // SAFETY: the block is part of the view, and its vectors are in the packed form.
                    unsafe {
                        unrolled!(j < GROUP => { values[j] = self.get(at(j).0, Mask::All, at(j).1) });
                        unrolled!(j < GROUP => { self.put(at(j).0, Mask::All, at(j).1, values[j]) });
                    }
                    continue;
                }
                if rows == S::ENTRIES
                    && cols.len() == GROUP
                    && self.band == Band::LOWER
                    && top == left
                {
                    // Cholesky's squares on the diagonal, whose masks are then constants.
                    unrolled!(j < GROUP => {
                        let mask = S::mask(j.min(S::ENTRIES)..S::ENTRIES);
                        let (entries, vector) = (self.entry(top, left + j), self.vector(top, left + j));
                        // SAFETY: the lanes are rows of the view, and the vector is in the packed form.
                        unsafe { self.put(entries, mask, vector, self.get(entries, mask, vector)) };
                    });
                    continue;
                }
                for j in cols {
                    let mask = if is_whole { Mask::All } else { S::mask(band.rows(j, rows)) };
                    let (entries, vector) = (self.entry(top, j), self.vector(top, j));
                    // SAFETY: the lanes are rows of the view, and the vector is in the packed form.
                    unsafe { self.put(entries, mask, vector, self.get(entries, mask, vector)) };
                }
            }
        }
    }

    /// Only packs.
    #[inline(always)]
    unsafe fn by_reversed_columns(self) {
        for left in (0..self.view.cols()).step_by(GROUP) {
            let first = left.saturating_sub(self.overhang - 1).next_multiple_of(S::ENTRIES);
            for top in (first..self.view.rows()).step_by(S::ENTRIES) {
                let (band, (rows, cols)) = (self.band.from(top, 0), self.shape(top));
                let is_whole = rows == S::ENTRIES && band.from(0, left).covers(rows, GROUP);
                for j in left..cols.min(left + GROUP) {
                    let Range { start, end } =
                        if is_whole { 0..S::ENTRIES } else { band.rows(j, rows) };
                    let (last, mask) = (
                        self.entry(top + S::ENTRIES - 1, j),
                        S::mask(S::ENTRIES - end..S::ENTRIES - start),
                    );
                    // SAFETY: the lanes are rows of the view, and the vector is in the packed form.
                    unsafe {
                        self.put(
                            last,
                            mask,
                            self.vector(top, j),
                            self.s.reversed(self.s.read(last, mask)),
                        )
                    };
                }
            }
        }
    }

    /// Transposes squares of one vector a side.
    #[inline(always)]
    unsafe fn by_rows(self) {
        let side = S::ENTRIES;
        for top in (0..self.view.rows()).step_by(side) {
            let (rows, reach) = self.shape(top);
            for left in (0..reach).step_by(side) {
                let (band, cols) = (self.band.from(top, left), side.min(self.view.cols() - left));
                // SAFETY: the square is part of the view.
                unsafe {
                    if rows == side && cols == side && band.covers(side, side) {
                        self.square([top, left], [side, side], None);
                    } else {
                        self.square([top, left], [rows, cols], Some(band));
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn square(self, [top, left]: [usize; 2], [rows, cols]: [usize; 2], band: Option<Band>) {
        // Lanes follow memory, so along a reversed row the first lane is the last column.
        let step = self.view.col_stride();
        let first = if step == 1 { left } else { left + cols - 1 };
        let row = |k: usize| self.entry(top + k, first);
        let vector = |k| self.vector(top, first).wrapping_offset(step * (k * S::ENTRIES) as isize);
        let mask = inlined!(|k| {
            let Range { start, end } = band.map_or(0..cols, |band| band.transposed().rows(k, cols));
            S::mask(if step == 1 { start..end } else { cols - end..cols - start })
        });
        let (sources, targets) = if PACKS { (rows, cols) } else { (cols, rows) };
        let mut square = [self.s.zero(); MOST_LANES];
        for (k, x) in square.iter_mut().enumerate().take(sources) {
            // SAFETY: the lanes are columns of the view, and the vector is in the packed form.
            *x = unsafe { self.get(row(k), mask(k), vector(k)) };
        }
        for (k, &x) in transposed(self.s, square).iter().enumerate().take(targets) {
            // SAFETY: as above.
            unsafe { self.put(row(k), mask(k), vector(k), x) };
        }
    }

    unsafe fn by_entries(self) {
        for top in (0..self.view.rows()).step_by(S::ENTRIES) {
            let (rows, cols) = self.shape(top);
            for j in 0..cols {
                let (rows, vector) = (self.band.from(top, 0).rows(j, rows), self.vector(top, j));
                // SAFETY: the entries are the view's, and the vector is in the packed form.
                unsafe {
                    if PACKS {
                        vector.write_bytes(0, S::ENTRIES);
                        rows.for_each(|i| *vector.add(i) = *self.entry(top + i, j));
                    } else {
                        rows.for_each(|i| *self.entry(top + i, j) = *vector.add(i));
                    }
                }
            }
        }
    }
}

/// As [`Kernels::copy`](crate::Kernels::copy).
pub fn copy<S: SimdOf<T>, T: Scalar>(s: S, from: MatrixRef<'_, T>, mut to: MatrixMut<'_, T>) {
    match [from.row_stride(), from.col_stride(), to.view().row_stride(), to.view().col_stride()] {
        [1, _, 1, _] => copy_columns(s, from, to),
        [_, 1, _, 1] => copy_columns(s, from.transposed(), to.transposed()),
        [_, 1, 1, _] => transpose(s, from.transposed(), to),
        [1, _, _, 1] => transpose(s, from, to.transposed()),
        _ => to.copy_from(from),
    }
}

/// Short columns take less time than a call of the system's copy.
fn copy_columns<S: SimdOf<T>, T: Scalar>(s: S, from: MatrixRef<'_, T>, mut to: MatrixMut<'_, T>) {
    if !S::HAS_MASKS || from.rows() > 16 * S::ENTRIES {
        return to.copy_from(from);
    }
    assert_eq!((to.rows(), to.cols()), (from.rows(), from.cols()));
    let (n, from, to) = (from.cols(), Columns::of(from), Columns::of_mut(&mut to));
    run!(s, move || for j in 0..n {
        for_vectors!(top, mask in 0..from.rows => {
            // SAFETY: the entries lie within both matrices, whose shapes were checked.
            unsafe { s.write(to.at(top, j), mask, s.read(from.at(top, j), mask)) };
        });
    });
}

/// `to` ← `from`ᵀ, where the columns of both are contiguous.
fn transpose<S: SimdOf<T>, T: Scalar>(s: S, from: MatrixRef<'_, T>, mut to: MatrixMut<'_, T>) {
    let (m, n) = (from.rows(), from.cols());
    assert_eq!((to.rows(), to.cols()), (n, m));
    let (from, to) = (Columns::of(from), Columns::of_mut(&mut to));
    run!(s, move || {
        // Captured from outside, it would no longer be a constant.
        let side = S::ENTRIES;
        let square = inlined!(|top: usize, left: usize, rows: usize, cols: usize| {
            let (mut vectors, down, across) =
                ([s.zero(); MOST_LANES], S::mask(0..rows), S::mask(0..cols));
            let (mut source, mut target) = (from.at(top, left), to.at(left, top));
            for (k, x) in vectors.iter_mut().enumerate().take(side) {
                // SAFETY: the square lies within both matrices, whose shapes were checked.
                *x = unsafe { s.read(source, down) };
                source = source.wrapping_offset(if k + 1 < cols { from.stride } else { 0 });
            }
            for (k, &x) in transposed(s, vectors).iter().enumerate().take(side) {
                if k < rows {
                    // SAFETY: as above.
                    unsafe { s.write(target, across, x) };
                    target = target.wrapping_offset(to.stride);
                }
            }
        });
        // The inner loop is the longer one, so that it repays its preparation.
        let ([down, across], is_tall) = ([m / side, n / side], m >= n);
        for outer in 0..down.min(across) {
            let (mut top, mut left) = if is_tall { (0, outer * side) } else { (outer * side, 0) };
            for _ in 0..down.max(across) {
                square(top, left, side, side);
                (top, left) = if is_tall { (top + side, left) } else { (top, left + side) };
            }
        }
        let bottom = if m % side > 0 { across } else { 0 };
        for index in 0..bottom + if n % side > 0 { m.div_ceil(side) } else { 0 } {
            let (top, left) = if index < bottom { (down, index) } else { (index - bottom, across) };
            square(top * side, left * side, side.min(m - top * side), side.min(n - left * side));
        }
    });
}

/// A perfect shuffle of the vectors, once for each bit of their number, transposes them.
#[inline(always)]
fn transposed<S: SimdOf<T>, T: Scalar>(
    s: S,
    mut square: [S::Vector; MOST_LANES],
) -> [S::Vector; MOST_LANES] {
    unrolled!(_round < S::ENTRIES.ilog2() => {
        let before = square;
        unrolled!(k < S::ENTRIES / 2 => {
            let other = before[k + S::ENTRIES / 2];
            [square[2 * k], square[2 * k + 1]] = s.zip::<T>(before[k], other);
        });
    });
    square
}
