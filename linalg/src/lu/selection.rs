//! How the tasks of a tournament choose among rows.

use num_traits::{One, Zero};
use tilework_dense::{Matrix, MatrixRef, Op, Real, Scalar, Triangular, memory};
use tilework_kernels_cpu::{Kernels, Operand, prefetch_far, with_matrix};
use tilework_runtime::join;

use crate::Element;
use crate::panel::{self, PanelKernels};
use crate::tiles::ARITY;

/// So much stays in a core's cache while it is factored.
const CACHED_BYTES: usize = 1 << 20;

/// Rows of several matrices, each with its number in the whole matrix.
pub(super) struct Stack<'a, T> {
    pub parts: Vec<MatrixRef<'a, T>>,
    /// The part, the row there, and the number.
    rows: Vec<[usize; 3]>,
}

impl<'a, T: Element> Stack<'a, T> {
    pub fn new(parts: &[Part<'a, T>]) -> Self {
        let mut stack = Self { parts: Vec::new(), rows: Vec::new() };
        for (index, &(part, numbers)) in parts.iter().enumerate() {
            stack.rows.extend((0..part.rows()).zip(numbers).map(|(i, &number)| [index, i, number]));
            stack.parts.push(part);
        }
        stack
    }

    /// Keeps only the rows that partial pivoting takes, in its order, and shows `then` their factors.
    pub fn select(&mut self, kernels: PanelKernels<'_, T>, then: impl FnOnce(MatrixRef<'_, T>)) {
        let (m, n) = (self.rows.len(), self.parts[0].cols());
        let mut swaps = vec![0; m.min(n)];
        with_matrix(m, n, |mut copy| {
            self.parts.iter().fold(0, |top, &part| {
                kernels.copy(part, copy.view_mut().block(top..top + part.rows(), 0..n));
                top + part.rows()
            });
            panel::getrf(kernels, copy.view_mut(), &mut swaps);
            then(copy.view().block(0..swaps.len(), 0..n));
        });
        swaps.iter().enumerate().for_each(|(i, &row)| self.rows.swap(i, row));
        self.rows.truncate(swaps.len());
    }

    /// Drops the rows whose multipliers under `u` are all at most 1. They would lose to the rows that gave it.
    fn keep_challengers(&mut self, kernels: &dyn Kernels<T>, u: MatrixRef<'_, T>) {
        let (n, mut passes) = (u.cols(), Vec::with_capacity(self.rows.len()));
        let height = (CACHED_BYTES / 3 / (n * size_of::<T>())).max(n).next_multiple_of(48);
        for part in &self.parts {
            for top in (0..part.rows()).step_by(height) {
                let block = part.block(top..part.rows().min(top + height), 0..n);
                with_matrix(block.rows(), n, |mut l| {
                    kernels.copy(block, l.view_mut());
                    kernels.trsm(
                        Triangular::lower(Operand::of(Op::TRANSPOSE, u)),
                        l.view_mut(),
                        None,
                    );
                    // Counting in reals lets the compiler use vectors.
                    let (zero, one) = (T::Real::zero(), T::Real::one());
                    let mut counts = vec![zero; l.rows()];
                    for column in (0..n).map(|j| l.view().column(j).expect("a workspace")) {
                        for (count, x) in counts.iter_mut().zip(column) {
                            let square = x.re() * x.re() + x.im() * x.im();
                            *count += if square <= one { zero } else { one };
                        }
                    }
                    passes.extend(counts.iter().map(|&count| count > zero));
                });
            }
        }
        let mut passes = passes.into_iter();
        self.rows.retain(|_| passes.next() == Some(true));
    }

    fn entries(&self) -> Matrix<T> {
        let mut all = Matrix::try_zeros(self.rows.len(), self.parts[0].cols())
            .unwrap_or_else(memory::give_up);
        // The parts have left the cache, so each column is read in order while the next ones are fetched.
        let mut places =
            Vec::from_iter(self.rows.iter().enumerate().map(|(to, it)| (it[0], it[1], to)));
        places.sort_unstable();
        for j in 0..all.cols() {
            for &(part, i, to) in &places {
                let (part, entry) = (self.parts[part], &self.parts[part][(i, j)]);
                prefetch_far(std::ptr::from_ref(entry).wrapping_offset(2 * part.col_stride()));
                all[(to, j)] = *entry;
            }
        }
        all
    }

    pub fn numbers(&self) -> Vec<usize> {
        self.rows.iter().map(|row| row[2]).collect()
    }

