//! A problem whose columns are scaled to one length, and ordered with the independent ones first.

use std::ops::Range;

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Op, Real};

use super::matrices::{add_product, filled, joined, lengths, rows_of, scale_rows};
use super::pivoted::{self, Choice, Column};
use super::reduced::{Problem, Reduced, Reduction, reduce};
use super::rows::{Rows, Sizes, harmful_ratio, is_flat, looks_even};
use super::scaling::{equilibrate, equilibrate_triangle, evenness, is_surely_full, noise};
use super::solution::{Found, ScaledTriangle};
use super::wide::Wide;
use crate::factors::identity;
use crate::{Element, Engine, Error, Factors};

/// Columns whose lengths differ by more than this factor have units of their own.
const SAME_UNITS: f64 = 8.0;
/// Columns of length 1 are dependent if a combination of them, whose coefficients have length 1, is
/// no longer than this many times ε.
const DEPENDENT: f64 = 8.0;

/// Fitting R·Y to C. Only the first `rank` rows count.
pub(super) struct Columns<'a, T> {
    engine: &'a Engine,
    r: Matrix<T>,
    c: Matrix<T>,
    pub columns: Vec<Column>,
    pub rank: usize,
    /// Of the independent columns.
    pub rcond: f64,
    /// The length of the part of each right-hand side that lies outside C.
    unreached: Vec<f64>,
    /// What counts as nothing when dependent columns are written in terms of the others.
    negligible: f64,
}

impl<'a, T: Element> Columns<'a, T> {
    /// Finds the rank. With the `problem` that was reduced, its answer does not depend on the rounding
    /// errors of that reduction. A column that is a difference counts as at least as long as its `terms`.
    pub fn new(
        engine: &'a Engine,
        reduced: &Reduced<T>,
        problem: Option<Problem<'_, T>>,
        tolerance: Option<f64>,
        terms: &[f64],
    ) -> Result<Self, Error> {
        let Reduced { r, c, unreached, .. } = reduced;
        let c = Matrix::try_from_view(c.view())?;
        let (r, scales, rcond) =
            if reduced.reduction == Reduction::Triangular && r.rows() == r.cols() {
                let mut copy = Matrix::try_zeros(r.rows(), r.cols())?;
                let (scales, rcond) =
                    equilibrate_triangle(engine, (Some(r.view()), copy.view_mut()), terms)?;
                (copy, scales, rcond)
            } else {
                let mut r = engine.copy_of(r.view())?;
                let scales = equilibrate(engine, &mut r, terms);
                (r, scales, 0.0)
            };
        let noise = noise::<T>(reduced.rows, r.cols());
        // Without A, the rounding errors of R stay, and they grow with its order.
        let multiple =
            DEPENDENT * problem.map_or((r.cols() as f64 / 4.0).clamp(3.0, 64.0), |_| 1.0);
        let least = tolerance.unwrap_or(multiple * T::Real::epsilon().widen());
        let column = |(origin, scale)| Column { origin, scale, tolerance: least };
        let columns = scales.into_iter().enumerate().map(column).collect();
        let (rank, unreached) = (r.rows(), unreached.to_vec());
        let negligible = tolerance.map_or(noise, |tolerance| tolerance.min(noise));
        let mut this = Self { engine, r, c, columns, rank, rcond, unreached, negligible };

        if reduced.reduction == Reduction::Triangular && rank < this.r.cols() {
            this.rcond = this.triangle().rcond(None)?;
        }
        if !terms.is_empty() || !is_surely_full(this.triangle(), this.rcond, (tolerance, noise))? {
            this.rank = this.pivot_all(noise)?;
            while this.rank > 1 && this.is_last_in_doubt(noise)? {
                this.rank -= 1;
            }
            this.settle_doubts(problem, tolerance)?;
            this.rcond = this.triangle().rcond(None)?;
        }
        Ok(this)
    }

    /// The same for a matrix with no right-hand side.
    pub fn of(
        engine: &'a Engine,
        a: MatrixRef<'_, T>,
        tolerance: Option<f64>,
        terms: &[f64],
    ) -> Result<Self, Error> {
        let b = a.block(0..a.rows(), 0..0);
        Self::new(engine, &reduce(engine, a, b)?, Some(Problem { a, b }), tolerance, terms)
    }

