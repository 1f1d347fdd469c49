//! Applying factors without cutting them into tiles.
//!
//! The factors are read where they lie. Few vectors meet them one by one, so the time is that of reading
//! them. More are taken in groups, each of which goes through all the operators while it is in cache. Either
//! way idle workers take parts of the work, and the result is the same with any help or none.

use tilework_dense::MatrixMut;
use tilework_kernels_cpu::{Kernels, Operand};

use super::Factors;
use crate::operators::{Action, Operator, Operators};
use crate::panel::{self, FEW};
use crate::verdict::ErrorModel;
use crate::{Element, Error, tasks};

/// Up to this order, nothing about a few vectors is worth deciding.
const SMALL: usize = 128;
/// Beyond this order and this many vectors, packing a triangle's tiles pays.
const LARGE: [usize; 2] = [2048, 512];

impl<T: Element> Factors<'_, T> {
    /// B ← operators·B, unless tiles are the better way. Then it gives B back.
    #[inline]
    pub(super) fn apply_untiled<'b>(
        self,
        operators: Operators,
        b: MatrixMut<'b, T>,
    ) -> Result<Option<MatrixMut<'b, T>>, Error> {
        let (engine, kernels, n, count) = (self.engine, self.engine.kernels(), b.rows(), b.cols());
        if engine.needs_tiles(count) {
            return Ok(Some(b));
        } else if count < FEW && n <= SMALL && engine.is_direct(n) {
            return engine
                .directly(|kernels| self.apply_each(kernels, operators, b))
                .map(|()| None);
        }
        let of_kind = |kind: fn(&&Operator) -> bool| operators.list().iter().filter(kind).count();
        let triangles = of_kind(|it| matches!(it, Operator::Triangle(_)));
        let has_q = self.form.errors == ErrorModel::Reflection
            && of_kind(|it| matches!(it, Operator::Own(_))) > 0;
        let is_large = n > LARGE[0] && count > LARGE[1];
        if triangles > 0 && operators.is_inverse && !has_q && count >= FEW && !is_large {
            let work = n * n * count * triangles / 2;
            let size = panel::group_size::<T>([n, count], engine.sharers::<T>(work));
            let solve = |x: MatrixMut<'_, T>| self.apply_each(kernels, operators, x.transposed());
            return engine
                .sharing::<T, _>(work, || panel::in_groups(kernels, b, size, &solve))
                .map(|()| None);
        }
        let suits = match (has_q, triangles > 0) {
            (_, true) if count >= FEW && (!operators.is_inverse || is_large) => false,
            (true, _) => panel::suits_reflectors(self.matrix, count),
            (_, has_triangle) => has_triangle,
        };
        if !engine.is_direct(n.max(count)) && !suits {
            return Ok(Some(b));
        }
        // Reading an entry takes as long as a few multiply-adds, if that can be shared.
        let is_cut = match triangles {
            0 => has_q && !suits,
            _ => panel::block_order::<T>(n, count) < n,
        };
        let work = n
            * self.matrix.cols().min(n)
            * if is_cut { count.max(4) } else { count.saturating_sub(8) };
        engine.sharing::<T, _>(work, || self.apply_each(kernels, operators, b)).map(|()| None)
    }

    fn apply_each(&self, kernels: &dyn Kernels<T>, operators: Operators, mut b: MatrixMut<'_, T>) {
        for step in 0..operators.list().len() {
            self.apply_one(kernels, operators.at(step), b.view_mut());
        }
    }

    #[inline(always)]
    pub(super) fn apply_one(
        &self,
        kernels: &dyn Kernels<T>,
        (action, operator): (Action, Operator),
        b: MatrixMut<'_, T>,
    ) {
        match operator {
            Operator::Triangle(a) => {
                let a = a.of(Operand::of(a.square, self.matrix));
                match action {
                    Action::Multiply if b.cols() < FEW => panel::multiply_in_place(kernels, a, b),
                    Action::Multiply => tasks::multiply_by_triangle(kernels, a, b),
                    Action::Solve => panel::solve_in_place(kernels, a, b),
                }
            }
            Operator::Permutation(op) => {
                panel::swap_lines(kernels, b, self.swaps, action.order_of_swaps(op))
            }
            Operator::Own(op) => self.form.algorithm().apply_own(kernels, *self, (action, op), b),
        }
    }
}
