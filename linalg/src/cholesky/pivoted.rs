//! Cholesky with diagonal pivoting, for a positive semidefinite matrix.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_columns};

use crate::checks::{self, shape};
use crate::{Element, Engine, Error, Kind, Place, blas};

/// The columns between updates of the rest. Each is a product with a vector, so they are few.
const PANEL: usize = 48;

/// What is stored: L, whose columns past the rank are zero, and the order of the rows.
pub const KIND: Kind = Kind {
    title: "pivoted Cholesky",
    name: ("pivoted-cholesky", 2),
    has_swaps: true,
    ..super::KIND
};

/// Factors the lower triangle of `a` in place. Gives its rank, and the order of the rows.
pub fn factor<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    tolerance: Option<f64>,
) -> Result<(usize, Vec<usize>), Error> {
    let mut order = Vec::from_iter(0..checks::square(shape(a.view()))?);
    checks::magnitude("tolerance", tolerance)?;
    Ok(((T::routines().pivoted_cholesky)(engine, a, &mut order, tolerance)?, order))
}

/// The rank of a factor that was made before, or what is wrong with it.
pub fn rank_of<T: Scalar>(l: MatrixRef<'_, T>, order: &[usize]) -> Result<usize, String> {
    let (n, mut sorted) = (l.rows(), order.to_vec());
    sorted.sort_unstable();
    if !sorted.into_iter().eq(0..n) {
        return Err(format!("its pivots are not an order of {n} rows"));
    }
    let rank = (0..n).take_while(|&i| !l[(i, i)].is_zero()).count();
    super::diagonal_flaw(l, rank).map_or(Ok(rank), Err)
}

/// Gives the rank. Choosing a pivot takes the whole diagonal, so panels cannot overlap with updates.
pub(crate) fn factor_in_place<T: Element>(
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
        let larger = |best: (usize, T::Real), (i, &x)| if x > best.1 { (i, x) } else { best };
        let (best, _) = (j..).zip(&pivots[j..]).fold((j, pivots[j]), larger);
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
        with_columns(column, |mut column| {
            for (x, pivot) in
                crate::panel::column(&mut column, 0).iter_mut().zip(&mut pivots[j + 1..])
            {
                *x = T::from_parts(x.re() / root, x.im() / root);
                *pivot -= x.modulus_squared();
            }
        });
    }
    end
}

/// Exchanges rows and columns `j` and `p` ≥ `j` of a Hermitian matrix, within its lower triangle.
fn exchange<T: Scalar>(a: &mut MatrixMut<'_, T>, j: usize, p: usize) {
    if j == p {
        return;
    }
    let n = a.rows();
    let mut a = a.view_mut().block(0..n, 0..n);
    (0..j).for_each(|k| (a[(j, k)], a[(p, k)]) = (a[(p, k)], a[(j, k)]));
    (j + 1..p)
        .for_each(|k| (a[(k, j)], a[(p, k)]) = (a[(p, k)].conjugate(), a[(k, j)].conjugate()));
    (p + 1..n).for_each(|k| (a[(k, j)], a[(k, p)]) = (a[(k, p)], a[(k, j)]));
    (a[(j, j)], a[(p, p)], a[(p, j)]) = (a[(p, p)], a[(j, j)], a[(p, j)].conjugate());
}
