//! Blocks of random vectors. The size of a matrix times these shows that of its terms, free of any
//! cancellation between them.

use tilework_dense::{Matrix, Real};

use super::Evidence;
use crate::{Element, Error, Operators};

/// The vectors in a block. So many put an estimate within a quarter of the truth, as a rule.
pub(super) const COUNT: usize = 8;

/// A random sign times a size between ½ and 1½. It is the same in every run and on every rank.
pub(crate) fn weight(stream: u64, i: usize, j: usize) -> f64 {
    let seed = fastrand::Rng::with_seed(stream << 56 | (i as u64) << 16 | j as u64).u64(..);
    let uniform = 2.0 * fastrand::Rng::with_seed(seed).f64() - 1.0;
    uniform + 0.5f64.copysign(uniform)
}

/// Multiplies the entries by random weights, from a stream of their own.
pub(super) fn scramble<T: Element>(stream: u64, x: &mut Matrix<T>) {
    x.view_mut().update(|i, j, x| x.scaled(Real::narrow(weight(stream, i, j))));
}

/// The mean size of the entries of each row.
pub(super) fn row_sizes<T: Element>(x: &Matrix<T>) -> Vec<f64> {
    let size = |i| (0..x.cols()).map(move |j| x[(i, j)].modulus().widen() / x.cols() as f64);
    (0..x.rows()).map(|i| size(i).sum()).collect()
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// The matrix of these entries, with as many rows as the factors.
    pub(super) fn block(
        &self,
        cols: usize,
        entry: impl Fn(usize, usize) -> T,
    ) -> Result<Matrix<T>, E> {
        let mut x = Matrix::try_zeros(self.pivots.len(), cols).map_err(Error::from)?;
        x.view_mut().update(|i, j, _| entry(i, j));
        Ok(x)
    }

    /// What gives every column one length, and keeps products and solves with the factors in range.
    pub(super) fn scales(&self) -> Vec<f64> {
        let lengths = || self.lengths.iter().copied().filter(|&length| length > 0.0);
        let (least, most) = (lengths().fold(f64::MAX, f64::min), lengths().fold(0.0, f64::max));
        let middle = (least.sqrt() * most.sqrt()).sqrt();
        self.lengths
            .iter()
            .map(|&length| if length > 0.0 { middle / length } else { 0.0 })
            .collect()
    }

    /// A block whose rows have about these sizes.
    pub(super) fn probes(&self, stream: u64, size: impl Fn(usize) -> f64) -> Result<Matrix<T>, E> {
        self.block(COUNT, |i, j| T::from_f64(size(i) * weight(stream, i, j)))
    }

    pub(super) fn times(&self, operators: Operators, mut x: Matrix<T>) -> Result<Matrix<T>, E> {
        (self.apply)(operators, &mut x).map(|()| x)
    }
}
