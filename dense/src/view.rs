//! Borrowed matrices: a pointer, a shape and strides.
//!
//! Views of different tiles interleave in memory, so a view never forms a reference to anything
//! but one entry or one contiguous column. Every entry of a view is valid for its lifetime, and
//! those of a [`MatrixMut`] are distinct and reachable through it alone.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use crate::{Layout, LayoutError};

/// A matrix borrowed for reading, with any strides.
#[derive(Clone, Copy)]
pub struct MatrixRef<'a, T> {
    origin: *const T,
    layout: Layout,
    borrow: PhantomData<&'a T>,
}

/// A matrix borrowed for writing, with any strides.
///
/// ```
/// # use tilework_dense::{Layout, MatrixMut};
/// let mut data = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
/// let mut a = MatrixMut::new(&mut data, Layout::row_major(2, 3))?;
/// a[(1, 0)] = 0.0;
/// assert_eq!(data[3], 0.0);
/// # Ok::<(), tilework_dense::LayoutError>(())
/// ```
pub struct MatrixMut<'a, T> {
    entries: MatrixRef<'a, T>,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: a `MatrixRef` is a set of `&T`, and the marker of `MatrixMut` adds the rules of `&mut T`.
unsafe impl<T: Sync> Send for MatrixRef<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for MatrixRef<'_, T> {}

impl<'a, T: Copy> MatrixRef<'a, T> {
    /// Views `data` as a matrix.
    pub fn new(data: &'a [T], layout: Layout) -> Result<Self, LayoutError> {
        let origin = data.as_ptr().wrapping_add(layout.origin(data.len())?);
        Ok(Self { origin, layout, borrow: PhantomData })
    }

    /// Views `data` as a single column.
    #[inline]
    pub fn from_column(data: &'a [T]) -> Self {
        let layout = Layout::column_major(data.len(), 1);
        Self { origin: data.as_ptr(), layout, borrow: PhantomData }
    }

    /// Views the entries that `layout` gives, counted from `origin`, the address of entry `(0, 0)`.
    ///
    /// # Safety
    /// The entries lie in one allocation, and for `'a` are valid and written by no one.
    #[inline]
    pub unsafe fn from_raw_parts(origin: *const T, layout: Layout) -> Self {
        Self { origin, layout, borrow: PhantomData }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.layout.rows
    }

    /// The number of columns.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.layout.cols
    }

    /// The distance, in elements, from an entry to the one below it.
    #[inline(always)]
    pub fn row_stride(&self) -> isize {
        self.layout.row_stride
    }

    /// The distance, in elements, from an entry to the one on its right.
    #[inline(always)]
    pub fn col_stride(&self) -> isize {
        self.layout.col_stride
    }

    /// The address of entry `(0, 0)`.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.origin
    }

    /// The same entries with rows and columns exchanged.
    #[inline(always)]
    #[must_use]
    pub fn transposed(self) -> Self {
        Self { layout: self.layout.transposed(), ..self }
    }

    /// The same entries with the last row first.
    #[inline]
    #[must_use]
    pub fn rows_reversed(self) -> Self {
        let origin = self.address(self.rows().saturating_sub(1), 0);
        let row_stride = self.layout.row_stride.wrapping_neg();
        Self { origin, layout: Layout { row_stride, ..self.layout }, ..self }
    }

    /// The same entries with the last column first.
    #[inline]
    #[must_use]
    pub fn cols_reversed(self) -> Self {
        self.transposed().rows_reversed().transposed()
    }

    /// A rectangular part.
    ///
    /// # Panics
    /// Like slicing, if a range leaves the matrix.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let inside = |range: &Range<usize>, len| range.start <= range.end && range.end <= len;
        if !(inside(&rows, self.rows()) && inside(&cols, self.cols())) {
            outside(&(rows, cols), self.layout);
        }
        let layout = Layout { rows: rows.len(), cols: cols.len(), ..self.layout };
        Self { origin: self.address(rows.start, cols.start), layout, ..self }
    }

    /// Column `j` as a slice, if its entries are adjacent in memory.
    ///
    /// # Panics
    /// If there is no such column.
    #[inline]
    #[track_caller]
    pub fn column(self, j: usize) -> Option<&'a [T]> {
        // SAFETY: the entries are adjacent, and valid for `'a`.
        self.adjacent(j).map(|first| unsafe { std::slice::from_raw_parts(first, self.rows()) })
    }

    #[inline(always)]
    fn address(&self, i: usize, j: usize) -> *const T {
        self.origin.wrapping_offset(self.layout.offset(i, j))
    }

    #[inline(always)]
    #[track_caller]
    fn entry(&self, i: usize, j: usize) -> *const T {
        if i >= self.rows() || j >= self.cols() {
            outside(&(i, j), self.layout);
        }
        self.address(i, j)
    }

    #[inline]
    #[track_caller]
    fn adjacent(&self, j: usize) -> Option<*const T> {
        match self.block(0..self.rows(), j..j + 1) {
            column if column.rows() == 0 => Some(std::ptr::dangling()),
            column => (column.rows() == 1 || column.row_stride() == 1).then_some(column.origin),
        }
    }
}

