//! The one representation of a factorisation.
//!
//! A [`Factorisation`] is a matrix, a list of row swaps and a strip of blocks. Its [`Form`] says
//! which product of operators they stand for, and has the algorithm that makes them. [`Factors`]
//! is the same, borrowed, and a [`TiledFactor`] the same, lent to a graph.

mod determinant;
mod estimate;
mod form;
mod inverse;
mod kept;
mod lent;
mod owned;
mod screen;
mod tiled;
mod triangle;
mod untiled;
mod view;

pub use determinant::Determinant;
pub use estimate::estimate_rcond;
pub(crate) use estimate::rcond;
pub(crate) use form::{Algorithm, Algorithms, Parts, factor_in_place};
pub use form::{Form, Kind};
pub(crate) use inverse::{Inversion, invert, invert_over};
pub use kept::Kept;
pub use owned::Factorisation;
pub(crate) use screen::{Sizes, check_solution, judge};
pub use tiled::TiledFactor;
pub(crate) use tiled::TiledParts;
pub use triangle::triangle;
pub use view::Factors;
pub(crate) use view::{identity, set_identity};
