//! The BLAS routines as calls of their own, which skip the runtime for a single tile.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Side, Triangle, Triangular};
use tilework_kernels_cpu::{Operand, Product};

use super::{check_product, check_solve};
use crate::checks::{self, shape};
use crate::tiles::Terms;
use crate::{Element, Engine, Error, tasks};

/// C ← α·op(A)·op(B) + β·C.
pub fn gemm<T: Element>(
    engine: &Engine,
    [alpha, beta]: [T; 2],
    [(a, op_a), (b, op_b)]: [(MatrixRef<'_, T>, Op); 2],
    mut c: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let [m, k] = op_a.pair(shape(a));
    check_product([m, k], op_b.pair(shape(b)), shape(c.view()))?;
    if !engine.is_direct(m.max(k).max(c.cols())) {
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
    tasks::rescale(beta, c.view_mut(), None);
    if !alpha.is_zero() {
        let product =
            Product::add(alpha, Operand::of(op_a, a), Operand::of(op_b.then(Op::TRANSPOSE), b));
        engine.directly(|kernels| kernels.gemm(product, c))?;
    }
    Ok(())
}

/// C ← α·op(A)·mirror(op(A)) + β·C in one triangle, where `mirror` is the transpose or the adjoint.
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
    if !engine.is_direct(n.max(k)) {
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
    tasks::rescale(beta, c.view_mut(), Some(Triangle::Lower));
    if !alpha.is_zero() {
        engine.directly(|kernels| tasks::gram(kernels, alpha, Operand::of(op, a), mirror, c))?;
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
    if !engine.is_direct(b.rows().max(b.cols())) {
        return engine.run_for::<T, _>(shape(b.view()), |flow| {
            flow.trsm(
                side,
                alpha,
                (a.of(&flow.lend(a.square.into(), Terms::within(a.triangle))?), op),
                &flow.tiles_mut(b)?,
            )
        });
    }
    tasks::rescale(alpha, b.view_mut(), None);
    // The kernel computes X·L⁻ᵀ.
    let (op, x) =
        if side == Side::Left { (op, b.transposed()) } else { (op.then(Op::TRANSPOSE), b) };
    engine.directly(|kernels| kernels.trsm(a.after(op).of(Operand::of(op, a.square)), x, None))
}
