//! The errors that a rank finds outside a flow, and a form in which they travel.

use tilework_dense::{Cyclic, MatrixRef};

use crate::{Element, Error, Place, checks};

const WHATS: [&str; 3] = ["the matrix", "the right-hand side", "the solution"];

/// A numerical failure as numbers, of which the least is the one that a single process would give.
pub fn code_of(error: &Error) -> Option<[usize; 4]> {
    Some(match *error {
        Error::NotPositiveDefinite { minor } => [minor, 0, 0, 0],
        Error::Singular { index, is_zero: true } => [index, 0, 1, 0],
        Error::NotFinite { what, place } => {
            let what = WHATS.iter().position(|&known| known == what)?;
            match place {
                Place::Minor(order) => [order, 0, 2, what],
                Place::Column(col) => [col, 0, 3, what],
                Place::Entry { row, col } => [col, row, 4, what],
            }
        }
        _ => return None,
    })
}

/// Undoes [`code_of`].
pub fn error_of([first, row, kind, what]: [usize; 4]) -> Error {
    let not_finite = |place| Error::NotFinite { what: WHATS[what], place };
    match kind {
        0 => Error::NotPositiveDefinite { minor: first },
        1 => Error::zero_pivot(first),
        2 => not_finite(Place::Minor(first)),
        3 => not_finite(Place::Column(first)),
        _ => not_finite(Place::Entry { row, col: first }),
    }
}

/// Refuses a shape that is not square.
pub fn check_square(shape: [usize; 2]) -> Result<(), Error> {
    checks::square(shape).map(drop)
}

/// Refuses a size that is not the one expected.
pub fn check_size(what: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    checks::size(what, found, expected)
}

/// Refuses a rank's share of `what` if it holds NaN or infinity.
pub fn check_finite<T: Element>(
    what: &'static str,
    local: MatrixRef<'_, T>,
    [rows, cols]: [Cyclic; 2],
) -> Result<(), Error> {
    let Some((i, j)) = (T::routines().first_not_finite)(local) else { return Ok(()) };
    let place = Place::Entry { row: rows.global(i) + 1, col: cols.global(j) + 1 };
    Err(Error::NotFinite { what, place })
}

/// The error for a zero at this place on the diagonal, counted from 0.
pub fn singular(pivot: usize) -> Error {
    Error::zero_pivot(pivot + 1)
}