    /// Whether what is left of the last independent column may be the `noise` of all that was taken from it.
    fn is_last_in_doubt(&self, noise: f64) -> Result<bool, Error> {
        // The last column of the triangle's inverse is that combination over what is left.
        let mut inverse = Matrix::try_zeros(self.rank, 1)?;
        inverse[(self.rank - 1, 0)] = T::one();
        self.triangle().solve(Op::NONE, inverse.view_mut())?;
        Ok(noise * lengths(self.engine, inverse.view())[0] > 1.0)
    }

    /// Decides on the columns after the first `rank`, of which rounding errors may be all that is left.
    fn settle_doubts(
        &mut self,
        problem: Option<Problem<'_, T>>,
        tolerance: Option<f64>,
    ) -> Result<(), Error> {
        let (rank, kernels) = (self.rank, self.engine.kernels());
        let left = pivoted::remainders(kernels, &mut self.r.view_mut(), rank);
        if left[rank..].iter().all(|&length| length == 0.0) {
            return Ok(());
        }
        let coefficients = self.coefficients()?;
        if tolerance.is_none() {
            // A combination brings the rounding errors of all its columns.
            let doubtful = self.columns[rank..].iter_mut();
            for (column, length) in doubtful.zip(lengths(self.engine, coefficients.view())) {
                column.tolerance *= length.hypot(1.0);
            }
        }
        let mut doubtful = left.iter().zip(&self.columns).skip(rank);
        if doubtful.any(|(&length, column)| length > column.tolerance)
            && let Some(problem) = problem
        {
            self.reduce_again(problem, coefficients.view())?;
        }
        self.rank = self.pivot(rank..self.r.rows(), Choice::Longest(0.0))?;
        Ok(())
    }

    /// The combinations of the first `rank` columns that are nearest to the others.
    fn coefficients(&self) -> Result<Matrix<T>, Error> {
        let (rank, r) = (self.rank, self.r.view());
        let mut coefficients = Matrix::try_from_view(r.block(0..rank, rank..r.cols()))?;
        self.triangle().solve(Op::NONE, coefficients.view_mut()).map(|()| coefficients)
    }

    /// The same for the columns as they were given.
    pub fn unscaled_coefficients(&self) -> Result<Matrix<T>, Error> {
        let (mut coefficients, columns) = (self.coefficients()?, &self.columns);
        coefficients.view_mut().update(|i, j, x| match x.is_zero() {
            true => x,
            false => x.scaled(Real::narrow(columns[i].scale / columns[self.rank + j].scale)),
        });
        Ok(coefficients)
    }

