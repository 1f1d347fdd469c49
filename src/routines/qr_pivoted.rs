//! A·P = Q·R.

use tilework_linalg::lapack::Reflectors;
use tilework_linalg::{Engine, qr};

use super::routines;
use crate::{AsMatrix, AsMatrixMut, Element, Error, Matrix, MatrixRef, Op, Routine, Side};

routines! {
    /// Factors a matrix of any shape as A·P = Q·R, in place.
    ///
    /// Each step takes the column of which most is left, as LAPACK's `geqp3` does. So the diagonal of R falls in
    /// size, and shows the rank.
    ///
    /// ```
    /// let factor = tilework::qr_pivoted(tilework::Matrix::from_rows(&[[1.0, 3.0], [0.0, 4.0]]))?;
    /// assert_eq!((factor.permutation(), factor.r()?[(0, 0)]), (&[1, 0][..], -5.0));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotFinite`], for NaN or infinity, which leaves the matrix unchanged, or if R overflows.
    fn qr_pivoted[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> PivotedQr<M> {
        let (engine, mut storage) = (context.engine_for(Routine::QrPivoted, a.as_matrix())?, a);
        let a = storage.as_matrix_mut();
        let (mut permutation, mut tau) = (Vec::from_iter(0..a.cols()), vec![T::zero(); a.rows().min(a.cols())]);
        qr::pivoted::factor(&engine, a, (&mut permutation, 0), &mut tau)?;
        Ok(PivotedQr { storage, tau, permutation, engine: engine.for_factor() })
    }
}

/// The QR factors of an m × n matrix A with its columns reordered, in the storage `M` that held A.
#[derive(Clone, Debug)]
pub struct PivotedQr<M: AsMatrix> {
    storage: M,
    tau: Vec<M::Entry>,
    permutation: Vec<usize>,
    engine: Engine,
}

impl<T: Element, M: AsMatrix<Entry = T>> PivotedQr<M> {
    /// Column `j` of Q·R is column `permutation[j]` of A.
    pub fn permutation(&self) -> &[usize] {
        &self.permutation
    }

    /// R on and above the diagonal, and below it the reflectors without their leading ones, as LAPACK's `geqp3`
    /// leaves them.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.storage.as_matrix()
    }

    /// The scalar of each reflector: Q is the product of the I − τ·v·vᴴ.
    pub fn tau(&self) -> &[T] {
        &self.tau
    }

    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// The min(m, n) × n matrix R, with zeros below its diagonal.
    pub fn r(&self) -> Result<Matrix<T>, Error> {
        qr::r(&self.engine, self.matrix())
    }

    /// The first min(m, n) columns of Q.
    pub fn thin_q(&self) -> Result<Matrix<T>, Error> {
        self.columns_of_q(self.tau.len())
    }

    /// The m × m matrix Q.
    pub fn full_q(&self) -> Result<Matrix<T>, Error> {
        self.columns_of_q(self.matrix().rows())
    }

    /// B ← Q·B, for a B of m rows, without forming Q.
    pub fn apply_q(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.reflectors().apply(&self.engine, Side::Left, Op::NONE, b.as_matrix_mut())
    }

    /// B ← Qᴴ·B, for a B of m rows, without forming Q.
    pub fn apply_q_adjoint(&self, mut b: impl AsMatrixMut<Entry = T>) -> Result<(), Error> {
        self.reflectors().apply(&self.engine, Side::Left, Op::ADJOINT, b.as_matrix_mut())
    }

    fn reflectors(&self) -> Reflectors<'_, T> {
        Reflectors { vectors: self.matrix(), tau: &self.tau }
    }

    fn columns_of_q(&self, count: usize) -> Result<Matrix<T>, Error> {
        let mut q = Matrix::try_zeros(self.matrix().rows(), count)?;
        self.reflectors().form(&self.engine, q.view_mut()).map(|()| q)
    }
}
