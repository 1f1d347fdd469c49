//! What is stored of a factor, and the checks that it passes on its way back.

use std::fmt;
use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tilework_dense::{Matrix, MatrixRef, Scalar, Triangle};

use crate::{Element, checks};

const FORMAT: u32 = 1;

/// Binary formats store a variant's place, so a new one goes last.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Kind {
    CholeskyLower,
    CholeskyUpper,
    PivotedCholesky,
    Lu,
    Qr,
}

impl Kind {
    fn triangle(self) -> Option<Triangle> {
        match self {
            Self::CholeskyLower | Self::PivotedCholesky => Some(Triangle::Lower),
            Self::CholeskyUpper => Some(Triangle::Upper),
            Self::Lu | Self::Qr => None,
        }
    }

    /// Those that are stored of column `j`.
    fn rows(self, j: usize, rows: usize) -> Range<usize> {
        match self.triangle() {
            Some(Triangle::Lower) => j..rows,
            Some(Triangle::Upper) => 0..j + 1,
            None => 0..rows,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::CholeskyLower | Self::CholeskyUpper => "Cholesky",
            Self::PivotedCholesky => "pivoted Cholesky",
            Self::Lu => "LU",
            Self::Qr => "QR",
        })
    }
}

/// Floats are stored as their bits, since a reader of decimals may be off in the last place.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Factor", expecting = "a factor saved by tilework")]
pub(super) struct Record {
    /// It comes first, so that a later format is named before its fields are misread.
    #[serde(deserialize_with = "known_format")]
    format: u32,
    kind: Kind,
    precision: String,
    rows: u64,
    cols: u64,
    pivots: Vec<u64>,
    tau: Bits,
    jitter: Bits,
    entries: Bits,
    crc32: u32,
}

/// The contents of a record that has passed its checks.
pub(super) struct Parts<T> {
    pub matrix: Matrix<T>,
    pub triangle: Option<Triangle>,
    pub pivots: Vec<usize>,
    pub tau: Vec<T>,
    pub jitter: f64,
}

impl Record {
    pub fn new<T: Element>(kind: Kind, a: MatrixRef<'_, T>) -> Self {
        let column = |j| kind.rows(j, a.rows()).map(move |i| a[(i, j)]);
        Self {
            format: FORMAT,
            kind,
            precision: T::PRECISION.to_string(),
            rows: a.rows() as u64,
            cols: a.cols() as u64,
            pivots: Vec::new(),
            tau: Bits(Vec::new()),
            jitter: Bits::of([0.0_f64]),
            entries: Bits::of((0..if a.rows() > 0 { a.cols() } else { 0 }).flat_map(column)),
            crc32: 0,
        }
    }

    pub fn with_pivots(self, pivots: &[usize]) -> Self {
        Self { pivots: pivots.iter().map(|&row| row as u64).collect(), ..self }
    }

    pub fn with_tau<T: Scalar>(self, tau: &[T]) -> Self {
        Self { tau: Bits::of(tau.iter().copied()), ..self }
    }

    pub fn with_jitter(self, jitter: f64) -> Self {
        Self { jitter: Bits::of([jitter]), ..self }
    }

    pub fn sealed(self) -> Self {
        Self { crc32: self.checksum(), ..self }
    }

    fn checksum(&self) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        let numbers = [self.kind as u64, self.rows, self.cols];
        numbers.iter().chain(&self.pivots).for_each(|number| sum.update(&number.to_le_bytes()));
        [&self.tau, &self.jitter, &self.entries].iter().for_each(|bits| sum.update(&bits.0));
        sum.finalize()
    }

    /// Nothing is allocated for a size until the entries are seen to be there.
    pub fn open<T: Element>(self, wanted: &[Kind]) -> Result<Parts<T>, String> {
        let (kind, [m, n]) = (self.kind, [self.rows, self.cols].map(u128::from));
        if !wanted.contains(&kind) {
            return Err(format!("it is from {kind}, not {}", wanted[0]));
        } else if self.precision != T::PRECISION.to_string() {
            return Err(format!("its entries are {:.8}, not {}", self.precision, T::PRECISION));
        } else if self.crc32 != self.checksum() {
            return Err("it is damaged: its checksum is wrong".into());
        } else if kind.triangle().is_some() && m != n {
            return Err(format!("it is {m} × {n}, and must be square"));
        }
        let count_if = |is_stored| if is_stored { m.min(n) } else { 0 };
        let entries = if kind.triangle().is_some() { m * (m + 1) / 2 } else { m * n };
        let pivots = count_if(matches!(kind, Kind::Lu | Kind::PivotedCholesky));
        let lengths = [
            ("entries", self.entries.0.len(), size_of::<T>(), entries),
            ("tau", self.tau.0.len(), size_of::<T>(), count_if(kind == Kind::Qr)),
            ("jitter", self.jitter.0.len(), size_of::<f64>(), 1),
            ("pivots", self.pivots.len(), 1, pivots),
        ];
        for (name, len, each, count) in lengths {
            if len % each != 0 || (len / each) as u128 != count {
                return Err(format!(
                    "for {m} × {n}, `{name}` must hold {count} values, not {}",
                    len / each
                ));
            }
        }

        let (m, n) = (m as usize, n as usize);
        let mut matrix = Matrix::try_zeros(m, n).map_err(|error| error.to_string())?;
        let places = (0..n).flat_map(|j| kind.rows(j, m).map(move |i| (i, j)));
        self.entries.values().zip(places).for_each(|(entry, at)| matrix[at] = entry);
        let (tau, jitter) = (Vec::from_iter(self.tau.values()), self.jitter.values::<f64>().sum());
        checks::finite("it", matrix.view())
            .and_then(|()| checks::finite("its tau", MatrixRef::from_column(&tau)))
            .and_then(|()| checks::magnitude("jitter", Some(jitter)))
            .map_err(|error| error.to_string())?;
        let pivots = self.pivots.into_iter().map(|row| row as usize).collect();
        Ok(Parts { matrix, triangle: kind.triangle(), pivots, tau, jitter })
    }
}

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT => Ok(FORMAT),
        other => Err(de::Error::custom(format!(
            "cannot load the factor: its format is {other}, and this tilework reads format {FORMAT}"
        ))),
    }
}

/// Little-endian floats: as bytes, or in a text format as base64.
struct Bits(Vec<u8>);

impl Bits {
    fn of<T: Scalar>(values: impl IntoIterator<Item = T>) -> Self {
        let mut bytes = Vec::new();
        values
            .into_iter()
            .for_each(|value| bytes.extend_from_slice(bytemuck::bytes_of(&little_endian(value))));
        Self(bytes)
    }

    fn values<T: Scalar>(&self) -> impl Iterator<Item = T> {
        self.0.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).map(little_endian)
    }
}

fn little_endian<T: Scalar>(mut value: T) -> T {
    if cfg!(target_endian = "big") {
        bytemuck::bytes_of_mut(&mut value)
            .chunks_mut(size_of::<T::Real>())
            .for_each(<[u8]>::reverse);
    }
    value
}

impl Serialize for Bits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.serialize_str(&BASE64.encode(&self.0))
        } else {
            serializer.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Bits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return serde_bytes::deserialize(deserializer).map(Self);
        }
        BASE64.decode(String::deserialize(deserializer)?).map(Self).map_err(|error| {
            de::Error::custom(format!("cannot load the factor: its base64 is damaged: {error}"))
        })
    }
}
