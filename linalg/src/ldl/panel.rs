//! Some columns of LDLᵀ, with the pivoting of Bunch and Kaufman (1977).
//!
//! The trailing matrix is left as it came but for its swaps. A column of it is brought up to date
//! only when the search for a pivot wants it, by subtracting W·Lᴴ, where W = L·D. Each column of L
//! replaces that of A as soon as it is known. It takes the panel's later swaps, which the update
//! needs, and loses them again at the end, as LAPACK's does.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Scalar, Triangle};
use tilework_kernels_cpu::bunch_kaufman::{ALPHA, Storage, size};
use tilework_kernels_cpu::{Kernels, LINE, Operand, column};
use tilework_kernels_cpu::{with_columns, with_matrix};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use super::direction::{Direction, subtract};
use super::pivots::Pivot;
use crate::{Short, Symmetry};

/// Reading a column's entry along a row of the matrix takes as long as this many of W's.
const ROW_COST: usize = 24;
/// The kernel for small matrices may take so many of the last rows.
const SMALL: usize = 64;
/// The bytes of W that are worth a second core.
const FORK_BYTES: usize = 512 << 10;

/// The columns of a panel. A narrow one makes the update wait for memory, and a wide one its own
/// products with vectors long.
pub(super) fn best_width(order: usize) -> usize {
    (3 * order.isqrt() / 20).clamp(2, 12) * 8
}

/// A trailing matrix, and what has been factored of it from column `start` on.
pub(super) struct Elimination<'a, T> {
    kernels: &'a dyn Kernels<T>,
    symmetry: Symmetry,
    a: MatrixMut<'a, T>,
    start: usize,
    /// For each column that is factored: the row that it was swapped with, and the entry of D below it.
    pub swaps: Vec<usize>,
    pub below: Vec<T>,
}

impl<'a, T: Scalar> Elimination<'a, T> {
    pub fn new(
        kernels: &'a dyn Kernels<T>,
        symmetry: Symmetry,
        a: MatrixMut<'a, T>,
        start: usize,
    ) -> Self {
        Self { kernels, symmetry, a, start, swaps: Vec::new(), below: Vec::new() }
    }

    /// Factors all that is left.
    pub fn finish(&mut self) {
        let (n, kernels, symmetry) = (self.a.rows(), self.kernels, self.symmetry);
        let direction = Direction::of(self.a.view());
        while self.end() < n {
            if n - self.end() <= SMALL && self.finish_small().is_some() {
                return;
            }
            let end = (self.end() + best_width(n - self.end())) / 8 * 8;
            self.panel(end.min(n), |operands, rest| {
                let operands = operands.map(|it| Operand::new(direction.rows(it)));
                subtract(kernels, symmetry, operands, rest, Some(Triangle::Lower));
            });
        }
    }

    fn finish_small(&mut self) -> Option<()> {
        let (first, n, how) =
            (self.end(), self.a.rows(), (self.symmetry.op(), Storage::Interleaved));
        let (mut swaps, mut below) =
            (Short::from_elem(0, n - first), Short::from_elem(T::zero(), n - first));
        self.kernels.small()?.ldl(
            self.a.view_mut().block(first..n, first..n),
            how,
            &mut swaps,
            &mut below,
        )?;
        self.swaps.extend(swaps.iter().map(|row| first + row));
        self.below.extend_from_slice(&below);
        Some(())
    }

