//! The `po` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, Matrix, Op, Triangle};
use tilework_linalg::cholesky::form;

use crate::arguments::{Array, Letter, Number};
use crate::call::{Stop, factor, factored};

pub fn potrf<T: Element>(uplo: Letter, n: Number, a: Array<T>, lda: Number) -> Result<(), Stop> {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.matrix([n, n], lda)?.write(Some(triangle))?;
    Ok(factor(form(triangle), a).map(drop)?)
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
    Ok(factored(form(triangle), a, Vec::new())?.factors().solve(Op::NONE, b)?)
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
    let (a, b) = (a.write(Some(triangle))?, b.write(None)?);
    Ok(factor(form(triangle), a)?.factors().solve(Op::NONE, b)?)
}

pub fn potri<T: Element>(uplo: Letter, n: Number, a: Array<T>, lda: Number) -> Result<(), Stop> {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let mut a = a.matrix([n, n], lda)?.write(Some(triangle))?;
    let factorisation = factored(form(triangle), a.view(), Vec::new())?;
    factorisation.factors().check_invertible()?;
    let mut x = Matrix::try_zeros(n, n)?;
    factorisation.factors().invert_into(x.view_mut())?;
    for j in 0..n {
        let rows = if triangle == Triangle::Lower { j..n } else { 0..j + 1 };
        a.view_mut().block(rows.clone(), j..j + 1).copy_from(x.view().block(rows, j..j + 1));
    }
    Ok(())
}
