//! Factors that last for one call. For a small matrix, nothing is allocated and no count is taken.

use tilework_dense::{Layout, MatrixMut, MatrixRef};
use tilework_models::Dimensions;

use super::owned::{check_parts, check_shape};
use super::{Factorisation, Factors, Form, Parts};
use crate::checks::shape;
use crate::{Element, Engine, Error, Short};

impl Form {
    /// Factors `a` in place, with LAPACK's manners, and lends the factors to `work`.
    #[inline]
    pub fn with_factors<T: Element, R>(
        &'static self,
        engine: &Engine,
        mut a: MatrixMut<'_, T>,
        work: impl FnOnce(Factors<'_, T>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (count, blocks) =
            (check_shape(self, a.view())?, self.block_shape::<T>(shape(a.view()), None));
        if !engine.is_direct(a.rows().max(a.cols())) || blocks.is_some_and(|[rows, _]| rows > 1) {
            return work(Factorisation::unchecked(engine.clone(), self, a)?.factors());
        }
        engine.observe::<T>(self, Dimensions::of(shape(a.view())));
        let (mut swaps, mut scalars) = (Short::new(), Short::new());
        swaps.extend(0..if self.kind.has_swaps { count } else { 0 });
        let mut blocks = blocks.map(|[rows, cols]| {
            scalars.extend((0..rows * cols).map(|_| T::zero()));
            MatrixMut::new(&mut scalars, Layout::column_major(rows, cols))
                .expect("the lengths agree")
        });
        let others = (&mut *swaps, blocks.as_mut().map(MatrixMut::view_mut));
        self.algorithm().factor_unchecked(
            engine,
            self,
            Parts::new(self.as_lower(a.view_mut()), others, None),
        )?;
        let blocks = blocks.map(MatrixMut::into_view);
        work(Factors { swaps: &swaps, blocks, ..Factors::of(engine, self, a.view()) })
    }

    /// Lends `work` the factors that an earlier call has left in `a`, for a form with no scalars.
    #[inline]
    pub fn with_given<T: Element, R>(
        &'static self,
        engine: &Engine,
        (a, swaps): (MatrixRef<'_, T>, &[usize]),
        work: impl FnOnce(Factors<'_, T>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        check_parts(self, a, (swaps, 0))?;
        work(Factors { swaps, ..Factors::of(&engine.untraced(), self, a) })
    }
}
