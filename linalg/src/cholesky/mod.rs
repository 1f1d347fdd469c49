//! A = L·Lᴴ, for a Hermitian positive definite matrix.

mod factor;
mod infinite;
mod jitter;
mod modify;
pub mod pivoted;
pub(crate) mod pivots;
pub(crate) mod update;

pub use jitter::with_jitter;
pub use modify::{append, downdate, update};
use tilework_dense::Diagonal::Stored;
use tilework_dense::{MatrixMut, MatrixRef, Op, Real, Scalar, Triangle, Triangular, c64};
use tilework_models::Routine;

use crate::checks::{self, NonFinite, shape};
use crate::error::breakdown;
use crate::factors::{self, Algorithm, Inversion, Parts, TiledParts};
use crate::operators::Operator;
use crate::panel::column;
use crate::verdict::{ErrorModel, Verdict, cholesky_is_clear};
use crate::{
    Description, Determinant, Element, Engine, Error, Factors, Form, Graph, Input, Kind, Operators,
    Symmetry, TileRule, TiledFactor, TilesMut,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Cholesky,
    purpose: "For a symmetric or Hermitian positive definite matrix",
    input: Input::Definite,
    forms: &[&LOWER, &UPPER],
    matrices: 1.0,
    tiles: TileRule {
        whole_flops: 12e6,
        per_root: 5.0,
        tiles_a_side: 2.7,
        usual: 48..=384,
        searched: None,
        on_gpus: Some(12.0),
        on_ranks: Some((2.7, 192)),
    },
};

const KIND: Kind = Kind {
    title: "Cholesky",
    name: ("cholesky-lower", 0),
    part: Some(Triangle::Lower),
    has_swaps: false,
    has_scalars: false,
};

/// A = L·Lᴴ.
pub static LOWER: Form = Form {
    routine: Routine::Cholesky,
    kind: KIND,
    symmetry: Some(Symmetry::Hermitian),
    product: Operators::of(&[
        Operator::lower(Op::NONE, Stored),
        Operator::upper(Op::ADJOINT, Stored),
    ]),
    lower: Operators::of(&[Operator::lower(Op::NONE, Stored)]),
    upper: Operators::of(&[Operator::upper(Op::ADJOINT, Stored)]),
    errors: ErrorModel::SquareRoot,
    algorithm: &Cholesky,
};

/// A = Uᴴ·U.
pub static UPPER: Form = Form {
    kind: Kind { name: ("cholesky-upper", 1), part: Some(Triangle::Upper), ..KIND },
    product: Operators::of(&[
        Operator::lower(Op::ADJOINT, Stored),
        Operator::upper(Op::NONE, Stored),
    ]),
    lower: Operators::UPPER.adjoint(),
    upper: Operators::UPPER,
    ..LOWER
};

/// The form of a factor in this triangle.
#[inline]
pub fn form(triangle: Triangle) -> &'static Form {
    if triangle == Triangle::Lower { &LOWER } else { &UPPER }
}

/// What makes L of the stored entries.
fn to_lower(form: &Form) -> Op {
    if form.kind.part == Some(Triangle::Upper) { Op::ADJOINT } else { Op::NONE }
}

struct Cholesky;

