//! Some columns of LDLᵀ, with the pivoting of Bunch and Kaufman (1977).
//!
//! The trailing matrix is left as it came but for its swaps. A column of it is brought up to date
//! only when the search for a pivot wants it, by subtracting L·Wᴴ, where W = L·D. Each column of L is
//! written back as soon as it is known, so it lacks the later swaps, as LAPACK's does.

use std::ops::Range;

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Real, Scalar};
use tilework_kernels_cpu::{Kernels, LINE, column, with_matrix};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use super::pivots::Pivot;
use crate::Symmetry;

/// (1 + √17) / 8, for which two pivots of order 1 allow as much growth as one of order 2.
const ALPHA: f64 = 0.640_388_203_202_207_6;
/// Reading a column's entry along a row of the matrix takes as long as this many of L's.
const ROW_COST: usize = 24;
/// The bytes of L that are worth a second core.
const FORK_BYTES: usize = 768 << 10;

/// Whether a matrix lies backwards in memory. That is how LAPACK's upper triangle is a lower one.
pub(super) fn is_reversed<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    a.row_stride() < 0 && a.col_stride() < 0
}

/// The entries in a cache line.
const fn line<T>() -> usize {
    LINE / size_of::<T>()
}

pub(super) struct Panel<'a, T> {
    kernels: &'a dyn Kernels<T>,
    symmetry: Symmetry,
    /// The trailing matrix.
    pub a: MatrixMut<'a, T>,
    /// A column for each that is factored, with the rows of `a` and all the swaps so far.
    l: MatrixMut<'a, T>,
    w: MatrixMut<'a, T>,
    first: usize,
    /// For each column that is factored: the row that it was swapped with, and the entry of D below it.
    pub swaps: Vec<usize>,
    pub below: Vec<T>,
    /// A row of W, as a product wants it.
    weights: Vec<T>,
}

