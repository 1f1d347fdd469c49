//! The Matrix Market exchange format.

mod header;

use std::io::{self, Write};

use tilework_dense::{Matrix, MatrixRef, Scalar, memory};

use crate::error::excerpt;
use crate::lines::Lines;
use crate::share::Share;
use crate::{AnyMatrix, Cause, Reading, number};
pub(crate) use header::is_banner;
use header::{Field, Format, Header, Symmetry, next_line, words};

const NO_COMMA: &str = "a number; write decimals with a point, and no other comma";
const NO_FRACTION: &str = "an integer; if it is right, the banner should say `real`";

/// Writes a general array. Each number is the shortest decimal that reads back as the same `f64`.
pub(crate) fn write<T: Scalar<Real = f64>>(
    out: &mut impl Write,
    a: MatrixRef<'_, T>,
) -> io::Result<()> {
    let field = if T::IS_COMPLEX { "complex" } else { "real" };
    writeln!(out, "%%MatrixMarket matrix array {field} general\n{} {}", a.rows(), a.cols())?;
    for entry in (0..a.cols()).flat_map(|j| (0..a.rows()).map(move |i| a[(i, j)])) {
        if T::IS_COMPLEX {
            writeln!(out, "{:?} {:?}", entry.re(), entry.im())?;
        } else {
            writeln!(out, "{:?}", entry.re())?;
        }
    }
    Ok(())
}

pub(crate) fn read(lines: &mut Lines, share: Share) -> Result<Reading, Cause> {
    let header = Header::read(lines)?;
    let matrix = match header.field {
        Field::Complex => AnyMatrix::Complex(entries(lines, &header, share)?),
        _ => AnyMatrix::Real(entries(lines, &header, share)?),
    };
    Ok(Reading { matrix, shape: (header.rows, header.cols), ..Reading::default() })
}

fn entries<T: Scalar<Real = f64>>(
    lines: &mut Lines,
    header: &Header,
    share: Share,
) -> Result<Matrix<T>, Cause> {
    let &Header { format, field, symmetry, rows, cols, entries: declared } = header;
    let mut a = share.zeros::<T>(rows, cols)?;
    // A bit for each entry that was given on the other side of the diagonal.
    let has_sides = format == Format::Coordinate && symmetry != Symmetry::General;
    let mut images = memory::bytes(if has_sides { a.as_slice().len().div_ceil(8) } else { 0 })?;
    let (count, expected) = line_shape(format, field);
    let mut array_order =
        (0..cols).flat_map(|j| (first_row(symmetry, j)..rows).map(move |i| (i, j)));

    for found in 0..declared {
        let Some(line) = next_line(lines)? else { return Err(Cause::TooFew { declared, found }) };
        let words = words(line, count, expected)?;
        let ((i, j), x): (_, T) = match format {
            Format::Array => (array_order.next().expect("a place each"), value(field, &words)?),
            Format::Coordinate => {
                let place = (index("row", words[0], rows)?, index("column", words[1], cols)?);
                (place, value(field, &words[2..])?)
            }
        };
        let image = image(symmetry, x).filter(|_| i != j && !x.is_zero());
        for (place, x, is_image) in [((i, j), Some(x), false), ((j, i), image, true)] {
            let Some((place, x)) = share.place(place).zip(x) else { continue };
            let at = place.0 + place.1 * a.rows();
            if let Some(bits) = images.get_mut(at / 8).filter(|_| !x.is_zero()) {
                // Given on both sides, an entry could be one value or two to be summed.
                if (*bits >> (at % 8) & 1 == 1) != is_image {
                    if !a[place].is_zero() {
                        let (symmetry, row, col) = (symmetry.name(), i + 1, j + 1);
                        return Err(Cause::BothTriangles { symmetry, row, col });
                    }
                    *bits ^= 1 << (at % 8);
                }
            }
            a[place] = if format == Format::Array { x } else { a[place] + x };
        }
        check_entry(share.place((i, j)).map_or(x, |place| a[place]), symmetry, (i, j))?;
    }
    // Reading to the end also makes gzip compare its checksum.
    if next_line(lines)?.is_some() {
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
        _ if word.contains(',') => Err(Cause::Word { found: excerpt(word), expected: NO_COMMA }),
        _ => Err(Cause::Index { what, found: excerpt(word), last }),
    }
}

fn value<T: Scalar<Real = f64>>(field: Field, words: &[&str]) -> Result<T, Cause> {
    let real = |word: &str| {
        let expected = match number::real(word) {
            Some(x) if field == Field::Integer && x.fract().abs() > 0.0 => NO_FRACTION,
            Some(x) => return Ok(x),
            None if word.contains(',') => NO_COMMA,
            None => "a number",
        };
        Err(Cause::Word { found: excerpt(word), expected })
    };
    match field {
        Field::Pattern => Ok(T::one()),
        Field::Real | Field::Integer => real(words[0]).map(T::from_real),
        Field::Complex => Ok(T::from_parts(real(words[0])?, real(words[1])?)),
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
