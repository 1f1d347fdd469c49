//! A = P·L·D·Lᴴ·Pᵀ, for a Hermitian matrix that need not be definite, or with Lᵀ for a symmetric one.
//!
//! D has pivots of order 1 and 2. Its diagonal is stored on that of the matrix, and the entries below
//! it are the scalars, which are zero but in the first column of a pair. L is below the diagonal.

mod direction;
mod factor;
mod panel;
mod pivots;
mod sizes;
mod storage;
mod substitution;
mod tasks;

pub use storage::{sytrf, sytrs};
use tilework_dense::Diagonal::Unit;
use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular, c64};
use tilework_kernels_cpu::Kernels;
use tilework_kernels_cpu::bunch_kaufman::Storage;
use tilework_models::Routine;

use self::panel::Elimination;
use self::pivots::{Pivot, Pivots};
use crate::blas::Part;
use crate::checks::NonFinite;
use crate::error::not_finite;
use crate::factors::{Algorithm, Parts, Sizes, TiledParts, factor_in_place};
use crate::operators::{Action, Operator};
use crate::panel::{Order, swap_rows};
use crate::verdict::{ErrorModel, Verdict};
use crate::{
    Description, Determinant, Element, Engine, Error, Factors, Form, Graph, Inertia, Input, Kind,
    Operators, Symmetry, TileRule, TiledFactor, TilesMut,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Ldl,
    purpose: "For a symmetric or Hermitian matrix that is not singular",
    input: Input::Hermitian,
    forms: &[&FORMS[0][0], &FORMS[0][1], &FORMS[1][0], &FORMS[1][1]],
    matrices: 1.0,
    // A panel needs the whole trailing matrix, which GPUs and ranks would have to send at every step.
    tiles: TileRule {
        // Nothing overlaps its panels, so other cores gain less.
        whole_flops: 24e6,
        per_root: 4.5,
        tiles_a_side: 2.7,
        usual: 48..=384,
        searched: None,
        on_gpus: None,
        on_ranks: None,
    },
};

/// The form of one symmetry and triangle, where the two ops make L and Lᴴ of what is stored. An upper
/// triangle is factored as the lower one of Aᵀ, so it has the transpose of D.
macro_rules! form {
    ($name:expr, $symmetry:ident, $triangle:ident, [$l:ident, $d:ident, $adjoint:ident]) => {
        Form {
            routine: Routine::Ldl,
            kind: Kind {
                title: "LDLᵀ",
                name: $name,
                part: Some(Triangle::$triangle),
                has_swaps: true,
                has_scalars: true,
            },
            symmetry: Some(Symmetry::$symmetry),
            product: Operators::of(&[
                Operator::Permutation(Op::NONE),
                Operator::lower(Op::$l, Unit),
                Operator::Own(Op::$d),
                Operator::upper(Op::$adjoint, Unit),
                Operator::Permutation(Op::ADJOINT),
            ]),
            lower: Operators::of(&[Operator::lower(Op::$l, Unit)]),
            upper: Operators::of(&[Operator::Own(Op::$d), Operator::upper(Op::$adjoint, Unit)]),
            errors: ErrorModel::Elimination,
            algorithm: &BunchKaufman { symmetry: Symmetry::$symmetry, storage: Storage::Permuted },
        }
    };
}

const HERMITIAN: Form = form!(("ldl-hermitian-lower", 5), Hermitian, Lower, [NONE, NONE, ADJOINT]);
const SYMMETRIC: Form =
    form!(("ldl-symmetric-lower", 7), Symmetric, Lower, [NONE, NONE, TRANSPOSE]);

static FORMS: [[Form; 2]; 2] = [
    [HERMITIAN, form!(("ldl-hermitian-upper", 6), Hermitian, Upper, [ADJOINT, TRANSPOSE, NONE])],
    [SYMMETRIC, form!(("ldl-symmetric-upper", 8), Symmetric, Upper, [TRANSPOSE, TRANSPOSE, NONE])],
];

/// The form of the factors of such a matrix.
#[inline]
pub fn form(symmetry: Symmetry, triangle: Triangle) -> &'static Form {
    &FORMS[symmetry as usize][usize::from(triangle == Triangle::Upper)]
}

