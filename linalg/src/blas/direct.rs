//! The BLAS routines as calls of their own, which are cut into tiles only if they must be.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Side, Triangle, Triangular};
use tilework_kernels_cpu::{Operand, Product};

use super::untiled::product_of;
use super::{check_product, check_solve};
use crate::checks::{self, shape};
use crate::factors::triangle;
use crate::tiles::Terms;
use crate::{Element, Engine, Error, Factors, tasks};

/// C ← α·op(A)·op(B) + β·C.
#[inline]
pub fn gemm<T: Element>(
    engine: &Engine,
    [alpha, beta]: [T; 2],
    [(a, op_a), (b, op_b)]: [(MatrixRef<'_, T>, Op); 2],
    c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let [m, k] = op_a.pair(shape(a));
    check_product([m, k], op_b.pair(shape(b)), shape(c.view()))?;
    if engine.needs_tiles(usize::MAX) {
        return engine.run_for::<T, _>(shape(c.view()), |flow| {
            flow.gemm(
                alpha,
                (&flow.tiles(a)?, op_a),
                (&flow.tiles(b)?, op_b),
                beta,
                &flow.tiles_mut(c)?,
            )
        });
    }
    let operands = [Operand::of(op_a, a), Operand::of(op_b.then(Op::TRANSPOSE), b)];
    untiled(engine, [alpha, beta], operands, None, c)
}

#[inline]
fn untiled<T: Element>(
    engine: &Engine,
    [alpha, beta]: [T; 2],
    [a, b]: [Operand<'_, T>; 2],
    part: Option<Triangle>,
    mut c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let overwrites = beta.is_zero() && !alpha.is_zero();
    if !overwrites {
        tasks::rescale(beta, c.view_mut(), part);
    }
    if alpha.is_zero() {
        return Ok(());
    }
    let product = if overwrites { Product::assign(alpha, a, b) } else { Product::add(alpha, a, b) };
    product_of(engine, part.map_or(product, |triangle| product.within(triangle)), c)
}

/// C ← α·op(A)·mirror(op(A)) + β·C in one triangle, where `mirror` is the transpose or the adjoint.
#[inline]
pub fn gram<T: Element>(
    engine: &Engine,
    triangle: Triangle,
    [alpha, beta]: [T; 2],
    (a, op): (MatrixRef<'_, T>, Op),
    mirror: Op,
    c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let [n, k] = op.pair(shape(a));
    check_product([n, k], [k, n], shape(c.view()))?;
    if engine.needs_tiles(usize::MAX) {
        return engine.run_for::<T, _>(shape(c.view()), |flow| {
            flow.gram(
                triangle,
                [alpha, beta],
                (&flow.tiles(a)?, op),
                mirror,
                &flow.lend_mut(c.into(), Terms::within(triangle))?,
            )
        });
    }
    let (op, mut c) = match triangle {
        Triangle::Lower => (op, c),
        Triangle::Upper => (op.then(mirror).then(Op::TRANSPOSE), c.transposed()),
    };
    let a = Operand::of(op, a);
    let operands = [a, if mirror.conjugates { a.conjugated() } else { a }];
    untiled(engine, [alpha, beta], operands, Some(Triangle::Lower), c.view_mut())?;
    if mirror.conjugates && !alpha.is_zero() {
        tasks::make_diagonal_real(c);
    }
    Ok(())
}

/// B ← α·op(A)⁻¹·B or α·B·op(A)⁻¹.
pub fn trsm<T: Element>(
    engine: &Engine,
    side: Side,
    alpha: T,
    (a, op): (Triangular<MatrixRef<'_, T>>, Op),
    mut b: MatrixMut<'_, T>,
) -> Result<(), Error> {
    check_solve(side, shape(a.square), shape(b.view()))?;
    if a.diagonal == Diagonal::Stored {
        checks::nonzero_diagonal(a.square, 0)?;
    }
    tasks::rescale(alpha, b.view_mut(), None);
    // B·A⁻¹ is the transpose of A⁻ᵀ·Bᵀ.
    let (op, b) =
        if side == Side::Left { (op, b) } else { (op.then(Op::TRANSPOSE), b.transposed()) };
    Factors::of(engine, triangle(a), a.square).solve(op, b)
}