impl<T: Element> Algorithm<T> for Cholesky {
    fn submit<'f>(&self, flow: &Graph<'f, '_>, parts: TiledParts<'_, 'f, T>) -> Result<(), Error> {
        factor::factor(flow, parts.matrix);
        Ok(())
    }

    #[inline]
    fn factor_directly(
        &self,
        engine: &Engine,
        parts: Parts<'_, T>,
        _: NonFinite,
    ) -> Result<(), Error> {
        engine.directly(|kernels| kernels.potrf(parts.matrix, None))?.map_err(|at| breakdown(at, 0))
    }

    /// Most factors are seen to be sound from the two diagonals alone.
    fn factor(
        &self,
        engine: &Engine,
        form: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<Verdict, Error> {
        let (_, longest) = diagonal_range(parts.matrix.view());
        let (l, outcome) = factors::factor_in_place(self, engine, form, parts, NonFinite::Fails);
        outcome
            .map(|()| Verdict::known(cholesky_is_clear::<T>(diagonal_range(l.matrix).0, longest)))
    }

    fn factor_unchecked(
        &self,
        engine: &Engine,
        _: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<(), Error> {
        infinite::potrf(engine, parts)
    }

    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64 {
        let (l, triangle) = (factors.matrix, factors.form.kind.part.unwrap_or_default());
        tilework_testing::factor_residual(a, |x| tilework_testing::cholesky_times(l, triangle, x))
    }

    fn flaw(&self, factors: Factors<'_, T>) -> Option<String> {
        diagonal_flaw(factors.matrix, factors.matrix.rows())
    }

    fn determinant(&self, Factors { matrix, .. }: Factors<'_, T>) -> Determinant<c64> {
        Determinant::product((0..matrix.rows()).flat_map(|i| [matrix[(i, i)].cast(); 2]))
    }

    /// A⁻¹ = U⁻¹·U⁻ᴴ, or A⁻ᵀ = L⁻ᵀ·(Lᴴ)⁻ᵀ.
    fn inversion(&self, form: &Form) -> Option<Inversion> {
        let op = if form.kind.part == Some(Triangle::Lower) { Op::NONE } else { Op::TRANSPOSE };
        let (lower, upper) = (Triangular::lower(op), Triangular::upper(op.then(Op::ADJOINT)));
        Some(Inversion { lower, upper, part: form.kind.part })
    }
}

/// Replaces the lower triangle of a square matrix with L.
pub(crate) fn factor_in_place<T: Element>(
    engine: &Engine,
    a: MatrixMut<'_, T>,
) -> Result<(), Error> {
    checks::square(shape(a.view()))?;
    LOWER.algorithm().factor(engine, &LOWER, Parts::of(a)).map(drop)
}

/// The diagonal of A⁻¹, in a third of the operations of the whole.
pub fn inverse_diagonal<T: Element>(factors: Factors<'_, T>) -> Result<Vec<T::Real>, Error> {
    let (mut x, kernels) =
        (factors.inverse_of_lower(to_lower(factors.form))?, factors.engine.kernels());
    let lengths =
        (0..factors.matrix.rows()).map(|j| kernels.norm(&column(&mut x.view_mut(), j)[j..]));
    let diagonal = Vec::from_iter(lengths.map(|length| length * length));
    let as_entries = Vec::from_iter(diagonal.iter().map(|&x| T::from_real(x)));
    checks::finite("the inverse's diagonal", MatrixRef::from_column(&as_entries)).map(|()| diagonal)
}

/// What is wrong with the first `count` entries on the diagonal of a factor, if anything.
fn diagonal_flaw<T: Scalar>(l: MatrixRef<'_, T>, count: usize) -> Option<String> {
    let is_positive = |x: T| x == T::from_real(x.modulus()) && !x.is_zero();
    let row = (0..count).find(|&i| !is_positive(l[(i, i)]))?;
    Some(format!("its diagonal is not positive in row {}", row + 1))
}

/// The least and the greatest real part on the diagonal.
#[inline]
fn diagonal_range<T: Scalar>(a: MatrixRef<'_, T>) -> (f64, f64) {
    let diagonal = (0..a.rows().min(a.cols())).map(|i| a[(i, i)].re().widen());
    // Unlike `min` and `max`, a comparison is one instruction.
    diagonal.fold((f64::MAX, 0.0), |(least, most), x| {
        (if x < least { x } else { least }, if x > most { x } else { most })
    })
}

impl<'f> Graph<'f, '_> {
    /// Replaces the lower triangle of A = L·Lᴴ with L.
    pub fn cholesky<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        self.factor(&LOWER, a)
    }
}
