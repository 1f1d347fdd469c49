//! The sizes of the rows, apart from the units of the columns.
//!
//! An entry may be large because its row has a weight or because its column has a small unit. The
//! lengths of the columns do not tell which: a heavy row makes the columns that it touches long. So
//! three guesses at the units are tried on a sample of rows, and the one that leaves it flattest wins.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Real, Scalar};

use super::matrices::{self, filled, rows_of, scale_rows};
use super::scaling::{equilibrate, exponent, noise, power_of_two};
use crate::verdict::weight;
use crate::{Element, Engine, Error, Factors, Operators, Short};

const MOST_SAMPLED: usize = 512;
const MOST_ROUNDS: usize = 50;

/// Sizes that differ by this factor cost plain QR a quarter of its digits.
pub(super) fn harmful_ratio<T: Element>() -> f64 {
    T::Real::epsilon().widen().sqrt().sqrt().recip().max(256.0)
}

/// Powers of two that bring the largest entry of each row of A near 1, when both divide it.
pub(super) struct Sizes {
    /// It is 0 for a row of zeros.
    pub rows: Vec<f64>,
    pub units: Vec<f64>,
}

impl Sizes {
    /// Nothing, unless some rows are light enough to drown. `lengths` are those of the columns, roughly.
    pub fn if_uneven<T: Element>(
        a: MatrixRef<'_, T>,
        lengths: &[f64],
    ) -> Result<Option<Self>, Error> {
        let units = Sample::of(a)?.flattest_units(lengths);
        let flattest = Self::in_units(a, units.into_iter().map(power_of_two::<T>).collect())?;
        if flattest.spread() > harmful_ratio::<T>() {
            return Ok(Some(flattest));
        }
        // Heavy rows that are many and sparse pass for units. Taking units for weights only costs time.
        let as_they_stand = Self::in_units(a, vec![1.0; a.cols()])?;
        Ok((as_they_stand.spread() > 8.0 * harmful_ratio::<T>()).then_some(as_they_stand))
    }

    fn in_units<T: Element>(a: MatrixRef<'_, T>, units: Vec<f64>) -> Result<Self, Error> {
        let mut rows = Matrix::<f64>::try_zeros(a.rows(), 1)?.into_vec();
        let scales: Vec<f64> = units.iter().map(|unit| unit.recip()).collect();
        let mut note = |i: usize, j: usize| rows[i] = rows[i].max(size(a[(i, j)]) * scales[j]);
        if a.row_stride().unsigned_abs() <= a.col_stride().unsigned_abs() {
            (0..a.cols()).for_each(|j| (0..a.rows()).for_each(|i| note(i, j)));
        } else {
            (0..a.rows()).for_each(|i| (0..a.cols()).for_each(|j| note(i, j)));
        }
        let nonzero = rows.iter_mut().filter(|size| **size > 0.0);
        nonzero.for_each(|size| *size = power_of_two::<T>(exponent(*size)));
        Ok(Self { rows, units })
    }

    /// The rows, from the heaviest down.
    pub fn falling_order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by(|&i, &j| self.rows[j].total_cmp(&self.rows[i]));
        order
    }

    /// Brings each row to size 1. One that has no size is multiplied by `otherwise`.
    pub fn level<T: Scalar>(&self, a: &mut Matrix<T>, otherwise: f64) {
        scale_rows(a, |i| if self.rows[i] == 0.0 { otherwise } else { self.rows[i].recip() });
    }

    fn spread(&self) -> f64 {
        spread(&self.rows, self.units.len())
    }
}

/// How much heavier the heaviest row is than the light ones. Among many rows for each column, a few are far
/// lighter than the rest by chance, and the rest have all that they would tell.
fn spread(rows: &[f64], cols: usize) -> f64 {
    let Some([least, median, most]) = quantiles(rows) else { return 1.0 };
    most / median.min(least * (rows.len() / cols).max(1) as f64)
}

