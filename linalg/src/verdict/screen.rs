//! The first look at factors that lie in this process: each pivot beside the length of its column.

use num_traits::{Float, Zero};
use tilework_dense::{Matrix, MatrixRef, Op, Real, Triangle, c64};
use tilework_kernels_cpu::Kernels;
use tilework_runtime::join;

use super::{Evidence, Kind, Refusal, Trust, drowning, growth, has_short_entries};
use crate::factors::{Step, Steps, Stored};
use crate::tasks::not_finite;
use crate::{Element, Error};

/// Up to this order a plain loop is quicker than a kernel for each column.
const SMALL: usize = 128;
/// The entries of a triangle that are worth a second core.
const PIECE: usize = 1 << 17;

/// The share of its column's length from which no pivot is suspect.
///
/// A pivot that is only rounding error is ε of its column, times what the earlier columns amplify
/// that by. If they amplify it by more than 1 / √ε, one of them has a pivot under √ε itself. A pivot
/// of Cholesky is the square of the entry on the diagonal.
#[inline]
pub(super) fn least_share<T: Element>(kind: Kind) -> f64 {
    let root = T::Real::epsilon().widen().sqrt();
    if let Kind::Cholesky(_) = kind { (8.0 * root).sqrt() } else { 2.0 * root }
}

/// Whether a Cholesky factor is above suspicion, from the least entry on its diagonal and the greatest
/// on that of A, which is the squared length of its longest row.
#[inline]
pub(crate) fn cholesky_is_clear<T: Element>(least: f64, greatest: f64) -> bool {
    least * least > least_share::<T>(Kind::Cholesky(Op::NONE)).powi(2) * greatest
}

/// Fails if the factors of a square matrix, or those of QR of a tall one, cannot be solved with.
pub(crate) fn judge<T: Element>(
    stored: Stored<'_, T>,
    kind: Kind,
    refusal: Refusal,
) -> Result<Trust, Error> {
    let upper = upper(stored);
    if upper.cols() <= SMALL && is_clear(upper, kind) {
        return Ok(Trust::Full);
    }
    look_closer(stored, kind, |evidence| {
        let grown = (kind == Kind::Lu).then(|| growth::suspects(upper, evidence.lengths));
        evidence.judge(&grown.unwrap_or_default(), refusal)
    })
}

/// Fails if X, which the factors have given, shows that a row has drowned in them.
pub(crate) fn check_solution<T: Element>(
    stored: Stored<'_, T>,
    kind: Kind,
    x: MatrixRef<'_, T>,
) -> Result<(), Error> {
    look_closer(stored, kind, |evidence| evidence.check_solution(x))
}

#[inline]
fn upper<T: Element>(Stored { matrix, part, .. }: Stored<'_, T>) -> MatrixRef<'_, T> {
    let square = matrix.block(0..matrix.cols(), 0..matrix.cols());
    if part == Some(Triangle::Lower) { square.transposed() } else { square }
}

/// The first tests of [`Evidence`], on squares and with nothing allocated. Squares that leave the
/// range fail them.
#[inline]
fn is_clear<T: Element>(upper: MatrixRef<'_, T>, kind: Kind) -> bool {
    let (least, growth) =
        (least_share::<T>(kind).powi(2), growth::limit::<T>(upper.cols()).powi(2));
    let (mut is_clear, mut longest, mut least_pivot) = (true, 0.0, f64::MAX);
    for j in 0..upper.cols() {
        let square = |i: usize| upper[(i, j)].modulus_squared().widen();
        let length = match upper.column(j) {
            Some(column) => sum_of_squares(&column[..=j]),
            None => (0..=j).map(square).sum(),
        };
        let pivot = square(j);
        is_clear &= pivot > least * length;
        if kind == Kind::Lu && j >= growth::FIRST {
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
    stored: Stored<'_, T>,
    kind: Kind,
    ask: impl Fn(&Evidence<'_, T, Error>) -> Result<R, Error>,
) -> Result<R, Error> {
    let upper = upper(stored);
    let (n, engine) = (upper.cols(), &stored.engine.on_cores().for_factor());
    let (mut lengths, kernels) = (vec![0.0; n], engine.kernels());
    if n * n / 2 > PIECE {
        engine.forking(n, || measure(kernels, upper, 0, &mut lengths))?;
    } else {
        measure(kernels, upper, 0, &mut lengths);
    }
    for (j, length) in lengths.iter_mut().enumerate().filter(|(_, length)| !length.is_finite()) {
        if (0..=j).any(|i| !upper[(i, j)].all_finite()) {
            return Err(if kind == Kind::Lu { growth::overflow(upper, j) } else { not_finite(j) });
        }
        *length = T::Real::max_value().widen();
    }
    let pivots: Vec<f64> = (0..n).map(|j| upper[(j, j)].modulus().widen()).collect();
    let is_exact = || {
        let rows = |j: usize| 0..if stored.part.is_some() { j + 1 } else { n };
        Ok((0..n).all(|j| has_short_entries(upper.block(rows(j), j..j + 1))))
    };
    let (rows, whole) = (stored.matrix.rows(), Stored { engine, ..stored });
    let square = Stored { matrix: stored.matrix.block(0..n, 0..n), ..whole };
    let apply = |steps, x: &mut Matrix<T>| square.apply(steps, x.view_mut());
    let reflect =
        |op, x: &mut Matrix<T>| whole.apply(Steps::product(&[Step::Reflect(op)]), x.view_mut());
    ask(&Evidence {
        kind: if rows > n { Kind::R } else { kind },
        pivots: &pivots,
        lengths: &lengths,
        apply: &apply,
        is_exact: &is_exact,
        swaps: stored.swaps,
        reflectors: (kind == Kind::Qr).then_some((rows, &reflect)),
    })
}

/// Sets the lengths of some columns of an upper triangle, from `first` on.
fn measure<T: Element>(
    kernels: &dyn Kernels<T>,
    upper: MatrixRef<'_, T>,
    first: usize,
    lengths: &mut [f64],
) {
    let end = first + lengths.len();
    if lengths.len() > 64 && lengths.len() * (first + end) / 2 > PIECE {
        let (left, right) = lengths.split_at_mut(lengths.len() / 2);
        let middle = first + left.len();
        join(|| measure(kernels, upper, middle, right), || measure(kernels, upper, first, left));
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
