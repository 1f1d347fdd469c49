//! The first look at factors that lie in this process: each pivot beside the length of its column.

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixRef, Op, Real, Triangle, c64};
use tilework_kernels_cpu::Kernels;
use tilework_runtime::join;

use super::Factors;
use crate::error::not_finite;
use crate::verdict::{ErrorModel, Evidence, drowning, growth, has_short_entries, least_share};
use crate::{Element, Error, Operators, Refusal, Trust};

/// Up to this order a plain loop is quicker than a kernel for each column.
const SMALL: usize = 128;
/// The entries of a triangle that are worth a second core.
const PIECE: usize = 1 << 17;

/// What is measured of the upper factor, for each of its columns.
pub(crate) struct Sizes {
    /// The size of its pivot.
    pub pivots: Vec<f64>,
    /// Its Euclidean length.
    pub lengths: Vec<f64>,
    /// The columns that may be far larger than they were in A.
    pub may_have_grown: Vec<usize>,
}

/// Fails if the factors of a square matrix, or those of QR of a tall one, cannot be solved with.
pub(crate) fn judge<T: Element>(factors: Factors<'_, T>, refusal: Refusal) -> Result<Trust, Error> {
    if factors.form.algorithm().is_clear(factors) {
        return Ok(Trust::Full);
    }
    look_closer(factors, |evidence, may_have_grown| evidence.judge(may_have_grown, refusal))
}

/// Fails if X, which the factors have given, shows that a row has drowned in them.
pub(crate) fn check_solution<T: Element>(
    factors: Factors<'_, T>,
    x: MatrixRef<'_, T>,
) -> Result<(), Error> {
    look_closer(factors, |evidence, _| evidence.check_solution(x))
}

