//! Checks of arguments and results.

use num_traits::Zero;
use tilework_dense::{MatrixRef, Scalar, Triangle};

use crate::lapack::rows_of;
use crate::{Element, Error, Place};

/// What NaN or infinity in its input does to LU or QR.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum NonFinite {
    #[default]
    Fails,
    /// It goes through the arithmetic, as in LAPACK.
    Passes,
}

#[inline]
pub(crate) fn shape<T: Scalar>(a: MatrixRef<'_, T>) -> [usize; 2] {
    [a.rows(), a.cols()]
}

/// The order of a square matrix.
#[inline]
pub(crate) fn square([rows, cols]: [usize; 2]) -> Result<usize, Error> {
    if rows == cols { Ok(rows) } else { Err(Error::NotSquare { rows, cols }) }
}

/// A number that must be finite and not negative, if it is given.
#[inline]
pub(crate) fn magnitude(name: &'static str, value: Option<f64>) -> Result<(), Error> {
    match value.filter(|value| !(0.0..f64::INFINITY).contains(value)) {
        Some(value) => Err(Error::Setting {
            name,
            cause: format!("it is {value}, and must be finite and at least 0"),
        }),
        None => Ok(()),
    }
}

/// The first zero on the diagonal, counted from 1.
#[inline]
pub(crate) fn first_zero<T: Scalar>(a: MatrixRef<'_, T>) -> Option<usize> {
    (0..a.rows().min(a.cols())).find(|&i| a[(i, i)].is_zero()).map(|i| i + 1)
}

/// For a block that lies on its matrix's diagonal, from row `start`.
pub(crate) fn nonzero_diagonal<T: Scalar>(a: MatrixRef<'_, T>, start: usize) -> Result<(), Error> {
    first_zero(a).map_or(Ok(()), |index| Err(Error::zero_pivot(start + index)))
}

#[inline]
pub(crate) fn size(what: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected { Ok(()) } else { Err(Error::Shape { what, found, expected }) }
}

pub(crate) fn finite<T: Element>(what: &'static str, a: MatrixRef<'_, T>) -> Result<(), Error> {
    finite_at(what, a, [0, 0])
}

/// For a square matrix of which only one triangle may be read.
pub(crate) fn finite_triangle<T: Element>(
    what: &'static str,
    a: MatrixRef<'_, T>,
    triangle: Triangle,
) -> Result<(), Error> {
    (0..a.cols()).try_for_each(|j| {
        let rows = rows_of(Some(triangle), a.rows(), j);
        finite_at(what, a.block(rows.clone(), j..j + 1), [rows.start, j])
    })
}

/// For the block of `what` that starts at `[top, left]`.
pub(crate) fn finite_at<T: Element>(
    what: &'static str,
    a: MatrixRef<'_, T>,
    [top, left]: [usize; 2],
) -> Result<(), Error> {
    match (T::routines().first_not_finite)(a) {
        Some((i, j)) => Err(Error::NotFinite {
            what,
            place: Place::Entry { row: top + i + 1, col: left + j + 1 },
        }),
        None => Ok(()),
    }
}

/// A right-hand side for a matrix of `rows` rows.
pub(crate) fn right_hand_side<T: Element>(b: MatrixRef<'_, T>, rows: usize) -> Result<(), Error> {
    size("the rows of the right-hand side", b.rows(), rows)?;
    finite("the right-hand side", b)
}

/// The first entry in memory order that is NaN or infinite.
pub(crate) fn first_not_finite<T: Scalar>(a: MatrixRef<'_, T>) -> Option<(usize, usize)> {
    if a.rows() == 0 || a.cols() == 0 {
        return None;
    } else if a.cols() > 1 && a.col_stride().unsigned_abs() < a.row_stride().unsigned_abs() {
        return first_not_finite(a.transposed()).map(|(j, i)| (i, j));
    }
    // A product with zero is zero unless it is NaN. Several sums side by side run on vectors.
    let is_clean = |column: &[T]| {
        let (zero, (chunks, rest)) =
            (T::Real::zero(), bytemuck::cast_slice::<T, T::Real>(column).as_chunks::<8>());
        let mut sums = [zero; 8];
        chunks.iter().for_each(|chunk| (0..8).for_each(|k| sums[k] += chunk[k] * zero));
        sums.iter().chain(rest).fold(true, |is_clean, &x| is_clean & (x * zero).is_zero())
    };
    let mut suspects = (0..a.cols()).filter(|&j| !a.column(j).is_some_and(is_clean));
    suspects.find_map(|j| (0..a.rows()).find(|&i| !a[(i, j)].all_finite()).map(|i| (i, j)))
}
