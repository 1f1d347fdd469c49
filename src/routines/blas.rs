//! Products and triangular solves, alone or in one graph with factorisations.

use std::borrow::Cow;

use tilework_linalg::{Engine, blas};

use super::routines;
use crate::{
    AsMatrix, AsMatrixMut, Context, Element, Error, Graph, MatrixRef, Op, Precision, Routine, Side,
    Triangle, Triangular,
};

routines! {
    /// C ← α·op(A)·op(B) + β·C. If β is zero, C is not read.
    ///
    /// ```
    /// use tilework::{Matrix, Op};
    ///
    /// let (a, mut c) = (Matrix::from_rows(&[[1.0, 2.0], [3.0, 4.0]]), [0.0; 2]);
    /// tilework::gemm(1.0, (&a, Op::TRANSPOSE), ([1.0, 1.0], Op::NONE), 0.0, &mut c)?;
    /// assert_eq!(c, [4.0, 6.0]);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not fit. As in BLAS, NaN and infinity pass through.
    fn gemm[T: Element](context, alpha: T, a: (impl AsMatrix<Entry = T>, Op), b: (impl AsMatrix<Entry = T>, Op), beta: T, c: impl AsMatrixMut<Entry = T>) -> () {
        let (operands, mut c) = ([(a.0.as_matrix(), a.1), (b.0.as_matrix(), b.1)], c);
        blas::gemm(&*engine(context, c.as_matrix())?, [alpha, beta], operands, c.as_matrix_mut())
    }

    /// C ← α·op(A)·op(A)ᵀ + β·C, in one triangle of C. The other is neither read nor written.
    fn syrk[T: Element](context, triangle: Triangle, alpha: T, a: (impl AsMatrix<Entry = T>, Op), beta: T, c: impl AsMatrixMut<Entry = T>) -> () {
        let (engine, a, mut c) = (engine(context, c.as_matrix())?, (a.0.as_matrix(), a.1), c);
        blas::gram(&engine, triangle, [alpha, beta], a, Op::TRANSPOSE, c.as_matrix_mut())
    }

    /// C ← α·op(A)·op(A)ᴴ + β·C, in one triangle of C. For real numbers this is [`syrk()`].
    fn herk[T: Element](context, triangle: Triangle, alpha: T::Real, a: (impl AsMatrix<Entry = T>, Op), beta: T::Real, c: impl AsMatrixMut<Entry = T>) -> () {
        let (engine, a, mut c) = (engine(context, c.as_matrix())?, (a.0.as_matrix(), a.1), c);
        blas::gram(&engine, triangle, [alpha, beta].map(T::from_real), a, Op::ADJOINT, c.as_matrix_mut())
    }

    /// B ← α·op(A)⁻¹·B on the left, or α·B·op(A)⁻¹ on the right, for a triangular A.
    ///
    /// ```
    /// use tilework::{Matrix, Op, Side, Triangular};
    ///
    /// let (a, mut b) = (Matrix::from_rows(&[[2.0, 0.0], [1.0, 4.0]]), [2.0, 9.0]);
    /// tilework::trsm(Side::Left, 1.0, (Triangular::lower(a.view()), Op::NONE), &mut b)?;
    /// assert_eq!(b, [1.0, 2.0]);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not fit or the diagonal has a zero. Both leave B unchanged.
    fn trsm[T: Element](context, side: Side, alpha: T, a: (Triangular<MatrixRef<'_, T>>, Op), b: impl AsMatrixMut<Entry = T>) -> () {
        let mut b = b;
        blas::trsm(&*engine(context, b.as_matrix())?, side, alpha, a, b.as_matrix_mut())
    }

    /// Runs the routines that `build` submits as one graph, with no barrier between them. They all
    /// follow the plan for `routine` on a matrix of order `n`.
    ///
    /// ```
    /// use tilework::{Matrix, Op, Precision, Routine, Triangle};
    ///
    /// // Ridge regression: (Xᵀ·X + I)·w = Xᵀ·y.
    /// let (x, y) = (Matrix::<f64>::identity(300), Matrix::from_fn(300, 1, |_, _| 4.0));
    /// let (mut gram, mut w) = (Matrix::identity(300), Matrix::zeros(300, 1));
    /// tilework::overlap(Routine::Cholesky, Precision::F64, 300, |graph| {
    ///     let (x, y) = (graph.tiles(x.view())?, graph.tiles(y.view())?);
    ///     let (gram, w) = (graph.tiles_mut(gram.view_mut())?, graph.tiles_mut(w.view_mut())?);
    ///     graph.syrk(Triangle::Lower, 1.0, (&x, Op::TRANSPOSE), 1.0, &gram)?;
    ///     graph.gemm(1.0, (&x, Op::TRANSPOSE), (&y, Op::NONE), 0.0, &w)?;
    ///     graph.solve(&graph.cholesky(&gram)?, &w)
    /// })?;
    /// assert!((w[(299, 0)] - 2.0).abs() < 1e-15);
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// That of `build` or of any routine, which leaves intermediate values in all that is written.
    fn overlap['env](context, routine: Routine, precision: Precision, n: usize, build: impl for<'f> FnOnce(&Graph<'f, 'env>) -> Result<(), Error>) -> () {
        context.engine(routine, precision, [n; 2])?.run(Some(([n; 2], precision)), build)
    }
}

/// Cholesky is almost all products of square tiles, so its tuning serves for them.
#[inline(always)]
fn engine<'a, T: Element>(
    context: &'a Context,
    result: MatrixRef<'_, T>,
) -> Result<Cow<'a, Engine>, Error> {
    context.lent_engine(Routine::Cholesky, T::PRECISION, [result.rows().max(result.cols()); 2])
}
