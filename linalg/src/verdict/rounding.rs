//! Pivots that cannot be told from their own rounding error.
//!
//! The computed factors are those of A + E, where each entry of E is about ε times the terms that
//! were summed in its place. With x the k-th column of U⁻¹ and yᴴ the k-th row of L⁻¹, that changes
//! the k-th pivot by the fraction yᴴ·E·x. This follows an error through every term that carries it to
//! the pivot, and does not depend on the units of the rows or of the columns.
//!
//! Rounding errors have random signs, so they are added as squares. A bound on the worst case would
//! be n times larger, and refuse matrices whose solutions have several correct digits. But equal entries
//! round alike, as in a Laplacian or a centring matrix. Their errors add up to a few ε of what cancels
//! them, which is the earlier pivots, so that is allowed for too.

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixRef, Real};

use super::probes::{COUNT, row_sizes, scramble, weight};
use super::{ErrorModel, Evidence};
use crate::{Element, Error, Operators};

/// The multiple of ε at which errors that are alike lose a pivot.
const ALIKE: f64 = 4.0;
/// How many pivots of each kind are looked at, in factors that have blocks for pivots.
const MORE_SUSPECTS: usize = 16;

/// Whether every entry has under half of its digits in use. Products of such numbers do not round,
/// and a factorisation that had rounded would have left long ones.
pub fn has_short_entries<T: Element>(a: MatrixRef<'_, T>) -> bool {
    let digits = (1 - T::Real::epsilon().log2().widen() as i32 - 4) / 2;
    // The places of the first bit and of the last that is set.
    let bits = |x: T::Real| {
        let (mantissa, exponent, _) = x.integer_decode();
        let place = |bit: u32| i32::from(exponent) + bit as i32;
        (!x.is_zero()).then(|| (place(mantissa.ilog2()), place(mantissa.trailing_zeros())))
    };
    let is_short = |x: T| {
        let parts = [x.re(), x.im()].into_iter().filter_map(bits);
        let span = parts.reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)));
        span.is_none_or(|(first, last)| first - last < digits)
    };
    (0..a.cols()).all(|j| (0..a.rows()).all(|i| is_short(a[(i, j)])))
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// The first pivot, counted from 0, that is found to be within its rounding error.
    pub(super) fn lost_pivot(&self) -> Result<Option<usize>, E> {
        let scales = self.scales();
        let scale = |j: usize| scales[j];
        let suspects = self.suspects(&self.rough_errors(scale)?);
        if suspects.is_empty() {
            return Ok(None);
        }
        let errors = self.pivot_errors(&suspects, scale)?;
        let is_lost = |&(k, error): &(usize, f64)| error.is_finite() && error >= self.fatal(k);
        Ok(suspects.into_iter().zip(errors).find(is_lost).map(|(k, _)| k))
    }

    /// The relative error in roundoffs, as estimated here, at which pivot `k` is lost. The margin is
    /// about four times the deviation that singular matrices show, which grows with the length of a
    /// sum until the kernels cut it into blocks.
    fn fatal(&self, k: usize) -> f64 {
        let (least, slope) = match self.errors {
            ErrorModel::Elimination => (2.0, 0.4),
            ErrorModel::SquareRoot => (2.0, 0.8),
            ErrorModel::Reflection => (4.0, 0.8),
            ErrorModel::Triangle => (16.0, 1.0),
        };
        1.0 / (T::Real::epsilon().widen() * (least + slope * (k.min(400) as f64).sqrt()))
    }

    /// The W for which Q·X = X − V·W, where V has the reflectors, but for its sign; and Q·X.
    fn reflected(&self, x: &Matrix<T>) -> Result<[Matrix<T>; 2], E> {
        let image = self.times(Operators::OWN, self.block(x.cols(), |i, j| x[(i, j)])?)?;
        let change = self.block(x.cols(), |i, j| image[(i, j)] - x[(i, j)])?;
        Ok([self.times(self.lower.inverse(), change)?, image])
    }

    /// How much an error in each row counts for each of these pivots.
    fn influences(&self, pivots: &[usize]) -> Result<Vec<Vec<f64>>, E> {
        let unit = |i: usize, c: usize| f64::from(i == pivots[c]);
        let sizes =
            |y: &Matrix<T>, c| Vec::from_iter((0..y.rows()).map(|i| y[(i, c)].modulus().widen()));
        if self.errors != ErrorModel::Reflection {
            let y = self.block(pivots.len(), |i, c| T::from_f64(unit(i, c)))?;
            let y = self.times(self.lower.inverse().adjoint(), y)?;
            return Ok((0..pivots.len()).map(|c| sizes(&y, c)).collect());
        }
        // A pivot of QR is the length of all that is left of its column. And each reflector moves the
        // rows, so a row counts for as much as it does after any number of them.
        let part = |i: usize, c: usize| if i > pivots[c] { weight(7, i, c) } else { unit(i, c) };
        let [w, y] = self.reflected(&self.block(pivots.len(), |i, c| T::from_f64(part(i, c)))?)?;
        let of_pivot = |c| {
            let mut moves = self.block(COUNT, |i, _| w[(i, c)])?;
            scramble(10, &mut moves);
            let moves = row_sizes(&self.times(self.lower, moves)?);
            Ok(sizes(&y, c).into_iter().zip(moves).map(|(last, moved)| last.max(moved)).collect())
        };
        (0..pivots.len()).map(of_pivot).collect()
    }

    /// An overestimate of the error of every pivot at once, which takes the terms in row i and column j
    /// to be as large as those in row i times those in column j.
    fn rough_errors(&self, scale: impl Fn(usize) -> f64) -> Result<Vec<f64>, E> {
        let (lower, upper) = (self.lower, self.upper);
        let of_columns =
            |terms| self.times(upper.inverse().adjoint(), terms).map(|x| row_sizes(&x));
        if self.errors != ErrorModel::Elimination {
            let power = if self.errors == ErrorModel::SquareRoot { 2 } else { 1 };
            let sizes = of_columns(self.probes(1, |j| self.lengths[j])?)?;
            return Ok(sizes.into_iter().map(|size| size.powi(power)).collect());
        }
        let mut terms = self.times(upper, self.probes(1, scale)?)?;
        scramble(2, &mut terms);
        let rows = row_sizes(&self.times(lower, terms)?);
        let mut terms = self.times(lower.adjoint(), self.probes(3, |i| rows[i].recip())?)?;
        scramble(4, &mut terms);
        let columns = row_sizes(&self.times(upper.adjoint(), terms)?);

        let down = self.times(lower.inverse(), self.probes(5, |i| rows[i])?)?;
        let across = of_columns(self.probes(6, |j| columns[j])?)?;
        Ok(row_sizes(&down).into_iter().zip(across).map(|(down, across)| down * across).collect())
    }

    /// Of the pivots that may be lost: the first, the one that stands out most from those before it,
    /// and the two worst. They come in their order.
    ///
    /// Symmetric pivoting follows the units of a badly scaled matrix, and leaves many sound pivots that
    /// look worse than a lost one. So more are taken then: the worst, the last and the smallest.
    fn suspects(&self, rough: &[f64]) -> Vec<usize> {
        let is_cleared = |k: usize| 8.0 * rough[k] < self.fatal(k);
        let (mut all, mut worst_before) = (Vec::new(), 1.0);
        for (k, &error) in rough.iter().enumerate() {
            all.extend((!is_cleared(k)).then_some((k, error / worst_before)));
            worst_before = error.max(worst_before);
        }
        let mut chosen = Vec::from_iter(all.first().map(|&(k, _)| k));
        all.retain(|&(k, _)| rough[k].is_finite());
        chosen.extend(all.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|&(k, _)| k));
        all.sort_by(|a, b| rough[b.0].total_cmp(&rough[a.0]));
        chosen.extend(all.iter().take(2).map(|&(k, _)| k));
        if self.upper.leading_own().is_some() {
            let share = |k: usize| self.pivots[k] / self.lengths[k];
            let mut all = Vec::from_iter(all.into_iter().map(|(k, _)| k));
            chosen.extend(all.iter().take(MORE_SUSPECTS));
            all.sort_unstable();
            chosen.extend(all.iter().rev().take(MORE_SUSPECTS));
            all.sort_by(|&a, &b| share(a).total_cmp(&share(b)));
            chosen.extend(all.iter().take(MORE_SUSPECTS));
        }
        chosen.sort_unstable();
        chosen.dedup();
        chosen
    }

    /// The relative error of each of these pivots, in roundoffs.
    fn pivot_errors(&self, pivots: &[usize], scale: impl Fn(usize) -> f64) -> Result<Vec<f64>, E> {
        let (n, upper) = (self.pivots.len(), self.upper);
        let size = |c: usize| self.pivots[pivots[c]] * scale(pivots[c]);
        let unit = |i: usize, c: usize| f64::from(i == pivots[c]);
        let x = self.block(pivots.len(), |i, c| T::from_f64(unit(i, c) * size(c)))?;
        let x = self.times(upper.inverse(), x)?;
        let length =
            |terms: &mut dyn Iterator<Item = f64>| terms.map(|x| x * x).sum::<f64>().sqrt();
        if self.errors == ErrorModel::Triangle {
            // Without Q, all that is known of an error is the length of its column.
            let term = |j: usize, c| self.lengths[j] * x[(j, c)].modulus().widen() / size(c);
            return Ok((0..x.cols()).map(|c| length(&mut (0..n).map(|j| term(j, c)))).collect());
        }
        let y = self.influences(pivots)?;

        // Terms of one sign round as their sum does, and terms of both as each of them does. So half
        // of a pivot's probes keep their signs.
        let width = 2 * COUNT;
        let mut terms = self.block(width * pivots.len(), |j, probe| x[(j, probe / width)])?;
        scramble(8, &mut terms);
        let mut terms = self.times(upper, terms)?;
        if self.errors == ErrorModel::Reflection {
            // What a reflector takes from the rows below it may be far more than its row of R.
            let [w, _] = self.reflected(&terms)?;
            terms
                .view_mut()
                .update(|i, j, r| if w[(i, j)].modulus() > r.modulus() { w[(i, j)] } else { r });
        }
        terms.view_mut().update(|p, probe, term| {
            if probe % 2 == 0 { term } else { term.scaled(Real::narrow(weight(9, p, probe))) }
        });
        let terms = self.times(self.lower, terms)?;
        // In an upper factor D·Lᴴ the pivots are blocks, whose rows may have very different units.
        let by_blocks =
            upper.leading_own().map(|blocks| self.times(blocks, x.clone())).transpose()?;
        let error = |c: usize| {
            let places = (c * width..(c + 1) * width).flat_map(|j| (0..n).map(move |i| (i, j)));
            let term = |(i, j)| y[c][i] * terms[(i, j)].modulus().widen();
            let independent =
                length(&mut places.map(|at| term(at) / size(c))) / (COUNT as f64).sqrt();
            let of_lower = |p: usize| {
                if self.errors == ErrorModel::Elimination { 1.0 } else { self.pivots[p] }
            };
            let of_upper = |p: usize| match &by_blocks {
                Some(product) => product[(p, c)].modulus().widen() / size(c),
                None => self.pivots[p] * x[(p, c)].modulus().widen() / size(c),
            };
            let alike = |p: usize| y[c][p] * of_lower(p) * of_upper(p);
            let alike = ALIKE * T::Real::epsilon().widen() * (0..n).map(alike).sum::<f64>();
            if self.errors == ErrorModel::Reflection {
                independent
            } else {
                independent.hypot(alike * self.fatal(pivots[c]))
            }
        };
        Ok((0..pivots.len()).map(error).collect())
    }
}
