//! The `ge` routines of LU. Each checks its arguments in LAPACK's order.

use tilework::{Element, Error, Op};
use tilework_linalg::lu::FORM;
use tilework_linalg::{Factors, Short};

use crate::arguments::{Letter, Number, Strided};
use crate::engine::{factor, invert, solve};
use crate::integers::{Integers, IntegersMut};
use crate::stop::Outcome;
use crate::workspace::Workspace;

/// A zero pivot fails it only after the factors and the pivots are complete.
#[inline]
fn report_pivots<T: Element>(
    factors: Factors<'_, T>,
    mut pivots: IntegersMut,
) -> Result<(), Error> {
    pivots.assign(factors.swaps.iter().map(|row| row + 1));
    factors.check_invertible()
}

pub fn getrf<T: Element>(m: Number, n: Number, a: Strided<T>, ipiv: Integers) -> Outcome {
    let (m, n) = (m.size()?, n.size()?);
    let (a, pivots) = (a.shaped(m, n)?.write(None)?, ipiv.pivots(m.min(n))?);
    factor(&FORM, a, |factors| report_pivots(factors, pivots))
}

pub fn getrs<T: Element>(
    trans: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Integers,
    b: Strided<T>,
) -> Outcome {
    let (op, n, count) = (trans.op()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b) = (a.read(None)?, b.write(None)?);
    let mut swaps = Short::new();
    ipiv.swaps(if count > 0 { n } else { 0 }, n, &mut swaps)?;
    solve(&FORM, (a, &swaps), op, b)
}

pub fn gesv<T: Element>(
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Integers,
    b: Strided<T>,
) -> Outcome {
    let (n, count) = (n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b, pivots) = (a.write(None)?, b.write(None)?, ipiv.pivots(n)?);
    factor(&FORM, a, |factors| {
        report_pivots(factors, pivots).and_then(|()| factors.solve(Op::NONE, b))
    })
}

pub fn getri<T: Element>(n: Number, a: Strided<T>, ipiv: Integers, work: Workspace<T>) -> Outcome {
    let n = n.size()?;
    let a = a.shaped(n, n)?;
    work.run([n, 64 * n], || {
        // LAPACK does not read the last pivot.
        invert(&FORM, a.write(None)?, |swaps| ipiv.swaps(n.saturating_sub(1), n, swaps))
    })
}
