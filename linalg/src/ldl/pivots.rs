//! The D of LDLᵀ, whose pivots are of order 1 or 2.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, c64};
use tilework_kernels_cpu::bunch_kaufman::{excess, is_moderate, pair_inverse};
use tilework_kernels_cpu::{Kernels, column};

use crate::operators::Action;
use crate::{Determinant, Inertia, Symmetry};

#[derive(Clone, Copy)]
pub(super) enum Pivot<T> {
    Single(T),
    /// By rows. Neither entry off its diagonal is zero.
    Pair([[T; 2]; 2]),
}

/// The pivots in their order, each with its first row.
#[derive(Clone)]
pub(super) struct Pivots<F> {
    symmetry: Symmetry,
    rows: std::ops::Range<usize>,
    entries: F,
}

impl<T: Scalar, F: Fn(usize) -> [T; 2]> Pivots<F> {
    /// `entries` gives a column's entry on the diagonal of D, and the one below it.
    pub fn new(symmetry: Symmetry, order: usize, entries: F) -> Self {
        Self { symmetry, rows: 0..order, entries }
    }
}

impl<T: Scalar, F: Fn(usize) -> [T; 2]> Iterator for Pivots<F> {
    type Item = (usize, Pivot<T>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let k = self.rows.next()?;
        let [first, below] = (self.entries)(k);
        let first = self.symmetry.on_diagonal(first);
        let Some(next) = (!below.is_zero()).then(|| self.rows.next()).flatten() else {
            return Some((k, Pivot::Single(first)));
        };
        let second = self.symmetry.on_diagonal((self.entries)(next)[0]);
        Some((k, Pivot::Pair([[first, self.symmetry.image(below)], [below, second]])))
    }
}

impl<T: Scalar> Pivot<T> {
    pub fn order(self) -> usize {
        if let Self::Single(_) = self { 1 } else { 2 }
    }

    pub fn is_singular(self) -> bool {
        match self {
            Self::Single(d) => d.is_zero(),
            Self::Pair(pair) => excess(pair).is_zero(),
        }
    }

    pub fn has_nan(self) -> bool {
        let is_nan = |x: &T| x.re().is_nan() || x.im().is_nan();
        match self {
            Self::Single(d) => is_nan(&d),
            Self::Pair(pair) => pair.as_flattened().iter().any(is_nan),
        }
    }

    /// What counts as the size of each of its columns' pivots.
    pub fn size(self) -> f64 {
        match self {
            Self::Single(d) => d.modulus().widen(),
            Self::Pair(pair) => {
                pair[1][0].modulus().widen() * excess(pair).modulus().widen().sqrt()
            }
        }
    }

    #[inline]
    pub fn with(self, op: Op) -> Self {
        let entry = |x: T| if op.conjugates { x.conjugate() } else { x };
        match self {
            Self::Single(d) => Self::Single(entry(d)),
            Self::Pair([[a, b], [c, d]]) => {
                let [b, c] = if op.transposes { [c, b] } else { [b, c] };
                Self::Pair([[a, b], [c, d]].map(|row| row.map(entry)))
            }
        }
    }

    /// Nothing, if it is near an end of the range.
    #[inline]
    fn inverse(self) -> Option<Self> {
        match self {
            Self::Single(d) => is_moderate(d).then(|| Self::Single(T::one().divided(d))),
            Self::Pair(pair) => pair_inverse(pair).map(Self::Pair),
        }
    }

    /// B ← this·B, for contiguous rows.
    fn multiply_rows(self, b: MatrixMut<'_, T>) {
        let (mut first, mut second) = b.transposed().split_cols(1);
        match self {
            Self::Single(d) => column(&mut first, 0).iter_mut().for_each(|x| *x *= d),
            Self::Pair([top, bottom]) => {
                for (x, y) in column(&mut first, 0).iter_mut().zip(column(&mut second, 0)) {
                    (*x, *y) = (top[0] * *x + top[1] * *y, bottom[0] * *x + bottom[1] * *y);
                }
            }
        }
    }

