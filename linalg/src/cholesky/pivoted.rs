//! Cholesky with diagonal pivoting, for a positive semidefinite matrix.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Real, Scalar, Triangle};
use tilework_kernels_cpu::Kernels;

use super::pivots::{Search, panel_width};
use crate::checks::{self, shape};
use crate::panel::swap_most_rows;
use crate::{Element, Engine, Error, Kind, Place};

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
    mut a: MatrixMut<'_, T>,
    tolerance: Option<f64>,
) -> Result<(usize, Vec<usize>), Error> {
    let n = checks::square(shape(a.view()))?;
    checks::magnitude("tolerance", tolerance)?;
    let rounding =
        T::Real::epsilon().widen() * (0..n).map(|i| a[(i, i)].re().widen()).fold(0.0, f64::max);
    let (tolerance, mut order) = (tolerance.unwrap_or(n as f64 * rounding), Vec::from_iter(0..n));
    let rank = factor_and_keep_remainder(engine, a.view_mut(), &mut order, tolerance)?;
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
    place.map_or(Ok((rank, order)), |place| Err(Error::NotSemidefinite { rank, place }))
}

/// The same for a square matrix that may be indefinite. It leaves the Schur complement beyond the rank, and
/// moves the numbers in `order` with the rows.
#[inline]
pub fn factor_and_keep_remainder<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
    order: &mut [usize],
    tolerance: f64,
) -> Result<usize, Error> {
    (T::routines().pivoted_cholesky)(engine, a, order, tolerance)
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

/// Gives the rank.
pub(crate) fn factor_in_place<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    order: &mut [usize],
    tolerance: f64,
) -> Result<usize, Error> {
    checks::finite_triangle("the matrix", a.view(), Triangle::Lower)?;
    let small = |kernels: &dyn Kernels<T>| {
        kernels.small()?.pivoted_cholesky(a.view_mut(), tolerance, order)
    };
    let rank = match engine.directly(small)? {
        Some(rank) => rank,
        None => by_panels(engine, a.view_mut(), order, tolerance)?,
    };

    Ok(rank)
}

fn by_panels<T: Element>(
    engine: &Engine,
    mut a: MatrixMut<'_, T>,
    order: &mut [usize],
    tolerance: f64,
) -> Result<usize, Error> {
    let swaps = Search::new(order, &mut |pivot, _| pivot > tolerance).run(engine, a.view_mut())?;
    let (n, width) = (a.rows(), panel_width(a.rows()));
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
