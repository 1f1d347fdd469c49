//! Cholesky with diagonal pivoting, for a positive semidefinite matrix.

use tilework_linalg::cholesky::pivoted;

use super::routines;
use crate::{AsMatrix, AsMatrixMut, Context, Element, Error, Matrix, MatrixRef, Routine};

routines! {
    /// Factors the lower triangle of a positive semidefinite matrix in place, and finds its rank.
    ///
    /// It takes the largest remaining diagonal entry as each pivot, until none exceeds LAPACK's
    /// tolerance: n·ε times the largest diagonal entry. So the rank depends on the variables' units,
    /// as that of [`least_squares`](crate::least_squares()) does not.
    ///
    /// ```
    /// let a = tilework::Matrix::from_rows(&[[1.0, 2.0], [2.0, 4.0]]);
    /// let factor = tilework::cholesky_pivoted(a)?;
    /// assert_eq!((factor.rank(), factor.root()?.as_slice()), (1, &[1.0, 2.0][..]));
    /// # Ok::<(), tilework::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotSemidefinite`] leaves intermediate values in the triangle. [`Error::NotFinite`]
    /// and [`Error::NotSquare`] leave it unchanged.
    fn cholesky_pivoted[T: Element, M: AsMatrixMut<Entry = T>](context, a: M) -> PivotedCholesky<M> {
        PivotedCholesky::new(context, a, None)
    }

    /// [`cholesky_pivoted()`], until no pivot exceeds `tolerance`.
    fn cholesky_pivoted_with_tolerance[T: Element, M: AsMatrixMut<Entry = T>](context, a: M, tolerance: f64) -> PivotedCholesky<M> {
        PivotedCholesky::new(context, a, Some(tolerance))
    }
}

/// The factor of a semidefinite matrix A, in the storage `M` that held A: with its rows and columns
/// in the order of [`PivotedCholesky::permutation`], A is L·Lᴴ.
#[derive(Clone, Debug)]
pub struct PivotedCholesky<M> {
    storage: M,
    rank: usize,
    permutation: Vec<usize>,
}

impl<T: Element, M: AsMatrixMut<Entry = T>> PivotedCholesky<M> {
    fn new(context: &Context, mut storage: M, tolerance: Option<f64>) -> Result<Self, Error> {
        let engine = context.engine_for(Routine::Cholesky, storage.as_matrix())?;
        let (rank, permutation) = pivoted::factor(&engine, storage.as_matrix_mut(), tolerance)?;
        Ok(Self { storage, rank, permutation })
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> PivotedCholesky<M> {
    /// The number of pivots above the tolerance.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// Row and column `i` of L·Lᴴ are row and column `permutation[i]` of A.
    pub fn permutation(&self) -> &[usize] {
        &self.permutation
    }

    /// L in the lower triangle, where the columns past the rank are zero.
    pub fn matrix(&self) -> MatrixRef<'_, T> {
        self.storage.as_matrix()
    }

    /// Gives the storage back.
    pub fn into_inner(self) -> M {
        self.storage
    }

    /// The n × rank matrix F for which A = F·Fᴴ, with no permutation.
    pub fn root(&self) -> Result<Matrix<T>, Error> {
        let (l, mut root) = (self.matrix(), Matrix::try_zeros(self.permutation.len(), self.rank)?);
        for j in 0..self.rank {
            (j..l.rows()).for_each(|i| root[(self.permutation[i], j)] = l[(i, j)]);
        }
        Ok(root)
    }
}

#[cfg(feature = "serde")]
const _: () = {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use tilework_linalg::saved::{Contents, Record, refusal};

    impl<T: Element, M: AsMatrix<Entry = T>> Serialize for PivotedCholesky<M> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            Record::new(pivoted::KIND, self.matrix(), (&self.permutation, &[]), 0.0)
                .serialize(serializer)
        }
    }

    impl<'de, T: Element> Deserialize<'de> for PivotedCholesky<Matrix<T>> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let Contents { matrix, pivots, .. } =
                Record::deserialize(deserializer)?.open(pivoted::KIND).map_err(refusal)?;
            let rank = pivoted::rank_of(matrix.view(), &pivots).map_err(refusal)?;
            Ok(Self { storage: matrix, rank, permutation: pivots })
        }
    }
};