    /// B ← this·B, or the same with its inverse, for a B of as many rows.
    pub fn apply(self, action: Action, mut b: MatrixMut<'_, T>) {
        match (self, action) {
            (Self::Single(d), Action::Multiply) => b.update(|_, _, x| d * x),
            (Self::Single(d), Action::Solve) => b.update(|_, _, x| x.divided(d)),
            (Self::Pair([top, bottom]), Action::Multiply) => {
                for j in 0..b.cols() {
                    let (x, y) = (b[(0, j)], b[(1, j)]);
                    (b[(0, j)], b[(1, j)]) =
                        (top[0] * x + top[1] * y, bottom[0] * x + bottom[1] * y);
                }
            }
            (Self::Pair(pair @ [[a, above], [below, d]]), Action::Solve) => {
                let (a, d, excess) = (a.divided(above), d.divided(below), excess(pair));
                for j in 0..b.cols() {
                    let (x, y) = (b[(0, j)].divided(above), b[(1, j)].divided(below));
                    (b[(0, j)], b[(1, j)]) =
                        ((d * x - y).divided(excess), (a * y - x).divided(excess));
                }
            }
        }
    }

    /// L ← W·this⁻¹, for contiguous columns. It multiplies by the inverse, unless that is out of range.
    /// A zero leaves W as it is.
    #[inline]
    pub fn divide_rows(
        self,
        kernels: &dyn Kernels<T>,
        w: MatrixRef<'_, T>,
        mut l: MatrixMut<'_, T>,
    ) {
        match self.inverse() {
            Some(Self::Single(d)) => return kernels.combine_columns(w, &[d], column(&mut l, 0)),
            Some(Self::Pair([top, bottom])) => {
                return (0..2).for_each(|j| {
                    kernels.combine_columns(w, &[top[j], bottom[j]], column(&mut l, j))
                });
            }
            None if matches!(self, Self::Single(d) if d.is_zero()) => return l.copy_from(w),
            None => {}
        }
        l.copy_from(w);
        self.with(Op::TRANSPOSE).apply(Action::Solve, l.transposed());
    }
}

/// B ← op(D)·B, or the same with its inverse.
pub(super) fn apply<T: Scalar>(
    pivots: impl Iterator<Item = (usize, Pivot<T>)>,
    (action, op): (Action, Op),
    mut b: MatrixMut<'_, T>,
) {
    let cols = b.cols();
    for (k, pivot) in pivots {
        let (pivot, b) = (pivot.with(op), b.view_mut().block(k..k + pivot.order(), 0..cols));
        let has_rows = action == Action::Solve && cols > 1 && b.view().col_stride() == 1;
        match (pivot, has_rows.then(|| pivot.inverse()).flatten()) {
            (_, Some(inverse)) => inverse.multiply_rows(b),
            (Pivot::Single(d), _) if cols == 1 && action == Action::Solve => {
                let mut b = b;
                b[(0, 0)] = b[(0, 0)].divided(d);
            }
            _ => pivot.apply(action, b),
        }
    }
}

/// That of D, which is that of A.
pub(super) fn determinant<T: Scalar>(
    symmetry: Symmetry,
    pivots: impl Iterator<Item = (usize, Pivot<T>)>,
) -> Determinant<c64> {
    let factors = |(_, pivot)| match pivot {
        Pivot::Single(d) => [d, T::one(), T::one()],
        // A Hermitian determinant is real, to the last bit.
        Pivot::Pair(pair) if symmetry == Symmetry::Hermitian => {
            [pair[1][0].modulus(), pair[1][0].modulus(), excess(pair).re()].map(T::from_real)
        }
        Pivot::Pair(pair) => [pair[0][1], pair[1][0], excess(pair)],
    };
    Determinant::product(pivots.flat_map(factors).map(T::cast))
}

/// That of a Hermitian D, which by Sylvester's law is that of A.
pub(super) fn inertia<T: Scalar>(pivots: impl Iterator<Item = (usize, Pivot<T>)>) -> Inertia {
    let mut inertia = Inertia::default();
    let mut count = |eigenvalue: f64| match eigenvalue {
        _ if eigenvalue > 0.0 => inertia.positive += 1,
        _ if eigenvalue < 0.0 => inertia.negative += 1,
        _ => inertia.zero += 1,
    };
    for (_, pivot) in pivots {
        match pivot {
            Pivot::Single(d) => count(d.re().widen()),
            // One eigenvalue has the sign of the trace, and the other makes that of the determinant.
            Pivot::Pair(pair) => {
                let sign = (pair[0][0] + pair[1][1]).re().widen().signum();
                count(sign);
                count(sign * excess(pair).re().widen());
            }
        }
    }
    inertia
}
