//! A triangular solve for one vector, which reads the matrix once, where it lies.
//!
//! It goes along the diagonal in small squares, which are solved in scalars. If the columns of the
//! matrix are contiguous, a square's solution is then subtracted from all that is still unknown. If
//! its rows are, all that is known is subtracted first.

use tilework_dense::{Diagonal, MatrixRef, Scalar, Triangle, Triangular};

use super::columns::Columns;
use super::dots::DotProducts;
use super::scalar::{ORDER, minus_product};
use super::simd::{Factor, Mask, SimdOf};
use crate::kernels::{Conjugation, reciprocal};
use crate::strides::has_contiguous_columns;

/// x ← L⁻¹·x. The rows or the columns of L are contiguous.
pub fn trsv<S: SimdOf<T>, T: Scalar>(s: S, l: Triangular<MatrixRef<'_, T>>, x: &mut [T]) {
    let (n, is_lower) = (x.len(), l.triangle == Triangle::Lower);
    assert_eq!((l.square.rows(), l.square.cols()), (n, n));
    let by_columns = has_contiguous_columns(l.square);
    let lines = Columns::of(if by_columns { l.square } else { l.square.transposed() });
    let square = if is_lower { l.square } else { l.square.rows_reversed().cols_reversed() };
    let x = x.as_mut_ptr();
    // SAFETY: every range of rows lies within the matrix and the vector, whose shapes were checked.
    run!(s, move || unsafe {
        // The square that is not whole is the one that meets nothing else.
        let (mut done, mut len) =
            (0, if by_columns { ORDER.min(n) } else { (n + ORDER - 1) % ORDER + 1 });
        while done < n {
            let first = if is_lower { done } else { n - done - len };
            let (before, after) = (0..first, first + len..n);
            let (known, unknown) = if is_lower { (before, after) } else { (after, before) };
            let place = |i: usize| x.add(if is_lower { done + i } else { n - 1 - done - i });
            let line = |i: usize| if is_lower { first + i } else { first + ORDER - 1 - i };

            let mut values = [T::zero(); ORDER];
            unrolled!(i < ORDER => { if i < len { values[i] = *place(i) } });
            if !by_columns && !known.is_empty() {
                let mut sums = DotProducts::new(s);
                for_vectors!(at, mask in 0..known.len() => {
                    let x = s.read(x.add(known.start + at), mask);
                    unrolled!(i < ORDER => { sums.add(i, s.read(lines.at(known.start + at, line(i)), mask), x) });
                });
                let dots = sums.totals::<ORDER, 1>(Conjugation { a: false, b: false });
                unrolled!(i < ORDER => { values[i] -= dots[i] });
            }
            solve_square::<S, T>(
                square.block(done..done + len, done..done + len),
                l.diagonal,
                &mut values,
            );
            unrolled!(i < ORDER => { if i < len { *place(i) = values[i] } });
            if by_columns && !unknown.is_empty() {
                let mut factors = [Factor::new(s, T::zero()); ORDER];
                unrolled!(j < ORDER => { factors[j] = Factor::new(s, values[j]) });
                for_vectors!(at, mask in 0..unknown.len() => {
                    let top = unknown.start + at;
                    let mut sum = s.read(x.add(top), mask);
                    unrolled!(j < ORDER => { sum = factors[j].sub_times(s, sum, s.read(lines.at(top, line(j)), mask)) });
                    s.write(x.add(top), mask, sum);
                });
            }
            done += len;
            len = ORDER.min(n - done);
        }
    });
}

/// For a lower triangle.
#[inline(always)]
fn solve_square<S: SimdOf<T>, T: Scalar>(
    l: MatrixRef<'_, T>,
    diagonal: Diagonal,
    x: &mut [T; ORDER],
) {
    unrolled!(j < ORDER => {
        if j < l.rows() {
            if diagonal == Diagonal::Stored {
                x[j] = reciprocal(l[(j, j)]).map_or_else(|| divided(x[j], l[(j, j)]), |it| x[j] * it);
            }
            unrolled!(i < ORDER => {
                if i > j && i < l.rows() {
                    x[i] = if S::HAS_FMA { minus_product(x[i], l[(i, j)], x[j]) } else { x[i] - l[(i, j)] * x[j] };
                }
            });
        }
    });
}

#[cold]
#[inline(never)]
fn divided<T: Scalar>(x: T, pivot: T) -> T {
    x.divided(pivot)
}
