//! Products of any shape and strides, cut into blocks that stay in cache.

use std::ops::Range;

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Scalar, Triangle};

use super::dots::dots;
use super::parts;
use super::simd::{Simd, lanes};
use super::slivers::{Slivers, pack, pack_filled, packed_len};
use super::sums::{Conjugation, HEIGHT, next_height, round_len};
use super::thin::add_columns;
use super::update::{Operands, Update, update};
use crate::band::Band;
use crate::strides::{by_columns, has_contiguous_columns};
use crate::{Operand, Product, plain, with_scratch};

/// Up to this many vectors are multiplied or solved one by one.
pub const THIN: usize = 3;
/// Up to this order, a product of long contiguous rows is quicker than packing them.
const NARROW: usize = 32;
/// A is not packed for up to this many columns of C, nor B for up to this many rows.
const FEW_COLUMNS: usize = 64;
const FEW_ROWS: usize = 384;

pub fn gemm<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
) {
    let [m, n, depth] = product.shape(&c);
    let band = Band::of(product.triangle);
    let has_rows = |a: Operand<'_, T>| has_contiguous_columns(a.view.transposed());
    let is_narrow = m.max(n) <= NARROW && depth >= 2 * NARROW;
    let is_dots = band == Band::ALL && is_narrow && has_rows(product.a) && has_rows(product.b);
    let is_direct = |a: Operand<'_, T>| has_contiguous_columns(a.view) || has_rows(a);
    if m == 0 || n == 0 || depth == 0 {
        plain::empty_product(product, c);
    } else if is_dots {
        dots(s, product, c);
    } else if band == Band::ALL && n <= THIN.min(m) && is_direct(product.a) {
        thin(s, product, c);
    } else if band == Band::ALL && m <= THIN && is_direct(product.b) {
        thin(s, product.transposed(), c.transposed());
    } else if !has_contiguous_columns(c.view()) && has_contiguous_columns(c.view().transposed()) {
        blocked(s, product.transposed(), c.transposed());
    } else {
        by_columns(c, band, |c| blocked(s, product, c));
    }
}

fn blocked<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let Product { alpha, a, b, .. } = product;
    let [m, n, depth] = product.shape(&c);
    let conjugation = Conjugation { a: a.is_conjugated, b: b.is_conjugated };
    let panel = HEIGHT * lanes::<S, T>();
    let is_b_plain = b.packed.is_none() && has_contiguous_columns(b.view.transposed());
    let is_a_plain = S::HAS_MASKS
        && is_b_plain
        && a.packed.is_none()
        && has_contiguous_columns(a.view)
        && n <= FEW_COLUMNS;
    for terms in parts(depth, S::DEPTH, round_len::<S>()) {
        let overwrites = product.overwrites && terms.start == 0;
        let how = Update { alpha, conjugation, overwrites, band: Band::of(product.triangle) };
        let plain_b = b.view.block(0..n, terms.clone());
        if is_a_plain {
            update(s, how, Operands::Plain(a.view.block(0..m, terms), plain_b), c.view_mut());
            continue;
        }
        // What has to be packed here is packed in parts that stay in cache until they are used.
        let panels = (S::BLOCK_BYTES / (terms.len() * panel * size_of::<T>())).max(1);
        let most_rows = if a.packed.is_some() { m } else { panels * panel };
        let mut by_blocks = |b: Option<Slivers<'_, T>>| {
            for rows in parts(m, most_rows, panel) {
                let how = Update { band: how.band.from(rows.start, 0), ..how };
                let c = c.view_mut().block(rows.clone(), 0..n);
                with_slivers(s, a, rows, terms.clone(), |a| {
                    update(
                        s,
                        how,
                        b.map_or(Operands::PlainB(a, plain_b), |b| Operands::Packed(a, b)),
                        c,
                    );
                });
            }
        };
        if is_b_plain && m <= FEW_ROWS {
            by_blocks(None);
        } else {
            with_slivers(s, b, 0..n, terms.clone(), |b| by_blocks(Some(b)));
        }
    }
}

/// Each panel of A is packed with its zeros and ones, as far as it has entries. The columns of C and
/// the rows of B are contiguous.
pub fn trmm<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    product: Product<'_, T>,
    (triangle, diagonal): (Triangle, Diagonal),
    mut c: MatrixMut<'_, T>,
) {
    let Product { alpha, a, b, overwrites, .. } = product;
    let ([m, n, depth], height) = (product.shape(&c), lanes::<S, T>());
    let conjugation = Conjugation { a: a.is_conjugated, b: b.is_conjugated };
    let how = Update { alpha, conjugation, overwrites, band: Band::ALL };
    let band = Band::of_triangle(triangle, diagonal);
    with_scratch(HEIGHT * height * depth, |scratch: &mut [T]| {
        let mut top = 0;
        while top < m {
            let rows = top..m.min(top + next_height((m - top).div_ceil(height)) * height);
            let terms = if triangle == Triangle::Lower {
                0..depth.min(rows.end)
            } else {
                top.min(depth)..depth
            };
            let packed = &mut scratch[..packed_len::<S, T>(rows.len(), terms.len())];
            pack_filled(
                s,
                a.view.block(rows.clone(), terms.clone()),
                band.from(top, terms.start),
                packed,
            );
            for i in
                (0..depth.min(rows.end).saturating_sub(top)).filter(|_| diagonal == Diagonal::Unit)
            {
                packed[(i / height * terms.len() + top + i - terms.start) * height + i % height] =
                    T::one();
            }
            let a = Slivers::new::<S>(packed, rows.len(), terms.len());
            update(
                s,
                how,
                Operands::PlainB(a, b.view.block(0..n, terms)),
                c.view_mut().block(rows.clone(), 0..n),
            );
            top = rows.end;
        }
    });
}

/// Lends `work` a block of an operand in packed form, which is made if the caller gave none.
fn with_slivers<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: Operand<'_, T>,
    rows: Range<usize>,
    cols: Range<usize>,
    work: impl FnOnce(Slivers<'_, T>),
) {
    match a.packed {
        Some(packed) => {
            work(Slivers::new::<S>(packed, a.view.rows(), a.view.cols()).block(rows, cols))
        }
        None => with_scratch(packed_len::<S, T>(rows.len(), cols.len()), |scratch| {
            work(pack(s, a.view.block(rows, cols), Band::ALL, scratch));
        }),
    }
}

/// Column by column of C. The rows or the columns of A are contiguous.
fn thin<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let Product { alpha, a, b, overwrites, .. } = product;
    let [m, n, depth] = product.shape(&c);
    let is_by_rows =
        has_contiguous_columns(a.view.transposed()) && (m == 1 || a.view.row_stride() != 1);
    // The conjugate of A times x is the conjugate of A times the conjugate of x.
    let flipped = |x: T| if a.is_conjugated { x.conjugate() } else { x };
    with_scratch(m + depth, |scratch: &mut [T]| {
        let (y, x) = scratch.split_at_mut(m);
        for j in 0..n {
            x.iter_mut().enumerate().for_each(|(p, x)| *x = flipped(b.at(j, p)));
            if is_by_rows {
                let x = Operand::new(MatrixRef::from_column(x).transposed());
                dots(
                    s,
                    Product::assign(T::one(), Operand::new(a.view), x),
                    MatrixMut::from_column(y),
                );
            } else {
                y.fill(T::zero());
                add_columns(s, a.view, x, y);
            }
            for (i, &y) in y.iter().enumerate() {
                let before = if overwrites { T::zero() } else { c[(i, j)] };
                c[(i, j)] = before + alpha * flipped(y);
            }
        }
    });
}
