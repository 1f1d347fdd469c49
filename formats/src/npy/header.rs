//! The header: a Python dictionary that gives the array's type, order and shape.

use std::io::{self, Read, Write};

use crate::Cause;
use crate::error::excerpt;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
const LONGEST: u64 = 10_000;
/// What turns such a dictionary into JSON.
const AS_JSON: [(&str, &str); 7] = [
    ("'", "\""),
    ("True", "true"),
    ("False", "false"),
    ("(", "["),
    (")", "]"),
    (",]", "]"),
    (",}", "}"),
];

#[derive(serde::Deserialize)]
pub(super) struct Header {
    /// The byte order and the type, such as `<f8`.
    pub descr: String,
    pub fortran_order: bool,
    pub shape: Vec<usize>,
}

/// Writes the header of an array in Fortran order. `shape` is the inside of a Python tuple.
pub(super) fn write(out: &mut impl Write, descr: &str, shape: &str) -> io::Result<()> {
    // Any shape fits, and the data starts at byte 128, aligned as the format asks.
    const LENGTH: u8 = 118;
    let text = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': ({shape}), }}");
    out.write_all(&[MAGIC, &[1, 0, LENGTH, 0]].concat())?;
    writeln!(out, "{text:0$}", usize::from(LENGTH) - 1)
}

/// The header, and how many bytes it takes.
pub(super) fn read(source: &mut impl Read) -> Result<(Header, u64), Cause> {
    let mut taken = 0;
    let mut take = |count: u64| {
        let mut bytes = Vec::new();
        taken += count;
        let is_whole = source.by_ref().take(count).read_to_end(&mut bytes)? as u64 == count;
        is_whole.then_some(bytes).ok_or(Cause::Missing { what: ".npy header is complete" })
    };
    if take(MAGIC.len() as u64)? != MAGIC {
        return Err(invalid("the file does not begin with `\\x93NUMPY`"));
    }
    let little_endian = match take(2)?[0] {
        1 => take(2)?,
        2 | 3 => take(4)?,
        version => return Err(invalid(format!("its version is {version}, not 1, 2 or 3"))),
    };
    let length = little_endian.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    if length > LONGEST {
        return Err(invalid(format!("it has {length} bytes, and the limit is {LONGEST}")));
    }
    Ok((parse(&String::from_utf8_lossy(&take(length)?))?, taken))
}

fn parse(text: &str) -> Result<Header, Cause> {
    // An array of plain numbers has two brackets: the dictionary's and the shape's.
    if text.matches(['{', '(', '[']).count() > 2 {
        return Err(Cause::NpyType { found: "structured".to_owned() });
    }
    if text.contains('-') {
        return Err(invalid("a dimension is negative"));
    }
    let text = Vec::from_iter(text.split(',').map(str::trim)).join(",");
    let json = AS_JSON.iter().fold(text, |text, (python, json)| text.replace(python, json));
    serde_json::from_str(&json).map_err(|error| invalid(excerpt(&error.to_string())))
}

pub(super) fn invalid(why: impl Into<String>) -> Cause {
    Cause::NpyHeader { why: why.into() }
}
