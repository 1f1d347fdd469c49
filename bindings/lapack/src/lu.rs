//! The `ge` routines of LU. Each checks its arguments in LAPACK's order.

use tilework::lapack::{self, Engine, Factors};
use tilework::{Element, Error, Matrix, MatrixMut, Op, Routine};

use crate::Int;
use crate::arguments::{Array, Letter, Number, Workspace};
use crate::call::{Stop, engine};

/// A zero pivot fails it only after the factors and the pivots are complete.
fn factor<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    pivots: &mut [Int],
) -> Result<Vec<usize>, Error> {
    let swaps = lapack::getrf(engine, a.view_mut())?;
    pivots.iter_mut().zip(&swaps).for_each(|(pivot, &row)| *pivot = row as Int + 1);
    lapack::check_pivots(a.view()).map(|()| swaps)
}

pub fn getrf<T: Element>(
    m: Number,
    n: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
) -> Result<(), Stop> {
    let (m, n) = (m.size()?, n.size()?);
    let (a, pivots) = (a.matrix([m, n], lda)?.write(None)?, ipiv.pivots(m.min(n))?);
    factor(&engine(Routine::Lu, a.view())?, a, pivots)?;
    Ok(())
}

pub fn getrs<T: Element>(
    trans: Letter,
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    b: Array<T>,
    ldb: Number,
) -> Result<(), Stop> {
    let (op, n, count) = (trans.op()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    let (a, b, swaps) =
        (a.read(None)?, b.write(None)?, ipiv.swaps(if count > 0 { n } else { 0 }, n)?);
    Ok(Factors::Lu(a, &swaps).solve(&engine(Routine::Lu, a)?, op, b)?)
}

pub fn gesv<T: Element>(
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    b: Array<T>,
    ldb: Number,
) -> Result<(), Stop> {
    let (n, count) = (n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    let (mut a, b, pivots) = (a.write(None)?, b.write(None)?, ipiv.pivots(n)?);
    let engine = engine(Routine::Lu, a.view())?;
    let swaps = factor(&engine, a.view_mut(), pivots)?;
    Ok(Factors::Lu(a.view(), &swaps).solve(&engine, Op::NONE, b)?)
}

pub fn getri<T: Element>(
    n: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    work: Workspace<T>,
) -> Result<(), Stop> {
    let n = n.size()?;
    let a = a.matrix([n, n], lda)?;
    work.run([n, 64 * n], || {
        let a = a.write(None)?;
        lapack::check_pivots(a.view())?;
        // LAPACK does not read the last pivot.
        let (swaps, engine) = (ipiv.swaps(n.saturating_sub(1), n)?, engine(Routine::Lu, a.view())?);
        let factors = Matrix::try_from_view(a.view())?;
        Ok(Factors::Lu(factors.view(), &swaps).invert_into(&engine, a)?)
    })
}
