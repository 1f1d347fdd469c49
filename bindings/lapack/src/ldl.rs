//! The `sy` and `he` routines. Each checks its arguments in LAPACK's order.

use tilework::{Element, MatrixMut, Routine, Symmetry, Triangle};
use tilework_linalg::ldl::{self, Pivoting};

use crate::Int;
use crate::arguments::{Array, Letter, Number, Workspace};
use crate::call::{Stop, engine};

/// The first two letters of a routine's name.
pub trait Class {
    const SYMMETRY: Symmetry;
}

pub struct Sy;
pub struct He;

impl Class for Sy {
    const SYMMETRY: Symmetry = Symmetry::Symmetric;
}

impl Class for He {
    const SYMMETRY: Symmetry = Symmetry::Hermitian;
}

/// A zero pivot fails it only after the factors and the pivots are complete.
fn factor<C: Class, T: Element>(
    triangle: Triangle,
    a: MatrixMut<'_, T>,
    pivots: &mut [Int],
) -> Result<Vec<isize>, Stop> {
    let engine = engine(Routine::Ldl, a.view())?;
    let Pivoting { ipiv, singular } = ldl::sytrf(engine, (C::SYMMETRY, triangle), a)?;
    pivots.iter_mut().zip(&ipiv).for_each(|(pivot, &row)| *pivot = row as Int);
    singular.map_or(Ok(ipiv), |index| Err(Stop::ZeroPivot(index)))
}

pub fn trf<C: Class, T: Element>(
    uplo: Letter,
    n: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    work: Workspace<T>,
) -> Result<(), Stop> {
    let (triangle, n) = (uplo.triangle()?, n.size()?);
    let a = a.matrix([n, n], lda)?;
    work.run([1, 64 * n], || {
        factor::<C, T>(triangle, a.write(Some(triangle))?, ipiv.pivots(n)?).map(drop)
    })
}

pub fn trs<C: Class, T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    b: Array<T>,
    ldb: Number,
) -> Result<(), Stop> {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    let (a, b) = (a.read(Some(triangle))?, b.write(None)?);
    if count == 0 {
        return Ok(());
    }
    let (ipiv, engine) = (ipiv.signed_pivots(n)?, engine(Routine::Ldl, a)?);
    Ok(ldl::sytrs(engine, (C::SYMMETRY, triangle), (a, &ipiv), b)?)
}

pub fn sv<C: Class, T: Element>(
    uplo: Letter,
    n: Number,
    nrhs: Number,
    a: Array<T>,
    lda: Number,
    ipiv: Array<Int>,
    b: Array<T>,
    ldb: Number,
    work: Workspace<T>,
) -> Result<(), Stop> {
    let (triangle, n, count) = (uplo.triangle()?, n.size()?, nrhs.size()?);
    let (a, b) = (a.matrix([n, n], lda)?, b.matrix([n, count], ldb)?);
    work.run([1, 64 * n], || {
        let (mut a, b) = (a.write(Some(triangle))?, b.write(None)?);
        let ipiv = factor::<C, T>(triangle, a.view_mut(), ipiv.pivots(n)?)?;
        let engine = engine(Routine::Ldl, a.view())?;
        Ok(ldl::sytrs(engine, (C::SYMMETRY, triangle), (a.view(), &ipiv), b)?)
    })
}
