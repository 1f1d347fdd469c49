//! LU or Cholesky of a matrix of a few rows that is far from singular, which needs no check but that one.
//!
//! It is all in registers, and no branch depends on an entry. In a stack of such matrices, anything else
//! would take longer to choose than this takes to run.

use num_traits::Float;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Triangle, c64};
use tilework_kernels_cpu::bunch_kaufman::size;

use super::structure::Structure;
use crate::{Determinant, Engine};

/// For each order n, n²·(n − 1)^((n − 1) / 2). By Hadamard's inequality that bounds the condition number times
/// |det A| / max |aᵢⱼ|ⁿ.
const HADAMARD: [f64; 8] = [0.0, 1.0, 4.0, 18.0, 84.0, 400.0, 2013.0, 10_584.0];

/// Takes the least size that is compiled and holds the matrix.
macro_rules! with_factors {
    ($engine:expr, $a:expr, $structure:expr, $work:expr) => {
        match $a.rows() {
            ..=2 => Tiny::<T, 2>::new($engine, $a, $structure).map($work),
            3..=4 => Tiny::<T, 4>::new($engine, $a, $structure).map($work),
            _ => Tiny::<T, 7>::new($engine, $a, $structure).map($work),
        }
    };
}

/// B ← op(A)⁻¹·B, where `op` is none or the transpose. Here and below, it does nothing and gives nothing for any
/// other matrix, or if only some of its entries count, or if the engine is to run tasks.
#[inline]
pub fn solve<T: Scalar>(
    engine: &Engine,
    (a, structure): (MatrixRef<'_, T>, Option<Structure>),
    op: Op,
    b: MatrixMut<'_, T>,
) -> Option<()> {
    (b.rows() == a.rows()).then_some(())?;
    with_factors!(engine, a, structure, |tiny| tiny.solve(op, b))
}

/// Sets X to A⁻¹, which is triangular, symmetric or Hermitian if A is.
#[inline]
pub fn invert_into<T: Scalar>(
    engine: &Engine,
    (a, structure): (MatrixRef<'_, T>, Option<Structure>),
    mut x: MatrixMut<'_, T>,
) -> Option<()> {
    (x.rows() == a.rows() && x.cols() == a.rows()).then_some(())?;
    with_factors!(engine, a, structure, |tiny| {
        x.update(|i, j, _| T::from_f64((i == j).into()));
        tiny.solve(Op::NONE, x.view_mut());
        tiny.structure.restore(x);
    })
}

/// In double precision.
#[inline]
pub fn determinant<T: Scalar>(engine: &Engine, a: MatrixRef<'_, T>) -> Option<Determinant<c64>> {
    with_factors!(engine, a, Some(Structure::General), |tiny| {
        let signed =
            |i: usize| if i == 0 && tiny.is_odd { -tiny.factors[i][i] } else { tiny.factors[i][i] };
        Determinant::product((0..tiny.order).map(|i| signed(i).cast()))
    })
}

/// Sets `l` to the Cholesky factor of the lower triangle, with zeros above it.
#[inline]
pub fn cholesky<T: Scalar>(
    engine: &Engine,
    a: MatrixRef<'_, T>,
    l: MatrixMut<'_, T>,
) -> Option<()> {
    #[inline]
    fn of_order<T: Scalar, const N: usize>(
        a: MatrixRef<'_, T>,
        mut l: MatrixMut<'_, T>,
    ) -> Option<()> {
        let least = T::Real::min_positive_value() / T::Real::epsilon();
        let (mut rows, mut is_sound) = ([[T::zero(); N]; N], true);
        for j in 0..N {
            let (own, mut root) = (rows[j], T::Real::nan());
            for (i, row) in rows.iter_mut().enumerate().skip(j) {
                let rest = (0..j).fold(a[(i, j)], |rest, k| rest - row[k] * own[k].conjugate());
                if i == j {
                    // An entry that is not finite reaches a pivot.
                    let noise = a[(j, j)].re() * T::Real::epsilon().sqrt();
                    is_sound &= rest.re() >= least + noise && rest.all_finite();
                    (row[j], root) = (T::from_real(rest.re().sqrt()), rest.re().sqrt());
                } else {
                    row[j] = T::from_parts(rest.re() / root, rest.im() / root);
                }
            }
        }
        is_sound.then(|| (0..N).for_each(|i| (0..N).for_each(|j| l[(i, j)] = rows[i][j])))
    }
    let n = a.rows();
    ([a.cols(), l.rows(), l.cols()] == [n; 3] && engine.is_direct(n)).then_some(())?;
    match n {
        2 => of_order::<T, 2>(a, l),
        3 => of_order::<T, 3>(a, l),
        4 => of_order::<T, 4>(a, l),
        _ => None,
    }
}

/// The factors of such a matrix, with the identity around it.
struct Tiny<T, const ORDER: usize> {
    order: usize,
    structure: Structure,
    /// By rows.
    factors: [[T; ORDER]; ORDER],
    /// The row of A that each comes from.
    origins: [usize; ORDER],
    is_odd: bool,
}

impl<T: Scalar, const ORDER: usize> Tiny<T, ORDER> {
    #[inline]
    fn new(engine: &Engine, a: MatrixRef<'_, T>, structure: Option<Structure>) -> Option<Self> {
        let (n, is_whole) = (a.rows(), structure.is_none_or(|it| it == Structure::General));
        ((1..=ORDER).contains(&n) && a.cols() == n && is_whole && engine.is_direct(n))
            .then_some(())?;
        let structure = structure.unwrap_or_else(|| Structure::of(a));
        let (mut rows, mut most) = ([[T::zero(); ORDER]; ORDER], 0.0);
        for (i, row) in rows.iter_mut().enumerate() {
            for (j, entry) in row.iter_mut().enumerate() {
                *entry = if i < n && j < n { a[(i, j)] } else { T::from_f64((i == j).into()) };
                most = if i < n && size(*entry) > most { size(*entry) } else { most };
            }
        }
        // Without swaps, the inverse of a lower triangle keeps its zeros.
        let pivots = structure != Structure::Triangular(Triangle::Lower);
        let (mut origins, mut is_odd, mut share) = (std::array::from_fn(|i| i), false, 1.0);
        for k in (0..ORDER).take_while(|&k| k < n) {
            for i in k + 1..ORDER {
                let swaps = pivots & (size(rows[i][k]) > size(rows[k][k]));
                let (own, other) = ((rows[k], origins[k]), (rows[i], origins[i]));
                (rows[k], origins[k]) = std::hint::select_unpredictable(swaps, other, own);
                (rows[i], origins[i]) = std::hint::select_unpredictable(swaps, own, other);
                is_odd ^= swaps;
            }
            let u = rows[k];
            share *= size(u[k]) / most;
            for row in &mut rows[k + 1..] {
                let l = row[k].divided(u[k]);
                (k + 1..ORDER).for_each(|j| row[j] -= l * u[j]);
                row[k] = l;
            }
        }
        // A determinant that is this share of what the largest entry allows bounds the condition number. An
        // entry that is not finite reaches a pivot, and fails it too.
        let (epsilon, least) =
            (T::Real::epsilon().widen(), T::Real::min_positive_value().widen().sqrt());
        let is_sound = share >= (16.0 * HADAMARD[n] * epsilon).max(1e-4) && share.is_finite();
        (is_sound && (least..least.recip()).contains(&most)).then_some(Self {
            order: n,
            structure,
            factors: rows,
            origins,
            is_odd,
        })
    }

    /// For a B of its order.
    #[inline]
    fn solve(&self, op: Op, mut b: MatrixMut<'_, T>) {
        let &Self { order: n, ref factors, origins, .. } = self;
        let entry = |i: usize, j: usize| if op.transposes { factors[j][i] } else { factors[i][j] };
        let in_order: [usize; ORDER] = std::array::from_fn(|i| i);
        let [from, to] = if op.transposes { [in_order, origins] } else { [origins, in_order] };
        for j in 0..b.cols() {
            let mut x = [T::zero(); ORDER];
            for i in (0..ORDER).take_while(|&i| i < n) {
                let rest = (0..i).fold(b[(from[i], j)], |rest, p| rest - entry(i, p) * x[p]);
                x[i] = if op.transposes { rest.divided(entry(i, i)) } else { rest };
            }
            for i in (0..ORDER).rev().filter(|&i| i < n) {
                let rest = (i + 1..ORDER).fold(x[i], |rest, p| rest - entry(i, p) * x[p]);
                x[i] = if op.transposes { rest } else { rest.divided(entry(i, i)) };
            }
            (0..ORDER).take_while(|&i| i < n).for_each(|i| b[(to[i], j)] = x[i]);
        }
    }
}
