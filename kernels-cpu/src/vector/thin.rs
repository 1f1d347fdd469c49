//! A product of few rows, whose second operand is a block of a large matrix.
//!
//! Packing that would take as long as the product, so it is read where it lies, a few of its lines at a time.
//! The next lines are fetched meanwhile, in the order of memory.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use super::blocking::HEIGHT;
use super::columns::Columns;
use super::macro_kernel::Update;
use super::micro_kernel::combine_parts;
use super::packing::copy;
use super::simd::{Factor, MOST_COLUMNS, SimdOf};
use crate::kernels::Product;
use crate::prefetch::{prefetch, prefetch_far};
use crate::scratch::{LINE, with_matrix};

/// The lines that are taken at a time, if they are columns of B, so that each part is a sum of so many terms.
const TERMS: usize = 48;
/// The same, if they are its rows.
const ROWS: usize = 16;
/// How far ahead A is brought to the first cache.
const TERMS_AHEAD: usize = 8;

/// Whether it has whole micro-tiles, and B has lines.
pub fn suits<S: SimdOf<T>, T: Scalar>(product: &Product<'_, T>, c: &MatrixMut<'_, T>) -> bool {
    let ([m, n, depth], b) = (product.shape(c), product.b.view);
    let is_plain = product.triangle.is_none() && product.a.packed.or(product.b.packed).is_none();
    let has_lines = c.view().row_stride() == 1 && (b.row_stride() == 1 || b.col_stride() == 1);
    is_plain
        && has_lines
        && m.min(n).min(depth) > 0
        && m.is_multiple_of(HEIGHT * S::ENTRIES)
        && n.is_multiple_of(S::WIDTH)
}

/// For a product that [suits].
pub fn product<S: SimdOf<T>, T: Scalar>(s: S, product: Product<'_, T>, mut c: MatrixMut<'_, T>) {
    const { assert!(ROWS.is_multiple_of(S::WIDTH), "a part must have whole micro-tiles") };
    assert!(suits::<S, T>(&product, &c));
    let ([m, n, depth], height, b) = (product.shape(&c), HEIGHT * S::ENTRIES, product.b.view);
    with_matrix(height, m / height * depth, |mut strips: MatrixMut<'_, T>| {
        for strip in 0..m / height {
            let from = product.a.view.block(strip * height..(strip + 1) * height, 0..depth);
            copy(s, from, strips.view_mut().block(0..height, strip * depth..(strip + 1) * depth));
        }
        let (a, update) = (strips.view(), Update::of(&product));
        let parts = |len: usize, step: usize| {
            let part = move |first: usize| first.min(len)..len.min(first + step);
            (0..len).step_by(step).map(move |first| (part(first), part(first + step)))
        };
        if b.row_stride() == 1 {
            for (terms, next) in parts(depth, TERMS) {
                let update = Update { overwrites: update.overwrites && terms.start == 0, ..update };
                let own = b.block(0..n, terms.clone());
                part::<S, T, false>(
                    s,
                    update,
                    (a, terms),
                    [own, b.block(0..n, next)],
                    c.view_mut(),
                );
            }
        } else {
            for (rows, next) in parts(n, ROWS) {
                let [own, next] = [rows.clone(), next].map(|rows| b.block(rows, 0..depth));
                part::<S, T, true>(
                    s,
                    update,
                    (a, 0..depth),
                    [own, next.transposed()],
                    c.view_mut().block(0..m, rows),
                );
            }
        }
    });
}

/// With some `terms` of the strips of A, which lie end to end. The rows of B are contiguous if `BY_ROWS`, and
/// otherwise its columns are. So are those of `next`.
fn part<S: SimdOf<T>, T: Scalar, const BY_ROWS: bool>(
    s: S,
    update: Update<T>,
    (a, terms): (MatrixRef<'_, T>, Range<usize>),
    [b, next]: [MatrixRef<'_, T>; 2],
    mut c: MatrixMut<'_, T>,
) {
    let (m, n, depth, height) = (c.rows(), c.cols(), terms.len(), HEIGHT * S::ENTRIES);
    let (whole_depth, c) = (a.cols() / (m / height), Columns::of_mut(&mut c));
    // The fetching goes at the pace that ends with the product.
    let (line, skip) = (next.rows() * size_of::<T>(), next.col_stride() * size_of::<T>() as isize);
    let pace = (line * next.cols()).div_ceil(m / height * n / S::WIDTH * depth).min(LINE);
    let (a, first) = (a.as_ptr().wrapping_add(terms.start * height), b.as_ptr());
    let apart = if BY_ROWS { b.row_stride() } else { b.col_stride() };
    // SAFETY: `product` has checked the shapes, and a prefetch may have any address.
    run!(s, move || unsafe {
        // Captured from outside, it would no longer be a constant.
        let height = HEIGHT * S::ENTRIES;
        let (down, along) = if BY_ROWS { (apart, 1) } else { (1, apart) };
        let mut ahead = next.as_ptr().cast::<u8>();
        let mut end = ahead.wrapping_add(line);
        for left in (0..n).step_by(S::WIDTH) {
            for strip in 0..m / height {
                let (mut a, mut b) =
                    (a.add(strip * whole_depth * height), first.offset(left as isize * down));
                let mut tile = [[s.zero(); HEIGHT]; MOST_COLUMNS];
                for _ in 0..depth {
                    prefetch_far(ahead);
                    ahead = ahead.wrapping_add(pace);
                    if ahead >= end {
                        prefetch_far(end);
                        end = end.wrapping_offset(skip);
                        ahead = end.wrapping_sub(line);
                    }
                    if !BY_ROWS {
                        prefetch(b.wrapping_add(2 * S::WIDTH - 1));
                    }
                    let mut column = [s.zero(); HEIGHT];
                    unrolled!(v < HEIGHT => {
                        column[v] = s.load(a.add(v * S::ENTRIES).cast());
                        if (v * size_of::<S::Vector>()).is_multiple_of(LINE) {
                            prefetch(a.wrapping_add(TERMS_AHEAD * height + v * S::ENTRIES));
                        }
                    }, 0 1 2);
                    unrolled!(j < S::COLUMNS => {
                        let entry = s.splat(*b.offset((j / S::PARTS) as isize * down).cast::<S::Real>().add(j % S::PARTS));
                        unrolled!(v < HEIGHT => {
                            tile[j][v] = s.in_register(s.add_product(tile[j][v], column[v], entry));
                        }, 0 1 2);
                    });
                    (a, b) = (a.add(height), b.wrapping_offset(along));
                }
                let (sums, alpha) = (
                    combine_parts::<S, T, HEIGHT>(s, tile, update.conjugation),
                    Factor::new(s, update.alpha),
                );
                unrolled!(j < S::WIDTH => {
                    unrolled!(v < HEIGHT => {
                        let at = c.at(strip * height + v * S::ENTRIES, left + j).cast();
                        let before = if update.overwrites { s.zero() } else { s.load(at) };
                        s.store(at, alpha.add_times(s, before, sums[j][v]));
                    }, 0 1 2);
                });
            }
        }
    });
}