/// Factors `columns` of a trailing matrix, and one more if a pivot of order 2 ends there. Then lends
/// `finish` the result.
pub(super) fn with_panel<T: Scalar, R>(
    kernels: &dyn Kernels<T>,
    symmetry: Symmetry,
    mut a: MatrixMut<'_, T>,
    columns: Range<usize>,
    finish: impl FnOnce(&mut Panel<'_, T>) -> R,
) -> R {
    // Columns start on cache lines, an odd number apart, which spreads them over the cache's sets.
    let (line, most) = (line::<T>(), columns.len() + 1);
    let stride = (a.rows().div_ceil(line) | 1) * line;
    with_matrix(stride, most, |l| {
        with_matrix(stride, most, |w| {
            let [mut l, mut w] = [l, w].map(|it| it.block(0..a.rows(), 0..most));
            let mut panel = Panel {
                kernels,
                symmetry,
                a: a.view_mut(),
                l: l.view_mut(),
                w: w.view_mut(),
                first: columns.start,
                swaps: Vec::with_capacity(most),
                below: Vec::with_capacity(most),
                weights: Vec::with_capacity(most),
            };
            while panel.end() < columns.end {
                panel.eliminate();
            }
            checkpoint();
            finish(&mut panel)
        })
    })
}

/// The |re| + |im| by which LAPACK compares entries.
#[inline]
fn size<T: Scalar>(x: T) -> f64 {
    x.re().abs().widen() + x.im().abs().widen()
}

impl<T: Scalar> Panel<'_, T> {
    /// The first column that is not factored.
    pub fn end(&self) -> usize {
        self.first + self.swaps.len()
    }

    /// Only its rows from [`Panel::end`] on mean anything.
    pub fn l(&self) -> MatrixRef<'_, T> {
        self.l.view().block(0..self.a.rows(), 0..self.swaps.len())
    }

    /// Likewise.
    pub fn w(&self) -> MatrixRef<'_, T> {
        self.w.view().block(0..self.a.rows(), 0..self.swaps.len())
    }

    /// The trailing matrix that is left, and the L and the W of its update.
    pub fn rest(&mut self) -> (MatrixMut<'_, T>, [MatrixRef<'_, T>; 2]) {
        let (rest, count) = (self.end()..self.a.rows(), self.swaps.len());
        let operands = [&self.l, &self.w].map(|it| it.view().block(rest.clone(), 0..count));
        (self.a.view_mut().block(rest.clone(), rest), operands)
    }

    /// Takes the next pivot.
    fn eliminate(&mut self) {
        let (k, j) = (self.end(), self.swaps.len());
        let (diagonal, (row, largest)) = self.fetch(k, j);
        if diagonal >= ALPHA * largest || diagonal.is_nan() || row == k {
            return self.single(k);
        }
        let (other_diagonal, (_, other_largest)) = self.fetch(row, j + 1);
        if diagonal >= ALPHA * largest * (largest / other_largest) && diagonal > 0.0 {
            self.single(k);
        } else if other_diagonal >= ALPHA * other_largest {
            let (mut own, other) = self.w.view_mut().split_cols(j + 1);
            column(&mut own, j)[k..]
                .copy_from_slice(&other.view().column(0).expect("a workspace")[k..]);
            self.exchange(k, row, j + 1);
            self.single(row);
        } else {
            self.exchange(k + 1, row, j + 2);
            self.pair(row);
        }
    }

    /// Sets column `into` of W to column `source` of what remains to be factored. Gives the size of its
    /// diagonal entry, and the row and the size of the largest other one.
    fn fetch(&mut self, source: usize, into: usize) -> (f64, (usize, f64)) {
        let (k, j, m) = (self.end(), self.swaps.len(), self.a.rows());
        self.weights.clear();
        self.weights.extend((0..j).map(|p| -self.symmetry.image(self.w[(source, p)])));
        let Self { kernels, symmetry, .. } = *self;
        let (a, l) = (self.a.view(), self.l.view().block(0..m, 0..j));
        let entries = column(&mut self.w, into);
        Fetch { kernels, symmetry, a, l, weights: &self.weights, source, top: k }.rows(0, entries);

        let diagonal = symmetry.on_diagonal(std::mem::replace(&mut entries[source], T::zero()));
        let row = k + kernels.largest(&entries[k..]);
        let largest = size(entries[row]);
        entries[source] = diagonal;
        (size(diagonal), (row, largest))
    }

    /// Swaps rows and columns `near` and `far`, and those rows of the first `count` columns of W. Of
    /// the trailing matrix only `far` is written, since `near` is about to be replaced.
    fn exchange(&mut self, near: usize, far: usize, count: usize) {
        if near == far {
            return;
        }
        let (m, symmetry) = (self.a.rows(), self.symmetry);
        let (left, mut right) = self.a.view_mut().split_cols(near + 1);
        let (from, at) = (left.view().block(0..m, near..near + 1), far - near - 1);
        (0..at).for_each(|i| right[(far, i)] = symmetry.image(from[(near + 1 + i, 0)]));
        right[(far, at)] = from[(near, 0)];
        copy(from.block(far + 1..m, 0..1), right.block(far + 1..m, at..at + 1));
        (0..self.swaps.len()).for_each(|p| column(&mut self.l, p).swap(near, far));
        (0..count).for_each(|p| column(&mut self.w, p).swap(near, far));
    }

    /// Finishes a pivot of order 1, which has come from row `source`. A zero leaves its column as it is.
    fn single(&mut self, source: usize) {
        let (k, j) = (self.end(), self.swaps.len());
        let (pivot, w) = (self.w[(k, j)], &column(&mut self.w, j)[k + 1..]);
        let l = &mut column(&mut self.l, j)[k + 1..];
        l.copy_from_slice(w);
        let least = T::Real::min_positive_value().widen();
        if (least..=least.recip()).contains(&size(pivot)) {
            self.kernels.scale(T::one().divided(pivot), l);
        } else if !pivot.is_zero() {
            l.iter_mut().for_each(|x| *x = x.divided(pivot));
        }
        self.write_back(k + 1, pivot, (source, T::zero()));
    }

    /// Finishes a pivot of order 2, whose second row has come from `source`.
    fn pair(&mut self, source: usize) {
        let (k, j, m) = (self.end(), self.swaps.len(), self.a.rows());
        let [first, below, second] = [(k, j), (k + 1, j), (k + 1, j + 1)].map(|at| self.w[at]);
        let pivot = Pivot::Pair([[first, self.symmetry.image(below)], [below, second]]);
        let w = self.w.view().block(k + 2..m, j..j + 2);
        pivot.divide_rows(self.kernels, w, self.l.view_mut().block(k + 2..m, j..j + 2));
        self.write_back(k + 2, first, (k, below));
        self.a[(k + 1, k)] = T::zero();
        self.write_back(k + 2, second, (source, T::zero()));
    }

    /// Ends the next column, of which L starts at row `top`.
    fn write_back(&mut self, top: usize, diagonal: T, (source, below): (usize, T)) {
        let (k, j, m) = (self.end(), self.swaps.len(), self.a.rows());
        self.a[(k, k)] = diagonal;
        column(&mut self.l, j)[k - k % line::<T>()..top].fill(T::zero());
        copy(self.l.view().block(top..m, j..j + 1), self.a.view_mut().block(top..m, k..k + 1));
        self.swaps.push(source);
        self.below.push(below);
    }
}