#[inline]
fn upper<T: Element>(Factors { matrix, form, .. }: Factors<'_, T>) -> MatrixRef<'_, T> {
    let square = matrix.block(0..matrix.cols(), 0..matrix.cols());
    if form.kind.part == Some(Triangle::Lower) { square.transposed() } else { square }
}

/// The first tests of [`Evidence`] on a small matrix, on squares and with nothing allocated. Squares
/// that leave the range fail them.
#[inline]
pub(super) fn is_clear<T: Element>(factors: Factors<'_, T>) -> bool {
    let (upper, errors) = (upper(factors), factors.form.errors);
    if upper.cols() > SMALL {
        return false;
    }
    let (least, growth) =
        (least_share::<T>(errors).powi(2), growth::limit::<T>(upper.cols()).powi(2));
    let (mut is_clear, mut longest, mut least_pivot) = (true, 0.0, f64::MAX);
    for j in 0..upper.cols() {
        let square = |i: usize| upper[(i, j)].modulus_squared().widen();
        let length = match upper.column(j) {
            Some(column) => sum_of_squares(&column[..=j]),
            None => (0..=j).map(square).sum(),
        };
        let pivot = square(j);
        is_clear &= pivot > least * length;
        if errors == ErrorModel::Elimination && j >= growth::FIRST {
            is_clear &= length <= growth * (square(0) + square(1) / 4.0 + square(2) / 16.0) / 3.0;
        }
        longest = if length > longest { length } else { longest };
        least_pivot = if pivot < least_pivot { pivot } else { least_pivot };
    }
    is_clear && least_pivot > drowning::least_share::<T>(upper.cols()).powi(2) * longest
}

#[inline(always)]
fn sum_of_squares<T: Element>(x: &[T]) -> f64 {
    let (chunks, rest) = bytemuck::cast_slice::<T, T::Real>(x).as_chunks::<4>();
    let mut sums = [T::Real::zero(); 4];
    chunks.iter().for_each(|x| (0..4).for_each(|k| sums[k] += x[k] * x[k]));
    rest.iter().fold((sums[0] + sums[2]) + (sums[1] + sums[3]), |sum, &x| sum + x * x).widen()
}

#[inline(never)]
fn look_closer<T: Element, R>(
    factors: Factors<'_, T>,
    ask: impl Fn(&Evidence<'_, T, Error>, &[usize]) -> Result<R, Error>,
) -> Result<R, Error> {
    let whole = Factors { engine: &factors.engine.on_cores().for_factor(), ..factors };
    let Factors { form, matrix, swaps, .. } = whole;
    let Sizes { pivots, lengths, may_have_grown } = form.algorithm().measure(whole)?;
    let (rows, n, upper) = (matrix.rows(), matrix.cols(), upper(whole));
    let is_exact = || {
        let rows = |j: usize| 0..if form.kind.part.is_some() { j + 1 } else { n };
        let mut columns = (0..n).map(|j| upper.block(rows(j), j..j + 1));
        // A pivot of order 2 is applied as a sum, which may cancel to a short rounding error.
        let has_pairs = whole.scalars().iter().any(|below| !below.is_zero());
        Ok(!has_pairs && columns.all(has_short_entries))
    };
    let square = Factors { matrix: matrix.block(0..n, 0..n), ..whole };
    let apply = |operators, x: &mut Matrix<T>| square.apply(operators, x.view_mut());
    let reflect =
        |op: Op, x: &mut Matrix<T>| whole.apply(Operators::OWN.adjoint_if(op), x.view_mut());
    let evidence = Evidence {
        errors: if rows > n { ErrorModel::Triangle } else { form.errors },
        lower: form.lower,
        upper: form.upper,
        pivots: &pivots,
        lengths: &lengths,
        apply: &apply,
        is_exact: &is_exact,
        swaps,
        reflectors: (form.errors == ErrorModel::Reflection).then_some((rows, &reflect)),
    };
    ask(&evidence, &may_have_grown)
}

/// For factors whose upper one is a stored triangle.
pub(super) fn measure<T: Element>(factors: Factors<'_, T>) -> Result<Sizes, Error> {
    let (upper, engine) = (upper(factors), factors.engine);
    let (n, can_grow) = (upper.cols(), factors.form.errors == ErrorModel::Elimination);
    let (mut lengths, kernels) = (vec![0.0; n], engine.kernels());
    if n * n / 2 > PIECE {
        engine.forking(n, || column_lengths(kernels, upper, 0, &mut lengths))?;
    } else {
        column_lengths(kernels, upper, 0, &mut lengths);
    }
    for (j, length) in lengths.iter_mut().enumerate().filter(|(_, length)| !length.is_finite()) {
        if (0..=j).any(|i| !upper[(i, j)].all_finite()) {
            return Err(if can_grow { growth::overflow(upper, j) } else { not_finite(j) });
        }
        *length = T::Real::max_value().widen();
    }
    let pivots = (0..n).map(|j| upper[(j, j)].modulus().widen()).collect();
    let may_have_grown = if can_grow { growth::suspects(upper, &lengths) } else { Vec::new() };
    Ok(Sizes { pivots, lengths, may_have_grown })
}

/// Sets the lengths of some columns of an upper triangle, from `first` on.
fn column_lengths<T: Element>(
    kernels: &dyn Kernels<T>,
    upper: MatrixRef<'_, T>,
    first: usize,
    lengths: &mut [f64],
) {
    let end = first + lengths.len();
    if lengths.len() > 64 && lengths.len() * (first + end) / 2 > PIECE {
        let (left, right) = lengths.split_at_mut(lengths.len() / 2);
        let middle = first + left.len();
        join(
            || column_lengths(kernels, upper, middle, right),
            || column_lengths(kernels, upper, first, left),
        );
        return;
    }
    if upper.col_stride() == 1 {
        for i in 0..end {
            let skipped = i.saturating_sub(first);
            let row = &upper.transposed().column(i).expect("its stride is 1")[first + skipped..end];
            for (sum, x) in lengths[skipped..].iter_mut().zip(row) {
                *sum += x.cast::<c64>().norm_sqr();
            }
        }
    }
    for (j, length) in (first..).zip(lengths) {
        // The rows have given the squares of most, if they were the way to read them.
        let column = upper.block(0..j + 1, j..j + 1);
        *length = match column.column(0) {
            _ if length.is_normal() => length.sqrt(),
            Some(entries) => kernels.norm(entries).widen(),
            None => kernels.norm(column.to_matrix().as_slice()).widen(),
        };
    }
}
