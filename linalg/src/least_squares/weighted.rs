//! Fits whose rows differ widely in size, as when a constraint is given a huge weight.
//!
//! QR errs in proportion to the longest rows, which wipes the others out. Weights do not change which
//! columns are independent, so that is judged with the rows scaled to one size. The fit with those
//! columns first reduces each class of rows of like size by itself, at full speed. What is left is
//! triangularised with pivots among rows and columns both, which errs in each row only in proportion
//! to that row (Powell and Reid, 1969).

use std::collections::BTreeMap;

use num_traits::Float;
use tilework_dense::{Matrix, MatrixMut, Real, Scalar};
use tilework_kernels_cpu::Kernels;

use super::columns::{Columns, in_original_order};
use super::pivoted::{Column, eliminate, remainders};
use super::rows::Sizes;
use super::scaling::lengths;
use super::solve::Found;
use super::{Problem, ScaledTriangle, reduce};
use crate::factors::{Steps, Stored};
use crate::panel::column;
use crate::{Element, Engine, Error};

/// The sizes of the rows in a class differ by under 2 to this power.
const CLASS_BITS: f64 = 4.0;

/// The shortest solution, unless scaling the rows leaves less than `least_rank`.
pub(super) fn fit<T: Element>(
    engine: &Engine,
    problem @ Problem { a, .. }: Problem<'_, T>,
    sizes: &Sizes,
    tolerance: Option<f64>,
    least_rank: usize,
) -> Result<Option<Found<T>>, Error> {
    let mut even = Matrix::try_from_view(a)?;
    even.view_mut().update(|i, _, x| match sizes.rows[i] {
        0.0 => x,
        size => x.scaled(Real::narrow(size.recip())),
    });
    let even_problem = Problem { a: even.view(), b: a.block(0..a.rows(), 0..0) };
    let reduced = reduce(engine, even_problem.a, even_problem.b)?;
    let mut basis = Columns::new(engine, &reduced, Some(even_problem), tolerance)?;
    drop((even, reduced));
    basis.choose_basis()?;
    let rank = basis.rank;
    if rank < least_rank {
        return Ok(None);
    }

    let independent: Vec<usize> =
        basis.columns[..rank].iter().map(|column| column.origin).collect();
    for drops_noise in [true, false] {
        let mut stack = Stack::new(engine, problem, sizes, &independent)?;
        if engine.forking(rank, || stack.triangularise(engine.kernels(), drops_noise))? {
            return stack.solve(engine, &basis).map(Some);
        }
    }
    Ok(None)
}

/// The rows that stand for all the classes, in the independent columns divided by their units.
struct Stack<T> {
    a: Matrix<T>,
    b: Matrix<T>,
    columns: Vec<Column>,
    /// The length of the part of each right-hand side that the classes have left out.
    unreached: Vec<f64>,
}

impl<T: Element> Stack<T> {
    fn new(
        engine: &Engine,
        Problem { a, b }: Problem<'_, T>,
        sizes: &Sizes,
        independent: &[usize],
    ) -> Result<Self, Error> {
        let (n, count) = (independent.len(), b.cols());
        let scale = |j: usize| sizes.units[independent[j]].recip();
        let columns =
            (0..n).map(|j| Column { origin: j, scale: scale(j), tolerance: 0.0 }).collect();
        let mut classes = BTreeMap::<i32, Vec<usize>>::new();
        for (i, size) in sizes.rows.iter().enumerate() {
            classes.entry((size.log2() / CLASS_BITS).floor() as i32).or_default().push(i);
        }
        let height = classes.values().map(|rows| rows.len().min(n)).sum();
        let (stacked, sides) = (Matrix::try_zeros(height, n)?, Matrix::try_zeros(height, count)?);
        let (mut stack, mut top) =
            (Self { a: stacked, b: sides, columns, unreached: vec![0.0; count] }, 0);

        for rows in classes.values() {
            let (mut own, mut sides) =
                (Matrix::try_zeros(rows.len(), n)?, Matrix::try_zeros(rows.len(), count)?);
            own.view_mut()
                .update(|i, j, _| a[(rows[i], independent[j])].scaled(Real::narrow(scale(j))));
            sides.view_mut().update(|i, j, _| b[(rows[i], j)]);
            let mut height = rows.len();
            if height > n {
                // Rows that only repeat others must leave no rounding errors for lighter ones to drown in.
                let class = Problem { a: own.view(), b: sides.view() };
                let reduced =
                    Columns::new(engine, &reduce(engine, class.a, class.b)?, Some(class), None)?;
                let missed = stack.unreached.iter_mut().zip(reduced.residual_norms()?);
                missed.for_each(|(total, missed)| *total = total.hypot(missed));
                for (place, column) in reduced.columns.iter().enumerate() {
                    let unscaled =
                        |i| reduced.r[(i, place)].scaled(Real::narrow(column.scale.recip()));
                    (0..reduced.rank).for_each(|i| own[(i, column.origin)] = unscaled(i));
                }
                (height, sides) = (reduced.rank, reduced.c);
            }
            for (to, from) in [(&mut stack.a, &own), (&mut stack.b, &sides)] {
                let mut to = to.view_mut().block(top..top + height, 0..from.cols());
                to.copy_from(from.view().block(0..height, 0..from.cols()));
            }
            top += height;
        }
        Ok(stack)
    }

