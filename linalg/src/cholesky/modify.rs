//! The factor of a changed matrix, in O(n²) for each row or vector of the change.

use tilework_dense::{AsMatrixMut, Matrix, MatrixRef, Op, Side, Triangle, Triangular};
use tilework_kernels_cpu::Operand;

use super::{LOWER, factor_in_place, to_lower};
use crate::{Element, Error, Factorisation, Factors, blas, checks};

/// Makes a factor that of A + X·Xᴴ.
pub fn update<T: Element>(
    factor: &mut Factorisation<impl AsMatrixMut<Entry = T>>,
    x: MatrixRef<'_, T>,
) -> Result<(), Error> {
    let x = vectors(factor.factors(), x)?;
    let (engine, l) = factor.change();
    (T::routines().update)(engine, l, x)
}

/// Makes a factor that of A − X·Xᴴ.
pub fn downdate<T: Element>(
    factor: &mut Factorisation<impl AsMatrixMut<Entry = T>>,
    x: MatrixRef<'_, T>,
) -> Result<(), Error> {
    let x = vectors(factor.factors(), x)?;
    let (engine, l) = factor.change();
    (T::routines().downdate)(engine, l, x)
}

/// A copy of X for the matrix whose lower factor is stored, which is A or its conjugate.
fn vectors<T: Element>(factors: Factors<'_, T>, x: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
    checks::size("the rows of X", x.rows(), factors.matrix.rows())?;
    checks::finite("X", x)?;
    let op = if to_lower(factors.form) == Op::NONE { Op::NONE } else { Op::CONJUGATE };
    Ok(op.copy(x)?)
}

/// The lower factor of A with more rows and columns. `rows` are the last of the larger matrix, to
/// whose diagonal `jitter` is added.
pub fn append<T: Element>(
    Factors { engine, form, matrix, .. }: Factors<'_, T>,
    rows: MatrixRef<'_, T>,
    jitter: f64,
) -> Result<Factorisation<Matrix<T>>, Error> {
    let (n, order) = (matrix.rows(), matrix.rows() + rows.rows());
    checks::size("the columns of the new rows", rows.cols(), order)?;
    let mut larger = Matrix::try_zeros(order, order)?;
    let (mut top, mut bottom) = larger.view_mut().split_rows(n);
    let old = Operand::of(to_lower(form), matrix);
    for j in 0..order {
        let first = j.saturating_sub(n);
        let new = rows.block(first..rows.rows(), j..j + 1);
        checks::finite_at("the new rows", new, [first, j])?;
        bottom.view_mut().block(first..rows.rows(), j..j + 1).copy_from(new);
        (j..n).for_each(|i| top[(i, j)] = old.at(i, j));
    }
    let (mut left, mut corner) = bottom.split_cols(n);
    (0..corner.rows()).for_each(|i| corner[(i, i)] += T::from_f64(jitter));

    // L₂₁ = A₂₁·L⁻ᴴ, and L₂₂·L₂₂ᴴ = A₂₂ − L₂₁·L₂₁ᴴ
    let l = Triangular::lower(top.view().block(0..n, 0..n));
    blas::trsm(engine, Side::Right, T::one(), (l, Op::ADJOINT), left.view_mut())?;
    let (weights, left) = ([-T::one(), T::one()], (left.view(), Op::NONE));
    blas::gram(engine, Triangle::Lower, weights, left, Op::ADJOINT, corner.view_mut())?;
    factor_in_place(engine, corner).map_err(|error| error.after_minor(n))?;
    Factorisation::from_parts(engine.clone(), &LOWER, larger, Vec::new(), &[])
}
