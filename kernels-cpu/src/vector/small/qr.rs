//! QR of a small matrix, and its Q.

use std::ops::Range;

use num_traits::{One, Zero};
use tilework_dense::{MatrixMut, Scalar};

use super::block::Block;
use crate::householder::reflector;
use crate::kernels::Conjugation;
use crate::scratch::with_scratch;
use crate::small::{is_small_for_q, is_small_for_qr};
use crate::vector::columns::Columns;
use crate::vector::dots::DotProducts;
use crate::vector::simd::{Factor, MOST_COLUMNS, MOST_LANES, SimdOf};

/// As [`SmallKernels::qr`](crate::SmallKernels::qr).
///
/// A column's products with the later ones are taken together with its length, before it is scaled. They are
/// in range if the lengths of both columns are, and each is seen to be at its own step.
pub fn qr<S: SimdOf<T>, T: Scalar>(s: S, mut a: MatrixMut<'_, T>, tau: &mut [T]) -> Option<()> {
    let (m, n) = (a.rows(), a.cols());
    assert!(n <= m && n == tau.len());
    is_small_for_qr::<T>([m, n]).then_some(())?;
    let a = Columns::of_mut(&mut a);
    with_scratch(Reflector::<S, T>::room(m, n), |room| {
        // SAFETY: the block has the shape of the matrix, and the further columns.
        run!(s, move || unsafe {
            let block = Block::new(s, room, m);
            block.load(a, n);
            for (j, tau) in tau.iter_mut().enumerate() {
                let v = Reflector::take(block, n, j);
                v.project(j..n);
                let (alpha, below) = (*block.at(j, j), (*v.weight(j)).re());
                let found = reflector(alpha, Some(below));
                let (beta, scalar, scale) = found.or_else(|| without_tail(block.entries, j))?;
                *tau = scalar;
                for p in j + 1..n {
                    *v.weight(p) =
                        scalar.conjugate() * (*block.at(j, p) + scale.conjugate() * *v.weight(p));
                }
                v.finish(scale);
                v.subtract(j + 1..n);
                let above = S::bits(0..j % S::ENTRIES) as u32;
                block.set(
                    v.first,
                    j,
                    s.add(block.get_lanes(v.first, j, above), block.get(v.first, n)),
                );
                for index in v.first + 1..block.vectors {
                    block.set(index, j, block.get(index, n));
                }
                *block.at(j, j) = beta;
            }
            block.store(a, n);
            Some(())
        })
    })
}

/// What [`reflector`] gives, for a column that is zero below its diagonal, and either all zero or of a safe size there.
///
/// # Safety
/// The matrix has that column.
#[inline]
unsafe fn without_tail<T: Scalar>(a: Columns<T>, j: usize) -> Option<(T, T, T)> {
    // SAFETY: the caller's promise.
    let column = unsafe { std::slice::from_raw_parts(a.at(0, j), a.rows) };
    let (alpha, is_zero) = (column[j], |x: &[T]| x.iter().all(T::is_zero));
    let is_sound = is_zero(column) || reflector(alpha, None).is_some();
    (is_zero(&column[j + 1..]) && is_sound).then_some(())?;
    if alpha.im().is_zero() { Some((alpha, T::zero(), T::one())) } else { reflector(alpha, None) }
}

/// As [`SmallKernels::form_q`](crate::SmallKernels::form_q).
pub fn form_q<S: SimdOf<T>, T: Scalar>(s: S, mut a: MatrixMut<'_, T>, tau: &[T]) -> Option<()> {
    let (m, n) = (a.rows(), a.cols());
    assert!(n <= m && tau.len() <= n);
    is_small_for_q::<T>([m, n]).then_some(())?;
    let a = Columns::of_mut(&mut a);
    with_scratch(Reflector::<S, T>::room(m, n), |room| {
        // SAFETY: the block has the shape of the matrix, and the further columns.
        run!(s, move || unsafe {
            let block = Block::new(s, room, m);
            block.load(a, tau.len());
            for j in (0..n).rev() {
                let (first, tau) = (j / S::ENTRIES, tau.get(j).filter(|tau| !tau.is_zero()));
                if let Some(&tau) = tau {
                    let v = Reflector::take(block, n, j);
                    // The later columns are still zero in this row.
                    v.project(j + 1..n);
                    (j + 1..n).for_each(|p| *v.weight(p) *= tau);
                    *v.weight(j) = tau;
                    v.finish(T::one());
                    v.make_unit();
                    v.subtract(j..n);
                } else {
                    Reflector { block, spare: n, j, first }.make_unit();
                }
            }
            block.store(a, n);
        })
    });
    Some(())
}

