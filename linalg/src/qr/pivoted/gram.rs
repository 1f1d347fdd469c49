//! The order of the pivots, from Cholesky of Aᴴ·A with diagonal pivoting.
//!
//! A pivot of that is the square of what is left of a column, so the two orders are the same. But its error is ε
//! times the square of the column's first length, so it tells the order only until much has cancelled.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Op, Real, Scalar, Triangle};

use crate::checks::shape;
use crate::cholesky::pivots::{self, Search};
use crate::simulation::Stage;
use crate::tiles::{Graph, Terms, Tiles, TilesMut};
use crate::unit::Unit;
use crate::{Element, Engine, Error, blas};

/// A matrix that is more than so many times as wide as it is high has only its longest columns looked at.
const WIDE: usize = 3;
const CANDIDATES: usize = 256;

/// Entries within 2^± this of 1 can be squared, and leave room for those that are much smaller.
fn slack<T: Scalar>() -> i32 {
    if size_of::<T::Real>() == 4 { 20 } else { 170 }
}

/// The columns that the first steps take, as far as that can be told. Its columns are contiguous.
pub(super) fn pivots<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
) -> Result<Vec<usize>, Error> {
    let ([m, n], kernels) = (shape(a), engine.kernels::<T>());
    let unit = Unit::of(kernels, (a, None), slack::<T>())?;
    let (mut order, mut floor) = (
        Vec::from_iter(0..n),
        (T::Real::min_positive_value() / T::Real::epsilon().powi(2)).widen(),
    );
    if n > CANDIDATES.max(WIDE * m) {
        // No column gets longer, so a pivot stands while it exceeds all that were left out.
        let lengths =
            Vec::from_iter((0..n).map(|j| kernels.norm(a.column(j).unwrap_or_default()).widen()));
        order.sort_by(|&i, &j| lengths[j].total_cmp(&lengths[i]));
        floor = floor.max(unit.divide(lengths[order[CANDIDATES]]).powi(2));
        order.truncate(CANDIDATES);
    }
    let count = order.len();
    // Products that underflow are slow. Graded rows or columns would show them in the middle.
    let least_part = T::Real::min_positive_value().sqrt();
    let is_faint = |x: T::Real| x.abs() < least_part;
    let mut middle = (0..m).map(|i| a[(i, n / 2)]).chain((0..n).map(|j| a[(m / 2, j)]));
    let has_faint =
        !unit.is_one() || middle.any(|x| !x.is_zero() && is_faint(x.re()) && is_faint(x.im()));
    let mut copy = Matrix::try_zeros(m, if count < n || has_faint { count } else { 0 })?;
    for (j, &from) in order.iter().enumerate().take(copy.cols()) {
        copy.view_mut().block(0..m, j..j + 1).copy_from(a.block(0..m, from..from + 1));
    }
    unit.divide_matrix((copy.view_mut(), None), false);
    if has_faint {
        let parts = bytemuck::cast_slice_mut::<T, T::Real>(copy.as_mut_slice());
        parts.iter_mut().for_each(|x| *x = if is_faint(*x) { Real::narrow(0.0) } else { *x });
    }
    let a = if copy.cols() > 0 { copy.view() } else { a };

    let mut gram = Matrix::try_zeros(count, count)?;
    if engine.is_direct(count) {
        blas::gram(
            engine,
            Triangle::Lower,
            [T::one(), T::zero()],
            (a, Op::ADJOINT),
            Op::ADJOINT,
            gram.view_mut(),
        )?;
    } else {
        engine.with_tiles(pivots::tile_size(count)).run_for::<T, _>([count; 2], |flow| {
            submit(
                flow,
                &flow.tiles(a)?,
                &flow.lend_mut(gram.view_mut().into(), Terms::within(Triangle::Lower))?,
            );
            Ok(())
        })?;
    }
    // A pivot stands while it is known to two thirds of the digits, beside any column that is left.
    let share = T::Real::epsilon().widen().cbrt();
    let squares = Vec::from_iter((0..count).map(|j| share * gram[(j, j)].re().widen()));
    let mut least = f64::INFINITY;
    let mut stands = |pivot: f64, left: &[usize]| {
        if pivot <= least {
            least = left.iter().map(|&j| squares[j]).fold(floor, f64::max);
        }
        pivot > least && count - left.len() < m
    };
    let mut places = Vec::from_iter(0..count);
    let made = Search::new(&mut places, &mut stands).run(engine, gram.view_mut())?.len();
    Ok(places[..made].iter().map(|&place| order[place]).collect())
}

fn submit<'f, T: Element>(flow: &Graph<'f, '_>, a: &Tiles<'f, T>, gram: &TilesMut<'f, T>) {
    (T::routines().add_gram)(flow, [T::one(); 2], &a.with(Op::ADJOINT), Op::ADJOINT, gram);
}

/// The same tasks without the matrix.
pub(super) fn stages<T: Element>([m, n]: [usize; 2]) -> [Stage; 2] {
    let gram = Stage::new("gram", pivots::tile_size(n), move |flow| {
        let a = flow.blank::<T>([m, n], Terms::default())?;
        submit(flow, &a, &flow.blank([n, n], Terms::within(Triangle::Lower))?);
        Ok(())
    });
    [gram, pivots::stage::<T>(n)]
}
