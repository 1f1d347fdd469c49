//! The `po` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, Op};
use tilework_linalg::cholesky::form;

use crate::arguments::{Letter, Number, Strided};
use crate::engine::{factor, invert, solve};
use crate::stop::Outcome;

pub fn potrf<T: Element>(uplo: Letter, n: Number, a: Strided<T>) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?.write(Some(triangle))?;
    factor(form(triangle), a, |_| Ok(()))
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
    solve(form(triangle), (a, &[]), Op::NONE, b)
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
    factor(form(triangle), a, |factors| factors.solve(Op::NONE, b))
}

pub fn potri<T: Element>(uplo: Letter, n: Number, a: Strided<T>) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?.write(Some(triangle))?;
    invert(form(triangle), a, |_| Ok(()))
}
