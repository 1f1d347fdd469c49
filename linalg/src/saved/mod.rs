//! Factors through serde. `docs/switching-rust.md` gives the format.

mod record;

use record::{Kind, Parts, Record};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tilework_dense::{AsMatrix, Matrix, Triangle};
use tilework_models::{Precision, Routine};

use crate::{Cholesky, Element, Engine, Error, Lu, PivotedCholesky, Qr};

/// Where a loaded factor gets its engine. `Deserialize` takes no argument that could bring one, and
/// the crate that has the settings depends on this one, so it submits this to `inventory`.
pub struct Engines(pub fn(Routine, Precision, usize) -> Result<Engine, Error>);

inventory::collect!(Engines);

fn engine<T: Element>(routine: Routine, a: &Matrix<T>) -> Result<Engine, String> {
    let engines = inventory::iter::<Engines>.into_iter().next();
    let Engines(engine) = engines.ok_or("factors are loaded through the tilework crate")?;
    engine(routine, T::PRECISION, Routine::square_order(a.rows(), a.cols()))
        .map_err(|error| error.to_string())
}

/// Implements both traits for a factor, from its record and the way back from the record's parts.
macro_rules! saved {
    ($factor:ident, $kinds:expr, |$this:ident| $record:expr, |$parts:pat_param| $restore:expr) => {
        impl<T: Element, M: AsMatrix<Entry = T>> Serialize for $factor<M> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $this = self;
                $record.sealed().serialize(serializer)
            }
        }

        impl<'de, T: Element> Deserialize<'de> for $factor<Matrix<T>> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let restore = |$parts: Parts<T>| -> Result<Self, String> { $restore };
                Record::deserialize(deserializer)?
                    .open(&$kinds)
                    .and_then(restore)
                    .map_err(|cause| de::Error::custom(format!("cannot load the factor: {cause}")))
            }
        }
    };
}

saved!(
    Cholesky,
    [Kind::CholeskyLower, Kind::CholeskyUpper],
    |factor| {
        let is_lower = factor.triangle() == Triangle::Lower;
        let kind = if is_lower { Kind::CholeskyLower } else { Kind::CholeskyUpper };
        Record::new(kind, factor.matrix()).with_jitter(factor.jitter())
    },
    |Parts { matrix, triangle, jitter, .. }| {
        check_diagonal(&matrix, matrix.rows())?;
        let engine = engine(Routine::Cholesky, &matrix)?;
        Ok(Cholesky::from_parts(engine, matrix, triangle.unwrap_or_default(), jitter))
    }
);

saved!(
    PivotedCholesky,
    [Kind::PivotedCholesky],
    |factor| Record::new(Kind::PivotedCholesky, factor.matrix()).with_pivots(factor.permutation()),
    |Parts { matrix, pivots, .. }| {
        let (n, mut sorted) = (matrix.rows(), pivots.clone());
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..n) {
            return Err(format!("its pivots are not an order of {n} rows"));
        }
        let rank = (0..n).take_while(|&i| !matrix[(i, i)].is_zero()).count();
        check_diagonal(&matrix, rank).map(|()| PivotedCholesky::from_parts(matrix, rank, pivots))
    }
);

saved!(
    Lu,
    [Kind::Lu],
    |factor| Record::new(Kind::Lu, factor.matrix()).with_pivots(factor.swaps()),
    |Parts { matrix, pivots, .. }| {
        let stray = (0..pivots.len()).find(|&i| !(i..matrix.rows()).contains(&pivots[i]));
        if let Some(i) = stray {
            return Err(format!("pivot {} is not a row on or below its own", i + 1));
        }
        Ok(Lu::from_parts(engine(Routine::Lu, &matrix)?, matrix, pivots))
    }
);

saved!(
    Qr,
    [Kind::Qr],
    |factor| Record::new(Kind::Qr, factor.matrix()).with_tau(&factor.tau()),
    |Parts { matrix, tau, .. }| {
        Qr::from_parts(engine(Routine::Qr, &matrix)?, matrix, &tau)
            .map_err(|error| error.to_string())
    }
);

fn check_diagonal<T: Element>(l: &Matrix<T>, count: usize) -> Result<(), String> {
    let is_positive = |x: T| x == T::from_real(x.modulus()) && !x.is_zero();
    match (0..count).find(|&i| !is_positive(l[(i, i)])) {
        Some(i) => Err(format!("its diagonal is not positive in row {}", i + 1)),
        None => Ok(()),
    }
}
