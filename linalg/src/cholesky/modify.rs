//! The factor of a changed matrix, in O(n²) for each row or vector of the change.

use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, Op, Side, Triangle, Triangular};
use tilework_kernels_cpu::Operand;

use super::{Cholesky, as_lower, factor_in_place, verdict_of};
use crate::{Element, Error, blas, checks};

impl<T: Element, M: AsMatrixMut<Entry = T>> Cholesky<M> {
    /// Becomes the factor of A + X·Xᴴ, for an X of n rows.
    ///
    /// # Errors
    /// If `x` has the wrong number of rows or is not finite, which changes nothing, or if the
    /// factor overflows, which spoils it.
    pub fn update(&mut self, x: impl AsMatrix<Entry = T>) -> Result<(), Error> {
        let x = self.vectors(x)?;
        self.verdict = verdict_of(self.jitter);
        (T::routines().update)(
            &self.engine,
            as_lower(self.storage.as_matrix_mut(), self.triangle),
            x,
        )
    }

    /// Becomes the factor of A − X·Xᴴ, for an X of n rows.
    ///
    /// # Errors
    /// As for [`Cholesky::update`], and [`Error::NotPositiveDefinite`], which changes nothing. It
    /// also comes if all that would be left of a pivot is the rounding error of taking X away.
    pub fn downdate(&mut self, x: impl AsMatrix<Entry = T>) -> Result<(), Error> {
        let x = self.vectors(x)?;
        self.verdict = verdict_of(self.jitter);
        (T::routines().downdate)(
            &self.engine,
            as_lower(self.storage.as_matrix_mut(), self.triangle),
            x,
        )
    }

    /// A copy of X for the matrix whose lower factor is stored, which is A or its conjugate.
    fn vectors(&self, x: impl AsMatrix<Entry = T>) -> Result<Matrix<T>, Error> {
        let x = x.as_matrix();
        checks::size("the rows of X", x.rows(), self.order())?;
        checks::finite("X", x)?;
        let op = if self.triangle == Triangle::Upper { Op::CONJUGATE } else { Op::NONE };
        Ok(op.copy(x)?)
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> Cholesky<M> {
    /// The lower factor of A with k more rows and columns. `rows` is k × (n + k): the last rows of
    /// the larger matrix, of which what lies above its diagonal is not read. Any
    /// [jitter](Cholesky::jitter) is added to their diagonal too.
    ///
    /// # Errors
    /// If `rows` has the wrong shape, or the larger matrix is not finite or positive definite.
    pub fn append(&self, rows: impl AsMatrix<Entry = T>) -> Result<Cholesky<Matrix<T>>, Error> {
        let (rows, n, engine) = (rows.as_matrix(), self.order(), &self.engine);
        let order = n + rows.rows();
        checks::size("the columns of the new rows", rows.cols(), order)?;
        let mut larger = Matrix::try_zeros(order, order)?;
        let (mut top, mut bottom) = larger.view_mut().split_rows(n);
        let old = Operand::of(self.to_lower(), self.matrix());
        for j in 0..order {
            let first = j.saturating_sub(n);
            let new = rows.block(first..rows.rows(), j..j + 1);
            checks::finite_at("the new rows", new, [first, j])?;
            bottom.view_mut().block(first..rows.rows(), j..j + 1).copy_from(new);
            (j..n).for_each(|i| top[(i, j)] = old.at(i, j));
        }
        let (mut left, mut corner) = bottom.split_cols(n);
        (0..corner.rows()).for_each(|i| corner[(i, i)] += T::from_f64(self.jitter));

        // L₂₁ = A₂₁·L⁻ᴴ, and L₂₂·L₂₂ᴴ = A₂₂ − L₂₁·L₂₁ᴴ
        let l = Triangular::lower(top.view().block(0..n, 0..n));
        blas::trsm(engine, Side::Right, T::one(), (l, Op::ADJOINT), left.view_mut())?;
        blas::gram(
            engine,
            Triangle::Lower,
            [-T::one(), T::one()],
            (left.view(), Op::NONE),
            Op::ADJOINT,
            corner.view_mut(),
        )?;
        factor_in_place(engine, corner).map_err(|error| error.after_minor(n))?;
        Ok(Cholesky::from_parts(engine.clone(), larger, Triangle::Lower, self.jitter))
    }
}