impl<'a, T: Copy> MatrixMut<'a, T> {
    /// Views `data` as a matrix.
    pub fn new(data: &'a mut [T], layout: Layout) -> Result<Self, LayoutError> {
        layout.check_distinct()?;
        let origin = data.as_mut_ptr().wrapping_add(layout.origin(data.len())?);
        Ok(Self::exclusive(MatrixRef { origin, layout, borrow: PhantomData }))
    }

    /// Views `data` as a single column.
    #[inline]
    pub fn from_column(data: &'a mut [T]) -> Self {
        let layout = Layout::column_major(data.len(), 1);
        Self::exclusive(MatrixRef { origin: data.as_mut_ptr(), layout, borrow: PhantomData })
    }

    /// Views the entries that `layout` gives, counted from `origin`, the address of entry `(0, 0)`.
    ///
    /// # Safety
    /// The entries are distinct, lie in one allocation, and for `'a` are valid and used by no one
    /// else.
    #[inline]
    pub unsafe fn from_raw_parts(origin: *mut T, layout: Layout) -> Self {
        Self::exclusive(MatrixRef { origin, layout, borrow: PhantomData })
    }

    /// Callers in this file pass entries that they own exclusively.
    #[inline(always)]
    fn exclusive(entries: MatrixRef<'a, T>) -> Self {
        Self { entries, borrow: PhantomData }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.entries.rows()
    }

    /// The number of columns.
    #[inline(always)]
    pub fn cols(&self) -> usize {
        self.entries.cols()
    }

