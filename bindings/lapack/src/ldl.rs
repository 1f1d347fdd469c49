//! The `sy` and `he` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, MatrixMut, Routine, Symmetry, Triangle};
use tilework_linalg::ldl;

use crate::arguments::{Letter, Number, Strided};
use crate::engine::engine;
use crate::integers::Integers;
use crate::stop::{Outcome, Stop};
use crate::workspace::Workspace;

/// A zero pivot fails it only after the factors and the pivots are complete.
fn factor<T: Element>(
    stored: (Symmetry, Triangle),
    a: MatrixMut<'_, T>,
    pivots: &mut [i32],
) -> Outcome {
    let singular = ldl::sytrf(&*engine(Routine::Ldl, a.view())?, stored, a, pivots)?;
    singular.map_or(Ok(()), |index| Err(Stop::Info(index)))
}

pub fn sytrf<T: Element>(
    symmetry: Symmetry,
    uplo: Letter,
    n: Number,
    a: Strided<T>,
    ipiv: Integers,
    work: Workspace<T>,
) -> Outcome {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.shaped(n, n)?;
    work.run([1, 64 * n], || {
        let a = a.write(Some(triangle))?;
        ipiv.pivots(n)?.with_signed(|ipiv| factor((symmetry, triangle), a, ipiv))
    })
}

pub fn sytrs<T: Element>(
    symmetry: Symmetry,
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Integers,
    b: Strided<T>,
) -> Outcome {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    let (a, b) = (a.read(Some(triangle))?, b.write(None)?);
    if count == 0 {
        return Ok(());
    }
    ipiv.with_signed(n, |ipiv| {
        ldl::sytrs(&*engine(Routine::Ldl, a)?, (symmetry, triangle), (a, ipiv), b)
    })
}

pub fn sysv<T: Element>(
    symmetry: Symmetry,
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Strided<T>,
    ipiv: Integers,
    b: Strided<T>,
    work: Workspace<T>,
) -> Outcome {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.shaped(n, n)?, b.shaped(n, count)?);
    work.run([1, 64 * n], || {
        let (mut a, b) = (a.write(Some(triangle))?, b.write(None)?);
        let stored = (symmetry, triangle);
        ipiv.pivots(n)?.with_signed(|ipiv| {
            factor(stored, a.view_mut(), ipiv)?;
            Ok(ldl::sytrs(&*engine(Routine::Ldl, a.view())?, stored, (a.view(), ipiv), b)?)
        })
    })
}