    /// The factors of the winners, where partial pivoting meets a column of zeros.
    ///
    /// A zero pivot eliminates nothing, so its row must be one that no other depends on. Partial pivoting takes
    /// whichever is there, and mends that with later pivots from all the rows, which a tournament does not have.
    pub fn select_spanning(&mut self) -> Matrix<T> {
        let mut a = self.entries();
        let (mut free, mut pivots) = (Vec::from_iter(0..a.rows()), Vec::new());
        for j in 0..a.cols() {
            let size = |place: &usize| a[(free[*place], j)].modulus().widen();
            let places = (0..free.len()).rev().filter(|place| size(place) > 0.0);
            let pivot = places.max_by(|x, y| size(x).total_cmp(&size(y))).map(|it| free.remove(it));
            pivot.into_iter().for_each(|pivot| eliminate(&mut a, [pivot, j], &free));
            pivots.push(pivot);
        }
        let order = pivots.into_iter().map(|pivot| pivot.unwrap_or_else(|| free.remove(0)));
        self.rows = order.map(|row| self.rows[row]).collect();
        let mut factors = self.entries();
        for j in 0..factors.cols() {
            if !factors[(j, j)].is_zero() {
                eliminate(&mut factors, [j, j], &Vec::from_iter(j + 1..self.rows.len()));
            }
        }
        factors
    }
}

/// Rows of the panel, and their numbers.
pub(super) type Part<'a, T> = (MatrixRef<'a, T>, &'a [usize]);
/// A copy of some.
type Chosen<T> = (Matrix<T>, Vec<usize>);

fn lent<T: Scalar>((entries, numbers): &Chosen<T>) -> Part<'_, T> {
    (entries.view(), numbers)
}

fn split<T: Scalar>((entries, numbers): Part<'_, T>, at: usize) -> [Part<'_, T>; 2] {
    [0..at, at..entries.rows()]
        .map(|rows| (entries.block(rows.clone(), 0..entries.cols()), &numbers[rows]))
}

/// The winners of each group of rows. A group fits the cache unless it would then be hardly more than its winners.
/// If earlier winners have a U, only their challengers take part.
fn heats<T: Element>(
    kernels: PanelKernels<'_, T>,
    parts: &[Part<'_, T>],
    u: Option<MatrixRef<'_, T>>,
) -> Vec<Chosen<T>> {
    let (m, n) = (parts.iter().map(|part| part.0.rows()).sum::<usize>(), parts[0].0.cols());
    if m > 2 * ARITY * n && m * n * size_of::<T>() > CACHED_BYTES {
        let halves = match *parts {
            [part] => split(part, m / 2).map(|half| vec![half]),
            _ => <[_; 2]>::from(parts.split_at(parts.len() / 2)).map(<[_]>::to_vec),
        };
        let (upper, lower) =
            join(|| heats(kernels, &halves[0], u), || heats(kernels, &halves[1], u));
        return upper.into_iter().chain(lower).collect();
    }
    let mut stack = Stack::new(parts);
    match u {
        Some(u) => stack.keep_challengers(kernels.kernels, u),
        None => stack.select(kernels, |_| ()),
    }
    let chosen = (stack.entries(), stack.numbers());
    match stack.rows.len() {
        0 => Vec::new(),
        count if count > n => heats(kernels, &[lent(&chosen)], None),
        _ => vec![chosen],
    }
}

/// The winners of them all.
pub(super) fn winners<T: Element>(
    kernels: PanelKernels<'_, T>,
    parts: &[Part<'_, T>],
) -> Chosen<T> {
    let mut best = heats(kernels, parts, None);
    while best.len() > 1 {
        best = heats(kernels, &Vec::from_iter(best.iter().map(lent)), None);
    }
    best.remove(0)
}

/// The same for a rank's own rows. If they are many, few of them can beat the winners of the first eighth. Those few
/// are found by a triangular solve, which has the arithmetic of a factorisation at twice its rate.
pub(super) fn winners_of_share<T: Element>(
    kernels: PanelKernels<'_, T>,
    share: Part<'_, T>,
) -> Chosen<T> {
    let (m, n) = (share.0.rows(), share.0.cols());
    if m <= 4 * ARITY * n {
        return winners(kernels, &[share]);
    }
    let [sample, rest] = split(share, m / ARITY);
    let (leaders, mut challengers) = (winners_of_share(kernels, sample), Vec::new());
    Stack::new(&[lent(&leaders)]).select(kernels, |u| {
        let is_regular = (0..n).all(|j| !u[(j, j)].is_zero());
        challengers = heats(kernels, &[rest], is_regular.then_some(u));
    });
    winners(kernels, &Vec::from_iter([&leaders].into_iter().chain(&challengers).map(lent)))
}

/// One step of elimination in some `rows`, which get their multipliers.
fn eliminate<T: Scalar>(a: &mut Matrix<T>, [pivot, j]: [usize; 2], rows: &[usize]) {
    rows.iter().for_each(|&i| a[(i, j)] = a[(i, j)].divided(a[(pivot, j)]));
    for later in j + 1..a.cols() {
        let u = a[(pivot, later)];
        rows.iter().for_each(|&i| a[(i, later)] = a[(i, later)] - a[(i, j)] * u);
    }
}