/// Whether some rows of these sizes are light enough to drown, in a matrix of so many columns.
pub(crate) fn is_uneven<T: Element>(rows: &[f64], cols: usize) -> bool {
    spread(rows, cols) > harmful_ratio::<T>()
}

/// Whether a sample shows A to have no heavy rows: its own are even, and account for the `lengths` of
/// the columns. That spares a pass over a long matrix whose columns merely have different units.
pub(super) fn looks_even<T: Element>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    lengths: &[f64],
) -> Result<bool, Error> {
    let sample = sampled_rows(a)?;
    let most = 16.0 * (a.rows() as f64 / sample.rows() as f64).sqrt();
    let mut columns = lengths.iter().zip(matrices::lengths(engine, sample.view()));
    Ok(columns.all(|(&whole, part)| whole <= most * part)
        && Sizes::if_uneven(sample.view(), lengths)?.is_none())
}

/// Whether most entries of every column are about as large as its length implies, going by a few rows. Then no
/// other units suit A better, and it has no heavy rows. None of these `rows` may be light either.
pub(super) fn is_flat<T: Scalar>(a: MatrixRef<'_, T>, lengths: &[f64], rows: Rows) -> bool {
    const SAMPLED: usize = 24;
    let (sample, share) = (sample(a.rows(), SAMPLED), (8.0 * (a.rows() as f64).sqrt()).recip());
    let is_usual = |i: usize, j: usize| size(a[(i, j)]) >= share * lengths[j];
    let is_not_light =
        |i: usize| (0..a.cols()).any(|j| 4.0 * size(a[(i, j)]) >= share * lengths[j]);
    // With a majority in each column, any two share a row, which rules out blocks with weights of their own.
    let majority = |j| {
        Some(sample.iter().filter(|&&i| is_usual(i, j)).count())
            .filter(|count| 2 * count > sample.len())
    };
    let usual: Option<usize> = (0..a.cols()).map(majority).sum();
    usual.is_some_and(|usual| 4 * usual >= 3 * sample.len() * a.cols())
        && match rows {
            Rows::Sampled => self::sample(a.rows(), MOST_SAMPLED).into_iter().all(is_not_light),
            Rows::All => (0..a.rows()).all(is_not_light),
        }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    Sampled,
    All,
}

fn sampled_rows<T: Scalar>(a: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
    rows_of(a, &sample(a.rows(), MOST_SAMPLED))
}

/// Up to `most` of so many rows.
fn sample(rows: usize, most: usize) -> Short<usize> {
    if rows <= most {
        return (0..rows).collect();
    }
    // A regular step could miss every row of a category that comes round as regularly.
    let row = |k: usize| {
        let (first, end) = (k * rows / most, (k + 1) * rows / most);
        first + (weight(0, k, 0).to_bits() >> 8) as usize % (end - first)
    };
    (0..most).map(row).collect()
}

/// Whether some rows of A are light enough to drown beside the others.
pub(crate) fn has_uneven_rows<T: Element>(a: MatrixRef<'_, T>) -> Result<bool, Error> {
    let largest = |j| (0..a.rows()).map(|i| size(a[(i, j)])).fold(f64::MIN_POSITIVE, f64::max);
    Ok(Sizes::if_uneven(a, &Vec::from_iter((0..a.cols()).map(largest)))?.is_some())
}

/// Whether most rows of the matrix that was factored are lighter than the rounding error of the
/// heaviest, or near it. Q·R gives their sizes, though not their entries.
pub(crate) fn has_heavy_rows<T: Element>(factors: Factors<'_, T>) -> Result<bool, Error> {
    let (mut r, m) = (factors.upper_part()?, factors.matrix.rows());
    equilibrate(factors.engine, &mut r, &[]);
    let mut x = Matrix::try_zeros(m, 1)?;
    for (i, j) in (0..r.cols()).flat_map(|j| (0..r.rows()).map(move |i| (i, j))) {
        x[(i, 0)] += r[(i, j)].scaled(Real::narrow(weight(0, j, 0)));
    }
    factors.apply(Operators::OWN, x.view_mut())?;
    let sizes: Vec<f64> = x.as_slice().iter().map(|&x| size(x)).collect();
    let least = noise::<T>(m, r.cols()).max(T::Real::epsilon().widen().powf(0.75));
    Ok(quantiles(&sizes).is_some_and(|[_, median, most]| median < least * most))
}