    /// Factors the columns before `end`, and one more if a pivot of order 2 ends there. Then lends
    /// `update` their W and L, and the matrix that is left.
    pub fn panel(
        &mut self,
        end: usize,
        update: impl FnOnce([MatrixRef<'_, T>; 2], MatrixMut<'_, T>),
    ) {
        let (first, n, direction) = (self.end(), self.a.rows(), Direction::of(self.a.view()));
        // Columns start on cache lines, an odd number apart, which spreads them over the cache's sets.
        let (line, most) = (LINE / size_of::<T>(), end - first + 1);
        self.swaps.reserve(most);
        self.below.reserve(most);
        with_matrix((n.div_ceil(line) | 1) * line, most + 1, |scratch| {
            let (w, mut weights) = scratch.split_cols(most);
            let mut w = direction.rows_mut(w.block(0..n, 0..most));
            let mut panel = Panel {
                kernels: self.kernels,
                symmetry: self.symmetry,
                direction,
                a: self.a.view_mut(),
                w: w.view_mut(),
                done: first..first,
                weights: column(&mut weights, 0),
                swaps: &mut self.swaps,
                below: &mut self.below,
            };
            while panel.done.end < end {
                panel.eliminate();
            }
            checkpoint();
            let end = self.end();
            let (left, rest) = self.a.view_mut().split_rows(end).1.split_cols(end);
            let l = left.view().block(0..n - end, first..end);
            update([w.view().block(end..n, 0..end - first), l], rest);
        });
        for k in (first + 1..self.end()).rev() {
            let ends_a_pair = !self.below[k - 1 - self.start].is_zero();
            let earlier = self.a.view_mut().block(0..n, first..k - usize::from(ends_a_pair));
            swap_rows(earlier, k, self.swaps[k - self.start]);
        }
    }

    /// The first column that is not factored.
    fn end(&self) -> usize {
        self.start + self.swaps.len()
    }
}

struct Panel<'a, T> {
    kernels: &'a dyn Kernels<T>,
    symmetry: Symmetry,
    direction: Direction,
    a: MatrixMut<'a, T>,
    /// A column for each that is factored, with the rows of `a`. It lies the same way.
    w: MatrixMut<'a, T>,
    /// The columns that are factored.
    done: Range<usize>,
    /// Room for a row of L, as a product wants it.
    weights: &'a mut [T],
    swaps: &'a mut Vec<usize>,
    below: &'a mut Vec<T>,
}

#[inline]
fn swap_rows<T: Scalar>(mut a: MatrixMut<'_, T>, i: usize, other: usize) {
    if i != other {
        (0..a.cols()).for_each(|j| (a[(i, j)], a[(other, j)]) = (a[(other, j)], a[(i, j)]));
    }
}

impl<T: Scalar> Panel<'_, T> {
    /// Takes the next pivot.
    fn eliminate(&mut self) {
        let (k, j, n) = (self.done.end, self.done.len(), self.a.rows());
        let (diagonal, (row, largest)) = self.fetch(k, j);
        if diagonal >= ALPHA * largest || diagonal.is_nan() || row == k {
            return self.single(k);
        }
        let (other_diagonal, (_, other_largest)) = self.fetch(row, j + 1);
        if diagonal >= ALPHA * largest * (largest / other_largest) && diagonal > 0.0 {
            self.single(k);
        } else if other_diagonal >= ALPHA * other_largest {
            let w = self.direction.rows_mut(self.w.view_mut().block(k..n, j..j + 2));
            let (mut own, other) = w.split_cols(1);
            own.copy_from(other.view());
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
        let Self { kernels, symmetry, direction, .. } = *self;
        let (top, j, n, a) = (self.done.end, self.done.len(), self.a.rows(), self.a.view());
        let (weights, l) = (&mut self.weights[..j], a.block(source..source + 1, self.done.clone()));
        weights.iter_mut().enumerate().for_each(|(p, x)| *x = -symmetry.image(l[(0, p)]));
        let (w, entries) = self.w.view_mut().split_cols(into);
        let (w, mut entries) = (w.view().block(0..n, 0..j), entries.block(0..n, 0..1));
        Fetch { kernels, symmetry, direction, a, w, weights, source, top }
            .rows(0, entries.view_mut());

        let diagonal = std::mem::replace(&mut entries[(source, 0)], T::zero());
        let rest = direction.rows(entries.view().block(top..n, 0..1));
        let found = kernels.largest(rest.column(0).expect("a workspace"));
        let row = if direction == Direction::Forwards { top + found } else { n - 1 - found };
        let largest = size(entries[(row, 0)]);
        entries[(source, 0)] = symmetry.on_diagonal(diagonal);
        (size(entries[(source, 0)]), (row, largest))
    }

    /// Swaps rows and columns `near` and `far`, and those rows of L and of the first `count` columns of
    /// W. Of the trailing matrix only `far` is written, since `near` is about to be replaced.
    fn exchange(&mut self, near: usize, far: usize, count: usize) {
        if near == far {
            return;
        }
        let Self { symmetry, direction, .. } = *self;
        let (n, between) = (self.a.rows(), far - near - 1);
        let (mut left, right) = self.a.view_mut().split_cols(near + 1);
        let (row, column) = right.block(far..n, 0..between + 1).split_cols(between);
        let (mut row, from) =
            (row.block(0..1, 0..between), left.view().block(0..n, near..near + 1));
        let above = from.block(near + 1..far, 0..1);
        (0..between).for_each(|i| row[(0, i)] = symmetry.image(above[(i, 0)]));
        let (mut diagonal, below) = column.split_rows(1);
        diagonal[(0, 0)] = from[(near, 0)];
        direction.rows_mut(below).copy_from(direction.rows(from.block(far + 1..n, 0..1)));
        swap_rows(left.view_mut().block(0..n, self.done.clone()), near, far);
        swap_rows(self.w.view_mut().block(0..n, 0..count), near, far);
    }

    /// Finishes a pivot of order 1, which has come from row `source`.
    fn single(&mut self, source: usize) {
        let k = self.done.end;
        self.a[(k, k)] = self.w[(k, self.done.len())];
        self.finish(Pivot::Single(self.a[(k, k)]), &[(source, T::zero())]);
    }

    /// Finishes a pivot of order 2, whose second row has come from `source`.
    fn pair(&mut self, source: usize) {
        let (k, j) = (self.done.end, self.done.len());
        let [first, below, second] = [(k, j), (k + 1, j), (k + 1, j + 1)].map(|at| self.w[at]);
        (self.a[(k, k)], self.a[(k + 1, k)], self.a[(k + 1, k + 1)]) = (first, T::zero(), second);
        let pivot = Pivot::Pair([[first, self.symmetry.image(below)], [below, second]]);
        self.finish(pivot, &[(k, below), (source, T::zero())]);
    }

    /// Writes a pivot's columns of L, and notes the swap and the entry below the diagonal of each.
    fn finish(&mut self, pivot: Pivot<T>, columns: &[(usize, T)]) {
        let (k, j, n) = (self.done.end, self.done.len(), self.a.rows());
        self.done.end += columns.len();
        let w = self.w.view().block(self.done.end..n, j..self.done.len());
        let l = self.a.view_mut().block(self.done.end..n, k..self.done.end);
        let (w, l) = (self.direction.rows(w), self.direction.rows_mut(l));
        with_columns(l, |l| pivot.divide_rows(self.kernels, w, l));
        for &(source, below) in columns {
            self.swaps.push(source);
            self.below.push(below);
        }
    }
}

