//! The `po` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, Op};
use tilework_linalg::cholesky::form;

use crate::arguments::{Letter, Number, Strided};
use crate::engine::{factor, factored, invert};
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
    let a = a.shaped(n, n)?.write(Some(triangle))?;
    invert(form(triangle), a, || Ok(Vec::new()))
}