    /// Tells whether every column has found a pivot.
    fn triangularise(&mut self, kernels: &dyn Kernels<T>, drops_noise: bool) -> bool {
        let (mut a, mut b) = (self.a.view_mut(), self.b.view_mut());
        let (m, n) = (a.rows(), a.cols());
        let size = |i| (0..n).map(|j| a[(i, j)].modulus().widen()).fold(0.0, f64::max);
        let mut sizes: Vec<f64> = (0..m).map(|i| if drops_noise { size(i) } else { 0.0 }).collect();
        let mut lengths = remainders(kernels, &mut a, 0);
        for k in 0..n {
            if drop_spent_rows(a.view_mut().block(k..m, k..n), &mut sizes[k..], k) {
                lengths = remainders(kernels, &mut a, k);
            }
            let longest = (k..n).rev().max_by(|&i, &j| lengths[i].total_cmp(&lengths[j]));
            let Some(chosen) = longest.filter(|&j| lengths[j] > 0.0) else { return false };
            let heaviest = k + kernels.largest(&column(&mut a, chosen)[k..]);
            for a in [&mut a, &mut b] {
                (0..a.cols()).for_each(|j| column(a, j).swap(k, heaviest));
            }
            sizes.swap(k, heaviest);
            self.columns.swap(k, chosen);
            eliminate(kernels, [a.view_mut(), b.view_mut()], [k, chosen], &mut lengths);
        }
        true
    }

    /// The shortest solution, once it is triangular in the independent columns of `basis`.
    fn solve(self, engine: &Engine, basis: &Columns<'_, T>) -> Result<Found<T>, Error> {
        let Self { a, mut b, mut columns, unreached } = self;
        let r = Matrix::try_from_view(a.view().block(0..a.cols(), 0..a.cols()))?;
        let (mut y, below) = b.view_mut().split_rows(a.cols());
        Stored::new(engine, r.view()).apply(Steps::upper().inverse(), y.view_mut())?;
        y.update(|i, _, y| y.scaled(Real::narrow(columns[i].scale)));
        let below = lengths(engine, &Matrix::try_from_view(below.view())?);
        let residual_norms = below.into_iter().zip(unreached).map(|(a, b)| a.hypot(b)).collect();
        let x = basis.shortest(in_original_order(y.view(), &columns)?.view())?;
        columns.iter_mut().for_each(|column| column.origin = basis.columns[column.origin].origin);
        let (rank, rcond) = (basis.rank, basis.rcond);
        let triangle = (rank == x.rows()).then_some(ScaledTriangle { r, columns });
        Ok(Found { x, residual_norms, rank, rcond, evenness: 0.0, triangle })
    }
}

/// Clears the rows of which so many `steps` have left only rounding errors, such as a constraint that
/// was given twice, and tells whether there were any. `sizes` are those that the rows began with.
fn drop_spent_rows<T: Scalar>(mut a: MatrixMut<'_, T>, sizes: &mut [f64], steps: usize) -> bool {
    let (tolerance, mut any) =
        (8.0 * T::Real::epsilon().widen() * (steps as f64 + 3.0).sqrt(), false);
    for (i, size) in sizes.iter_mut().enumerate().filter(|(_, size)| **size > 0.0) {
        if (0..a.cols()).all(|j| a[(i, j)].modulus().widen() <= tolerance * *size) {
            (0..a.cols()).for_each(|j| a[(i, j)] = T::zero());
            (*size, any) = (0.0, true);
        }
    }
    any
}
