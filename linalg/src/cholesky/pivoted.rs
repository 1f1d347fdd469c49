//! Cholesky with diagonal pivoting, for a positive semidefinite matrix.

use num_traits::{Float, Zero};
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, Operand, Product, with_columns};

use crate::checks::{self, shape};
use crate::panel::{column, swap_most_rows};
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
    let n = a.rows();
    let rounding =
        T::Real::epsilon().widen() * (0..n).map(|i| a[(i, i)].re().widen()).fold(0.0, f64::max);
    let tolerance = tolerance.unwrap_or(n as f64 * rounding);
    let small = |kernels: &dyn Kernels<T>| {
        kernels.small()?.pivoted_cholesky(a.view_mut(), tolerance, order)
    };
    let rank = match engine.directly(small)? {
        Some(rank) => rank,
        None => by_panels(&engine.on_cores(), a.view_mut(), order, tolerance)?,
    };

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

/// It runs on cores, since a GPU would have to be sent the whole matrix after every panel.
fn by_panels<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    order: &mut [usize],
    tolerance: f64,
) -> Result<usize, Error> {
    let (n, mut swaps) = (a.rows(), Vec::with_capacity(a.rows()));
    let width = if n < 512 { PANEL / 2 } else { PANEL };
    for start in (0..n).step_by(width) {
        let trailing = a.view_mut().block(start..n, start..n);
        engine.directly(|kernels| panel(kernels, trailing, width, tolerance, &mut swaps))?;
        let rank = swaps.len();
        let (l, rest) = a.view_mut().split_rows(rank).1.split_cols(rank);
        let l = (l.view().block(0..n - rank, start..rank), Op::NONE);
        blas::gram(engine, Triangle::Lower, [-T::one(), T::one()], l, Op::ADJOINT, rest)?;
        if rank < start + width {
            break;
        }
    }
    swaps.iter().enumerate().for_each(|(i, &other)| order.swap(i, other));
    // Each panel takes the later swaps in one pass.
    engine.directly(|kernels| {
        for end in (width..swaps.len()).step_by(width) {
            swap_most_rows(
                kernels,
                a.view_mut().block(end..n, end - width..end),
                &swaps[end..],
                end,
            );
        }
        swaps.len()
    })
}

/// Factors up to `width` columns of what the `swaps` so far have left, and adds theirs.
fn panel<T: Scalar>(
    kernels: &dyn Kernels<T>,
    mut a: MatrixMut<'_, T>,
    width: usize,
    tolerance: f64,
    swaps: &mut Vec<usize>,
) {
    let (n, start) = (a.rows(), swaps.len());
    // The search is for the largest size, so no pivot is kept below zero.
    let clamped = |x: T::Real| T::from_real(if x < T::Real::zero() { T::Real::zero() } else { x });
    let mut pivots = Vec::from_iter((0..n).map(|i| clamped(a[(i, i)].re())));
    for j in 0..n.min(width) {
        let best = j + kernels.largest(&pivots[j..]);
        if pivots[best].re().is_nan() || pivots[best].re().widen() <= tolerance {
            return;
        }
        exchange(&mut a, j, best);
        pivots.swap(j, best);
        swaps.push(start + best);

        let root = pivots[j].re().sqrt();
        a[(j, j)] = T::from_real(root);
        let (l, right) = a.view_mut().split_cols(j);
        let (below, row) = (l.view().block(j + 1..n, 0..j), l.view().block(j..j + 1, 0..j));
        let mut entries = right.block(j + 1..n, 0..1);
        kernels.gemm(
            Product::subtract(Operand::new(below), Operand::new(row).conjugated()),
            entries.view_mut(),
        );
        with_columns(entries, |mut entries| {
            let scale = root.recip();
            for (x, pivot) in column(&mut entries, 0).iter_mut().zip(&mut pivots[j + 1..]) {
                *x = x.scaled(scale);
                *pivot = clamped(pivot.re() - x.modulus_squared());
            }
        });
    }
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
