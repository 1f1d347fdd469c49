//! Products of any shape and strides, cut into blocks that stay in cache.

use std::ops::Range;

use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle};

use super::blocking::{HEIGHT, blocks, strips};
use super::dots::dots;
use super::gemv::{Start, gemv};
use super::macro_kernel::{Form, Update};
use super::micro_kernel::round_len;
use super::packing::{Packed, Packing, pack};
use super::simd::SimdOf;
use super::unpacked;
use crate::band::Band;
use crate::kernels::{Operand, Product};
use crate::parameters::Parameters;
use crate::scratch::with_scratch;
use crate::strides::{has_contiguous_columns, has_contiguous_rows, has_lines, in_copy};

/// Up to this many vectors are multiplied or solved one by one.
pub const FEW_VECTORS: usize = 3;
/// Up to this order, a product of long contiguous rows is quicker than packing them.
const SMALL: usize = 32;
/// Nothing is packed for up to this many columns of C, nor if each has no more bytes than this.
const FEW_COLUMNS: usize = 64;
const SHORT_BYTES: usize = 576;

#[inline]
pub fn gemm<S: SimdOf<T>, T: Scalar>(
    s: S,
    parameters: &Parameters,
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
) {
    let ([m, n, depth], a, b) = (product.shape(&c), product.a.view, product.b.view);
    let is_whole =
        product.triangle.is_none() && !product.a.is_only_packed && !product.b.is_only_packed;
    let is_long = m.max(n) <= SMALL && depth >= 2 * SMALL;
    let is_plain = a.row_stride() == 1
        && c.view().row_stride() == 1
        && product.a.packed.or(product.b.packed).is_none();
    if const { S::HAS_MASKS }
        && is_plain
        && m.min(n) > FEW_VECTORS
        && n.max(depth) <= FEW_COLUMNS
        && depth > 0
    {
        unpacked::product::product(s, Update::of(&product), [a, b], c);
    } else if m == 0 || n == 0 || depth == 0 {
        product.without_terms(c);
    } else if is_whole && is_long && has_contiguous_rows(a) && has_contiguous_rows(b) {
        dots(s, product, c);
    } else if is_whole && n <= FEW_VECTORS.min(m) && has_lines(a) {
        by_vectors(s, parameters, product, c);
    } else if is_whole && m <= FEW_VECTORS && has_lines(b) {
        by_vectors(s, parameters, product.transposed(), c.transposed());
    } else if has_contiguous_columns(c.view()) {
        by_blocks(s, parameters, product, c);
    } else if has_contiguous_rows(c.view()) {
        by_blocks(s, parameters, product.transposed(), c.transposed());
    } else {
        in_copy(c, Band::of(product.triangle), |c| by_blocks(s, parameters, product, c));
    }
}

fn by_blocks<S: SimdOf<T>, T: Scalar>(
    s: S,
    parameters: &Parameters,
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let ([m, n, depth], Product { a, b, .. }) = (product.shape(&c), product);
    let can_leave_b = b.packed.is_none() && has_contiguous_rows(b.view);
    let can_leave_a = S::HAS_MASKS && a.packed.is_none() && has_contiguous_columns(a.view);
    let is_thin = n <= FEW_COLUMNS || m * size_of::<T>() <= SHORT_BYTES;
    let leaves_both = can_leave_a && b.packed.is_none() && is_thin;
    for terms in
        blocks(depth, parameters.depth.unwrap_or(S::DEPTH).max(FEW_COLUMNS), round_len::<S>())
    {
        let overwrites = product.overwrites && terms.start == 0;
        let update = Update { overwrites, ..Update::of(&product) };
        let b_in_place = b.view.block(0..n, terms.clone());
        if const { S::HAS_MASKS } && leaves_both {
            unpacked::product::product(
                s,
                update,
                [a.view.block(0..m, terms), b_in_place],
                c.view_mut(),
            );
            continue;
        }
        // What has to be packed here is packed in parts that stay in cache until they are used.
        let strip = HEIGHT * S::ENTRIES;
        let strips = (parameters.block_bytes() / (terms.len() * strip * size_of::<T>())).max(1);
        let most_rows = if a.packed.is_some() { m } else { strips * strip };
        let mut by_rows = |b: Form<'_, T>| {
            for rows in blocks(m, most_rows, strip) {
                let update = Update { band: update.band.from(rows.start, 0), ..update };
                let c = c.view_mut().block(rows.clone(), 0..n);
                with_packed(s, a, [rows, terms.clone()], |a| {
                    update.apply(s, (a, b), terms.len(), c)
                });
            }
        };
        if can_leave_b && m <= parameters.unpacked_rows {
            by_rows(Form::InPlace(b_in_place));
        } else {
            with_packed(s, b, [0..n, terms.clone()], |b| by_rows(Form::Packed(b)));
        }
    }
}

