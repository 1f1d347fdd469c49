//! The `ge` routines of LU. Each checks its arguments in LAPACK's order.

use tilework::{Element, Error, MatrixMut, Op};
use tilework_linalg::Factorisation;
use tilework_linalg::lu::FORM;

use crate::Int;
use crate::arguments::{Array, Letter, Number, Strided, Workspace};
use crate::engine::{self, factored, invert};
use crate::stop::Outcome;

/// A zero pivot fails it only after the factors and the pivots are complete.
fn factor<'a, T: Element>(
    a: MatrixMut<'a, T>,
    pivots: &mut [Int],
) -> Result<Factorisation<MatrixMut<'a, T>>, Error> {
    let lu = engine::factor(&FORM, a)?;
    pivots.iter_mut().zip(lu.swaps()).for_each(|(pivot, &row)| *pivot = row as Int + 1);
    lu.factors().check_invertible().map(|()| lu)
}

pub fn getrf<T: Element>(m: Number, n: Number, a: Strided<T>, ipiv: Array<Int>) -> Outcome {
    let (m, n) = (m.size()?, n.size()?);
    let (a, pivots) = (a.shaped(m, n)?.write(None)?, ipiv.pivots(m.min(n))?);
    Ok(factor(a, pivots).map(drop)?)
}

pub fn getrs<T: Element>(
    trans: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Array<Int>,
    b: Strided<T>,
) -> Outcome {
    let (op, n, count) = (trans.op()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b) = (a.read(None)?, b.write(None)?);
    let swaps = ipiv.swaps(if count > 0 { n } else { 0 }, n)?;
    Ok(factored(&FORM, a, swaps)?.factors().solve(op, b)?)
}

pub fn gesv<T: Element>(
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Array<Int>,
    b: Strided<T>,
) -> Outcome {
    let (n, count) = (n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b, pivots) = (a.write(None)?, b.write(None)?, ipiv.pivots(n)?);
    Ok(factor(a, pivots)?.factors().solve(Op::NONE, b)?)
}

pub fn getri<T: Element>(
    n: Number,
    a: Strided<T>,
    ipiv: Array<Int>,
    work: Workspace<T>,
) -> Outcome {
    let n = n.size()?;
    let a = a.shaped(n, n)?;
    work.run([n, 64 * n], || {
        // LAPACK does not read the last pivot.
        invert(&FORM, a.write(None)?, || ipiv.swaps(n.saturating_sub(1), n))
    })
}
