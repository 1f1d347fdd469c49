//! Which eigenvalues are wanted.

use std::ops::Range;

use tilework_dense::Real;

use crate::Error;

/// Which eigenvalues are wanted.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Subset {
    /// Every one.
    #[default]
    All,
    /// Those at these places as they rise, counted from 0.
    Indices(Range<usize>),
    /// Those within an interval, either end of which may be infinite.
    Values {
        /// Each exceeds this.
        above: f64,
        /// None exceeds this.
        up_to: f64,
    },
}

impl Subset {
    /// Fails if it makes no sense for a matrix of order `n`.
    pub(super) fn check(&self, n: usize) -> Result<(), Error> {
        let cause = match self {
            Self::Indices(places) if places.start > places.end || places.end > n => {
                format!("the places {places:?} are not among the matrix's 0..{n}")
            }
            Self::Values { above, up_to } if above.is_nan() || up_to.is_nan() || above > up_to => {
                format!("there is no interval from {above} up to {up_to}")
            }
            _ => return Ok(()),
        };
        Err(Error::Setting { name: "subset", cause })
    }

    /// Its places among all the values, each of which the user will see as `seen` gives it.
    pub(super) fn places<R: Real>(&self, values: &[f64], seen: impl Fn(f64) -> R) -> Range<usize> {
        let end = |bound: f64| values.partition_point(|&value| seen(value).widen() <= bound);
        match self {
            Self::All => 0..values.len(),
            Self::Indices(places) => places.clone(),
            // A value that overflows is still above −∞.
            &Self::Values { above: f64::NEG_INFINITY, up_to } => 0..end(up_to),
            &Self::Values { above, up_to } => end(above)..end(up_to),
        }
    }
}