/// Lends `work` a block of an operand in packed form, which is made if the caller gave none.
fn with_packed<S: SimdOf<T>, T: Scalar>(
    s: S,
    a: Operand<'_, T>,
    [rows, cols]: [Range<usize>; 2],
    work: impl FnOnce(Packed<'_, T>),
) {
    let len = if a.packed.is_some() { 0 } else { S::packed_len(rows.len(), cols.len()) };
    with_scratch(len, |scratch| {
        let given = |packed| Packed::new::<S>(packed, a.view.rows(), a.view.cols());
        work(match a.packed.map(given) {
            Some(packed) => packed.block(rows, cols),
            None => pack(s, a.view.block(rows, cols), Packing::Whole, scratch),
        })
    });
}

/// Each strip of A is packed with its zeros and ones, as far as it has entries. The columns of C and
/// the rows of B are contiguous.
pub fn trmm<S: SimdOf<T>, T: Scalar>(
    s: S,
    product: Product<'_, T>,
    (triangle, diagonal): (Triangle, Diagonal),
    mut c: MatrixMut<'_, T>,
) {
    let ([m, n, depth], height) = (product.shape(&c), S::ENTRIES);
    let update = Update { band: Band::ALL, ..Update::of(&product) };
    with_scratch(HEIGHT * height * depth, |scratch: &mut [T]| {
        for rows in strips(0..m, height) {
            let (top, square) = (rows.start, rows.start.min(depth)..rows.end.min(depth));
            let terms =
                if triangle == Triangle::Lower { 0..square.end } else { square.start..depth };
            let band = Band::of_triangle(triangle, diagonal).from(top, terms.start);
            let packed = &mut scratch[..S::packed_len(rows.len(), terms.len())];
            pack(
                s,
                product.a.view.block(rows.clone(), terms.clone()),
                Packing::Filled(band),
                packed,
            );
            for i in (0..square.len()).filter(|_| diagonal == Diagonal::Unit) {
                let vector = i / height * terms.len() + top + i - terms.start;
                packed[vector * height + i % height] = T::one();
            }
            let a = Packed::new::<S>(packed, rows.len(), terms.len());
            let b = Form::InPlace(product.b.view.block(0..n, terms.clone()));
            update.apply(s, (a, b), terms.len(), c.view_mut().block(rows, 0..n));
        }
    });
}

/// Column by column of C. The rows or the columns of A are contiguous.
fn by_vectors<S: SimdOf<T>, T: Scalar>(
    s: S,
    parameters: &Parameters,
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let ([m, n, depth], Product { alpha, a, b, overwrites, .. }) = (product.shape(&c), product);
    let is_by_rows = has_contiguous_rows(a.view) && (m == 1 || a.view.row_stride() != 1);
    // The conjugate of A times x is the conjugate of A times the conjugate of x.
    let flipped = |x: T| if a.is_conjugated { x.conjugate() } else { x };
    with_scratch(m + depth, |scratch: &mut [T]| {
        let (y, x) = scratch.split_at_mut(m);
        for j in 0..n {
            x.iter_mut().enumerate().for_each(|(p, x)| *x = flipped(b.at(j, p)));
            if is_by_rows {
                let product = Product::assign(T::one(), Operand::new(a.view), Operand::row(x));
                dots(s, product, MatrixMut::from_column(y));
            } else {
                gemv(s, parameters, a.view, x, y, Start::Zero);
            }
            let sum = |before, y| if overwrites { T::zero() } else { before } + alpha * flipped(y);
            match c.column_mut(j) {
                Some(c) => run!(s, || c.iter_mut().zip(&*y).for_each(|(c, &y)| *c = sum(*c, y))),
                None => (0..m).for_each(|i| c[(i, j)] = sum(c[(i, j)], y[i])),
            }
        }
    });
}
