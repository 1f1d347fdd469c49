//! The `po` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, Matrix, Op};
use tilework_linalg::cholesky::form;
use tilework_linalg::lapack::rows_of;

use crate::arguments::{Letter, Number, Strided};
use crate::engine::{factor, factored};
use crate::stop::Outcome;

pub fn potrf<T: Element>(uplo: Letter, n: Number, a: Strided<T>) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?.write(Some(triangle))?;
    Ok(factor(form(triangle), a).map(drop)?)
}

pub fn potrs<T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    b: Strided<T>,
) -> Outcome {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b) = (a.read(Some(triangle))?, b.write(None)?);
    Ok(factored(form(triangle), a, Vec::new())?.factors().solve(Op::NONE, b)?)
}

pub fn posv<T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    b: Strided<T>,
) -> Outcome {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b) = (a.write(Some(triangle))?, b.write(None)?);
    Ok(factor(form(triangle), a)?.factors().solve(Op::NONE, b)?)
}

pub fn potri<T: Element>(uplo: Letter, n: Number, a: Strided<T>) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let mut a = a.shaped(n, n)?.write(Some(triangle))?;
    let factorisation = factored(form(triangle), a.view(), Vec::new())?;
    factorisation.factors().check_invertible()?;
    let mut x = Matrix::try_zeros(n, n)?;
    factorisation.factors().invert_into(x.view_mut())?;
    for j in 0..n {
        let rows = rows_of(Some(triangle), n, j);
        a.view_mut().block(rows.clone(), j..j + 1).copy_from(x.view().block(rows, j..j + 1));
    }
    Ok(())
}
