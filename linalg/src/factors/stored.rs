//! Applying factors that lie in the caller's memory.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, with_matrix};
use tilework_runtime::interrupt::checkpoint;

use super::tiled::Tiled;
use super::{Step, Steps};
use crate::blas::Part;
use crate::tiles::Graph;
use crate::{Element, Engine, Error, checks, panel, tasks};

/// The entries of a factorisation, with its swaps or its T if it has them.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a, T> {
    pub engine: &'a Engine,
    pub matrix: MatrixRef<'a, T>,
    pub swaps: &'a [usize],
    pub t: Option<MatrixRef<'a, T>>,
    /// The triangle outside which nothing may be read, if there is one.
    pub part: Option<Triangle>,
}

impl<'a, T: Element> Stored<'a, T> {
    pub fn new(engine: &'a Engine, matrix: MatrixRef<'a, T>) -> Self {
        Self { engine, matrix, swaps: &[], t: None, part: None }
    }

    /// B ← steps·B, for a user's B. Only an overflow leaves it changed by an error.
    pub fn apply_checked(self, steps: Steps, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::right_hand_side(b.view(), self.matrix.rows())?;
        self.apply(steps, b.view_mut())?;
        checks::finite(steps.result(), b.view())
    }

    /// B ← steps·B.
    pub fn apply(self, steps: Steps, mut b: MatrixMut<'_, T>) -> Result<(), Error> {
        if self.engine.is_direct(b.rows().max(b.cols())) {
            let apply = T::routines().apply_directly;
            return self.engine.directly(|kernels| {
                steps.iter().for_each(|step| apply(self, kernels, step, b.view_mut()))
            });
        }
        self.engine.for_vectors(b.cols()).run(self.engine.room_for(b.view()), |flow| {
            (T::routines().apply)(&self.tiled(flow)?, flow, steps, &flow.tiles_mut(b)?);
            Ok(())
        })
    }

    /// The inverse of a lower triangle, with zeros above it. Then the solve `next` on `part` of it.
    pub fn inverse_of_lower(
        self,
        l: Triangular<Op>,
        next: Option<(Triangular<Op>, Part)>,
    ) -> Result<Matrix<T>, Error> {
        let mut x = identity(self.matrix.rows(), self.matrix.rows())?;
        self.invert_lower_into(l, next, x.view_mut()).map(|()| x)
    }

    /// The same in `x`, which comes as the identity.
    pub fn invert_lower_into(
        self,
        l: Triangular<Op>,
        next: Option<(Triangular<Op>, Part)>,
        mut x: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        debug_assert_eq!(l.triangle, Triangle::Lower);
        let mut solves = [Some((l, Part::Lower)), next].into_iter().flatten();
        if self.engine.is_direct(x.rows()) {
            solves
                .try_for_each(|(a, _)| self.apply(Steps::product(&[Step::Solve(a)]), x.view_mut()))
        } else {
            self.engine.run(self.engine.room_for(x.view()), |flow| {
                let (tiles, x) = (flow.part(self.matrix, self.part)?, flow.tiles_mut(x)?);
                solves.for_each(|(a, part)| {
                    (T::routines().solve_triangular)(flow, a.of(&tiles.with(a.square)), &x, part)
                });
                Ok(())
            })
        }
    }

    pub fn tiled<'f>(self, flow: &Graph<'f, '_>) -> Result<Tiled<'f, T>, Error>
    where
        'a: 'f,
    {
        let tiles = flow.part(self.matrix, self.part)?;
        let swaps =
            self.swaps.chunks(tiles.start(1)).map(|swaps| flow.swaps(swaps.into())).collect();
        Ok(Tiled { tiles, swaps, t: self.t.map(|t| flow.tiles(t)).transpose()? })
    }

    /// One step, for a matrix of one tile's height.
    pub fn apply_directly(
        stored: Stored<'_, T>,
        kernels: &dyn Kernels<T>,
        step: Step,
        b: MatrixMut<'_, T>,
    ) {
        let Stored { matrix, swaps, t, .. } = stored;
        match (step, t) {
            (Step::Multiply(a), _) => {
                tasks::multiply_by_triangle(kernels, a.of(Operand::of(a.square, matrix)), b)
            }
            (Step::Solve(a), _) => {
                kernels.trsm(a.of(Operand::of(a.square, matrix)), b.transposed(), None)
            }
            (Step::Swap(order), _) => panel::swap_rows(b, swaps, 0, order),
            (Step::Reflect(op), Some(t)) => with_matrix(t.rows(), b.cols(), |mut w| {
                w.fill(T::zero());
                panel::reflect(kernels, matrix.block(0..b.rows(), 0..t.cols()), (op, t), b, w);
            }),
            (Step::Reflect(_), None) => unreachable!("only QR has reflectors"),
        }
    }
}

/// Ones on the diagonal.
pub(crate) fn identity<T: Element>(rows: usize, cols: usize) -> Result<Matrix<T>, Error> {
    let mut x = Matrix::try_zeros(rows, cols)?;
    (0..rows.min(cols)).for_each(|i| x[(i, i)] = T::one());
    Ok(x)
}

pub(crate) fn set_identity<T: Element>(x: &mut MatrixMut<'_, T>) {
    // In strips, since the first touch of a large matrix takes a second.
    const STRIP: usize = 64;
    let mut lines =
        if x.view().col_stride() == 1 { x.view_mut().transposed() } else { x.view_mut() };
    let [len, count] = checks::shape(lines.view());
    for first in (0..count).step_by(STRIP) {
        checkpoint();
        lines.view_mut().block(0..len, first..count.min(first + STRIP)).fill(T::zero());
    }
    (0..x.rows().min(x.cols())).for_each(|i| x[(i, i)] = T::one());
}

pub(crate) fn conjugate<T: Element>(mut x: MatrixMut<'_, T>) {
    if T::IS_COMPLEX {
        x.update(|_, _, x| x.conjugate());
    }
}
