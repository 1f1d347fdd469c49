//! LAPACK's way to store L, and its `sytrf` and `sytrs`.
//!
//! LAPACK leaves each column of L as it was when it was made, so A = P₁·L₁·P₂·L₂·…·D·(…)ᴴ. We make
//! the later swaps in each column too, so that L is one triangle, which tiles can solve with.
//!
//! For an upper triangle LAPACK starts from the last column. That is the same factorisation of the
//! matrix with its rows and columns reversed.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle};

use super::pivots::{Pivot, Pivots};
use super::substitution::substitute;
use super::{BunchKaufman, HERMITIAN, SYMMETRIC, form};
use crate::checks::{self, shape};
use crate::panel::for_strips;
use crate::{Element, Engine, Error, Factorisation, Form, Symmetry};

/// With more right-hand sides, it pays to copy L into a triangle.
const FEW_VECTORS: usize = 6;
/// Or with more than these, if L is large enough for products of a few columns to run well.
const SOME_VECTORS: usize = 24;
const LARGE: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Storage {
    /// Every column of L has all the swaps.
    Permuted,
    /// A column has those up to its own.
    Interleaved,
}

/// These are never solved with, or saved.
static INTERLEAVED: [Form; 2] = [
    Form {
        algorithm: &BunchKaufman { symmetry: Symmetry::Hermitian, storage: Storage::Interleaved },
        ..HERMITIAN
    },
    Form {
        algorithm: &BunchKaufman { symmetry: Symmetry::Symmetric, storage: Storage::Interleaved },
        ..SYMMETRIC
    },
];

/// Converts some columns of L, from their diagonal down, `to` one storage from the other. `swaps` are
/// all those from their first row on, counted from there.
pub(super) fn convert<T: Scalar>(
    mut l: MatrixMut<'_, T>,
    swaps: &[usize],
    starts_a_pair: impl Fn(usize) -> bool,
    to: Storage,
) {
    let m = l.rows();
    // Where each row goes under the swaps from `made` on.
    let (mut targets, mut made, mut before) = (Vec::from_iter(0..m), m, vec![T::zero(); m]);
    for j in (0..l.cols()).rev() {
        let top = m.min(j + 1 + usize::from(starts_a_pair(j)));
        (top..made).rev().for_each(|i| targets.swap(i, swaps[i]));
        made = top;
        let mut column = l.view_mut().block(0..m, j..j + 1);
        MatrixMut::from_column(&mut before[top..]).copy_from(column.view().block(top..m, 0..1));
        for (i, &target) in targets.iter().enumerate().skip(top) {
            let (from, into) = if to == Storage::Permuted { (i, target) } else { (target, i) };
            column[(into, 0)] = before[from];
        }
    }
}

/// What `sytrf` gives besides the factors.
pub struct Pivoting {
    /// LAPACK's `ipiv`.
    pub ipiv: Vec<isize>,
    /// The first pivot to be met that is zero or NaN, counted from 1.
    pub singular: Option<usize>,
}

/// Turns a row of the triangle into one of the lower triangle that it is factored as, and back.
fn turned(triangle: Triangle, n: usize) -> impl Fn(usize) -> usize + Copy {
    move |i| if triangle == Triangle::Lower { i } else { n - 1 - i }
}

/// `sytrf` or `hetrf`.
pub fn sytrf<T: Element>(
    engine: Engine,
    (symmetry, triangle): (Symmetry, Triangle),
    a: MatrixMut<'_, T>,
) -> Result<Pivoting, Error> {
    let a = if triangle == Triangle::Lower { a } else { a.rows_reversed().cols_reversed() };
    let made = Factorisation::unchecked(engine, &INTERLEAVED[symmetry as usize], a)?;
    let (swaps, below) = (made.swaps().to_vec(), made.factors().scalars());
    let (n, mut a) = (swaps.len(), made.into_inner());
    let (turned, mut ipiv, mut singular) = (turned(triangle, n), vec![0; n], None);
    let pivots = Vec::from_iter(Pivots::new(symmetry, n, |k| [a[(k, k)], below[k]]));
    for (k, pivot) in pivots {
        let row = turned(swaps[k + pivot.order() - 1]) as isize + 1;
        if let Pivot::Single(_) = pivot {
            ipiv[turned(k)] = row;
        } else {
            (ipiv[turned(k)], ipiv[turned(k + 1)], a[(k + 1, k)]) = (-row, -row, below[k]);
        }
        singular = singular.or((pivot.is_singular() || pivot.has_nan()).then_some(turned(k) + 1));
    }
    Ok(Pivoting { ipiv, singular })
}

/// `sytrs` or `hetrs`.
pub fn sytrs<T: Element>(
    engine: Engine,
    (symmetry, triangle): (Symmetry, Triangle),
    (a, ipiv): (MatrixRef<'_, T>, &[isize]),
    b: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (n, turned) = (checks::square(shape(a))?, turned(triangle, a.rows()));
    checks::size("the pivots", ipiv.len(), n)?;
    checks::size("the rows of the right-hand side", b.rows(), n)?;
    let a = if triangle == Triangle::Lower { a } else { a.rows_reversed().cols_reversed() };
    let (mut swaps, mut below) = (Vec::with_capacity(n), vec![T::zero(); n]);
    while swaps.len() < n {
        let (k, pivot) = (swaps.len(), ipiv[turned(swaps.len())]);
        if pivot < 0 && k + 1 < n {
            below[k] = a[(k + 1, k)];
            swaps.push(k);
        }
        let row = pivot.unsigned_abs().checked_sub(1).filter(|&row| row < n).map(turned);
        swaps.push(row.filter(|&row| row >= swaps.len()).ok_or_else(|| Error::Setting {
            name: "pivots",
            cause: format!("number {} is {pivot}, which no factorisation gives", turned(k) + 1),
        })?);
    }
    let mut b = if triangle == Triangle::Lower { b } else { b.rows_reversed() };
    if b.cols() == 0 {
        return Ok(());
    } else if b.cols() <= if n > LARGE { SOME_VECTORS } else { FEW_VECTORS } {
        let pivots = Vec::from_iter(Pivots::new(symmetry, n, |k| [a[(k, k)], below[k]]));
        let solve = |x: MatrixMut<'_, T>, _| {
            substitute(engine.kernels(), symmetry, (a, &swaps), &pivots, x.transposed())
        };
        let work = n * n * b.cols().saturating_sub(8);
        return engine.sharing::<T, _>(work, || for_strips(b.transposed(), 0, 8, &solve));
    }
    let mut l = Matrix::try_zeros(n, n)?;
    for j in 0..n {
        l.view_mut().block(j..n, j..j + 1).copy_from(a.block(j..n, j..j + 1));
        if !below[j].is_zero() {
            l[(j + 1, j)] = T::zero();
        }
    }
    convert(l.view_mut(), &swaps, |j| !below[j].is_zero(), Storage::Permuted);
    let factorisation =
        Factorisation::from_parts(engine, form(symmetry, Triangle::Lower), l, swaps, &below)?;
    if triangle == Triangle::Lower {
        return factorisation.factors().solve(Op::NONE, b);
    }
    // The kernels are slow on rows that lie backwards.
    let mut x = Matrix::try_from_view(b.view())?;
    factorisation.factors().solve(Op::NONE, x.view_mut()).map(|()| b.copy_from(x.view()))
}
