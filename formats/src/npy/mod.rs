//! NumPy's `.npy` format.

mod header;

use std::io::{self, Read, Write};

use tilework_dense::{Matrix, MatrixRef, Scalar};

use crate::error::excerpt;
use crate::share::Share;
use crate::{AnyMatrix, Cause, Dimensions, Reading};
use header::Header;
pub(crate) use header::MAGIC;

/// How many bytes are read at a time: a multiple of every entry's size.
const BLOCK: u64 = 64 << 10;

/// Writes an array in Fortran order.
pub(crate) fn write<T: Scalar<Real = f64>>(
    out: &mut impl Write,
    a: MatrixRef<'_, T>,
    dimensions: Dimensions,
) -> io::Result<()> {
    let shape = match (dimensions, a.rows(), a.cols()) {
        (Dimensions::One, rows, 1) => format!("{rows},"),
        (_, rows, cols) => format!("{rows}, {cols}"),
    };
    header::write(out, if T::IS_COMPLEX { "<c16" } else { "<f8" }, &shape)?;
    for entry in (0..a.cols()).flat_map(|j| (0..a.rows()).map(move |i| a[(i, j)])) {
        let parts = [entry.re(), entry.im()].map(f64::to_le_bytes);
        out.write_all(&parts.as_flattened()[..size_of::<T>()])?;
    }
    Ok(())
}

/// `length` is that of the whole file, if it is known.
pub(crate) fn read(
    mut source: impl Read,
    length: Option<u64>,
    share: Share,
) -> Result<Reading, Cause> {
    let (header, header_length) = header::read(&mut source)?;
    let (shape, dimensions) = match header.shape[..] {
        [] => ((1, 1), Dimensions::Two),
        [rows] => ((rows, 1), Dimensions::One),
        [rows, cols] => ((rows, cols), Dimensions::Two),
        _ => return Err(Cause::NpyShape { shape: header.shape }),
    };
    let available = length.map(|length| length.saturating_sub(header_length));
    let matrix = if header.descr.contains('c') {
        AnyMatrix::Complex(entries(source, available, &header, shape, share)?)
    } else {
        AnyMatrix::Real(entries(source, available, &header, shape, share)?)
    };
    Ok(Reading { matrix, shape, dimensions, ..Reading::default() })
}

/// `available` is the number of bytes in `source`, if it is known.
fn entries<T: Scalar<Real = f64>>(
    mut source: impl Read,
    available: Option<u64>,
    Header { descr, fortran_order, .. }: &Header,
    (rows, cols): (usize, usize),
    share: Share,
) -> Result<Matrix<T>, Cause> {
    let (part_size, decode) = decoder(descr).ok_or(Cause::NpyType { found: excerpt(descr) })?;
    let size = if T::IS_COMPLEX { 2 * part_size } else { part_size };
    let too_large = || header::invalid(format!("the shape ({rows}, {cols}) is past any memory"));
    let count = rows.checked_mul(cols).ok_or_else(too_large)? as u64;
    let declared = count.saturating_mul(size as u64);
    if let Some(found) = available.filter(|&found| found != declared) {
        return Err(Cause::NpyLength { declared, found });
    }
    let (mut a, mut block) = (share.zeros::<T>(rows, cols)?, Vec::new());
    for start in (0..declared).step_by(BLOCK as usize) {
        let wanted = BLOCK.min(declared - start);
        block.clear();
        if source.by_ref().take(wanted).read_to_end(&mut block)? < wanted as usize {
            return Err(Cause::NpyLength { declared, found: start + block.len() as u64 });
        }
        if descr.starts_with('>') {
            block.chunks_mut(part_size).for_each(<[u8]>::reverse);
        }
        for (entry, k) in block.chunks(size).zip(start as usize / size..) {
            let (i, j) = if *fortran_order { (k % rows, k / rows) } else { (k / cols, k % cols) };
            let (re, im) = entry.split_at(part_size);
            let value = T::from_parts(decode(re), if T::IS_COMPLEX { decode(im) } else { 0.0 });
            if !value.all_finite() {
                return Err(Cause::NotFinite { row: i + 1, col: j + 1 });
            }
            share.place((i, j)).into_iter().for_each(|place| a[place] = value);
        }
    }
    // Reading to the end also makes gzip compare its checksum.
    if source.read(&mut [0])? > 0 {
        return Err(Cause::TooMany { declared: count });
    }
    Ok(a)
}

/// Gives the value of a real number, or of a part of a complex one, from its little-endian bytes.
type Decode = fn(&[u8]) -> f64;

/// The size of such a number of the type `descr`, and what decodes it.
fn decoder(descr: &str) -> Option<(usize, Decode)> {
    fn array<const N: usize>(bytes: &[u8]) -> [u8; N] {
        bytes.try_into().expect("the size is the type's")
    }
    Some(match descr.strip_prefix(['<', '>', '|'])? {
        "f8" | "c16" => (8, |x| f64::from_le_bytes(array(x))),
        "f4" | "c8" => (4, |x| f32::from_le_bytes(array(x)).into()),
        "f2" => (2, |x| half_precision(u16::from_le_bytes(array(x)))),
        "i8" => (8, |x| i64::from_le_bytes(array(x)) as f64),
        "i4" => (4, |x| i32::from_le_bytes(array(x)).into()),
        "i2" => (2, |x| i16::from_le_bytes(array(x)).into()),
        "i1" => (1, |x| i8::from_le_bytes(array(x)).into()),
        "u8" => (8, |x| u64::from_le_bytes(array(x)) as f64),
        "u4" => (4, |x| u32::from_le_bytes(array(x)).into()),
        "u2" => (2, |x| u16::from_le_bytes(array(x)).into()),
        "u1" => (1, |x| x[0].into()),
        "b1" => (1, |x| x[0].min(1).into()),
        _ => return None,
    })
}

/// Exact: the bits move into an `f32` whose exponent is then 2¹¹² too small.
fn half_precision(bits: u16) -> f64 {
    const EXPONENT: u16 = 0x7c00;
    let single = f32::from_bits(u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7fff) << 13);
    if bits & EXPONENT == EXPONENT { f64::NAN } else { f64::from(single) * 2f64.powi(112) }
}
