//! A = P·L·U, with partial pivoting.

mod factor;
mod selection;
mod tournament;

use tilework_dense::{Diagonal, MatrixRef, Op, Triangular};
use tilework_models::Routine;

use crate::checks::{NonFinite, shape};
use crate::factors::{Algorithm, Inversion, Parts, TiledParts, factor_in_place};
use crate::operators::Operator;
use crate::panel;
use crate::verdict::{self, ErrorModel, Verdict};
use crate::{
    Description, Element, Engine, Error, Factors, Form, Graph, Input, Kind, Operators, Place,
    TileRule, TiledFactor, TilesMut, tasks,
};

pub(crate) const ROUTINE: Description = Description {
    routine: Routine::Lu,
    purpose: "For a square matrix that is not singular",
    input: Input::Square,
    forms: &[&FORM],
    matrices: 1.0,
    // Its panels make the critical path longer than Cholesky's.
    tiles: TileRule {
        whole_flops: 12e6,
        per_root: 4.0,
        tiles_a_side: 4.0,
        usual: 48..=384,
        searched: None,
        on_gpus: Some(10.0),
        on_ranks: Some((2.7, 192)),
    },
};

/// U on and above the diagonal, and below it L without its diagonal of ones.
pub static FORM: Form = Form {
    routine: Routine::Lu,
    kind: Kind { title: "LU", name: ("lu", 3), part: None, has_swaps: true, has_scalars: false },
    symmetry: None,
    product: Operators::of(&[
        Operator::Permutation(Op::NONE),
        Operator::lower(Op::NONE, Diagonal::Unit),
        Operator::upper(Op::NONE, Diagonal::Stored),
    ]),
    lower: Operators::UNIT_LOWER,
    upper: Operators::UPPER,
    errors: ErrorModel::Elimination,
    algorithm: &Lu,
};

struct Lu;

impl<T: Element> Algorithm<T> for Lu {
    fn submit<'f>(&self, flow: &Graph<'f, '_>, parts: TiledParts<'_, 'f, T>) -> Result<(), Error> {
        factor::factor(flow, parts.matrix, parts.swaps)
    }

    #[inline]
    fn factor_directly(
        &self,
        engine: &Engine,
        Parts { mut matrix, swaps, .. }: Parts<'_, T>,
        non_finite: NonFinite,
    ) -> Result<(), Error> {
        engine.sharing_thin::<T, _>(shape(matrix.view()), || {
            panel::getrf(engine.panel_kernels(), matrix.view_mut(), swaps)
        })?;
        tasks::finite_panel(matrix.view(), 0, non_finite)
    }

    /// An overflow may be the fault of growth, and not of the matrix.
    fn factor(
        &self,
        engine: &Engine,
        form: &'static Form,
        parts: Parts<'_, T>,
    ) -> Result<Verdict, Error> {
        match factor_in_place(self, engine, form, parts, NonFinite::Fails) {
            (made, Err(Error::NotFinite { place: Place::Column(column), .. })) => {
                Err(verdict::overflow(made.matrix, column - 1))
            }
            (_, outcome) => outcome.map(|()| Verdict::default()),
        }
    }

    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64 {
        let rows = factors.permutation();
        tilework_testing::factor_residual(a, |x| {
            tilework_testing::lu_times(factors.matrix, &rows, x)
        })
    }

    /// A⁻¹ = U⁻¹·L⁻¹·Pᵀ. As with `getri`, it is X·A that is nearest the identity.
    fn inversion(&self, _: &Form) -> Option<Inversion> {
        let (lower, upper) =
            (Triangular::lower(Op::TRANSPOSE), Triangular::upper(Op::TRANSPOSE).unit());
        Some(Inversion { lower, upper, part: None })
    }
}

impl<'f> Graph<'f, '_> {
    /// Replaces A = P·L·U with L and U. As with `lu`, a singular A is no failure until a solve.
    pub fn lu<T: Element>(&self, a: &TilesMut<'f, T>) -> Result<TiledFactor<'f, T>, Error> {
        self.factor(&FORM, a)
    }
}
