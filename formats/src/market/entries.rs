//! The lines after the header. `T` is `c64` for a complex file and `f64` for the rest.

use tilework_dense::{Matrix, Scalar, memory};

use super::header::{Field, Format, Header, Symmetry};
use super::{COMMENT, words};
use crate::error::excerpt;
use crate::lines::Lines;
use crate::memory::Wanted;
use crate::{Cause, number};

pub(super) fn read<T: Scalar<Real = f64>>(
    lines: &mut Lines,
    header: &Header,
    wanted: Wanted,
) -> Result<Matrix<T>, Cause> {
    let &Header { format, field, symmetry, rows, cols, entries: declared } = header;
    let mut a = wanted.zeros::<T>(rows, cols)?;
    // A bit for each entry that was given on the other side of the diagonal.
    let has_sides = format == Format::Coordinate && symmetry != Symmetry::General;
    let mut images = memory::bytes(if has_sides { a.as_slice().len().div_ceil(8) } else { 0 })?;
    let (count, expected) = line_shape(format, field);
    let mut array_order =
        (0..cols).flat_map(|j| (first_row(symmetry, j)..rows).map(move |i| (i, j)));

    for found in 0..declared {
        let Some(line) = lines.next(COMMENT)? else {
            return Err(Cause::TooFew { declared, found });
        };
        let words = words(line, count, expected)?;
        let ((i, j), x): (_, T) = match format {
            Format::Array => (
                array_order.next().expect("an array declares one entry per place"),
                value(field, &words)?,
            ),
            Format::Coordinate => {
                let place = (index("row", words[0], rows)?, index("column", words[1], cols)?);
                (place, value(field, &words[2..])?)
            }
        };
        let image = image(symmetry, x).filter(|_| i != j && !x.is_zero());
        for (place, x, is_image) in [((i, j), Some(x), false), ((j, i), image, true)] {
            let Some((place, x)) = wanted.place(place).zip(x) else { continue };
            let at = place.0 + place.1 * a.rows();
            if let Some(bits) = images.get_mut(at / 8).filter(|_| !x.is_zero()) {
                // Given on both sides, an entry could be one value or two to be summed.
                if (*bits >> (at % 8) & 1 == 1) != is_image {
                    if !a[place].is_zero() {
                        return Err(Cause::BothTriangles {
                            symmetry: symmetry.name(),
                            row: i + 1,
                            col: j + 1,
                        });
                    }
                    *bits ^= 1 << (at % 8);
                }
            }
            a[place] = if format == Format::Array { x } else { a[place] + x };
        }
        check_entry(wanted.place((i, j)).map_or(x, |place| a[place]), symmetry, (i, j))?;
    }
    // Reading to the end also makes gzip compare its checksum.
    if lines.next(COMMENT)?.is_some() {
        return Err(Cause::TooMany { declared });
    }
    Ok(a)
}

/// How many words an entry has, and what they are.
fn line_shape(format: Format, field: Field) -> (usize, &'static str) {
    match (format, field) {
        (Format::Array, Field::Complex) => (2, "one `real imaginary` a line, column after column"),
        (Format::Array, _) => (1, "one value a line, column after column"),
        (Format::Coordinate, Field::Pattern) => (2, "`row column`"),
        (Format::Coordinate, Field::Complex) => (4, "`row column real imaginary`"),
        (Format::Coordinate, _) => (3, "`row column value`"),
    }
}

/// Where an array's column `j` starts.
fn first_row(symmetry: Symmetry, j: usize) -> usize {
    match symmetry {
        Symmetry::General => 0,
        Symmetry::Symmetric | Symmetry::Hermitian => j,
        Symmetry::Skew => j + 1,
    }
}

fn index(what: &'static str, word: &str, last: usize) -> Result<usize, Cause> {
    match number::whole(word) {
        Some(index) if (1..=last).contains(&index) => Ok(index - 1),
        _ if word.contains(',') => Err(Cause::Comma { found: excerpt(word) }),
        _ => Err(Cause::Index { what, found: excerpt(word), last }),
    }
}

fn value<T: Scalar<Real = f64>>(field: Field, words: &[&str]) -> Result<T, Cause> {
    match field {
        Field::Pattern => Ok(T::one()),
        Field::Real => number::real(words[0]).map(T::from_real),
        Field::Complex => Ok(T::from_parts(number::real(words[0])?, number::real(words[1])?)),
        Field::Integer => match number::real(words[0])? {
            x if x.fract().abs() > 0.0 => Err(Cause::NotInteger { found: excerpt(words[0]) }),
            x => Ok(T::from_real(x)),
        },
    }
}

fn check_entry<T: Scalar<Real = f64>>(
    entry: T,
    symmetry: Symmetry,
    (i, j): (usize, usize),
) -> Result<(), Cause> {
    if !entry.all_finite() {
        return Err(Cause::NotFinite { row: i + 1, col: j + 1 });
    }
    // A computed B·Bᴴ has rounding errors on the imaginary part of its diagonal.
    let rounding = 100.0 * f64::EPSILON * entry.re().abs();
    let rule = match symmetry {
        Symmetry::Skew if i == j && !entry.is_zero() => "zero",
        Symmetry::Hermitian if i == j && entry.im().abs() > rounding => "real",
        _ => return Ok(()),
    };
    Err(Cause::Diagonal { symmetry: symmetry.name(), rule, row: i + 1 })
}

/// What an entry makes of the one across the diagonal.
fn image<T: Scalar>(symmetry: Symmetry, x: T) -> Option<T> {
    match symmetry {
        Symmetry::General => None,
        Symmetry::Symmetric => Some(x),
        Symmetry::Skew => Some(-x),
        Symmetry::Hermitian => Some(x.conjugate()),
    }
}
