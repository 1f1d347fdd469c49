//! QR with column pivoting (Businger and Golub, 1965), which reveals the rank.

use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Side};
use tilework_kernels_cpu::{Kernels, householder};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use crate::lapack::Reflectors;
use crate::panel::column;
use crate::{Element, Engine, Error, qr};

/// Entries in a block of columns that is worth forking.
const FORK: usize = 1 << 16;

/// What moves with a column when it is exchanged.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column {
    /// The one of A that it comes from.
    pub origin: usize,
    /// What that was multiplied by.
    pub scale: f64,
    /// What is left of it becomes zero once it is no longer than this.
    pub tolerance: f64,
}

/// Which column is the next pivot.
#[derive(Clone, Copy)]
pub(super) enum Choice {
    /// The longest, if it is longer than this.
    Longest(f64),
    /// The longest in the original units.
    LongestUnscaled,
    /// The next as they stand, up to this many.
    InOrder(usize),
}

impl Choice {
    /// That of step `k`, given the `lengths` of what is left of the columns.
    fn pivot(self, k: usize, columns: &[Column], lengths: &[f64]) -> Option<usize> {
        let left = (k..lengths.len()).rev().filter(|&j| lengths[j] > columns[j].tolerance);
        let longest =
            |length: &dyn Fn(usize) -> f64| left.max_by(|&i, &j| length(i).total_cmp(&length(j)));
        match self {
            Self::Longest(least) => longest(&|j| lengths[j]).filter(|&j| lengths[j] > least),
            Self::LongestUnscaled => longest(&|j| lengths[j] / columns[j].scale),
            Self::InOrder(count) => (k < count).then_some(k),
        }
    }
}

/// Goes on triangularising `a` from step `first`, does the same to `c`, and gives the steps made in all.
pub(super) fn triangularise<T: Scalar>(
    kernels: &dyn Kernels<T>,
    [mut a, mut c]: [MatrixMut<'_, T>; 2],
    columns: &mut [Column],
    first: usize,
    choice: Choice,
) -> usize {
    let (m, n) = (a.rows(), a.cols());
    let mut lengths = remainders(kernels, &mut a, first);
    for k in first..m.min(n) {
        let is_left = |j: usize| lengths[j] > columns[j].tolerance;
        (k..n).filter(|&j| !is_left(j)).for_each(|j| column(&mut a, j)[k..].fill(T::zero()));
        let Some(chosen) = choice.pivot(k, columns, &lengths) else { return k };
        columns.swap(k, chosen);
        eliminate(kernels, [a.view_mut(), c.view_mut()], [k, chosen], &mut lengths);
    }
    m.min(n)
}

/// The same from the first step with [`Choice::Longest`], for columns of one tolerance, in a matrix with no more
/// rows than those. It makes all steps at once, and then clears what the single ones would have.
pub(super) fn triangularise_all<T: Element>(
    engine: &Engine,
    [mut a, c]: [MatrixMut<'_, T>; 2],
    columns: &mut [Column],
    least: f64,
) -> Result<usize, Error> {
    let (mut order, mut tau) = (Vec::from_iter(0..a.cols()), vec![T::zero(); a.rows()]);
    let (engine, tolerance) = (engine.untraced(), columns[0].tolerance);
    qr::pivoted::factor(&engine, a.view_mut(), (&mut order, 0), &mut tau)?;
    Reflectors { vectors: a.view(), tau: &tau }.apply(&engine, Side::Left, Op::ADJOINT, c)?;
    columns.copy_from_slice(&Vec::from_iter(order.iter().map(|&j| columns[j])));
    let rank =
        (0..a.rows()).take_while(|&k| a[(k, k)].modulus().widen() > least.max(tolerance)).count();
    for j in 0..a.cols() {
        let x = column(&mut a, j);
        let (mut left, mut cleared) = (0.0, x.len().min(j + 1));
        for k in (0..cleared).rev() {
            left = x[k].modulus().widen().hypot(left);
            if left > tolerance {
                break;
            }
            cleared = if k <= rank { k } else { cleared };
        }
        x[cleared..].fill(T::zero());
    }
    Ok(rank)
}

/// The length of each column from row `first` down.
pub(super) fn remainders<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: &mut MatrixMut<'_, T>,
    first: usize,
) -> Vec<f64> {
    (0..a.cols()).map(|j| kernels.norm(&column(a, j)[first..]).widen()).collect()
}

/// Step `k`, with the column that is `chosen`. It sets the `lengths` of what is left of the later ones.
fn eliminate<T: Scalar>(
    kernels: &dyn Kernels<T>,
    [mut a, c]: [MatrixMut<'_, T>; 2],
    [k, chosen]: [usize; 2],
    lengths: &mut [f64],
) {
    checkpoint();
    let (m, n) = (a.rows(), a.cols());
    (0..m).for_each(|i| (a[(i, k)], a[(i, chosen)]) = (a[(i, chosen)], a[(i, k)]));
    let (mut first, rest) = a.block(k..m, k..n).split_cols(1);
    let (v, mut unused) = (column(&mut first, 0), vec![0.0; c.cols()]);
    let (beta, tau) = householder(kernels, v);
    reflect(kernels, (v, tau), rest, &mut lengths[k + 1..]);
    reflect(kernels, (v, tau), c.split_rows(k).1, &mut unused);
    v.fill(T::zero());
    v[0] = beta;
}

/// A ← Hᴴ·A, and the length of each column below its first entry. Measuring a column while it is
/// in cache costs little, and has none of the cancellation of updating its old length.
fn reflect<T: Scalar>(
    kernels: &dyn Kernels<T>,
    (v, tau): (&[T], T),
    mut a: MatrixMut<'_, T>,
    lengths: &mut [f64],
) {
    if a.cols() > 1 && a.rows() * a.cols() > FORK {
        let cut = a.cols() / 2;
        let ((left, right), (first, second)) = (a.split_cols(cut), lengths.split_at_mut(cut));
        join(
            || reflect(kernels, (v, tau), left, first),
            || reflect(kernels, (v, tau), right, second),
        );
        return;
    }
    for (j, length) in lengths.iter_mut().enumerate() {
        let (x, mut dot) = (column(&mut a, j), [T::zero()]);
        kernels.dot_columns(MatrixRef::from_column(v), x, &mut dot);
        kernels.add_columns(MatrixRef::from_column(v), &[-tau.conjugate() * dot[0]], x);
        *length = kernels.norm(&x[1..]).widen();
    }
}