/// The least, the median and the most of the sizes that are not zero.
fn quantiles(sizes: &[f64]) -> Option<[f64; 3]> {
    let mut sizes: Vec<f64> = sizes.iter().copied().filter(|&size| size > 0.0).collect();
    let middle = sizes.len().checked_sub(1)? / 2;
    let (below, &mut median, above) = sizes.select_nth_unstable_by(middle, f64::total_cmp);
    let least = below.iter().copied().fold(median, f64::min);
    Some([least, median, above.iter().copied().fold(median, f64::max)])
}

fn size<T: Scalar>(x: T) -> f64 {
    x.re().abs().max(x.im().abs()).widen()
}

/// The exponents of the entries in some rows, each row as a column. Units are exponents here too.
struct Sample(Matrix<f32>);

impl Sample {
    fn of<T: Scalar>(a: MatrixRef<'_, T>) -> Result<Self, Error> {
        let rows = sampled_rows(a)?;
        filled([rows.cols(), rows.rows()], |j, i| exponent(size(rows[(i, j)])) as f32).map(Self)
    }

    /// For each row, its entries that are not zero, each with its column.
    fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (usize, f64)> + Clone> {
        let rows = self.0.as_slice().chunks(self.0.rows().max(1));
        rows.map(|row| row.iter().map(|&x| f64::from(x)).enumerate().filter(|x| x.1.is_finite()))
    }

    /// The best of the three guesses, given the `lengths` of the columns.
    fn flattest_units(&self, lengths: &[f64]) -> Vec<f64> {
        let lengths: Vec<f64> = lengths.iter().map(|length| length.log2()).collect();
        // Where nothing tells them apart, as in a block diagonal, weights are the safer guess.
        let guesses = [
            (vec![0.0; lengths.len()], 0.0),
            (self.geometric_units(&lengths), 1.0),
            (lengths, 1.0),
        ];
        let rated = guesses.map(|(units, handicap)| (self.unevenness(&units) + handicap, units));
        rated.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three").1
    }

    /// The units that leave each column's entries, in the geometric mean, as large as their rows
    /// (Curtis and Reid, 1972). A column that the sample misses keeps its length.
    fn geometric_units(&self, lengths: &[f64]) -> Vec<f64> {
        let mut units = lengths.to_vec();
        // One round settles a dense matrix.
        for _ in 0..MOST_ROUNDS {
            let mut sums = vec![(0.0, 0.0); units.len()];
            for row in self.rows() {
                let add = |(sum, count), (j, x): (usize, f64)| (sum + x - units[j], count + 1.0);
                let (sum, count) = row.clone().fold((0.0, 0.0), add);
                row.for_each(|(j, x)| sums[j] = (sums[j].0 + x - sum / count, sums[j].1 + 1.0));
            }
            let seen = units.iter_mut().zip(sums).filter(|(_, (_, count))| *count > 0.0);
            let changes =
                seen.map(|(unit, (sum, count))| std::mem::replace(unit, sum / count) - sum / count);
            if changes.fold(0.0, |most, change| change.abs().max(most)) < 0.25 {
                break;
            }
        }
        units
    }

    /// The mean number of bits by which an entry falls short of the largest of its row. An entry that is tiny in
    /// any units would decide that alone, so each counts for no more than a few digits.
    fn unevenness(&self, units: &[f64]) -> f64 {
        let mut total = 0.0;
        for row in self.rows().map(|row| row.map(|(j, x)| x - units[j])) {
            let most = row.clone().fold(f64::MIN, f64::max);
            total += row.map(|x| (most - x).min(12.0)).sum::<f64>();
        }
        total / self.rows().flatten().count().max(1) as f64
    }
}
