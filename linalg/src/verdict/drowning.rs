//! Rows that QR has drowned.
//!
//! A reflector mixes the row on the diagonal with the heaviest rows below it. If that row is far
//! lighter than they are, it is lost in their rounding errors, however well conditioned A is once its
//! rows are scaled. With the heavy rows on top, nothing is lost.

use num_traits::Float;
use tilework_dense::{Matrix, Real};

use super::probes::{COUNT, row_sizes, scramble};
use super::{Evidence, Refusal};
use crate::{Element, Error};

/// Heavy rows make some column far longer than some pivot. No row has drowned if every pivot has this
/// share of the longest.
#[inline]
pub(super) fn least_share<T: Element>() -> f64 {
    16.0 * T::Real::epsilon().widen().sqrt()
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// Fails if a row that counts has lost half its digits. A has `rows`, and `reflect` multiplies by Q.
    pub fn check_rows(
        &self,
        rows: usize,
        refusal: Refusal,
        reflect: &dyn Fn(&mut Matrix<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (n, epsilon) = (self.pivots.len(), T::Real::epsilon().widen());
        let mut limit = epsilon.sqrt().recip();
        let longest = self.lengths.iter().copied().fold(0.0, f64::max);
        if self.pivots.iter().all(|&pivot| pivot >= least_share::<T>() * longest) {
            return Ok(());
        }
        // A pivot that is within the rounding error of its column is real only if no row has suffered.
        let is_tiny = |(pivot, length): (&f64, &f64)| *pivot < 256.0 * epsilon * length;
        if refusal == Refusal::Rounding && self.pivots.iter().zip(self.lengths).any(is_tiny) {
            limit = 32.0;
        }
        let (scale, lower) = (self.scales(), self.kind.lower());
        let r = self.times(self.kind.upper(), self.probes(11, |j| scale[j])?)?;
        let mut a = Matrix::try_zeros(rows, COUNT).map_err(Error::from)?;
        a.view_mut().split_rows(n).0.copy_from(r.view());
        reflect(&mut a)?;

        // R = A − V·W, where V has the reflectors.
        let w = self.times(lower.inverse(), self.block(COUNT, |i, j| a[(i, j)] - r[(i, j)])?)?;
        let larger = |at| if w[at].modulus() > r[at].modulus() { w[at] } else { r[at] };
        let mut terms = self.block(COUNT, |i, j| larger((i, j)))?;
        scramble(12, &mut terms);
        let (terms, sizes) = (row_sizes(&self.times(lower, terms)?), row_sizes(&a));

        // A row that is light among many tells nothing that they do not.
        let mut sorted: Vec<f64> = sizes.iter().copied().filter(|&size| size > 0.0).collect();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let Some(&least) = sorted.get((sorted.len() / 2).max(n - 1)) else { return Ok(()) };
        let limit = limit * (rows as f64 / n as f64).sqrt();
        match (0..n).find(|&i| terms[i] > limit * sizes[i].max(least)) {
            Some(i) => Err(Error::DrownedRow { row: i + 1 }.into()),
            None => Ok(()),
        }
    }
}