/// Column `source` of A − W·Lᴴ, from row `top` on.
struct Fetch<'a, T> {
    kernels: &'a dyn Kernels<T>,
    symmetry: Symmetry,
    direction: Direction,
    a: MatrixRef<'a, T>,
    w: MatrixRef<'a, T>,
    weights: &'a [T],
    source: usize,
    top: usize,
}

impl<T: Scalar> Fetch<'_, T> {
    /// Sets `entries`, which are its rows from `first` on. The rows are split at the same places for
    /// every column of a panel, so that each core keeps its part of W in cache.
    fn rows(&self, first: usize, mut entries: MatrixMut<'_, T>) {
        let &Self { kernels, symmetry, direction, a, w, weights, source, top } = self;
        let (len, is_forwards) = (entries.rows(), direction == Direction::Forwards);
        if len > 128 && len * (weights.len() + ROW_COST) * size_of::<T>() > FORK_BYTES {
            let half = (len / 2).next_multiple_of(64);
            let cut = if is_forwards { half } else { len - half };
            let (upper, lower) = entries.split_rows(cut);
            join(|| self.rows(first, upper), || self.rows(first + cut, lower));
            return;
        }
        let end = first + len;
        let (start, bend) = (top.clamp(first, end), source.clamp(first, end));
        // Above the diagonal, the column is stored as a row.
        let (row, rest) =
            (a.block(source..source + 1, start..bend), a.block(bend..end, source..source + 1));
        let (mut above, below) =
            entries.view_mut().split_rows(start - first).1.split_rows(row.cols());
        (0..row.cols()).for_each(|i| above[(i, 0)] = symmetry.image(row[(0, i)]));
        direction.rows_mut(below).copy_from(direction.rows(rest));
        if !weights.is_empty() && start < end {
            // The product starts on a cache line, a few rows early.
            let early = if is_forwards { (start - first) % (LINE / size_of::<T>()) } else { 0 };
            let mut entries = direction.rows_mut(entries.split_rows(start - early - first).1);
            let w = direction.rows(w.block(start - early..end, 0..weights.len()));
            column(&mut entries, 0)[..early].fill(T::zero());
            kernels.add_columns(w, weights, column(&mut entries, 0));
        }
    }
}