    /// That of the independent columns.
    fn triangle(&self) -> Factors<'_, T> {
        Factors::upper(self.engine, self.r.view().block(0..self.rank, 0..self.rank))
    }

    /// Makes R again, from an A whose doubtful columns have lost their nearest combinations of the
    /// others. That takes sums along rows alone. The long sums down the columns then err only in
    /// proportion to what is left, however many rows there are.
    fn reduce_again(
        &mut self,
        Problem { a, b }: Problem<'_, T>,
        coefficients: MatrixRef<'_, T>,
    ) -> Result<(), Error> {
        let (engine, rank, columns) = (self.engine, self.rank, &self.columns);
        let entry = |i, j: usize| a[(i, columns[j].origin)].scaled(Real::narrow(columns[j].scale));
        let mut copy = filled([a.rows(), a.cols()], entry)?;
        let add = |sign: T, a: &mut Matrix<T>, rows| {
            let (independent, rest) = a.view_mut().split_rows(rows).0.split_cols(rank);
            add_product(engine, sign, [independent.view(), coefficients], rest)
        };
        add(-T::one(), &mut copy, a.rows())?;
        (self.r, self.c, self.unreached) = reduce(engine, copy.view(), b)?.into_parts();
        if a.rows() < a.cols() {
            self.pivot(0..self.r.rows(), Choice::InOrder(rank))?;
        }
        add(T::one(), &mut self.r, rank)
    }

    /// The length of the shortest column over that of the longest, to a factor of two.
    fn evenness(&self) -> f64 {
        evenness(self.columns.iter().map(|column| column.scale))
    }

    /// The sizes of the rows of A, if they differ enough to harm a fit. Heavy rows make the columns look
    /// nearly dependent, or make some of them long.
    pub fn uneven_rows(&self, a: MatrixRef<'_, T>) -> Result<Option<Sizes>, Error> {
        let (n, is_harmless) = (self.r.cols(), |ratio: f64| ratio * harmful_ratio::<T>() > 1.0);
        let is_independent = self.rank == n && is_harmless(self.rcond);
        if is_independent && (n <= 1 || is_harmless(self.rcond * self.evenness())) {
            return Ok(None);
        }
        let mut lengths = vec![0.0; n];
        self.columns.iter().for_each(|column| lengths[column.origin] = column.scale.recip());
        let rows = if is_independent { Rows::Sampled } else { Rows::All };
        if (self.rank == n && is_flat(a, &lengths, rows))
            || (is_independent && looks_even(self.engine, a, &lengths)?)
        {
            return Ok(None);
        }
        Sizes::if_uneven(a, &lengths)
    }

    /// Length is measured in the original units, so that is where the dependent columns must be
    /// moderate combinations of the others.
    pub fn choose_basis(&mut self) -> Result<(), Error> {
        if self.rank < self.r.cols() && SAME_UNITS * self.evenness() < 1.0 {
            let (rank, negligible) = (self.rank, self.negligible.min(self.rcond));
            self.r.view_mut().split_rows(rank).1.fill(T::zero());
            self.columns.iter_mut().for_each(|column| column.tolerance = negligible);
            self.rank = self.pivot(0..rank, Choice::LongestUnscaled)?;
        }
        Ok(())
    }

    /// The shortest solution.
    pub fn solve(mut self) -> Result<Found<T>, Error> {
        self.choose_basis()?;
        let mut y = Matrix::try_from_view(self.c.view().block(0..self.rank, 0..self.c.cols()))?;
        self.triangle().solve(Op::NONE, y.view_mut())?;
        scale_rows(&mut y, |i| self.columns[i].scale);
        let x = self.shortest(y.view())?;
        // The independent columns do not reach these rows.
        let below = self.c.view().block(self.rank..self.c.rows(), 0..self.c.cols());
        let residual_norms = joined(&self.unreached, &lengths(self.engine, below));
        let (evenness, Self { r, columns, rank, rcond, .. }) = (self.evenness(), self);
        let triangle = (rank == r.cols()).then_some(ScaledTriangle { r, columns });
        Ok(Found { x, residual_norms, rank, rcond, evenness, triangle })
    }

    /// The shortest X that fits as well as Y does with the independent columns alone.
    pub fn shortest(&self, y: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let (rank, n, columns) = (self.rank, self.r.cols(), &self.columns);
        if rank == n {
            return in_original_order(y, columns);
        }
        // The conditions are [I  coefficients]·X = Y. With I in front, each reflector starts from the
        // unknown that is its equation's own, and a large unknown cannot swamp a small one of another.
        let (coefficients, mut conditions) = (self.unscaled_coefficients()?, identity(rank, n)?);
        conditions.view_mut().split_cols(rank).1.copy_from(coefficients.view());
        in_original_order(Wide::new(self.engine, conditions.view())?.solve(y)?.view(), columns)
    }

    /// Takes the longest columns while they exceed `noise` and their tolerance, which is still the same for all.
    fn pivot_all(&mut self, noise: f64) -> Result<usize, Error> {
        /// A smaller matrix is as soon done by steps that stop at the rank.
        const LEAST: usize = 24;
        if self.r.rows() < LEAST {
            return self.pivot(0..self.r.rows(), Choice::Longest(noise));
        }
        let Self { engine, r, c, columns, .. } = self;
        pivoted::triangularise_all(engine, [r.view_mut(), c.view_mut()], columns, noise)
    }

    fn pivot(&mut self, rows: Range<usize>, choice: Choice) -> Result<usize, Error> {
        let Self { engine, r, c, columns, .. } = self;
        let (kernels, [a, c]) =
            (engine.kernels(), [r, c].map(|a| a.view_mut().split_rows(rows.end).0));
        engine.forking(a.cols(), || {
            pivoted::triangularise(kernels, [a, c], columns, rows.start, choice)
        })
    }
}

/// The rows of `y` go with `columns`.
pub(super) fn in_original_order<T: Element>(
    y: MatrixRef<'_, T>,
    columns: &[Column],
) -> Result<Matrix<T>, Error> {
    let mut places = vec![0; columns.len()];
    columns.iter().enumerate().for_each(|(place, column)| places[column.origin] = place);
    rows_of(y, &places)
}
