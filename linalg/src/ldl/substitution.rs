//! Solving with LAPACK's factors where they lie, in which swaps come between the columns of L.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangular};
use tilework_kernels_cpu::bunch_kaufman::Step;
use tilework_kernels_cpu::{Kernels, Operand, Product};
use tilework_runtime::interrupt::checkpoint;

use super::direction::Direction;
use super::pivots::{self, Pivots};
use crate::Symmetry;
use crate::operators::Action;
use crate::panel::{Order, with_lines};

/// The lower triangle that `sytrf` has left, and what its pivots say of each column.
#[derive(Clone, Copy)]
pub(super) struct Interleaved<'a, T: 'static> {
    pub kernels: &'a dyn Kernels<T>,
    pub symmetry: Symmetry,
    pub a: MatrixRef<'a, T>,
    pub steps: &'a [Step],
}

impl<T: Scalar> Interleaved<'_, T> {
    /// For a vector that lies the way the columns of L do.
    #[inline]
    pub fn solve_vector(self, mut x: MatrixMut<'_, T>) {
        let Self { kernels, symmetry, a, steps } = self;
        kernels.solve_interleaved((Operand::new(a), steps), Order::Forwards, x.view_mut());
        self.divide(x.view_mut());
        let images = Operand::of(symmetry.op().then(Op::TRANSPOSE), a);
        kernels.solve_interleaved((images, steps), Order::Backwards, x);
    }

    /// For the transpose of some of so many `vectors`, whose columns are contiguous. Each panel of L is copied with all
    /// its swaps made, which leaves a triangle and a rectangle.
    pub fn solve_group(self, mut x: MatrixMut<'_, T>, vectors: usize) {
        let Self { kernels, symmetry, a, steps } = self;
        let (n, op) = (steps.len(), symmetry.op());
        let width = if n <= 64 || vectors > 32 { 64 } else { 32 };
        // No panel ends within a pivot.
        let start = |panel: usize| if panel == 0 { 0 } else { steps[n.min(panel * width) - 1].top };
        let (count, mut swaps) = (n.div_ceil(width), Vec::with_capacity(width + 1));
        with_lines([n, n.min(width + 1)], |room| {
            let mut room = Direction::of(a).rows_mut(room.split_rows(n).0);
            for cols in (0..count).map(|panel| start(panel)..start(panel + 1)) {
                self.load(cols.clone(), room.view_mut(), &mut swaps);
                let [square, below] = blocks(room.view(), &cols);
                let mut x = x.view_mut().split_cols(cols.start).1;
                kernels.swap_columns(x.view_mut(), (&swaps, cols.start), Order::Forwards);
                let (mut own, rest) = x.split_cols(cols.len());
                kernels.trsm(Triangular::lower(Operand::new(square)).unit(), own.view_mut(), None);
                kernels
                    .gemm(Product::subtract(Operand::new(own.view()), Operand::new(below)), rest);
            }
            self.divide(x.view_mut().transposed());
            for (panel, cols) in
                (0..count).map(|panel| (panel, start(panel)..start(panel + 1))).rev()
            {
                if panel + 1 < count {
                    self.load(cols.clone(), room.view_mut(), &mut swaps);
                }
                let [square, below] = blocks(room.view(), &cols).map(|it| Operand::of(op, it));
                let mut x = x.view_mut().split_cols(cols.start).1;
                let (mut own, rest) = x.view_mut().split_cols(cols.len());
                kernels.gemm(Product::subtract(Operand::new(rest.view()), below), own.view_mut());
                kernels.trsm(Triangular::upper(square).unit(), own, None);
                kernels.swap_columns(x, (&swaps, cols.start), Order::Backwards);
            }
        });
    }

    /// Copies these columns of L into the first of `room`, with the `swaps` of all of them, which it lists.
    fn load(self, cols: Range<usize>, mut room: MatrixMut<'_, T>, swaps: &mut Vec<usize>) {
        checkpoint();
        let (n, direction) = (self.steps.len(), Direction::of(self.a));
        swaps.clear();
        swaps.extend(cols.clone());
        for (j, k) in cols.clone().enumerate() {
            let Step { top, source } = self.steps[k];
            if source != top - 1 {
                swaps[top - 1 - cols.start] = source;
                let mut earlier = room.view_mut().split_cols(j).0;
                for p in 0..j {
                    (earlier[(top - 1, p)], earlier[(source, p)]) =
                        (earlier[(source, p)], earlier[(top - 1, p)]);
                }
            }
            room[(top - 1, j)] = T::zero();
            let to = room.view_mut().block(top..n, j..j + 1);
            direction.rows_mut(to).copy_from(direction.rows(self.a.block(top..n, k..k + 1)));
        }
    }

    /// B ← D⁻¹·B.
    #[inline]
    fn divide(self, b: MatrixMut<'_, T>) {
        let Self { symmetry, a, steps, .. } = self;
        let entries =
            |k: usize| [a[(k, k)], if steps[k].top > k + 1 { a[(k + 1, k)] } else { T::zero() }];
        pivots::apply(Pivots::new(symmetry, steps.len(), entries), (Action::Solve, Op::NONE), b);
    }
}

/// The square on the diagonal of a panel that has these columns, and what is below it.
fn blocks<'a, T: Scalar>(panel: MatrixRef<'a, T>, cols: &Range<usize>) -> [MatrixRef<'a, T>; 2] {
    [cols.clone(), cols.end..panel.rows()].map(|rows| panel.block(rows, 0..cols.len()))
}
