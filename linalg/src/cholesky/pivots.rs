//! The search for diagonal pivots in a positive semidefinite matrix.
//!
//! Choosing a pivot takes the whole diagonal, so panels cannot overlap with updates. It runs on cores, since a
//! GPU would have to be sent the whole matrix after every panel.

use num_traits::{Float, Zero};
use tilework_dense::{MatrixMut, Real, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, Operand, PackedMatrix, Product, with_columns};
use tilework_runtime::{Data, Task};

use crate::panel::column;
use crate::simulation::Stage;
use crate::tasks::update_by_packed;
use crate::tiles::{Graph, Sweep, Terms, TileTask, TilesMut, described, volume, whole_mut};
use crate::{Element, Engine, Error};

/// The columns between updates of the rest. Each is a product with a vector, so they are few.
pub(super) fn panel_width(n: usize) -> usize {
    if n < 512 { 24 } else { 48 }
}

/// Its updates have few terms, so its tiles are larger than Cholesky's, and change no bit of the result.
pub(crate) fn tile_size(n: usize) -> usize {
    (n / 4).next_multiple_of(48).clamp(96, 384)
}

/// Whether a pivot is to be taken, given it and the numbers of the rows that are left.
type Stands<'a> = &'a mut (dyn FnMut(f64, &[usize]) -> bool + Send);

pub(crate) struct Search<'a> {
    /// A number for each row, which moves with it.
    order: &'a mut [usize],
    stands: Stands<'a>,
    swaps: Vec<usize>,
    is_over: bool,
}

impl<'a> Search<'a> {
    pub fn new(order: &'a mut [usize], stands: Stands<'a>) -> Self {
        Self { swaps: Vec::with_capacity(order.len()), order, stands, is_over: false }
    }

    /// Factors the lower triangle while the pivots stand, and leaves the Schur complement beyond. Gives a swap
    /// for each pivot. The columns of a panel have not had those of later panels.
    pub fn run<T: Element>(
        mut self,
        engine: &Engine,
        mut a: MatrixMut<'_, T>,
    ) -> Result<Vec<usize>, Error> {
        /// A smaller matrix stays in one core's cache.
        const SHARED_BYTES: usize = 1 << 20;
        let n = a.rows();
        if n * n * size_of::<T>() >= SHARED_BYTES || engine.setup.resources.always_tiled {
            engine.on_cores().with_tiles(tile_size(n)).run(None, |flow| {
                submit(
                    flow,
                    &flow.lend_mut(a.into(), Terms::within(Triangle::Lower))?,
                    flow.own(Some(&mut self)),
                );
                Ok(())
            })?;
            return Ok(self.swaps);
        }
        engine.directly(|kernels| {
            while !self.is_over && self.swaps.len() < n {
                let mut rest = a.view_mut().block(self.swaps.len()..n, self.swaps.len()..n);
                let count = self.panel(kernels, rest.view_mut(), panel_width(n));
                update(kernels, rest, count);
            }
            self.swaps
        })
    }

    /// Factors up to `width` columns of what the swaps so far have left, and tells how many.
    fn panel<T: Scalar>(
        &mut self,
        kernels: &dyn Kernels<T>,
        mut a: MatrixMut<'_, T>,
        width: usize,
    ) -> usize {
        let (n, start) = (a.rows(), self.swaps.len());
        // The search is for the largest size, so no pivot is kept below zero.
        let clamped =
            |x: T::Real| T::from_real(if x < T::Real::zero() { T::Real::zero() } else { x });
        let mut pivots = Vec::from_iter((0..n).map(|i| clamped(a[(i, i)].re())));
        for j in 0..n.min(width) {
            let best = j + kernels.largest(&pivots[j..]);
            if !(self.stands)(pivots[best].re().widen(), &self.order[start + j..]) {
                self.is_over = true;
                return j;
            }
            exchange(&mut a, j, best);
            pivots.swap(j, best);
            self.swaps.push(start + best);
            self.order.swap(start + j, start + best);

            let root = pivots[j].re().sqrt();
            a[(j, j)] = T::from_real(root);
            let (l, right) = a.view_mut().split_cols(j);
            let (below, row) = (l.view().block(j + 1..n, 0..j), l.view().block(j..j + 1, 0..j));
            let mut entries = right.block(j + 1..n, 0..1);
            kernels.gemm(
                Product::subtract(Operand::new(below), Operand::new(row).conjugated()),
                entries.view_mut(),
            );
            with_columns(entries, |mut entries| {
                let scale = root.recip();
                for (x, pivot) in column(&mut entries, 0).iter_mut().zip(&mut pivots[j + 1..]) {
                    *x = x.scaled(scale);
                    *pivot = clamped(pivot.re() - x.modulus_squared());
                }
            });
        }
        n.min(width)
    }
}

