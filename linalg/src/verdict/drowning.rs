//! Rows that the factors have drowned.
//!
//! LU and QR err in proportion to the entries that they add to a row. If those are far larger than the
//! row's own, it is lost, however well conditioned A is once its rows are scaled. The same factors come
//! from a harmless matrix whose columns are in very different units, and only a solution tells the two
//! apart: a large entry that multiplies a small unknown drowns nothing. So a factor in which rows may have
//! drowned has each of its solutions checked.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Op, Real};

use super::probes::{COUNT, row_sizes, scramble};
use super::{ErrorModel, Evidence, growth};
use crate::{Element, Error};

/// The most that a row's terms may exceed it by: half its digits, or any growth that is accepted.
#[inline]
fn limit<T: Element>(n: usize) -> f64 {
    T::Real::epsilon().widen().sqrt().recip().max(growth::limit::<T>(n))
}

/// Large entries make some column far longer than some pivot. No row has drowned if every pivot has this
/// share of the longest.
#[inline]
pub(crate) fn least_share<T: Element>(n: usize) -> f64 {
    8.0 / limit::<T>(n)
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// Whether some solution would show a row to have drowned: one whose unknowns are alike in size as
    /// they stand, or alike in what they add to A·x.
    pub(super) fn may_have_drowned(&self) -> Result<bool, E> {
        let (n, epsilon) = (self.pivots.len(), T::Real::epsilon().widen());
        if self.is_above_suspicion() {
            return Ok(false);
        }
        let (alike, natural) = (vec![1.0; n], self.scales());
        // A pivot of QR that is within the rounding error of its column is real only if no row has suffered.
        let is_tiny = |(pivot, length): (&f64, &f64)| *pivot < 256.0 * epsilon * length;
        if self.errors != ErrorModel::Elimination
            && self.pivots.iter().zip(self.lengths).any(is_tiny)
        {
            self.refuse(self.drowned_row([&natural; 2].map(|z| &z[..]), 32.0)?)?;
        }
        let shows =
            |z: &[f64]| Ok::<_, E>(self.drowned_row([z; 2], limit::<T>(n) / 4.0)?.is_some());
        Ok(shows(&alike)? || shows(&natural)?)
    }

    /// Fails if a row has lost half its digits among the terms that make up A·X.
    pub fn check_solution(&self, x: MatrixRef<'_, T>) -> Result<(), E> {
        if self.is_above_suspicion() {
            return Ok(());
        }
        let (n, size) = (x.rows(), |i, j| x[(i, j)].modulus().widen());
        let (mut sizes, mut floors) = (vec![0.0; n], vec![0.0; n]);
        for j in 0..x.cols() {
            // An unknown need only be right beside the largest, as they stand or in what they add to A·x.
            let most = (0..n).map(|i| size(i, j)).fold(0.0, f64::max);
            let term = (0..n).map(|i| size(i, j) / most * self.lengths[i]).fold(0.0, f64::max);
            for i in (0..n).filter(|_| most.is_normal()) {
                sizes[i] = f64::max(sizes[i], size(i, j) / most);
                floors[i] = f64::max(floors[i], (term / self.lengths[i]).min(1.0));
            }
        }
        self.refuse(self.drowned_row([&sizes, &floors], limit::<T>(n))?)
    }

    /// Whether no column is long enough to matter to the smallest pivot.
    pub(super) fn is_above_suspicion(&self) -> bool {
        let longest = self.lengths.iter().copied().fold(0.0, f64::max);
        let least = least_share::<T>(self.pivots.len()) * longest;
        self.errors == ErrorModel::SquareRoot || self.pivots.iter().all(|&pivot| pivot >= least)
    }

    fn refuse(&self, place: Option<usize>) -> Result<(), E> {
        let Some(place) = place else { return Ok(()) };
        let undo = |at, (i, &other): (usize, &usize)| match at {
            _ if at == i => other,
            _ if at == other => i,
            _ => at,
        };
        Err(Error::DrownedRow { row: self.swaps.iter().enumerate().rev().fold(place, undo) + 1 }
            .into())
    }

    /// The first row whose terms, for unknowns of these `sizes`, exceed `limit` times the row itself for
    /// unknowns as large as `floors`.
    fn drowned_row(&self, [sizes, floors]: [&[f64]; 2], limit: f64) -> Result<Option<usize>, E> {
        let (n, lower) = (self.pivots.len(), self.lower);
        let largest =
            floors.iter().zip(self.lengths).map(|(z, length)| z * length).fold(0.0, f64::max);
        let upper = |stream, z: &[f64]| {
            self.times(self.upper, self.probes(stream, |j| z[j] / largest.sqrt())?)
        };
        let (mut terms, own) = (upper(11, sizes)?, upper(12, floors)?);
        let Some((rows, reflect)) = self.reflectors else {
            scramble(13, &mut terms);
            let [terms, own] =
                [self.times(lower, terms)?, self.times(lower, own)?].map(|x| row_sizes(&x));
            return Ok((0..n).find(|&i| terms[i] > limit * own[i]));
        };

        let times_q = |top: &Matrix<T>| {
            let mut whole = Matrix::try_zeros(rows, COUNT).map_err(Error::from)?;
            whole.view_mut().split_rows(n).0.copy_from(top.view());
            reflect(Op::NONE, &mut whole).map(|()| whole)
        };
        let (mut a, of_a, of_r) = (times_q(&terms)?, row_sizes(&times_q(&own)?), row_sizes(&own));
        let mut sorted: Vec<f64> = of_a.iter().copied().filter(|&size| size > 0.0).collect();
        sorted.sort_by(|a, b| b.total_cmp(a));
        // A row that is light among many tells nothing that they do not, as a rule.
        let Some(&usual) = sorted.get((sorted.len() / 2).max(n - 1)) else { return Ok(None) };
        let (lightest, limit) = (sorted[sorted.len() - 1], limit * (rows as f64 / n as f64).sqrt());

        // R = A − V·W, where V has the reflectors.
        let w =
            self.times(lower.inverse(), self.block(COUNT, |i, j| a[(i, j)] - terms[(i, j)])?)?;
        let larger = |at| if w[at].modulus() > terms[at].modulus() { w[at] } else { terms[at] };
        let mut added = self.block(COUNT, |i, j| larger((i, j)))?;
        scramble(13, &mut added);
        let added = row_sizes(&self.times(lower, added)?);
        // Heavy rows also leave errors in the sums that make W, which the way back from Q·R to R shows.
        reflect(Op::ADJOINT, &mut a)?;
        let errors = row_sizes(&self.block(COUNT, |i, j| a[(i, j)] - terms[(i, j)])?);
        let epsilon = T::Real::epsilon().widen();
        let is_drowned = |&i: &usize| {
            let stands_alone = self.pivots[i] > 16.0 * epsilon.sqrt() * self.lengths[i];
            let least = if stands_alone { lightest } else { usual };
            added[i] > limit * of_a[i].max(usual)
                || errors[i] > epsilon * limit * of_r[i].max(least)
        };
        Ok((0..n).find(is_drowned))
    }
}