/// So many columns stay in cache while their rows are worked on.
const STRIP: usize = 16;

#[derive(Clone, Copy)]
struct BunchKaufman {
    symmetry: Symmetry,
    storage: Storage,
}

impl BunchKaufman {
    fn pivots<T: Scalar>(self, factors: Factors<'_, T>) -> impl Iterator<Item = (usize, Pivot<T>)> {
        let Factors { matrix, blocks, .. } = factors;
        let below = move |k| blocks.map_or(T::zero(), |blocks| blocks[(0, k)]);
        Pivots::new(self.symmetry, matrix.rows(), move |k| [matrix[(k, k)], below(k)])
    }
}

/// The matrix whose lower triangle was factored.
fn lower<T: Scalar>(Factors { form, matrix, .. }: Factors<'_, T>) -> MatrixRef<'_, T> {
    if form.kind.part == Some(Triangle::Upper) { matrix.transposed() } else { matrix }
}

impl<T: Element> Algorithm<T> for BunchKaufman {
    fn submit<'f>(&self, flow: &Graph<'f, '_>, parts: TiledParts<'_, 'f, T>) -> Result<(), Error> {
        factor::factor(flow, *self, parts);
        Ok(())
    }

    fn factor_directly(
        &self,
        engine: &Engine,
        parts: Parts<'_, T>,
        _: NonFinite,
    ) -> Result<(), Error> {
        let Parts { mut matrix, swaps, blocks: Some(mut below), .. } = parts else { return Ok(()) };
        engine.directly(|kernels| {
            let (how, mut scalars) =
                ((self.symmetry.op(), self.storage), below.view_mut().transposed());
            let small = kernels.small().filter(|_| !swaps.is_empty());
            if small
                .and_then(|small| small.ldl(matrix.view_mut(), how, swaps, scalars.column_mut(0)?))
                .is_some()
            {
                return;
            }
            let mut elimination = Elimination::new(kernels, self.symmetry, matrix.view_mut(), 0);
            elimination.finish();
            swaps.copy_from_slice(&elimination.swaps);
            below.update(|_, j, _| elimination.below[j]);
            if self.storage == Storage::Permuted {
                storage::convert(matrix, swaps, |j| !below[(0, j)].is_zero(), Storage::Permuted);
            }
        })
    }

    /// NaN and infinity reach D, in the row or the column that they were in.
    fn factor(
        &self,
        engine: &Engine,
        form: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<Verdict, Error> {
        let (factors, outcome) = factor_in_place(self, engine, form, parts, NonFinite::Passes);
        let Factors { matrix, blocks, .. } = outcome.map(|()| factors)?;
        let is_lost = |k| k < matrix.rows() && !matrix[(k, k)].all_finite();
        let is_lost_below = |k| blocks.is_some_and(|it| !it[(0, k)].all_finite());
        let Some(k) = (0..matrix.rows()).find(|&k| is_lost(k) || is_lost_below(k)) else {
            return Ok(Verdict::default());
        };
        // A row that has been spoilt also spoils any column that it makes a pair with.
        let k = if !is_lost(k) && is_lost(k + 1) { k + 1 } else { k };
        Err(not_finite(factors.permutation()[k]))
    }

    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64 {
        let (l, rows, below, n) =
            (lower(factors), factors.permutation(), factors.scalars(), a.rows());
        let image = |x: T| self.symmetry.image(x);
        let a = if factors.form.kind.part == Some(Triangle::Upper) { a.transposed() } else { a };
        tilework_testing::factor_residual(a, |x| {
            let sum = |j: usize| {
                (j + 1..n).map(|i| image(l[(i, j)]) * x[rows[i]]).sum::<T>() + x[rows[j]]
            };
            let (y, mut product) = (Vec::from_iter((0..n).map(sum)), vec![T::zero(); n]);
            for j in 0..n {
                let mut z = l[(j, j)] * y[j];
                z += if j > 0 { below[j - 1] * y[j - 1] } else { T::zero() };
                z += if j + 1 < n { image(below[j]) * y[j + 1] } else { T::zero() };
                product[rows[j]] += z;
                (j + 1..n).for_each(|i| product[rows[i]] += l[(i, j)] * z);
            }
            product
        })
    }

    fn flaw(&self, factors: Factors<'_, T>) -> Option<String> {
        let (below, l) = (factors.scalars(), lower(factors));
        let is_whole =
            |k: usize| below.get(k + 1).is_some_and(T::is_zero) && l[(k + 1, k)].is_zero();
        let k = (0..below.len()).find(|&k| !below[k].is_zero() && !is_whole(k))?;
        Some(format!("the pivot of order 2 in row {} is not whole", k + 1))
    }

    fn apply_own(
        &self,
        _: &dyn Kernels<T>,
        factors: Factors<'_, T>,
        how: (Action, Op),
        b: MatrixMut<'_, T>,
    ) {
        pivots::apply(self.pivots(factors), how, b);
    }

    fn submit_own<'f>(
        &self,
        flow: &Graph<'f, '_>,
        factor: &TiledFactor<'f, T>,
        how: (Action, Op),
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        (0..b.tile_cols())
            .for_each(|j| flow.submit(tasks::by_diagonal(self.symmetry, factor, how, (b, j))));
        Ok(())
    }

    fn first_zero(&self, factors: Factors<'_, T>) -> Option<usize> {
        self.pivots(factors).find(|(_, pivot)| pivot.is_singular()).map(|(k, _)| k + 1)
    }

    fn largest_pivot(&self, factors: Factors<'_, T>) -> f64 {
        self.pivots(factors).map(|(_, pivot)| pivot.size()).fold(0.0, f64::max)
    }

    fn is_clear(&self, _: Factors<'_, T>) -> bool {
        false
    }

    fn measure(&self, factors: Factors<'_, T>) -> Result<Sizes, Error> {
        sizes::measure(factors.engine, lower(factors), &Vec::from_iter(self.pivots(factors)))
    }

    fn determinant(&self, factors: Factors<'_, T>) -> Determinant<c64> {
        pivots::determinant(self.symmetry, self.pivots(factors))
    }

    fn inertia(&self, factors: Factors<'_, T>) -> Option<Inertia> {
        let is_hermitian = !T::IS_COMPLEX || self.symmetry == Symmetry::Hermitian;
        is_hermitian.then(|| pivots::inertia(self.pivots(factors)))
    }

    /// A⁻¹ = P·L⁻ᴴ·D⁻¹·L⁻¹·Pᵀ, of which only the lower triangle is computed.
    fn invert(&self, factors: Factors<'_, T>, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let is_upper = factors.form.kind.part == Some(Triangle::Upper);
        let [l, d] = if is_upper { [self.symmetry.op(), Op::TRANSPOSE] } else { [Op::NONE; 2] };
        let (l, adjoint) = (Triangular::lower(l), Triangular::upper(l.then(self.symmetry.op())));
        factors.substitute(&[(l.unit(), Part::Lower)], x.view_mut())?;
        // In strips, since each pivot takes a row or two of X.
        let (n, pivots) = (x.rows(), Vec::from_iter(self.pivots(factors)));
        for left in (0..n).step_by(STRIP) {
            let below = pivots.iter().copied().filter(|&(k, _)| k + 1 >= left);
            pivots::apply(
                below,
                (Action::Solve, d),
                x.view_mut().block(0..n, left..n.min(left + STRIP)),
            );
        }
        factors.substitute(&[(adjoint.unit(), Part::Lower)], x.view_mut())?;
        self.symmetry.mirror(x.view_mut(), |x, _| x);
        swap_rows(x.view_mut(), factors.swaps, 0, Order::Backwards);
        swap_rows(x.transposed(), factors.swaps, 0, Order::Backwards);
        Ok(())
    }
}

impl<'f> Graph<'f, '_> {
    /// Replaces the lower triangle of a Hermitian A with its factors, as `ldl` does. All its tasks
    /// run on cores.
    pub fn ldl<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        self.factor(form(Symmetry::Hermitian, Triangle::Lower), a)
    }
}
