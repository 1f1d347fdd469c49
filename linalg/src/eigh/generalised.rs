//! The problems of two Hermitian matrices, of which B = L·Lᴴ is positive definite.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Triangle};

use super::{Eigh, Request};
use crate::checks::{self, shape};
use crate::panel::expand_hermitian;
use crate::{Element, Engine, Error, Factorisation, Place, cholesky};

/// Which problem it is: LAPACK's `itype`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pencil {
    /// A·x = λ·B·x, with Xᴴ·B·X = I.
    Quotient,
    /// A·B·x = λ·x, with Xᴴ·B·X = I.
    Product,
    /// B·A·x = λ·x, with Xᴴ·B⁻¹·X = I.
    ReversedProduct,
}

/// Replaces the triangle of B with its Cholesky factor, and solves the problem. The engines are those of
/// Cholesky and of `eigh`.
pub fn generalised<T: Element>(
    [of_cholesky, engine]: [&Engine; 2],
    (a, b): (MatrixRef<'_, T>, MatrixMut<'_, T>),
    pencil: Pencil,
    request: &Request,
) -> Result<Eigh<T>, Error> {
    let (n, triangle) = (checks::square(shape(a))?, request.triangle);
    checks::size("the rows of B", b.rows(), n)?;
    checks::size("the columns of B", b.cols(), n)?;
    request.subset.check(n)?;
    checks::finite_triangle("the matrix A", a, triangle)?;
    checks::finite_triangle("the matrix B", b.view(), triangle)?;
    let factor = Factorisation::new(of_cholesky.clone(), cholesky::form(triangle), b)?;
    let factors = factor.factors();
    let l = factors.form.lower;

    // C = L⁻¹·A·L⁻ᴴ or Lᴴ·A·L has the same eigenvalues.
    let mut c = Matrix::try_zeros(n, n)?;
    match triangle {
        Triangle::Lower => engine.directly(|kernels| expand_hermitian(kernels, a, c.view_mut())),
        Triangle::Upper => engine.directly(|kernels| {
            expand_hermitian(kernels, a.transposed(), c.view_mut().transposed())
        }),
    }?;
    let on_left = if pencil == Pencil::Quotient { l.inverse() } else { l.adjoint() };
    factors.apply(on_left, c.view_mut())?;
    factors.apply_as(Op::CONJUGATE, on_left, c.view_mut().transposed())?;
    let request = Request { triangle: Triangle::Lower, ..request.clone() };
    let mut found = super::eigh(engine, c.view_mut(), &request).map_err(|error| match error {
        Error::NotFinite { place: Place::Entry { col, .. }, what: "the matrix" } => {
            Error::NotFinite { what: "A, once B is factored out of it,", place: Place::Column(col) }
        }
        error => error,
    })?;
    let back = if pencil == Pencil::ReversedProduct { l } else { l.adjoint().inverse() };
    factors.apply(back, found.vectors.view_mut())?;
    checks::finite("the matrix of eigenvectors", found.vectors.view()).map(|()| found)
}
