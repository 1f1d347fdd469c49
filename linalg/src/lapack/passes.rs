//! Single passes over a matrix. At n = 4000 one costs a tenth of a factorisation, so cores share them.

use std::ops::Range;

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Real, Scalar, Triangle};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

use crate::checks::{self, shape};
use crate::transposition::Transposition;
use crate::{Element, Engine, Error, OwnGrain};

/// The entries of a piece that one core takes.
const PIECE: usize = 1 << 16;
/// The fewest lines that are worth splitting.
const LINES: usize = 16;

fn is_by_rows<T: Scalar>(a: MatrixRef<'_, T>) -> bool {
    a.cols() > 1 && (a.rows() == 1 || a.col_stride().unsigned_abs() < a.row_stride().unsigned_abs())
}

fn shared<T: Scalar, R>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    work: impl FnOnce() -> R,
) -> Result<R, Error> {
    if a.rows() * a.cols() <= 4 * PIECE {
        return Ok(work());
    }
    engine.clone().for_factor().forking(usize::MAX, work)
}

/// Copies a matrix, and tells whether all of it is finite.
pub fn copy<T: Element>(
    engine: &Engine,
    from: MatrixRef<'_, T>,
    mut to: MatrixMut<'_, T>,
) -> Result<bool, Error> {
    checks::size("the rows of the copy", to.rows(), from.rows())?;
    checks::size("the columns of the copy", to.cols(), from.cols())?;
    if from.rows() * from.cols() <= 32 {
        let mut is_finite = true;
        to.update(|i, j, _| {
            is_finite &= from[(i, j)].all_finite();
            from[(i, j)]
        });
        return Ok(is_finite);
    }
    let (from, to) =
        if is_by_rows(to.view()) { (from.transposed(), to.transposed()) } else { (from, to) };
    shared(engine, from, || match is_by_rows(from) {
        true => engine.grains().of(OwnGrain::Transposition).recurse(Transposition {
            from,
            to,
            checks: true,
        }),
        false => copy_columns(from, to),
    })
}

fn copy_columns<T: Element>(from: MatrixRef<'_, T>, mut to: MatrixMut<'_, T>) -> bool {
    let [m, n] = shape(from);
    if m * n > PIECE && n > LINES {
        checkpoint();
        let cut = (n / 2).next_multiple_of(LINES);
        let (left, right) = to.split_cols(cut);
        let (left, right) = join(
            || copy_columns(from.block(0..m, 0..cut), left),
            || copy_columns(from.block(0..m, cut..n), right),
        );
        return left && right;
    }
    to.copy_from(from);
    (T::routines().first_not_finite)(to.view()).is_none()
}

/// Whether no entry is NaN or infinite.
pub fn all_finite<T: Element>(engine: &Engine, a: MatrixRef<'_, T>) -> Result<bool, Error> {
    let a = if is_by_rows(a) { a.transposed() } else { a };
    let piece = |a: MatrixRef<'_, T>| (T::routines().first_not_finite)(a).is_none();
    shared(engine, a, || by_columns(a, &piece, |left, right| left && right))
}

/// Those of the `m` rows of column `j` that lie in `part`, if that is a triangle.
pub fn rows_of(part: Option<Triangle>, m: usize, j: usize) -> Range<usize> {
    match part {
        Some(Triangle::Lower) => j..m,
        Some(Triangle::Upper) => 0..m.min(j + 1),
        None => 0..m,
    }
}

/// Whether the matrix has a NaN, or its triangle if `part` gives one.
pub fn has_nan<T: Scalar>(a: MatrixRef<'_, T>, part: Option<Triangle>) -> bool {
    let (a, part) =
        if is_by_rows(a) { (a.transposed(), part.map(Triangle::transposed)) } else { (a, part) };
    let (m, mut found) = (a.rows(), false);
    for j in (0..a.cols()).take_while(|_| m > 0) {
        for_lines(a.block(rows_of(part, m, j), j..j + 1), |line| {
            found |= line.iter().fold(false, |found, x| found | x.re().is_nan() | x.im().is_nan());
        });
    }
    found
}

/// The largest sum of the moduli in a column, of a matrix that is stored by columns.
pub(super) fn norm_1<T: Element>(engine: &Engine, a: MatrixRef<'_, T>) -> Result<f64, Error> {
    let piece = |a: MatrixRef<'_, T>| {
        let mut most = 0.0_f64;
        for_lines(a, |column| most = most.max(column.iter().map(|x| x.modulus().widen()).sum()));
        most
    };
    shared(engine, a, || by_columns(a, &piece, f64::max))
}

fn by_columns<T: Scalar, R: Send>(
    a: MatrixRef<'_, T>,
    piece: &(impl Fn(MatrixRef<'_, T>) -> R + Sync),
    combine: fn(R, R) -> R,
) -> R {
    let [m, n] = shape(a);
    if m * n <= PIECE || n <= 4 * LINES {
        return piece(a);
    }
    checkpoint();
    let half = |cols| by_columns(a.block(0..m, cols), piece, combine);
    let (left, right) = join(|| half(0..n / 2), || half(n / 2..n));
    combine(left, right)
}

/// Sets to zero what lies outside a triangle of a matrix of any shape.
pub fn clear_outside<T: Scalar>(triangle: Triangle, a: MatrixMut<'_, T>) {
    let (triangle, mut a) =
        if is_by_rows(a.view()) { (triangle.transposed(), a.transposed()) } else { (triangle, a) };
    let m = a.rows();
    for j in 0..a.cols() {
        let rows = if triangle == Triangle::Lower { 0..j.min(m) } else { m.min(j + 1)..m };
        a.view_mut().block(rows, j..j + 1).fill(T::zero());
    }
}

/// Visits the columns, or the rows if those are contiguous.
pub(super) fn for_lines<T: Scalar>(a: MatrixRef<'_, T>, mut visit: impl FnMut(&[T])) {
    let a = if is_by_rows(a) { a.transposed() } else { a };
    for j in 0..a.cols() {
        match a.column(j) {
            Some(line) => visit(line),
            None => visit(&Vec::from_iter((0..a.rows()).map(|i| a[(i, j)]))),
        }
    }
}
