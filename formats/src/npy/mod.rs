//! NumPy's `.npy` format.

mod header;
mod writer;

use std::io::{self, ErrorKind, Read};

use npyz::half::f16;
use npyz::{DType, Deserialize, NpyFile, NpyHeader, Order, TypeChar};
use tilework_dense::{Matrix, Scalar, c32, c64};

use crate::memory::Wanted;
use crate::{AnyMatrix, Cause, Dimensions, Reading};

pub(crate) use writer::write;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

/// `failure` says what an error of `source` means, and `length` is that of the whole file.
pub(crate) fn read(
    mut source: impl Read,
    failure: fn(io::Error) -> Cause,
    length: Option<u64>,
    wanted: Wanted,
) -> Result<Reading, Cause> {
    let (header, header_length) = header::read(&mut source, failure)?;
    let (rows, cols) = match *header.shape() {
        [] => (1, 1),
        [rows] => (rows as usize, 1),
        [rows, cols] => (rows as usize, cols as usize),
        _ => return Err(Cause::NpyShape { shape: header.shape().to_vec() }),
    };
    let DType::Plain(plain) = header.dtype() else { return Err(unsuitable(&header)) };
    let dimensions = if header.shape().len() == 1 { Dimensions::One } else { Dimensions::Two };
    let available = length.map(|length| length.saturating_sub(header_length));
    let data = Data { source, failure, header, rows, cols, available, wanted };
    let matrix = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 8) => data.real(|x: f64| x),
        (TypeChar::Float, 4) => data.real(|x: f32| x.into()),
        (TypeChar::Float, 2) => data.real(f16::to_f64),
        (TypeChar::Complex, 16) => data.matrix(|z: c64| z).map(AnyMatrix::Complex),
        (TypeChar::Complex, 8) => data.matrix(|z: c32| z.cast()).map(AnyMatrix::Complex),
        (TypeChar::Int, 8) => data.real(|x: i64| x as f64),
        (TypeChar::Int, 4) => data.real(|x: i32| x.into()),
        (TypeChar::Int, 2) => data.real(|x: i16| x.into()),
        (TypeChar::Int, 1) => data.real(|x: i8| x.into()),
        (TypeChar::Uint, 8) => data.real(|x: u64| x as f64),
        (TypeChar::Uint, 4) => data.real(|x: u32| x.into()),
        (TypeChar::Uint, 2) => data.real(|x: u16| x.into()),
        (TypeChar::Uint, 1) => data.real(|x: u8| x.into()),
        (TypeChar::Bool, 1) => data.real(|x: bool| u8::from(x).into()),
        _ => Err(unsuitable(&data.header)),
    };
    Ok(Reading { dimensions, ..Reading::of(matrix?, (rows, cols)) })
}

fn unsuitable(header: &NpyHeader) -> Cause {
    Cause::NpyType { found: crate::error::excerpt(&header.dtype().descr()) }
}

/// What follows the header.
struct Data<R> {
    source: R,
    failure: fn(io::Error) -> Cause,
    header: NpyHeader,
    rows: usize,
    cols: usize,
    /// The bytes that `source` has, if that is known.
    available: Option<u64>,
    wanted: Wanted,
}

impl<R: Read> Data<R> {
    fn real<S: Deserialize>(self, convert: impl Fn(S) -> f64) -> Result<AnyMatrix, Cause> {
        self.matrix(convert).map(AnyMatrix::Real)
    }

    fn matrix<S: Deserialize, T: Scalar>(
        self,
        convert: impl Fn(S) -> T,
    ) -> Result<Matrix<T>, Cause> {
        let Self { mut source, failure, header, rows, cols, available, wanted } = self;
        let declared = header.len().saturating_mul(size_of::<S>() as u64);
        if let Some(found) = available.filter(|&found| found != declared) {
            return Err(Cause::NpyLength { declared, found });
        }
        let mut a = wanted.zeros(rows, cols)?;
        let mut data = source.by_ref().take(declared);
        let values = NpyFile::with_header(header.clone(), &mut data).data::<S>();
        for (index, value) in values.map_err(|_| unsuitable(&header))?.enumerate() {
            let (i, j) = match header.order() {
                Order::C => (index / cols, index % cols),
                Order::Fortran => (index % rows, index / rows),
            };
            let value = match value {
                Ok(value) => convert(value),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(error) => return Err(failure(error)),
            };
            if !value.all_finite() {
                return Err(Cause::NotFinite { row: i + 1, col: j + 1 });
            }
            wanted.place((i, j)).into_iter().for_each(|place| a[place] = value);
        }
        let found = declared - data.limit();
        // Reading to the end also makes gzip compare its checksum.
        if io::copy(&mut source.take(1), &mut io::sink()).map_err(failure)? > 0 {
            return Err(Cause::TooMany { declared: header.len() });
        }
        if found < declared {
            return Err(Cause::NpyLength { declared, found });
        }
        Ok(a)
    }
}