/// Takes the first `count` columns from the rest.
fn update<T: Scalar>(kernels: &dyn Kernels<T>, a: MatrixMut<'_, T>, count: usize) {
    let (l, rest) = a.split_rows(count).1.split_cols(count);
    let l = Operand::new(l.view());
    kernels.gemm(Product::subtract(l, l.conjugated()).within(Triangle::Lower), rest);
}

/// The tasks of a search that takes every pivot.
pub(crate) fn stage<T: Element>(n: usize) -> Stage {
    Stage::new("pivots", tile_size(n), move |flow| {
        submit(flow, &flow.blank::<T>([n, n], Terms::within(Triangle::Lower))?, flow.own(None));
        Ok(())
    })
}

/// Once the search is over, the tasks that remain do nothing.
fn submit<'f, T: Element>(
    flow: &Graph<'f, '_>,
    a: &TilesMut<'f, T>,
    search: Data<'f, Option<&'f mut Search<'_>>>,
) {
    let (n, nb, count, kernels) = (a.shape()[0], flow.tile_size, a.tile_rows(), a.kernels());
    let (width, operands) =
        (panel_width(n), Vec::from_iter((0..count).map(|_| flow.own(PackedMatrix::default()))));
    for step in flow.steps(Sweep::Reduction, n.div_ceil(width)) {
        let (start, rest) = (step.k * width, n.min((step.k + 1) * width));
        let (k, first) = (start / nb, if rest < n { rest / nb } else { count });
        let accesses = (
            Vec::from_iter(a.read_from(k).map(|tile| tile.data.write())),
            Vec::from_iter(operands[first..].iter().map(|it| it.write())),
            search.write(),
        );
        let task = Task::new("pstrf", accesses, move |(mut a, mut operands, mut search)| {
            let Some(search) = search.as_mut().filter(|search| !search.is_over) else { return };
            let mut a =
                whole_mut(&mut a, count - k).split_rows(start % nb).1.split_cols(start % nb).1;
            let made = search.panel(kernels, a.view_mut(), width);
            if search.is_over {
                operands.iter_mut().for_each(|operand| **operand = PackedMatrix::default());
                return update(kernels, a, made);
            }
            for (i, operand) in (first..).zip(&mut operands) {
                operand.set(
                    kernels,
                    a.view().block(rest.max(i * nb) - start..n.min((i + 1) * nb) - start, 0..made),
                );
            }
        });
        // Its products with vectors run at a fraction of the rate of the updates.
        let shape = [n - start, width, width];
        step.submit_urgent(TileTask::new(described::<T>(task, shape, 4.0 * volume(shape)), [k, k]));
        for (i, j) in (first..count).flat_map(|j| (j..count).map(move |i| (i, j))) {
            step.submit(update_by_packed(
                [operands[i], operands[j]],
                a.write(i, j),
                ([rest; 2], width),
                i == j,
            ));
        }
    }
}

/// Exchanges rows and columns `j` and `p` ≥ `j` of a Hermitian matrix, within its lower triangle.
fn exchange<T: Scalar>(a: &mut MatrixMut<'_, T>, j: usize, p: usize) {
    if j == p {
        return;
    }
    let n = a.rows();
    let mut a = a.view_mut().block(0..n, 0..n);
    (0..j).for_each(|k| (a[(j, k)], a[(p, k)]) = (a[(p, k)], a[(j, k)]));
    (j + 1..p)
        .for_each(|k| (a[(k, j)], a[(p, k)]) = (a[(p, k)].conjugate(), a[(k, j)].conjugate()));
    (p + 1..n).for_each(|k| (a[(k, j)], a[(k, p)]) = (a[(k, p)], a[(k, j)]));
    (a[(j, j)], a[(p, p)], a[(p, j)]) = (a[(p, p)], a[(j, j)], a[(p, j)].conjugate());
}
