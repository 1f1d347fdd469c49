//! Factors through serde. `docs/switching-rust.md` gives the format.

mod bits;
mod kind;

use serde::{Deserialize, Deserializer, Serialize, de};
use tilework_dense::{Matrix, MatrixRef, Triangle};

use self::bits::Bits;
use crate::{Description, Element, Engine, Error, Factorisation, Factors, Kind, checks};

const FORMAT: u32 = 1;

/// What is stored of a factor. Floats are stored as their bits, since a reader of decimals may be
/// off in the last place.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Factor", expecting = "a factor saved by tilework")]
pub struct Record {
    /// It comes first, so that a later format is named before its fields are misread.
    #[serde(deserialize_with = "known_format")]
    format: u32,
    #[serde(with = "kind")]
    kind: Kind,
    precision: String,
    rows: u64,
    cols: u64,
    pivots: Vec<u64>,
    #[serde(rename = "tau")]
    scalars: Bits,
    jitter: Bits,
    entries: Bits,
    crc32: u32,
}

/// The contents of a record that has passed its checks.
pub struct Contents<T> {
    /// Zero outside the part that is stored.
    pub matrix: Matrix<T>,
    /// The swaps, or a pivoted Cholesky factor's order of the rows.
    pub pivots: Vec<usize>,
    /// One for each column, if its kind has them.
    pub scalars: Vec<T>,
    /// What was added to the diagonal of A.
    pub jitter: f64,
}

/// The places that are stored of a matrix, column after column.
fn places(kind: Kind, [rows, cols]: [usize; 2]) -> impl Iterator<Item = (usize, usize)> {
    let of_column = move |j| match kind.part {
        Some(Triangle::Lower) => j..rows,
        Some(Triangle::Upper) => 0..j + 1,
        None => 0..rows,
    };
    (0..if rows > 0 { cols } else { 0 }).flat_map(move |j| of_column(j).map(move |i| (i, j)))
}

impl Record {
    /// Of a factorisation of a matrix that had `jitter` added to its diagonal.
    pub fn of<T: Element>(factors: Factors<'_, T>, jitter: f64) -> Self {
        Self::new(factors.form.kind, factors.matrix, (factors.swaps, &factors.scalars()), jitter)
    }

    /// From the parts of one.
    pub fn new<T: Element>(
        kind: Kind,
        a: MatrixRef<'_, T>,
        (pivots, scalars): (&[usize], &[T]),
        jitter: f64,
    ) -> Self {
        let record = Self {
            format: FORMAT,
            kind,
            precision: T::PRECISION.to_string(),
            rows: a.rows() as u64,
            cols: a.cols() as u64,
            pivots: pivots.iter().map(|&row| row as u64).collect(),
            scalars: Bits::of(scalars.iter().copied()),
            jitter: Bits::of([jitter]),
            entries: Bits::of(places(kind, checks::shape(a)).map(|at| a[at])),
            crc32: 0,
        };
        Self { crc32: record.checksum(), ..record }
    }

    fn checksum(&self) -> u32 {
        let mut sum = crc32fast::Hasher::new();
        let numbers = [self.kind.name.1.into(), self.rows, self.cols];
        numbers.iter().chain(&self.pivots).for_each(|number| sum.update(&number.to_le_bytes()));
        [&self.scalars, &self.jitter, &self.entries].iter().for_each(|bits| sum.update(&bits.0));
        sum.finalize()
    }

    /// The factorisation, if it is of this routine, and its jitter. `engine` is told its shape.
    pub fn factorisation<T: Element>(
        self,
        routine: &Description,
        engine: impl FnOnce([usize; 2]) -> Result<Engine, Error>,
    ) -> Result<(Factorisation<Matrix<T>>, f64), String> {
        let is_it = |form: &&&crate::Form| form.kind.name == self.kind.name;
        let form = routine.forms.iter().find(is_it).map_or(routine.form(), |form| form);
        let Contents { matrix, pivots, scalars, jitter } = self.open(form.kind)?;
        if let Some(i) = (0..pivots.len()).find(|&i| !(i..matrix.rows()).contains(&pivots[i])) {
            return Err(format!("pivot {} is not a row on or below its own", i + 1));
        }
        let factorisation = engine(checks::shape(matrix.view()))
            .and_then(|engine| Factorisation::from_parts(engine, form, matrix, pivots, &scalars))
            .map_err(|error| error.to_string())?;
        form.algorithm().flaw(factorisation.factors()).map_or(Ok((factorisation, jitter)), Err)
    }

    /// Checks it. Nothing is allocated for a size until the entries are seen to be there.
    pub fn open<T: Element>(self, wanted: Kind) -> Result<Contents<T>, String> {
        let (kind, [m, n]) = (self.kind, [self.rows, self.cols].map(u128::from));
        if kind.name != wanted.name {
            return Err(format!("it is from {}, not {}", kind.title, wanted.title));
        } else if self.precision != T::PRECISION.to_string() {
            return Err(format!("its entries are {:.8}, not {}", self.precision, T::PRECISION));
        } else if self.crc32 != self.checksum() {
            return Err("it is damaged: its checksum is wrong".into());
        } else if kind.part.is_some() && m != n {
            return Err(format!("it is {m} × {n}, and must be square"));
        }
        let count_if = |is_stored| if is_stored { m.min(n) } else { 0 };
        let entries = if kind.part.is_some() { m * (m + 1) / 2 } else { m * n };
        let lengths = [
            ("entries", self.entries.0.len(), size_of::<T>(), entries),
            ("tau", self.scalars.0.len(), size_of::<T>(), count_if(kind.has_scalars)),
            ("jitter", self.jitter.0.len(), size_of::<f64>(), 1),
            ("pivots", self.pivots.len(), 1, count_if(kind.has_swaps)),
        ];
        for (name, len, each, count) in lengths {
            if len % each != 0 || (len / each) as u128 != count {
                let found = len / each;
                return Err(format!(
                    "for {m} × {n}, `{name}` must hold {count} values, not {found}"
                ));
            }
        }

        let shape @ [m, n] = [m as usize, n as usize];
        let mut matrix = Matrix::try_zeros(m, n).map_err(|error| error.to_string())?;
        self.entries.values().zip(places(kind, shape)).for_each(|(entry, at)| matrix[at] = entry);
        let scalars = Vec::from_iter(self.scalars.values());
        let jitter = self.jitter.values::<f64>().sum();
        checks::finite("it", matrix.view())
            .and_then(|()| checks::finite("its tau", MatrixRef::from_column(&scalars)))
            .and_then(|()| checks::magnitude("jitter", Some(jitter)))
            .map_err(|error| error.to_string())?;
        let pivots = self.pivots.into_iter().map(|row| row as usize).collect();
        Ok(Contents { matrix, pivots, scalars, jitter })
    }
}

/// The error of a record that cannot be loaded.
pub fn refusal<E: de::Error>(cause: impl std::fmt::Display) -> E {
    E::custom(format!("cannot load the factor: {cause}"))
}

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        FORMAT => Ok(FORMAT),
        other => {
            Err(refusal(format!("its format is {other}, and this tilework reads format {FORMAT}")))
        }
    }
}
