//! Applying factors without cutting them into tiles.
//!
//! Few vectors meet the factors where those lie, so the time is that of reading them. Many are taken in
//! strips, each of which goes through all the operators while it is in cache. Either way idle workers
//! take parts of the work, and the result is the same with any help or none.

use tilework_dense::{MatrixMut, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, with_matrix};

use super::Factors;
use crate::operators::{Action, Operator, Operators};
use crate::panel::{self, FEW, Triangles};
use crate::verdict::ErrorModel;
use crate::{Element, Error, tasks};

/// From this many vectors on, a triangle is worth packing.
const MANY_VECTORS: usize = 40;
/// Up to this order, it is for four.
const SMALL: usize = 256;
/// Beyond this one, packing a triangle on every core costs more than sharing its tiles.
const LARGE: usize = 2048;
/// A strip reads all of a packed triangle, which pays as long as that stays in the L2 cache.
const MOST_PACKED_BYTES: usize = 2 << 20;

impl<'a, T: Element> Factors<'a, T> {
    /// B ← operators·B, unless tiles are the better way. Then it gives B back.
    pub(super) fn apply_untiled<'b>(
        self,
        operators: Operators,
        b: MatrixMut<'b, T>,
    ) -> Result<Option<MatrixMut<'b, T>>, Error> {
        let (engine, kernels, n, count) = (self.engine, self.engine.kernels(), b.rows(), b.cols());
        if engine.needs_tiles(count) {
            return Ok(Some(b));
        }
        let has = |kind: fn(&Operator) -> bool| operators.list().iter().any(kind);
        let has_triangle = has(|it| matches!(it, Operator::Triangle(_)));
        let has_q =
            self.form.errors == ErrorModel::Reflection && has(|it| matches!(it, Operator::Own(_)));
        if has_triangle && operators.is_inverse && !has_q && count >= FEW {
            let (cores, triangles) = (engine.setup.cores.max(1), self.triangles(operators));
            let work = n * n * count * triangles.iter().flatten().count() / 2;
            let packs = (count >= MANY_VECTORS || n <= SMALL)
                && n * n * size_of::<T>() <= MOST_PACKED_BYTES;
            if let Some(room) = packs.then(|| panel::room(kernels, triangles)).flatten() {
                let solve = |room: [&mut [T]; 2]| {
                    self.by_strips(kernels, operators, panel::pack(kernels, triangles, room), b)
                };
                return engine
                    .sharing::<T, _>(work, || panel::with_room(room, solve))
                    .map(|()| None);
            } else if n <= LARGE && count >= cores * MANY_VECTORS {
                // Each core takes its own vectors through all the operators.
                let height = count.div_ceil(cores).next_multiple_of(8).min(LARGE);
                let solve =
                    |x: MatrixMut<'_, T>, _| self.apply_each(kernels, operators, x.transposed());
                return engine
                    .sharing::<T, _>(work, || panel::for_strips(b.transposed(), 0, height, &solve))
                    .map(|()| None);
            }
        }
        let suits = || match (has_q, has_triangle) {
            (_, true) if !operators.is_inverse && count >= FEW => false,
            (true, _) => panel::suits_reflectors(self.matrix, count),
            (_, true) => count < MANY_VECTORS,
            _ => false,
        };
        if !engine.is_direct(n.max(count)) && !suits() {
            return Ok(Some(b));
        }
        // Reading an entry takes as long as a few multiply-adds, and one strip of Q's is not shared.
        let work = n
            * self.matrix.cols().min(n)
            * if has_triangle { count.max(3) } else { count.saturating_sub(8) };
        engine.sharing::<T, _>(work, || self.apply_each(kernels, operators, b)).map(|()| None)
    }

    /// The first two that are applied.
    fn triangles(self, operators: Operators) -> [Option<Triangular<Operand<'a, T>>>; 2] {
        let mut triangles = operators.iter().filter_map(|(_, operator)| match operator {
            Operator::Triangle(a) => Some(a.of(Operand::of(a.square, self.matrix))),
            _ => None,
        });
        [triangles.next(), triangles.next()]
    }

    /// For a solve with these `triangles`.
    fn by_strips(
        self,
        kernels: &dyn Kernels<T>,
        operators: Operators,
        triangles: Triangles<'_, T>,
        b: MatrixMut<'_, T>,
    ) {
        let n = b.rows();
        let solve = |mut x: MatrixMut<'_, T>| {
            let mut triangles = triangles.into_iter().flatten();
            for operator in operators.iter() {
                match matches!(operator.1, Operator::Triangle(_))
                    .then(|| triangles.next())
                    .flatten()
                {
                    Some(packed) => kernels.solve_packed(packed, 0..n, x.view_mut()),
                    None => self.apply_one(kernels, operator, x.view_mut().transposed()),
                }
            }
        };
        let height = strip_height::<T>(n, b.cols());
        panel::for_strips(b.transposed(), 0, height, &|mut x, _| {
            if x.view().row_stride() == 1 {
                return solve(x);
            }
            with_matrix(height, n, |copy| {
                let mut copy = copy.block(0..x.rows(), 0..n);
                kernels.copy(x.view(), copy.view_mut());
                solve(copy.view_mut());
                kernels.copy(copy.view(), x.view_mut());
            });
        });
    }

    #[inline]
    fn apply_each(self, kernels: &dyn Kernels<T>, operators: Operators, mut b: MatrixMut<'_, T>) {
        operators.iter().for_each(|it| self.apply_one(kernels, it, b.view_mut()));
    }

    #[inline]
    pub(super) fn apply_one(
        self,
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
                panel::swap_rows(b, self.swaps, 0, action.order_of_swaps(op))
            }
            Operator::Own(op) => self.form.algorithm().apply_own(kernels, self, (action, op), b),
        }
    }
}

/// Whole micro-tiles of any kernel set, and more of them if they are short.
pub(super) fn strip_height<T>(order: usize, vectors: usize) -> usize {
    let step = 192 / size_of::<T>();
    step * (64 / order.max(1)).clamp(1, vectors.div_ceil(step).max(1))
}
