//! Whether factors can be solved with.
//!
//! They cannot if a pivot is zero, if one is lost in its own rounding error (`rounding`), if LU
//! has grown so much that A is lost in it (`growth`), or if a light row is lost among larger entries
//! (`drowning`). One pass over the upper factor clears nearly every matrix (`factors::screen`).
//! Only the others get a closer look, which needs nothing but
//! products and solves with the factors, and so serves for a matrix on many ranks too.

pub(crate) mod drowning;
pub(crate) mod growth;
mod probes;
mod rounding;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(crate) use growth::overflow;
use num_traits::Float;
use once_cell::race::OnceBox;
pub(crate) use probes::weight;
pub use rounding::has_short_entries;
use tilework_dense::{Matrix, Op, Real};

use crate::{Element, Error, Operators};

/// How rounding errors enter a pair of triangular factors.
#[derive(Clone, Copy, PartialEq)]
pub enum ErrorModel {
    /// As in L·Lᴴ, whose pivots are the squares of its diagonal, and which cannot grow.
    SquareRoot,
    /// As in L·U with ones on the diagonal of L. The row swaps play no part.
    Elimination,
    /// As in Q·R, of a square matrix. The lower factor has the reflectors.
    Reflection,
    /// The R of any matrix, whose errors are taken to be relative to its columns.
    Triangle,
}

/// Which small pivots are refused.
#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// Those that are zero, as in LAPACK.
    Zero,
    /// Also those that cannot be told from their rounding error.
    Rounding,
}

/// X ← operators·X.
type Apply<'a, T, E> = &'a dyn Fn(Operators, &mut Matrix<T>) -> Result<(), E>;

type Reflect<'a, T, E> = &'a dyn Fn(Op, &mut Matrix<T>) -> Result<(), E>;

/// How far factors that are not refused can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trust {
    /// For any solution.
    Full = 1,
    /// For one that [`Evidence::check_solution`] passes.
    Conditional,
}

/// Finite factors of a square matrix, wherever they are kept.
pub struct Evidence<'a, T, E> {
    /// How they were rounded.
    pub errors: ErrorModel,
    /// The multipliers of the rows of the upper factor: L, or the reflectors.
    pub lower: Operators,
    /// The upper factor.
    pub upper: Operators,
    /// The size of each entry on the diagonal of the upper factor.
    pub pivots: &'a [f64],
    /// The Euclidean length of each of its columns.
    pub lengths: &'a [f64],
    /// X ← operators·X.
    pub apply: Apply<'a, T, E>,
    /// [`has_short_entries`] of all the factors.
    pub is_exact: &'a dyn Fn() -> Result<bool, E>,
    /// The row swaps, if there were any.
    pub swaps: &'a [usize],
    /// After QR: the rows of A, and X ← op(Q)·X.
    pub reflectors: Option<(usize, Reflect<'a, T, E>)>,
}

impl<T: Element, E: From<Error>> Evidence<'_, T, E> {
    /// Fails if the factors cannot be solved with. Only the columns `may_have_grown` can have.
    pub fn judge(&self, may_have_grown: &[usize], refusal: Refusal) -> Result<Trust, E> {
        // Growth comes first, since it makes false zeros.
        self.check_growth(may_have_grown)?;
        if let Some(zero) = self.pivots.iter().position(|&pivot| pivot == 0.0) {
            return Err(Error::zero_pivot(zero + 1).into());
        }
        let (mut columns, least) =
            (self.pivots.iter().zip(self.lengths), least_share::<T>(self.errors));
        // Reflectors hardly ever come out exact.
        let may_be_exact = matches!(self.errors, ErrorModel::Elimination | ErrorModel::SquareRoot);
        if refusal == Refusal::Rounding
            && (columns.any(|(pivot, length)| pivot / length < least) || !self.is_above_suspicion())
            && let Some(k) = self.lost_pivot()?
            && !(may_be_exact && (self.is_exact)()?)
        {
            return Err(Error::Singular { index: k + 1, is_zero: false }.into());
        }
        Ok(if self.may_have_drowned()? { Trust::Conditional } else { Trust::Full })
    }
}

/// The share of its column's length from which no pivot is suspect.
///
/// A pivot that is only rounding error is ε of its column, times what the earlier columns amplify
/// that by. If they amplify it by more than 1 / √ε, one of them has a pivot under √ε itself. A pivot
/// of Cholesky is the square of the entry on the diagonal.
#[inline]
pub(crate) fn least_share<T: Element>(errors: ErrorModel) -> f64 {
    let root = T::Real::epsilon().widen().sqrt();
    if errors == ErrorModel::SquareRoot { (8.0 * root).sqrt() } else { 2.0 * root }
}

/// Whether a Cholesky factor is above suspicion, from the least entry on its diagonal and the greatest
/// on that of A, which is the squared length of its longest row.
#[inline]
pub(crate) fn cholesky_is_clear<T: Element>(least: f64, greatest: f64) -> bool {
    least * least > least_share::<T>(ErrorModel::SquareRoot).powi(2) * greatest
}

/// What a factor has been found to be. It is judged at its first solve, and takes no lock.
#[derive(Debug, Default)]
pub struct Verdict {
    /// A [`Trust`], or 0.
    trust: AtomicU8,
    fault: OnceBox<Error>,
}

impl Verdict {
    /// For a factor that needs no judging if it `is_sound`.
    #[inline]
    pub fn known(is_sound: bool) -> Self {
        Self {
            trust: AtomicU8::new(if is_sound { Trust::Full as u8 } else { 0 }),
            fault: OnceBox::new(),
        }
    }

    /// Calls `judge`, unless an earlier call has reached a verdict.
    #[inline]
    pub fn check(&self, judge: impl FnOnce() -> Result<Trust, Error>) -> Result<Trust, Error> {
        match self.trust.load(Relaxed) {
            0 => {}
            known if known == Trust::Full as u8 => return Ok(Trust::Full),
            _ => return Ok(Trust::Conditional),
        }
        let outcome = self.fault.get().map_or_else(judge, |fault| Err(fault.clone()));
        match &outcome {
            &Ok(trust) => self.trust.store(trust as u8, Relaxed),
            Err(
                fault @ (Error::Singular { .. }
                | Error::PivotGrowth { .. }
                | Error::DrownedRow { .. }),
            ) => {
                self.fault.get_or_init(|| fault.clone().into());
            }
            Err(_) => {}
        }
        outcome
    }
}

impl Clone for Verdict {
    fn clone(&self) -> Self {
        Self { trust: self.trust.load(Relaxed).into(), fault: self.fault.clone() }
    }
}
