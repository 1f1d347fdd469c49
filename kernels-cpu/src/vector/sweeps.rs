//! The product of a matrix with the reflectors that have chased bulges.
//!
//! The reflectors of a few sweeps in a row, at the same step of each, form a *group*: a parallelogram, in which
//! each starts a row below the last. The matrix is taken in transposed strips, so that a row of it is a few
//! vectors. The products of a group with a strip then fill the registers as a micro-tile does, and never leave
//! them. A group is so narrow that its triangles can be skipped, and it needs no T.

use tilework_dense::{MatrixMut, Real, Scalar};

use super::blocking::HEIGHT;
use super::dots::DotProducts;
use super::packing::copy;
use super::simd::{MOST_COLUMNS, Mask, SimdOf};
use crate::kernels::Conjugation;
use crate::prefetch::prefetch;
use crate::reductions::{Sweeps, WIDEST_BAND, sweep_start};
use crate::scratch::{LINE, with_matrix, with_scratch};

/// The sweeps that go down the matrix together, while the rows that they meet stay in cache.
const TOGETHER: usize = 128;
/// A packed group has a column for each reflector vⱼ. These are its rows, which start with the parallelogram.
const STRIDE: usize = PRODUCTS + 16;
/// The row from which column j has τⱼ·vⱼᴴ·vₗ for each l after j, and τⱼ for j itself.
const PRODUCTS: usize = WIDEST_BAND + 16;

/// As [`ReductionKernels::apply_sweeps`](crate::ReductionKernels::apply_sweeps).
pub fn apply<S: SimdOf<T>, T: Scalar>(
    s: S,
    sweeps: Sweeps<'_, T>,
    mut z: MatrixMut<'_, T>,
    checkpoint: fn(),
) {
    const { assert!(S::WIDTH <= STRIDE - PRODUCTS && WIDEST_BAND.is_multiple_of(S::WIDTH)) };
    let (n, cols, band, width) = (z.rows(), z.cols(), sweeps.band, HEIGHT * S::ENTRIES);
    assert!((1..=WIDEST_BAND).contains(&band) && sweeps.entries.len() == sweep_start(n, n));
    let strips = (0..cols).step_by(width).map(|left| left..cols.min(left + width)).enumerate();
    with_matrix(width, cols.div_ceil(width) * n, |mut x: MatrixMut<'_, T>| {
        for (index, columns) in strips.clone() {
            let mut strip = x.view_mut().block(0..width, index * n..(index + 1) * n);
            if columns.len() < width {
                strip.fill(T::zero());
            }
            let len = columns.len();
            copy(s, z.view().block(0..n, columns).transposed(), strip.split_rows(len).0);
        }
        with_scratch(TOGETHER * STRIDE, |packed: &mut [T]| {
            // The last sweep acts first. A reflector meets those of later sweeps only at its own step or before.
            for first in (0..n.saturating_sub(1)).step_by(TOGETHER).rev() {
                checkpoint();
                for top in (first + 1..n).step_by(band) {
                    let count = TOGETHER.min((n - top).next_multiple_of(S::WIDTH));
                    pack(s, (sweeps, n), [first, top], &mut packed[..count * STRIDE]);
                    for index in 0..strips.len() {
                        let rows = x.view_mut().block(0..width, index * n + top..(index + 1) * n);
                        reflect(s, &packed[..count * STRIDE], band, rows);
                    }
                }
            }
        });
        for (index, columns) in strips.clone() {
            let strip = x.view().block(0..columns.len(), index * n..(index + 1) * n);
            copy(s, strip, z.view_mut().block(0..n, columns).transposed());
        }
    });
}

