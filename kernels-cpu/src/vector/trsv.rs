//! A triangular solve for one vector, which reads the matrix once, where it lies.
//!
//! It goes along the diagonal in small squares, which are solved in scalars. If the columns of the
//! matrix are contiguous, a square's solution is then subtracted from all that is still unknown. If
//! its rows are, all that is known is subtracted first.

use std::ops::Range;

use tilework_dense::{Diagonal, MatrixRef, Scalar, Triangle, Triangular};

use super::columns::Columns;
use super::dots::DotProducts;
use super::scalar::{ORDER, minus_product};
use super::simd::{Factor, Mask, SimdOf};
use crate::kernels::{Conjugation, reciprocal};
use crate::strides::has_contiguous_columns;

/// x ← L⁻¹·x. The rows or the columns of L are contiguous.
#[inline]
pub fn trsv<S: SimdOf<T>, T: Scalar>(s: S, l: Triangular<MatrixRef<'_, T>>, x: &mut [T]) {
    assert!(l.square.rows() == x.len() && l.square.cols() == x.len());
    let (by_columns, diagonal, x) = (has_contiguous_columns(l.square), l.diagonal, x.as_mut_ptr());
    let lines = Columns::of(if by_columns { l.square } else { l.square.transposed() });
    // SAFETY: the shapes were checked.
    unsafe {
        match (by_columns, l.triangle == Triangle::Lower) {
            (true, true) => Sweep::<S, T, true, true> { s, lines, diagonal, x }.run(),
            (true, false) => Sweep::<S, T, true, false> { s, lines, diagonal, x }.run(),
            (false, true) => Sweep::<S, T, false, true> { s, lines, diagonal, x }.run(),
            (false, false) => Sweep::<S, T, false, false> { s, lines, diagonal, x }.run(),
        }
    }
}

/// A *step* is the number of an unknown in the order in which they are found.
#[derive(Clone, Copy)]
struct Sweep<S, T, const BY_COLUMNS: bool, const IS_LOWER: bool> {
    s: S,
    lines: Columns<T>,
    diagonal: Diagonal,
    x: *mut T,
}

impl<S: SimdOf<T>, T: Scalar, const BY_COLUMNS: bool, const IS_LOWER: bool>
    Sweep<S, T, BY_COLUMNS, IS_LOWER>
{
    /// # Safety
    /// Here and below: the matrix is square, x is as long, and the steps are among its own.
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the caller's promise.
        run!(self.s, move || unsafe {
            // The square that is not whole is the one that meets nothing else.
            let (n, ragged) = (self.lines.rows, self.lines.rows % ORDER);
            if !BY_COLUMNS {
                self.ragged_square(0..ragged);
            }
            for square in 0..n / ORDER {
                self.square(square * ORDER + if BY_COLUMNS { 0 } else { ragged });
            }
            if BY_COLUMNS {
                self.ragged_square(n - ragged..n);
            }
        });
    }

    #[inline(always)]
    fn row(self, step: usize) -> usize {
        if IS_LOWER { step } else { self.lines.rows - 1 - step }
    }

    /// The first row of the vector that holds these steps, and its mask.
    #[inline(always)]
    fn vector(self, first: usize, len: usize) -> (usize, Mask) {
        (if IS_LOWER { first } else { self.lines.rows - first - len }, S::mask(0..len))
    }

    #[inline(always)]
    unsafe fn entry(self, i: usize, j: usize) -> T {
        let (i, j) = (self.row(i), self.row(j));
        // SAFETY: the caller's promise.
        unsafe { *if BY_COLUMNS { self.lines.at(i, j) } else { self.lines.at(j, i) } }
    }

    #[inline(always)]
    unsafe fn over_pivot(self, x: T, step: usize) -> T {
        if self.diagonal == Diagonal::Unit {
            return x;
        }
        // SAFETY: the caller's promise.
        let pivot = unsafe { self.entry(step, step) };
        match reciprocal(pivot) {
            Some(reciprocal) => x * reciprocal,
            None => divided(x, pivot),
        }
    }

    #[inline(always)]
    fn less(c: T, a: T, b: T) -> T {
        if S::HAS_FMA { minus_product(c, a, b) } else { c - a * b }
    }

    #[inline(always)]
    unsafe fn ragged_square(self, steps: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            for i in steps.clone() {
                let mut rest = *self.x.add(self.row(i));
                for j in steps.start..i {
                    rest = Self::less(rest, self.entry(i, j), *self.x.add(self.row(j)));
                }
                *self.x.add(self.row(i)) = self.over_pivot(rest, i);
            }
        }
    }

    /// What the next square waits for is done first, and what this one waits for last.
    #[inline(always)]
    unsafe fn square(self, done: usize) {
        let Self { s, lines, x, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            let mut values = [T::zero(); ORDER];
            unrolled!(i < ORDER => { values[i] = *x.add(self.row(done + i)) });
            if !BY_COLUMNS && done > 0 {
                let (mut sums, ragged) = (DotProducts::new(s), done % S::ENTRIES);
                let mut add = inlined!(|(top, mask): (usize, Mask)| {
                    let known = s.read(x.add(top), mask);
                    unrolled!(i < ORDER => { sums.add(i, s.read(lines.at(top, self.row(done + i)), mask), known) });
                });
                if ragged > 0 {
                    add(self.vector(0, ragged));
                }
                for index in 0..done / S::ENTRIES {
                    add(self.vector(ragged + index * S::ENTRIES, S::ENTRIES));
                }
                let dots = sums.totals::<ORDER, 1>(Conjugation { a: false, b: false });
                unrolled!(i < ORDER => { values[i] -= dots[i] });
            }
            unrolled!(j < ORDER => {
                values[j] = self.over_pivot(values[j], done + j);
                *x.add(self.row(done + j)) = values[j];
                unrolled!(i < ORDER => {
                    if i > j {
                        values[i] = Self::less(values[i], self.entry(done + i, done + j), values[j]);
                    }
                });
            });
            let left = lines.rows - done - ORDER;
            if BY_COLUMNS && left > 0 {
                let (mut factors, ragged) = ([Factor::new(s, T::zero()); ORDER], left % S::ENTRIES);
                unrolled!(j < ORDER => { factors[j] = Factor::new(s, values[j]) });
                let subtract = inlined!(|(top, mask): (usize, Mask)| {
                    let mut sum = s.read(x.add(top), mask);
                    unrolled!(j < ORDER => {
                        sum = factors[j].sub_times(s, sum, s.read(lines.at(top, self.row(done + j)), mask));
                    });
                    s.write(x.add(top), mask, sum);
                });
                for index in 0..left / S::ENTRIES {
                    subtract(self.vector(done + ORDER + index * S::ENTRIES, S::ENTRIES));
                }
                if ragged > 0 {
                    subtract(self.vector(lines.rows - ragged, ragged));
                }
            }
        }
    }
}

#[cold]
#[inline(never)]
fn divided<T: Scalar>(x: T, pivot: T) -> T {
    x.divided(pivot)
}