/// Copies one column, at the speed of memory also if either lies backwards.
#[inline]
fn copy<T: Scalar>(from: MatrixRef<'_, T>, to: MatrixMut<'_, T>) {
    let (from, mut to) = if to.view().row_stride() == -1 {
        (from.rows_reversed(), to.rows_reversed())
    } else {
        (from, to)
    };
    match from.rows_reversed().column(0).zip(to.column_mut(0)) {
        Some((from, to)) => to.iter_mut().zip(from.iter().rev()).for_each(|(to, &x)| *to = x),
        None => to.copy_from(from),
    }
}

/// Column `source` of A − L·Wᴴ, from row `top` on.
struct Fetch<'a, T> {
    kernels: &'a dyn Kernels<T>,
    symmetry: Symmetry,
    a: MatrixRef<'a, T>,
    l: MatrixRef<'a, T>,
    weights: &'a [T],
    source: usize,
    top: usize,
}

impl<T: Scalar> Fetch<'_, T> {
    /// Sets `entries`, which are its rows from `first` on. The rows are split at the same places for
    /// every column of a panel, so that each core keeps its part of L in cache.
    fn rows(&self, first: usize, entries: &mut [T]) {
        let &Self { kernels, symmetry, a, l, weights, source, top } = self;
        if entries.len() * (weights.len() + ROW_COST) * size_of::<T>() > FORK_BYTES
            && entries.len() > 128
        {
            let cut = (entries.len() / 2).next_multiple_of(64);
            let (upper, lower) = entries.split_at_mut(cut);
            join(|| self.rows(first, upper), || self.rows(first + cut, lower));
            return;
        }
        let end = first + entries.len();
        let (start, bend) = (top.clamp(first, end), source.clamp(first, end));
        // The product starts on a cache line, a few rows early.
        let early = start - (start - first) % line::<T>();
        let entries = &mut entries[early - first..];
        let (unused, wanted) = entries.split_at_mut(start - early);
        unused.fill(T::zero());
        // Above the diagonal, the column is stored as a row.
        let (above, rest) = wanted.split_at_mut(bend - start);
        above.iter_mut().zip(start..).for_each(|(x, i)| *x = symmetry.image(a[(source, i)]));
        copy(a.block(bend..end, source..source + 1), MatrixMut::from_column(rest));
        if !weights.is_empty() && start < end {
            kernels.add_columns(l.block(early..end, 0..weights.len()), weights, entries);
        }
    }
}
