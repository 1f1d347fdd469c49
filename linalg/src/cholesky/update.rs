//! The factor of A ± X·Xᴴ from that of A, by plane rotations.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Real, Triangle};

use super::{LOWER, factor_in_place};
use crate::factors::identity;
use crate::panel::{self, Order, Rotations};
use crate::tasks::{absorb, rotate};
use crate::tiles::{Graph, Sweep, TilesMut};
use crate::{Element, Engine, Error, Factorisation, Factors, blas, checks, qr};

/// L ← the factor of L·Lᴴ + X·Xᴴ.
pub(crate) fn update<T: Element>(
    engine: &Engine,
    mut l: MatrixMut<'_, T>,
    x: Matrix<T>,
) -> Result<(), Error> {
    absorb_all(engine, l.view_mut(), narrowed(engine, x)?, Order::Forwards)?;
    // An overflow anywhere in a row reaches its diagonal or stays below it.
    checks::finite_triangle("the updated factor", l.view(), Triangle::Lower)
}

/// L ← the factor of L·Lᴴ − X·Xᴴ, by LINPACK's method, which knows before it changes L whether
/// there is one.
///
/// With P = L⁻¹·X and Cᴴ·C = I − Pᴴ·P, the rotations that take [Cᴴ Pᴴ] to [I 0] take [0 L] to
/// [X L̃]. Made from the last column of Pᴴ to the first, they keep L triangular.
pub(crate) fn downdate<T: Element>(
    engine: &Engine,
    l: MatrixMut<'_, T>,
    x: Matrix<T>,
) -> Result<(), Error> {
    let mut p = narrowed(engine, x)?;
    Factors::of(engine, &LOWER, l.view()).apply(LOWER.lower.inverse(), p.view_mut())?;
    let (n, k) = (p.rows(), p.cols());
    let Some(mut c) = complement(engine, p.view())? else {
        return Err(Error::NotPositiveDefinite { minor: failing_minor(engine, p.view())? });
    };
    let Rotations { cosines, sines } =
        absorb_all(engine, c.view_mut(), adjoint(p.view())?, Order::Backwards)?;

    p.as_mut_slice().fill(T::zero());
    if engine.is_direct(n) {
        let rotations = Rotations { cosines: cosines.view(), sines: sines.view() };
        return engine.directly(|kernels| {
            panel::with_lower(l, |l| {
                panel::rotate(kernels, [p.view_mut(), l], rotations, Order::Backwards)
            })
        });
    }
    engine.on_cores().run(None, |flow| {
        let (x, l) = (flow.tiles_mut(p.view_mut())?, flow.tiles_mut(l)?);
        let (cosines, sines) = (flow.tiles(cosines.view())?, flow.tiles(sines.view())?);
        let step = flow.step(Sweep::Product(Order::Backwards), 0);
        for (j, q) in
            (0..l.tile_cols()).rev().flat_map(|j| (0..k.div_ceil(x.start(1))).map(move |q| (j, q)))
        {
            let rotations = Rotations { cosines: cosines.read(q, j), sines: sines.read(q, j) };
            for i in j..l.tile_rows() {
                let part = (i == j).then_some(Triangle::Lower);
                step.submit(rotate(
                    [x.write(i, q), l.write(i, j)],
                    part,
                    rotations,
                    Order::Backwards,
                ));
            }
        }
        Ok(())
    })
}

/// Rotates the columns of X, in `order`, into L.
fn absorb_all<T: Element>(
    engine: &Engine,
    l: MatrixMut<'_, T>,
    mut x: Matrix<T>,
    order: Order,
) -> Result<Rotations<Matrix<T>>, Error> {
    let (n, k) = (x.rows(), x.cols());
    let (mut cosines, mut sines) = (Matrix::try_zeros(n, k)?, Matrix::try_zeros(n, k)?);
    let made = Rotations { cosines: cosines.view_mut(), sines: sines.view_mut() };
    if engine.is_direct(n) {
        engine.directly(|kernels| panel::absorb(kernels, [l, x.view_mut()], made, order))?;
    } else {
        engine.on_cores().run(None, |flow| {
            let made = Rotations {
                cosines: &flow.tiles_mut(made.cosines)?,
                sines: &flow.tiles_mut(made.sines)?,
            };
            absorb_tiles(flow, [&flow.tiles_mut(l)?, &flow.tiles_mut(x.view_mut())?], made, order);
            Ok(())
        })?;
    }
    Ok(Rotations { cosines, sines })
}

fn absorb_tiles<'f, T: Element>(
    flow: &Graph<'f, '_>,
    [l, x]: [&TilesMut<'f, T>; 2],
    Rotations { cosines, sines }: Rotations<&TilesMut<'f, T>>,
    order: Order,
) {
    let steps = flow.steps(Sweep::Substitution(Order::Forwards), l.tile_cols());
    for (step, q) in steps.flat_map(|step| order.indices(x.tile_cols()).map(move |q| (step, q))) {
        let k = step.k;
        // [L[k, k]  X[k, q]] · G = [L̃[k, k]  0]
        let made = Rotations { cosines: cosines.write(k, q), sines: sines.write(k, q) };
        step.submit(absorb([l.write(k, k), x.write(k, q)], made, order));
        // [L[k+1.., k]  X[k+1.., q]] ← [L[k+1.., k]  X[k+1.., q]] · G
        let made = Rotations { cosines: cosines.read(k, q), sines: sines.read(k, q) };
        for i in k + 1..l.tile_rows() {
            step.submit(rotate([l.write(i, k), x.write(i, q)], None, made, order));
        }
    }
}

/// The lower factor of I − Pᴴ·P, if it has one whose pivots exceed the error of that difference.
fn complement<T: Element>(
    engine: &Engine,
    p: MatrixRef<'_, T>,
) -> Result<Option<Matrix<T>>, Error> {
    let mut c = identity(p.cols(), p.cols())?;
    blas::gram(
        engine,
        Triangle::Lower,
        [-T::one(), T::one()],
        (p, Op::ADJOINT),
        Op::ADJOINT,
        c.view_mut(),
    )?;
    match factor_in_place(engine, c.view_mut()) {
        Err(Error::NotPositiveDefinite { .. } | Error::NotFinite { .. }) => Ok(None),
        Err(error) => Err(error),
        Ok(()) => {
            let least = (8.0 * T::Real::epsilon().widen()).sqrt();
            Ok((0..c.rows()).all(|i| c[(i, i)].re().widen() > least).then_some(c))
        }
    }
}

/// A leading minor of the downdated matrix fails when that many rows of P have no complement.
fn failing_minor<T: Element>(engine: &Engine, p: MatrixRef<'_, T>) -> Result<usize, Error> {
    let (mut good, mut bad) = (0, p.rows());
    while bad - good > 1 {
        let middle = good.midpoint(bad);
        match complement(engine, p.block(0..middle, 0..p.cols()))? {
            Some(_) => good = middle,
            None => bad = middle,
        }
    }
    Ok(bad)
}

/// A matrix with the same X·Xᴴ, and no more columns than rows.
fn narrowed<T: Element>(engine: &Engine, x: Matrix<T>) -> Result<Matrix<T>, Error> {
    if x.cols() <= x.rows() {
        return Ok(x);
    }
    let factorisation = Factorisation::new(engine.clone(), &qr::FORM, adjoint(x.view())?)?;
    adjoint(factorisation.factors().upper_part()?.view())
}

fn adjoint<T: Element>(a: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
    Ok(Op::ADJOINT.copy(a)?)
}
