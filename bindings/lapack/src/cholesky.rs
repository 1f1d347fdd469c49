//! The `po` routines. Each checks its arguments in LAPACK's order.

use tilework::lapack::{self, Factors};
use tilework::{Element, Matrix, Op, Routine, Triangle};

use crate::arguments::{Array, Letter, Number};
use crate::call::{Stop, engine};

pub fn potrf<T: Element>(uplo: Letter, n: Number, a: Array<T>, lda: Number) -> Result<(), Stop> {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.matrix([n, n], lda)?.write(Some(triangle))?;
    Ok(lapack::potrf(&engine(Routine::Cholesky, a.view())?, triangle, a)?)
}

pub fn potrs<T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    b: Array<T>,
    ldb: Number,
) -> Result<(), Stop> {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    let (a, b) = (a.read(Some(triangle))?, b.write(None)?);
    Ok(Factors::Cholesky(a, triangle).solve(&engine(Routine::Cholesky, a)?, Op::NONE, b)?)
}

pub fn posv<T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    b: Array<T>,
    ldb: Number,
) -> Result<(), Stop> {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    let (mut a, b) = (a.write(Some(triangle))?, b.write(None)?);
    let engine = engine(Routine::Cholesky, a.view())?;
    lapack::potrf(&engine, triangle, a.view_mut())?;
    Ok(Factors::Cholesky(a.view(), triangle).solve(&engine, Op::NONE, b)?)
}

pub fn potri<T: Element>(uplo: Letter, n: Number, a: Array<T>, lda: Number) -> Result<(), Stop> {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let mut a = a.matrix([n, n], lda)?.write(Some(triangle))?;
    lapack::check_pivots(a.view())?;
    let (engine, mut x) = (engine(Routine::Cholesky, a.view())?, Matrix::try_zeros(n, n)?);
    Factors::Cholesky(a.view(), triangle).invert_into(&engine, x.view_mut())?;
    for j in 0..n {
        let rows = if triangle == Triangle::Lower { j..n } else { 0..j + 1 };
        a.view_mut().block(rows.clone(), j..j + 1).copy_from(x.view().block(rows, j..j + 1));
    }
    Ok(())
}
