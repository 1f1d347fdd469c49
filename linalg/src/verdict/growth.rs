//! Pivot growth: a column of U that is far larger than the column of A that it comes from.
//!
//! A solve's backward error is ε times that ratio. Partial pivoting allows it to double at every
//! step, as it does for Wilkinson's matrix and for some two-point boundary value problems.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Real};

use super::Evidence;
use super::probes::row_sizes;
use crate::error::not_finite;
use crate::{Element, Error};

/// The columns of A that are rebuilt at once.
const BLOCK: usize = 64;
/// No earlier column can grow past the limit.
pub(crate) const FIRST: usize = 8;

/// The most growth that is accepted. Orthogonal matrices reach n, and lose nothing worth telling by
/// it; so does any growth that leaves three quarters of the digits.
#[inline]
pub(crate) fn limit<T: Element>(n: usize) -> f64 {
    let epsilon = T::Real::epsilon().widen();
    (16.0 * n as f64).max(epsilon.sqrt().sqrt().recip()).min(1.0 / (64.0 * epsilon))
}

/// A lower bound on the largest entry of the column of A, from the column of U. Its first entry that
/// is not zero is one of A's, and the next two have had little room to grow.
fn least_original<T: Element>(u: MatrixRef<'_, T>, j: usize) -> f64 {
    let last = j.min(u.rows() - 1);
    let first = (0..last).find(|&i| !u[(i, j)].is_zero()).unwrap_or(last);
    let size = |i: usize| u[(i, j)].re().abs().max(u[(i, j)].im().abs()).widen();
    (first..=last).zip([1.0, 0.5, 0.25]).map(|(i, share)| share * size(i)).fold(0.0, f64::max)
}

/// The columns that their first entries do not clear. `u` may be only the first rows.
pub(crate) fn suspects<T: Element>(u: MatrixRef<'_, T>, lengths: &[f64]) -> Vec<usize> {
    let limit = limit::<T>(u.cols());
    (0..u.cols()).filter(|&j| lengths[j] > limit * least_original(u, j)).collect()
}

/// The error for column `j` of LU's factors, which is not finite. It names growth if the column climbs
/// towards the overflow, which NaN or infinity in A would reach in one step.
pub(crate) fn overflow<T: Element>(u: MatrixRef<'_, T>, j: usize) -> Error {
    if j >= u.rows() {
        return not_finite(j);
    }
    let finite = (0..=j).map(|i| u[(i, j)]).take_while(|x| x.all_finite());
    let largest = finite.map(|x| x.modulus().widen()).fold(0.0, f64::max);
    let is_near = largest > T::Real::max_value().widen().sqrt();
    if is_near && largest > limit::<T>(u.rows()) * least_original(u, j) {
        Error::PivotGrowth { column: j + 1, growth: f64::INFINITY }
    } else {
        not_finite(j)
    }
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// Fails if one of these columns has grown too much.
    pub(super) fn check_growth(&self, columns: &[usize]) -> Result<(), E> {
        if columns.is_empty() {
            return Ok(());
        }
        let (n, lower) = (self.pivots.len(), self.lower);
        let limit = limit::<T>(n);
        // U = L⁻¹·A, so no column grows by more than √n times the length of a row of L⁻¹.
        let rows = row_sizes(&self.times(lower.inverse(), self.probes(0, |_| 1.0)?)?);
        if rows.iter().all(|length| length * (n as f64).sqrt() <= limit) {
            return Ok(());
        }
        // The last columns have had the most steps to grow in.
        for columns in columns.rchunks(BLOCK) {
            let scale = |j: usize| self.lengths[j].max(1.0).recip();
            let unit = |i: usize, c: usize| if i == columns[c] { scale(i) } else { 0.0 };
            let u = self.block(columns.len(), |i, c| T::from_f64(unit(i, c)))?;
            let u = self.times(self.upper, u)?;
            let grown: Vec<f64> = (0..u.cols()).map(|c| largest(&u, c)).collect();
            let a = self.times(lower, u)?;
            for (c, &j) in columns.iter().enumerate().rev() {
                let growth = grown[c] / largest(&a, c);
                if growth > limit {
                    return Err(Error::PivotGrowth { column: j + 1, growth }.into());
                }
            }
        }
        Ok(())
    }
}

fn largest<T: Element>(a: &Matrix<T>, j: usize) -> f64 {
    (0..a.rows()).map(|i| a[(i, j)].modulus().widen()).fold(0.0, f64::max)
}