/// Packs whole groups, from the reflector of sweep `first` that starts in row `top` on.
fn pack<S: SimdOf<T>, T: Scalar>(
    s: S,
    (Sweeps { entries, band }, n): (Sweeps<'_, T>, usize),
    [first, top]: [usize; 2],
    packed: &mut [T],
) {
    let rows = (band + S::WIDTH - 1).next_multiple_of(S::ENTRIES);
    run!(s, move || {
        for (j, column) in packed.chunks_exact_mut(STRIDE).enumerate() {
            (0..rows).step_by(S::ENTRIES).for_each(|at| s.copy_to(&mut column[at..], s.zero()));
            let (len, lane) = (band.min(n.saturating_sub(top + j)), j % S::WIDTH);
            column[PRODUCTS + lane] = T::zero();
            if len > 0 {
                let from = &entries[sweep_start(n, first + j) + top - first - 1..][..len];
                let to = column[lane..][..len].as_mut_ptr();
                for_vectors!(at, mask in 0..len => {
                    // The next step's reflector follows.
                    prefetch(from.as_ptr().wrapping_add(band + at));
                    // SAFETY: the entries lie within the two slices.
                    unsafe { s.write(to.add(at), mask, s.read(from.as_ptr().add(at), mask)) };
                });
                (column[lane], column[PRODUCTS + lane]) = (T::one(), from[0]);
            }
        }
        for group in packed.chunks_exact_mut(S::WIDTH * STRIDE) {
            unrolled!(j < S::WIDTH - 1 => {
                let mut sums = DotProducts::new(s);
                for at in (0..rows).step_by(S::ENTRIES) {
                    // SAFETY: a column of the group has whole vectors for these rows.
                    let read = inlined!(|l: usize| unsafe { s.read(group.as_ptr().add(l * STRIDE + at), Mask::All) });
                    unrolled!(l < S::WIDTH => { if l > j { sums.add(l, read(l), read(j)) } });
                }
                let dots = sums.totals::<MOST_COLUMNS, 1>(Conjugation { a: false, b: true });
                let products = &mut group[j * STRIDE + PRODUCTS..][..S::WIDTH];
                unrolled!(l < S::WIDTH => { if l > j { products[l] = products[j] * dots[l] } });
            });
        }
    });
}

/// Applies packed groups, the last first, to a strip that starts with the first row that they meet.
fn reflect<S: SimdOf<T>, T: Scalar>(s: S, packed: &[T], band: usize, mut strip: MatrixMut<'_, T>) {
    let (len, width, groups) =
        (strip.cols(), HEIGHT * S::ENTRIES, packed.len() / (S::WIDTH * STRIDE));
    assert!(strip.rows() == width && strip.view().row_stride() == 1 && band <= WIDEST_BAND);
    assert!(strip.view().col_stride() == width as isize && groups * S::WIDTH < len + S::WIDTH);
    let (x, packed) = (strip.as_mut_ptr(), packed.as_ptr());
    // SAFETY: a group meets no more rows than the strip has left, nor than a packed column has.
    run!(s, move || unsafe {
        // Captured from outside, it would no longer be a constant.
        let width = HEIGHT * S::ENTRIES;
        let turn = s.pairs(Real::narrow(-1.0), Real::narrow(1.0));
        let times_i = inlined!(|x: S::Vector| s.mul(turn, s.swap_pairs(x)));
        for group in (0..groups).rev() {
            let (v, x) = (packed.add(group * S::WIDTH * STRIDE), x.add(group * S::WIDTH * width));
            let rows = (band + S::WIDTH - 1).min(len - group * S::WIDTH);
            let is_whole = rows == band + S::WIDTH - 1 && band >= S::WIDTH;
            // A complex column counts as two real ones.
            let entry = inlined!(|i: usize, c: usize| {
                s.splat(*v.add(c / S::PARTS * STRIDE + i).cast::<S::Real>().add(c % S::PARTS))
            });
            let at = inlined!(|i: usize, k: usize| x.add(i * width + k * S::ENTRIES).cast());
            // Runs a block for each row, and for the reflectors that it has.
            macro_rules! for_rows {
                ($i:ident, $has:ident => $body:block) => {
                    if is_whole {
                        unrolled!($i < S::WIDTH - 1 => { let $has = |j: usize| j <= $i; $body });
                    }
                    for $i in if is_whole { S::WIDTH - 1..band } else { 0..rows } {
                        let $has = |_: usize| true;
                        $body
                    }
                    if is_whole {
                        unrolled!(past < S::WIDTH - 1 => {
                            let ($i, $has) = (band + past, |j: usize| j > past);
                            $body
                        });
                    }
                };
            }
            let (mut w, mut row) = ([[s.zero(); HEIGHT]; MOST_COLUMNS], [s.zero(); HEIGHT]);
            for_rows!(i, has => {
                unrolled!(k < HEIGHT => { row[k] = s.load(at(i, k)) }, 0 1 2);
                unrolled!(c < S::COLUMNS => { if has(c / S::PARTS) {
                    let entry = entry(i, c);
                    unrolled!(k < HEIGHT => { w[c][k] = s.in_register(s.add_product(w[c][k], row[k], entry)) }, 0 1 2);
                } });
            });
            // The next group's rows and reflectors come from further away.
            for line in 1..=S::WIDTH * width * size_of::<T>() / LINE {
                prefetch(x.wrapping_byte_sub(line * LINE));
            }
            // wⱼ ← τⱼ·vⱼᴴ·(X − Σ vₗ·wₗ), over the l after j. For complex numbers, i·wⱼ goes beside it.
            unrolled!(done < S::WIDTH => {
                let j = S::WIDTH - 1 - done;
                let (own, products) = (j * S::PARTS, v.add(j * STRIDE + PRODUCTS).cast::<S::Real>());
                unrolled!(k < HEIGHT => {
                    let mut sum = w[own][k];
                    if T::IS_COMPLEX {
                        sum = s.sub(sum, times_i(w[own + S::PARTS - 1][k]));
                        sum = s.add_product(s.mul(times_i(sum), s.splat(*products.add(own + 1))), sum, s.splat(*products.add(own)));
                    } else {
                        sum = s.mul(sum, s.splat(*products.add(own)));
                    }
                    unrolled!(back < S::COLUMNS => { if back < done * S::PARTS {
                        let c = S::COLUMNS - 1 - back;
                        sum = s.sub_product(sum, w[c][k], s.splat(*products.add(c)));
                    } });
                    w[own + S::PARTS - 1][k] = times_i(sum);
                    w[own][k] = sum;
                }, 0 1 2);
            });
            for_rows!(i, has => {
                let next = v.wrapping_sub(S::WIDTH * STRIDE);
                prefetch(next.wrapping_add(i % S::WIDTH * STRIDE + i / S::WIDTH * S::WIDTH));
                unrolled!(k < HEIGHT => { row[k] = s.load(at(i, k)) }, 0 1 2);
                unrolled!(c < S::COLUMNS => { if has(c / S::PARTS) {
                    let entry = entry(i, c);
                    unrolled!(k < HEIGHT => { row[k] = s.in_register(s.sub_product(row[k], w[c][k], entry)) }, 0 1 2);
                } });
                unrolled!(k < HEIGHT => { s.store(at(i, k), row[k]) }, 0 1 2);
            });
        }
    });
}
