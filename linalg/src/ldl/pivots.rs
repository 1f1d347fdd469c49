//! The D of LDLᵀ, whose pivots are of order 1 or 2.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, c64};
use tilework_kernels_cpu::{Kernels, column};

use crate::operators::Action;
use crate::{Determinant, Inertia, Symmetry};

/// (1 + √17) / 8, for which two pivots of order 1 allow as much growth as one of order 2.
pub(super) const ALPHA: f64 = 0.640_388_203_202_207_6;

/// The |re| + |im| by which LAPACK compares entries.
#[inline]
pub(super) fn size<T: Scalar>(x: T) -> f64 {
    x.re().widen().abs() + x.im().widen().abs()
}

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

/// The determinant of a pair over the product of its entries off the diagonal. Nothing in it leaves
/// the range unless the pair's inverse does.
fn excess<T: Scalar>([[a, b], [c, d]]: [[T; 2]; 2]) -> T {
    if a.is_zero() || d.is_zero() { -T::one() } else { a.divided(b) * d.divided(c) - T::one() }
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
        let least = (T::Real::min_positive_value() / T::Real::epsilon()).widen();
        let is_safe =
            |x: T| (least..=least.recip()).contains(&(x.re().abs() + x.im().abs()).widen());
        match self {
            Self::Single(d) if d.is_zero() => return l.copy_from(w),
            Self::Single(d) if is_safe(d) => {
                return kernels.combine_columns(w, &[T::one().divided(d)], column(&mut l, 0));
            }
            Self::Pair(pair @ [[a, above], [below, d]]) if is_safe(below * excess(pair)) => {
                let [left, right] = [above, below].map(|it| T::one().divided(it * excess(pair)));
                let inverse =
                    [[d.divided(below) * left, -left], [-right, a.divided(above) * right]];
                if inverse.as_flattened().iter().all(|x| x.all_finite()) {
                    return (0..2)
                        .for_each(|j| kernels.combine_columns(w, &inverse[j], column(&mut l, j)));
                }
            }
            _ => {}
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
        pivot.with(op).apply(action, b.view_mut().block(k..k + pivot.order(), 0..cols));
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
