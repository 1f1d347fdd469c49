//! The sizes of entries across ranks, which tell where the trees that factor panels would lose digits.

use num_traits::Float;
use tilework_dense::{Cyclic, MatrixRef, Real};

use crate::least_squares::is_uneven;
use crate::verdict::growth;
use crate::{Element, Error};

/// Replaces numbers with their sums over all ranks.
pub type AddUp<'a, E> = &'a dyn Fn(&mut [f64]) -> Result<(), E>;

/// Shows `look` each entry's place in column `j`, from row `first` on, and its size.
fn for_sizes<T: Element>(
    a: MatrixRef<'_, T>,
    [first, j]: [usize; 2],
    mut look: impl FnMut(usize, f64),
) {
    let size = |x: T| x.re().widen().abs() + x.im().widen().abs();
    match a.column(j) {
        Some(column) => column[first..].iter().enumerate().for_each(|(i, &x)| look(i, size(x))),
        None => (first..a.rows()).for_each(|i| look(i - first, size(a[(i, j)]))),
    }
}

/// Whether some rows of a matrix are far heavier than others, as it stands or with its columns alike.
///
/// A reduction tree errs in proportion to whole columns, and its reflectors do not show what that has
/// done to the light rows.
pub fn has_uneven_rows<T: Element, E>(
    (local, [m, n]): (MatrixRef<'_, T>, [usize; 2]),
    [rows, cols]: [Cyclic; 2],
    add_up: AddUp<'_, E>,
) -> Result<bool, E> {
    let (mut units, mut own) = (vec![0.0; n], vec![0.0; local.rows()]);
    let mut is_uneven_in = |units: &mut [f64], is_first: bool| {
        own.fill(0.0);
        for j in 0..local.cols() {
            let (unit, mut sums) = (&mut units[cols.global(j)], [0.0; 8]);
            let scale = if *unit > 0.0 { unit.recip() } else { 1.0 };
            let own = &mut own[..local.rows()];
            for_sizes(local, [0, j], |i, size| own[i] += scale * size);
            if is_first {
                for_sizes(local, [0, j], |i, size| sums[i % 8] += size);
                *unit = sums.iter().sum();
            }
        }
        let mut sizes = vec![0.0; m];
        own.iter().enumerate().for_each(|(i, &size)| sizes[rows.global(i)] = size);
        add_up(&mut sizes)?;
        Ok(sizes.iter().any(|size| !size.is_finite()) || is_uneven::<T>(&sizes, n))
    };
    if is_uneven_in(&mut units, true)? {
        return Ok(true);
    }
    add_up(&mut units)?;
    // Columns that are nearly alike already would tell the same.
    let (least, most) = units
        .iter()
        .filter(|&&unit| unit > 0.0)
        .fold((f64::INFINITY, 0.0), |(least, most), &unit| (unit.min(least), unit.max(most)));
    Ok(most.is_infinite() || most > 4.0 * least && is_uneven_in(&mut units, false)?)
}

/// Fails if LU's factors have a multiplier as large as growth that is refused. Partial pivoting keeps them
/// under 1, and a tournament only near it.
pub fn check_multipliers<T: Element, E: From<Error>>(
    (local, diagonal): (MatrixRef<'_, T>, &[T]),
    share: [Cyclic; 2],
    add_up: AddUp<'_, E>,
) -> Result<(), E> {
    check_columns(local, share, &vec![Some(1.0); diagonal.len()], add_up)
}

/// Fails if more than rounding error was left below a zero pivot, so that they are no factors of A.
pub fn check_zero_pivots<T: Element, E: From<Error>>(
    (local, diagonal): (MatrixRef<'_, T>, &[T]),
    share: [Cyclic; 2],
    add_up: AddUp<'_, E>,
) -> Result<(), E> {
    let unit = |pivot: &T| pivot.is_zero().then(|| T::Real::epsilon().widen());
    check_columns(local, share, &Vec::from_iter(diagonal.iter().map(unit)), add_up)
}

/// Looks at each column of L that has a unit, for growth beyond it.
fn check_columns<T: Element, E: From<Error>>(
    local: MatrixRef<'_, T>,
    [rows, cols]: [Cyclic; 2],
    units: &[Option<f64>],
    add_up: AddUp<'_, E>,
) -> Result<(), E> {
    let (mut excess, limit) = (vec![0.0; units.len()], growth::limit::<T>(units.len()));
    for (j, column) in (0..cols.count(units.len())).map(|j| (j, cols.global(j))) {
        let Some(unit) = units[column] else { continue };
        for_sizes(local, [rows.count(column + 1), j], |_, size| {
            if size > limit * unit {
                excess[column] = f64::max(size / unit, excess[column]);
            }
        });
    }
    add_up(&mut excess)?;
    let first = excess.iter().position(|&size| size > 0.0);
    first.map_or(Ok(()), |j| Err(Error::PivotGrowth { column: j + 1, growth: excess[j] }.into()))
}