/// The reflector of column `j`. It is kept in the block's `spare` column, from its `first` vector on, and its
/// weights in the columns after that.
#[derive(Clone, Copy)]
struct Reflector<S, T> {
    block: Block<S, T>,
    spare: usize,
    j: usize,
    first: usize,
}

/// Its unsafe methods need a block with that room, and columns before the spare one.
impl<S: SimdOf<T>, T: Scalar> Reflector<S, T> {
    #[inline(always)]
    fn room(rows: usize, cols: usize) -> usize {
        Block::<S, T>::stride(rows) * (cols + 1) + cols + MOST_COLUMNS
    }

    /// Starts with the entries below the diagonal.
    #[inline(always)]
    unsafe fn take(block: Block<S, T>, spare: usize, j: usize) -> Self {
        let (first, below) = (j / S::ENTRIES, S::bits(j % S::ENTRIES + 1..S::ENTRIES) as u32);
        // SAFETY: the caller's promise.
        unsafe {
            block.set(first, spare, block.get_lanes(first, j, below));
            for v in first + 1..block.vectors {
                block.set(v, spare, block.get(v, j));
            }
        }
        Self { block, spare, j, first }
    }

    #[inline(always)]
    fn weight(self, column: usize) -> *mut T {
        self.block.at(column, self.spare + 1)
    }

    /// A one in row `j`.
    #[inline(always)]
    unsafe fn unit(self) -> S::Vector {
        let (ones, lane) = ([S::Real::one(); MOST_LANES], self.j % S::ENTRIES * S::PARTS);
        // SAFETY: no vector is longer than the array.
        unsafe { self.block.s.load_and_keep(ones.as_ptr(), 1 << lane) }
    }

    /// Sets the weights of these columns to its adjoint times them.
    #[inline(always)]
    unsafe fn project(self, cols: Range<usize>) {
        let mut left = cols.start;
        while left < cols.end {
            // SAFETY: the caller's promise.
            left += unsafe {
                if const { S::WIDTH >= 8 } && cols.end - left > 4 {
                    self.project_group::<8>(left, cols.end - 1)
                } else {
                    self.project_group::<4>(left, cols.end - 1)
                }
            };
        }
    }

    /// Takes `N` columns, of which those after the `last` repeat it, and gives `N`.
    #[inline(always)]
    unsafe fn project_group<const N: usize>(self, left: usize, last: usize) -> usize {
        let (block, mut sums) = (self.block, DotProducts::new(self.block.s));
        // SAFETY: the caller's promise. The weights have room for a whole group.
        unsafe {
            for v in self.first..block.vectors {
                let x = block.get(v, self.spare);
                unrolled!(p < N => { sums.add(p, block.get(v, last.min(left + p)), x) });
            }
            let dots = sums.totals::<N, 1>(Conjugation { a: false, b: true });
            self.weight(left).copy_from_nonoverlapping(dots.as_ptr(), N);
        }
        N
    }

    /// Scales it, and gives it its leading one.
    #[inline(always)]
    unsafe fn finish(self, scale: T) {
        let Self { block, spare, first, .. } = self;
        let (s, scale) = (block.s, Factor::new(block.s, scale));
        // SAFETY: the caller's promise.
        unsafe {
            block.set(first, spare, scale.add_times(s, self.unit(), block.get(first, spare)));
            for v in first + 1..block.vectors {
                block.set(v, spare, scale.times(s, block.get(v, spare)));
            }
        }
    }

    #[inline(always)]
    unsafe fn subtract(self, cols: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.block.subtract(self.first, self.spare, cols, inlined!(|p| [*self.weight(p)]))
        }
    }

    /// Makes its column that of the identity.
    #[inline(always)]
    unsafe fn make_unit(self) {
        // SAFETY: the caller's promise.
        unsafe {
            for v in 0..self.block.vectors {
                self.block.set(
                    v,
                    self.j,
                    if v == self.first { self.unit() } else { self.block.s.zero() },
                );
            }
        }
    }
}
