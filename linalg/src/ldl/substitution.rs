//! Solving with LAPACK's factors where they lie, in which swaps come between the columns of L.
//!
//! The pivots are taken in groups. A group's swaps move only a few rows, which are solved for in
//! scalars. All the others meet its columns in one product.

use std::ops::Range;

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, Product};

use super::direction::Direction;
use super::pivots::Pivot;
use crate::Symmetry;
use crate::operators::Action;

/// The columns of a group, but for one that a pair may add.
const GROUP: usize = 8;

pub(super) fn substitute<T: Scalar>(
    kernels: &dyn Kernels<T>,
    symmetry: Symmetry,
    (a, swaps): (MatrixRef<'_, T>, &[usize]),
    pivots: &[(usize, Pivot<T>)],
    mut b: MatrixMut<'_, T>,
) {
    let groups = || pivots.chunk_by(|one, next| one.0 / GROUP == next.0 / GROUP);
    let mut group = Group { a, swaps, own: 0..0, moved: Vec::new(), saved: Vec::new() };
    for pivots in groups() {
        group.set(pivots);
        for j in 0..b.cols() {
            for &(k, pivot) in pivots {
                let end = k + pivot.order();
                group.swap(&mut b, end - 1, j);
                for p in k..end {
                    let x = b[(p, j)];
                    group.moved[end - group.own.start..]
                        .iter()
                        .for_each(|&i| b[(i, j)] -= a[(i, p)] * x);
                }
            }
        }
        group.with_others(b.view_mut(), |own, l, rest| {
            let own = Operand::of(Op::TRANSPOSE, own.view());
            kernels.gemm(Product::subtract(Operand::new(l), own), rest);
        });
        for &(k, pivot) in pivots {
            let cols = b.cols();
            pivot.apply(Action::Solve, b.view_mut().block(k..k + pivot.order(), 0..cols));
        }
    }
    for pivots in groups().rev() {
        group.set(pivots);
        group.with_others(b.view_mut(), |own, l, rest| {
            let (l, rest) =
                (Operand::of(symmetry.op(), l), Operand::of(Op::TRANSPOSE, rest.view()));
            kernels.gemm(Product::subtract(l, rest), own);
        });
        for j in 0..b.cols() {
            for &(k, pivot) in pivots.iter().rev() {
                let end = k + pivot.order();
                for p in k..end {
                    let rows = group.moved[end - group.own.start..].iter();
                    let sum: T = rows.map(|&i| symmetry.image(a[(i, p)]) * b[(i, j)]).sum();
                    b[(p, j)] -= sum;
                }
                group.swap(&mut b, end - 1, j);
            }
        }
    }
}

struct Group<'a, T> {
    a: MatrixRef<'a, T>,
    swaps: &'a [usize],
    /// The rows of its pivots.
    own: Range<usize>,
    /// Those, and then the others that its swaps move.
    moved: Vec<usize>,
    saved: Vec<T>,
}

impl<T: Scalar> Group<'_, T> {
    fn set(&mut self, pivots: &[(usize, Pivot<T>)]) {
        let (last, pivot) = pivots[pivots.len() - 1];
        self.own = pivots[0].0..last + pivot.order();
        self.moved.clear();
        self.moved.extend(self.own.clone());
        for &row in &self.swaps[self.own.clone()] {
            if !self.moved.contains(&row) {
                self.moved.push(row);
            }
        }
    }

    fn swap(&self, b: &mut MatrixMut<'_, T>, i: usize, j: usize) {
        (b[(i, j)], b[(self.swaps[i], j)]) = (b[(self.swaps[i], j)], b[(i, j)]);
    }

    /// Lends `product` the group's rows of B, its columns of L below them, and the rows of B beside those,
    /// as they lie in memory. Rows that it moves read as zero there, and keep their values.
    fn with_others(
        &mut self,
        mut b: MatrixMut<'_, T>,
        product: impl FnOnce(MatrixMut<'_, T>, MatrixRef<'_, T>, MatrixMut<'_, T>),
    ) {
        let (count, far) = (b.cols(), &self.moved[self.own.len()..]);
        let places = (0..count).flat_map(|j| far.iter().map(move |&i| (i, j)));
        self.saved.clear();
        self.saved.extend(places.clone().map(|at| std::mem::replace(&mut b[at], T::zero())));
        let (own, rest) = b.view_mut().split_rows(self.own.end);
        let l = self.a.block(self.own.end..self.a.rows(), self.own.clone());
        let direction = Direction::of(self.a);
        product(own.split_rows(self.own.start).1, direction.rows(l), direction.rows_mut(rest));
        places.zip(&self.saved).for_each(|(at, &x)| b[at] = x);
    }
}
