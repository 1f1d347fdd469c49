//! The banner and the size line.

use crate::error::excerpt;
use crate::lines::Lines;
use crate::{Cause, number};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Array,
    Coordinate,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

const FORMATS: &[(&str, Format)] = &[("array", Format::Array), ("coordinate", Format::Coordinate)];

// The last two are not in the specification, but SciPy reads the one and writes the other.
const FIELDS: &[(&str, Field)] = &[
    ("real", Field::Real),
    ("integer", Field::Integer),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
    ("double", Field::Real),
    ("unsigned-integer", Field::Integer),
];

impl Symmetry {
    const ALL: [Self; 4] = [Self::General, Self::Symmetric, Self::Skew, Self::Hermitian];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::General => "general",
            Self::Symmetric => "symmetric",
            Self::Skew => "skew-symmetric",
            Self::Hermitian => "hermitian",
        }
    }
}

pub(super) struct Header {
    pub format: Format,
    pub field: Field,
    pub symmetry: Symmetry,
    pub rows: usize,
    pub cols: usize,
    /// How many lines of entries follow.
    pub entries: u64,
}

impl Header {
    pub(super) fn read(lines: &mut Lines) -> Result<Self, Cause> {
        let line = lines.find(|line| !line.trim().is_empty())?;
        let line = line.ok_or(Cause::Missing { what: "%%MatrixMarket banner" })?;
        let (format, field, symmetry) = banner(line.trim())?;

        let line = next_line(lines)?.ok_or(Cause::Missing { what: "size line" })?;
        let [rows, cols, listed, ..] = match format {
            Format::Array => words(line, 2, "an array's size, `rows columns`")?,
            Format::Coordinate => words(line, 3, "the size, `rows columns entries`")?,
        };
        let rows = count("a valid number of rows", rows)?;
        let cols = count("a valid number of columns", cols)?;
        if symmetry != Symmetry::General && rows != cols {
            return Err(Cause::NotSquare { symmetry: symmetry.name(), rows, cols });
        }
        // A size that saturates here is past any memory, and is refused before an entry is read.
        let entries = match (format, symmetry) {
            (Format::Coordinate, _) => count("a valid number of entries", listed)?,
            (Format::Array, Symmetry::General) => rows.saturating_mul(cols),
            (Format::Array, Symmetry::Skew) => rows.saturating_mul(rows.saturating_sub(1)) / 2,
            (Format::Array, _) => rows.saturating_mul(rows.saturating_add(1)) / 2,
        };
        Ok(Self { format, field, symmetry, rows, cols, entries: entries as u64 })
    }
}

pub(crate) fn is_banner(line: &str) -> bool {
    // C's `printf` turns the two marks into one, and published files show it.
    let first = line.split_whitespace().next().unwrap_or(line);
    first.trim_start_matches('%').eq_ignore_ascii_case("MatrixMarket")
}

fn banner(line: &str) -> Result<(Format, Field, Symmetry), Cause> {
    if !is_banner(line) {
        return Err(Cause::Banner { found: excerpt(line) });
    }
    let [_, object, format, field, symmetry] =
        words(line, 5, "`%%MatrixMarket matrix FORMAT FIELD SYMMETRY`")?;
    choose("object", object, &[("matrix", ())])?;
    let format = choose("format", format, FORMATS)?;
    let field = choose("field", field, FIELDS)?;
    let symmetry = choose("symmetry", symmetry, &Symmetry::ALL.map(|kind| (kind.name(), kind)))?;
    match (format, field, symmetry) {
        (Format::Array, Field::Pattern, _) => Err(Cause::PatternWith { word: "array" }),
        (_, Field::Pattern, Symmetry::Skew) => Err(Cause::PatternWith { word: symmetry.name() }),
        allowed => Ok(allowed),
    }
}

fn choose<T: Copy>(
    what: &'static str,
    word: &str,
    choices: &[(&'static str, T)],
) -> Result<T, Cause> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    chosen.map(|&(_, choice)| choice).ok_or_else(|| Cause::UnknownWord {
        what,
        found: excerpt(word),
        choices: choices.iter().map(|&(name, _)| name).collect(),
    })
}

fn count(expected: &'static str, word: &str) -> Result<usize, Cause> {
    number::whole(word).ok_or_else(|| Cause::Word { found: excerpt(word), expected })
}

/// The next line that has more than a comment, without its comment.
pub(super) fn next_line(lines: &mut Lines) -> Result<Option<&str>, Cause> {
    fn content(line: &str) -> &str {
        line.split_once('%').map_or(line, |(content, _)| content).trim()
    }
    Ok(lines.find(|line| !content(line).is_empty())?.map(content))
}

/// The words of a line that must have exactly `count`, followed by empty ones.
pub(super) fn words<'a>(
    line: &'a str,
    count: usize,
    expected: &'static str,
) -> Result<[&'a str; 5], Cause> {
    let mut rest = line.split_whitespace();
    let mut words = [""; 5];
    words[..count].fill_with(|| rest.next().unwrap_or(""));
    if words[count - 1].is_empty() || rest.next().is_some() {
        return Err(Cause::Fields { expected, found: excerpt(line) });
    }
    Ok(words)
}
