//! Cholesky with diagonal pivoting, for a positive semidefinite matrix.

use num_traits::Float;
use tilework_dense::{
    AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Op, Real, Scalar, Triangle,
};
use tilework_kernels_cpu::{Kernels, Operand, Product};

use crate::checks::{self, shape};
use crate::{Element, Engine, Error, Place, blas};

/// The columns between updates of the rest. Each is a product with a vector, so they are few.
const PANEL: usize = 96;

/// The factor of a semidefinite matrix A, in the storage `M` that held A: with its rows and columns
/// in the order of [`PivotedCholesky::permutation`], A is L·Lᴴ.
#[derive(Clone, Debug)]
pub struct PivotedCholesky<M> {
    storage: M,
    rank: usize,
    permutation: Vec<usize>,
}

impl<T: Element, M: AsMatrixMut<Entry = T>> PivotedCholesky<M> {
    /// Factors the lower triangle of `a` in place.
    #[doc(hidden)]
    pub fn new(engine: &Engine, mut a: M, tolerance: Option<f64>) -> Result<Self, Error> {
        let mut permutation: Vec<usize> = (0..checks::square(shape(a.as_matrix()))?).collect();
        checks::magnitude("tolerance", tolerance)?;
        let rank = (T::routines().pivoted_cholesky)(
            engine,
            a.as_matrix_mut(),
            &mut permutation,
            tolerance,
        )?;
        Ok(Self { storage: a, rank, permutation })
    }
}

impl<T: Element, M: AsMatrix<Entry = T>> PivotedCholesky<M> {
    #[cfg(feature = "serde")]
    pub(crate) fn from_parts(storage: M, rank: usize, permutation: Vec<usize>) -> Self {
        Self { storage, rank, permutation }
    }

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

/// Gives the rank. Choosing a pivot takes the whole diagonal, so panels cannot overlap with updates.
pub(crate) fn factor<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    order: &mut [usize],
    tolerance: Option<f64>,
) -> Result<usize, Error> {
    checks::finite_lower("the matrix", a.view())?;
    // A GPU would have to be sent the whole matrix after every panel.
    let (n, engine) = (a.rows(), &engine.on_cores());
    let rounding =
        T::Real::epsilon().widen() * (0..n).map(|i| a[(i, i)].re().widen()).fold(0.0, f64::max);
    let tolerance = tolerance.unwrap_or(n as f64 * rounding);
    let mut rank = 0;
    for start in (0..n).step_by(PANEL) {
        rank = engine.directly(|kernels| panel(kernels, a.view_mut(), start, order, tolerance))?;
        let (l, rest) = a.view_mut().split_rows(rank).1.split_cols(rank);
        let l = (l.view().block(0..n - rank, start..rank), Op::NONE);
        blas::gram(engine, Triangle::Lower, [-T::one(), T::one()], l, Op::ADJOINT, rest)?;
        if rank < start + PANEL {
            break;
        }
    }

    // No entry of a semidefinite remainder exceeds its diagonal, but for rounding.
    let (mut most, mut place) = (tolerance + 16.0 * n.max(8) as f64 * rounding, None);
    for (i, j) in (rank..n).flat_map(|j| (j..n).map(move |i| (i, j))) {
        let entry = std::mem::replace(&mut a[(i, j)], T::zero());
        let size = if entry.all_finite() { entry.modulus().widen() } else { f64::INFINITY };
        if size > most {
            (most, place) = (
                size,
                Some(Place::Entry {
                    row: order[i].max(order[j]) + 1,
                    col: order[i].min(order[j]) + 1,
                }),
            );
        }
    }
    place.map_or(Ok(rank), |place| Err(Error::NotSemidefinite { rank, place }))
}

/// Factors columns from `start`, and gives the first one that it has left.
fn panel<T: Scalar>(
    kernels: &dyn Kernels<T>,
    mut a: MatrixMut<'_, T>,
    start: usize,
    order: &mut [usize],
    tolerance: f64,
) -> usize {
    let (n, end) = (a.rows(), a.rows().min(start + PANEL));
    let mut pivots: Vec<T::Real> = (0..n).map(|i| a[(i, i)].re()).collect();
    for j in start..end {
        let best = (j..n).fold(j, |best, i| if pivots[i] > pivots[best] { i } else { best });
        if pivots[best].is_nan() || pivots[best].widen() <= tolerance {
            return j;
        }
        exchange(&mut a, j, best);
        pivots.swap(j, best);
        order.swap(j, best);

        let root = pivots[j].sqrt();
        a[(j, j)] = T::from_real(root);
        let (l, right) = a.view_mut().split_cols(j);
        let (below, row) = (l.view().block(j + 1..n, start..j), l.view().block(j..j + 1, start..j));
        let mut column = right.block(j + 1..n, 0..1);
        kernels.gemm(
            Product::subtract(Operand::new(below), Operand::new(row).conjugated()),
            column.view_mut(),
        );
        column.update(|_, _, x| x.divided(T::from_real(root)));
        (j + 1..n).for_each(|i| pivots[i] -= column[(i - j - 1, 0)].modulus_squared());
    }
    end
}

/// Exchanges rows and columns `j` and `p` ≥ `j` of a Hermitian matrix, within its lower triangle.
fn exchange<T: Scalar>(a: &mut MatrixMut<'_, T>, j: usize, p: usize) {
    if j == p {
        return;
    }
    let n = a.rows();
    let mut swap = |x, y, change: fn(T) -> T| (a[x], a[y]) = (change(a[y]), change(a[x]));
    (0..j).for_each(|k| swap((j, k), (p, k), |x| x));
    (j + 1..p).for_each(|k| swap((k, j), (p, k), T::conjugate));
    (p + 1..n).for_each(|k| swap((k, j), (k, p), |x| x));
    swap((j, j), (p, p), |x| x);
    swap((p, j), (p, j), T::conjugate);
}
