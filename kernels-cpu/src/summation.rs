//! Sums down a long column.
//!
//! Adding m terms in turn loses up to m roundings, and equal terms really do lose a good part of
//! that. So a long sum is taken in blocks, whose totals are added with an error that does not grow.

use tilework_dense::{MatrixMut, Scalar};

use crate::kernels::Product;
use crate::scratch::with_matrix;

/// The most terms that one lane of a vector adds in turn.
pub(crate) const LANE_TERMS: usize = 32;
/// The most terms of a product that a kernel is given at once.
pub const PRODUCT_TERMS: usize = 4096;

/// A sum that keeps what its additions round away (Knuth's two-sum).
#[derive(Clone, Copy)]
pub struct CompensatedSum<T> {
    sum: T,
    lost: T,
}

impl<T: Scalar> CompensatedSum<T> {
    /// Starts with this term.
    #[inline(always)]
    pub fn new(first: T) -> Self {
        Self { sum: first, lost: T::zero() }
    }

    /// Adds a term.
    #[inline(always)]
    pub fn add(&mut self, term: T) {
        let sum = self.sum + term;
        let added = sum - self.sum;
        self.lost += (self.sum - (sum - added)) + (term - added);
        self.sum = sum;
    }

    /// The sum so far. After an overflow, what was lost is NaN, and the sum is still infinite.
    #[inline(always)]
    pub fn total(self) -> T {
        if self.lost.all_finite() { self.sum + self.lost } else { self.sum }
    }
}

/// Has `kernel` compute a product, in halves that are added pairwise if it has many terms.
#[inline(always)]
pub(crate) fn pairwise<T: Scalar>(
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
    kernel: impl Fn(Product<'_, T>, MatrixMut<'_, T>),
) {
    // Packed operands and triangles belong to tiles, whose sums are as short as they are.
    let is_unpacked =
        || product.triangle.is_none() && product.a.packed.or(product.b.packed).is_none();
    if product.a.view.cols() > PRODUCT_TERMS && is_unpacked() {
        in_halves(product, c, &kernel);
    } else {
        kernel(product, c);
    }
}

fn in_halves<T: Scalar>(
    product: Product<'_, T>,
    mut c: MatrixMut<'_, T>,
    kernel: &dyn Fn(Product<'_, T>, MatrixMut<'_, T>),
) {
    let [m, n, depth] = product.shape(&c);
    if depth <= PRODUCT_TERMS {
        return kernel(product, c);
    }
    let cut = depth.div_ceil(PRODUCT_TERMS) / 2 * PRODUCT_TERMS;
    let part = |terms: std::ops::Range<usize>| Product {
        a: product.a.map(|a| a.block(0..m, terms.clone())),
        b: product.b.map(|b| b.block(0..n, terms)),
        ..product
    };
    in_halves(part(0..cut), c.view_mut(), kernel);
    with_matrix(m, n, |mut second| {
        in_halves(Product { overwrites: true, ..part(cut..depth) }, second.view_mut(), kernel);
        c.update(|i, j, sum| sum + second[(i, j)]);
    });
}
