//! A product of whole matrices, which is halved whenever a worker is short of work.

use tilework_dense::{MatrixMut, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, PRODUCT_TERMS, Product};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::{is_work_wanted, join};

use crate::{Element, Engine, Error};

/// Halves are a whole number of micro-tiles, in any precision.
const STEP: usize = 48;
/// Each part packs its operands again, so a product has no more for each core.
const MOST_PARTS: usize = 8;
/// The cuts in a triangle order its long sums, so their number must not depend on the cores.
const MOST_PARTS_OF_A_TRIANGLE: usize = 64;
/// A product of no more multiply-adds is never halved.
const SHORTEST: usize = 1 << 21;
/// A product of more multiply-adds is halved in any case, so that an interruption is soon seen.
const LONG: usize = 1 << 33;

#[inline(always)]
pub(super) fn product_of<T: Element>(
    engine: &Engine,
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    if c.rows() * c.cols() * product.depth() <= SHORTEST {
        return engine.directly(|kernels| kernels.gemm(product, c));
    }
    (T::routines().product)(engine, product, c)
}

pub(crate) fn product<T: Element>(
    engine: &Engine,
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let work = c.rows() * c.cols() * product.depth();
    engine.sharing::<T, _>(work, || {
        in_halves(
            engine.kernels(),
            product,
            c,
            if product.triangle().is_some() && product.depth() > PRODUCT_TERMS {
                work / MOST_PARTS_OF_A_TRIANGLE
            } else {
                work / (MOST_PARTS * engine.setup.cores.max(1))
            },
        )
    })
}

/// None of less than `least` multiply-adds is halved. The sums
/// do not depend on the cuts.
fn in_halves<T: Scalar>(
    kernels: &dyn Kernels<T>,
    product: Product<'_, T>,
    c: MatrixMut<'_, T>,
    least: usize,
) {
    let (m, n) = (c.rows(), c.cols());
    let work = m * n * product.depth();
    // The long sums of a triangle are not those of a rectangle, so it is cut by its shape alone.
    let is_wanted = || product.triangle().is_some() || is_work_wanted();
    if m.max(n) < 2 * STEP || !(work > LONG || (work > least.max(SHORTEST) && is_wanted())) {
        checkpoint();
        return kernels.gemm(product, c);
    }
    let cut = (m.max(n) + STEP) / (2 * STEP) * STEP;
    let part = |rows, cols, c| in_halves(kernels, product.block(rows, cols), c, least);
    match product.triangle() {
        None if m > n => {
            let (top, bottom) = c.split_rows(cut);
            join(|| part(0..cut, 0..n, top), || part(cut..m, 0..n, bottom));
        }
        None => {
            let (left, right) = c.split_cols(cut);
            join(|| part(0..m, 0..cut, left), || part(0..m, cut..n, right));
        }
        Some(triangle) => {
            assert_eq!(triangle, Triangle::Lower);
            let (left, right) = c.split_cols(cut);
            let ((first, below), last) = (left.split_rows(cut), right.split_rows(cut).1);
            join(
                || part(cut..n, 0..cut, below),
                || join(|| part(0..cut, 0..cut, first), || part(cut..n, cut..n, last)),
            );
        }
    }
}