    /// The address of entry `(0, 0)`.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.entries.origin.cast_mut()
    }

    /// Lends the entries for reading.
    #[inline(always)]
    pub fn view(&self) -> MatrixRef<'_, T> {
        self.entries
    }

    /// Lends the entries for writing.
    #[inline(always)]
    pub fn view_mut(&mut self) -> MatrixMut<'_, T> {
        MatrixMut::exclusive(self.entries)
    }

    /// Gives up the right to write.
    #[inline(always)]
    pub fn into_view(self) -> MatrixRef<'a, T> {
        self.entries
    }

    /// The same entries with rows and columns exchanged.
    #[inline(always)]
    #[must_use]
    pub fn transposed(self) -> Self {
        Self::exclusive(self.entries.transposed())
    }

    /// The same entries with the last row first.
    #[inline]
    #[must_use]
    pub fn rows_reversed(self) -> Self {
        Self::exclusive(self.entries.rows_reversed())
    }

    /// The same entries with the last column first.
    #[inline]
    #[must_use]
    pub fn cols_reversed(self) -> Self {
        Self::exclusive(self.entries.cols_reversed())
    }

    /// A rectangular part.
    ///
    /// # Panics
    /// Like slicing, if a range leaves the matrix.
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self::exclusive(self.entries.block(rows, cols))
    }

    /// The first `rows` rows, and the others.
    ///
    /// # Panics
    /// If there are fewer rows.
    #[inline(always)]
    #[track_caller]
    pub fn split_rows(self, rows: usize) -> (Self, Self) {
        let part = |range| Self::exclusive(self.entries.block(range, 0..self.cols()));
        (part(0..rows), part(rows..self.rows()))
    }

    /// The first `cols` columns, and the others.
    ///
    /// # Panics
    /// If there are fewer columns.
    #[inline(always)]
    #[track_caller]
    pub fn split_cols(self, cols: usize) -> (Self, Self) {
        let (left, right) = self.transposed().split_rows(cols);
        (left.transposed(), right.transposed())
    }

    /// Column `j` as a slice, if its entries are adjacent in memory.
    ///
    /// # Panics
    /// If there is no such column.
    #[inline]
    #[track_caller]
    pub fn column_mut(&mut self, j: usize) -> Option<&mut [T]> {
        let first = self.entries.adjacent(j)?;
        // SAFETY: the entries are adjacent, and `self` is borrowed for as long as the slice.
        Some(unsafe { std::slice::from_raw_parts_mut(first.cast_mut(), self.rows()) })
    }

    /// Sets entry `(i, j)` to `value(i, j, entry)`, in the order that suits the strides.
    #[inline]
    pub fn update(&mut self, mut value: impl FnMut(usize, usize, T) -> T) {
        let (rows, cols) = (self.rows(), self.cols());
        if rows == 0 || cols == 0 {
            return;
        }
        let Layout { row_stride, col_stride, .. } = self.entries.layout;
        let is_by_rows = row_stride.unsigned_abs() > col_stride.unsigned_abs();
        let mut lines = if is_by_rows { self.view_mut().transposed() } else { self.view_mut() };
        for line in 0..lines.cols() {
            match lines.column_mut(line) {
                Some(entries) if !is_by_rows => {
                    entries.iter_mut().enumerate().for_each(|(i, x)| *x = value(i, line, *x));
                }
                _ => {
                    for at in 0..lines.rows() {
                        let (i, j) = if is_by_rows { (line, at) } else { (at, line) };
                        lines[(at, line)] = value(i, j, lines[(at, line)]);
                    }
                }
            }
        }
    }

    /// Sets every entry.
    #[inline]
    pub fn fill(&mut self, value: T) {
        self.update(|_, _, _| value);
    }

    /// Copies a matrix of the same shape.
    ///
    /// # Panics
    /// If the shapes differ.
    #[track_caller]
    pub fn copy_from(&mut self, source: MatrixRef<'_, T>) {
        assert_eq!((self.rows(), self.cols()), (source.rows(), source.cols()), "shapes differ");
        if self.entries.row_stride() != 1 || source.row_stride() != 1 {
            return self.update(|i, j, _| source[(i, j)]);
        }
        for j in 0..self.cols() {
            if let (Some(to), Some(from)) = (self.column_mut(j), source.column(j)) {
                to.copy_from_slice(from);
            }
        }
    }
}

#[cold]
#[track_caller]
fn outside(place: &dyn fmt::Debug, layout: Layout) -> ! {
    panic!("{place:?} is outside a {} × {} matrix", layout.rows, layout.cols)
}

impl<T: Copy> Index<(usize, usize)> for MatrixRef<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, (i, j): (usize, usize)) -> &T {
        // SAFETY: `entry` checks the bounds.
        unsafe { &*self.entry(i, j) }
    }
}

impl<T: Copy> Index<(usize, usize)> for MatrixMut<'_, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, at: (usize, usize)) -> &T {
        &self.entries[at]
    }
}

impl<T: Copy> IndexMut<(usize, usize)> for MatrixMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut T {
        // SAFETY: `entry` checks the bounds, and `self` is borrowed for as long as the entry.
        unsafe { &mut *self.entries.entry(i, j).cast_mut() }
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for MatrixRef<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let row = |i| (0..self.cols()).map(|j| self[(i, j)]).collect::<Vec<_>>();
        f.debug_list().entries((0..self.rows()).map(row)).finish()
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for MatrixMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries.fmt(f)
    }
}
