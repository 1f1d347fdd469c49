//! Inverses that are two triangular solves.
//!
//! Each strip of the inverse's rows is two solves with those of the identity, X = I·L⁻ᵀ·U⁻ᵀ, which skip the
//! zeros of I·L⁻ᵀ. No strip waits for another.

use tilework_dense::{MatrixMut, MatrixRef, Op, Triangle, Triangular, memory};
use tilework_kernels_cpu::{LINE, Operand, column};

use super::{Factors, Form, set_identity};
use crate::blas::Part;
use crate::checks::{self, shape};
use crate::panel::{self, Order};
use crate::tiles::copy_columns;
use crate::{Element, Engine, Error};

/// What makes that L and U of the stored entries.
#[derive(Clone, Copy)]
pub(crate) struct Inversion {
    pub lower: Triangular<Op>,
    pub upper: Triangular<Op>,
    /// If the inverse is Hermitian, the triangle of it that is written.
    pub part: Option<Triangle>,
}

impl Form {
    /// Replaces factors of LU with A⁻¹, or a factor of Cholesky with that triangle of it. It has LAPACK's
    /// manners.
    pub fn invert_in_place<T: Element>(
        &'static self,
        engine: &Engine,
        a: MatrixMut<'_, T>,
        swaps: &[usize],
    ) -> Result<(), Error> {
        let n = checks::square(shape(a.view()))?;
        checks::size("the pivots", swaps.len(), if self.kind.has_swaps { n } else { 0 })?;
        let refusal =
            || Error::Setting { name: "form", cause: format!("{self:?} is not inverted in place") };
        let how = self.algorithm::<T>().inversion(self).ok_or_else(refusal)?;
        (T::routines().invert_over)(&engine.untraced(), self, how, a, swaps)
    }
}

/// Sets X to A⁻¹, or at least a triangle of it.
pub(crate) fn invert<T: Element>(
    factors: Factors<'_, T>,
    how: Inversion,
    x: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (engine, n) = (factors.engine, x.rows());
    if engine.needs_tiles(n) {
        return by_tiles(factors, how, x);
    }
    engine.sharing::<T, _>(n * n * n / 3, || by_strips(factors, how, x))
}

/// The same over the factors, of which it takes a copy.
pub(crate) fn invert_over<T: Element>(
    engine: &Engine,
    form: &'static Form,
    how: Inversion,
    mut a: MatrixMut<'_, T>,
    swaps: &[usize],
) -> Result<(), Error> {
    let n = a.rows();
    let copy = |from: MatrixRef<'_, T>, to: MatrixMut<'_, T>| match how.part {
        _ if from.row_stride() != 1 => {
            copy_columns(from.transposed(), to.transposed(), how.part.map(Triangle::transposed), 0)
        }
        None if n <= 128 => engine.kernels().copy(from, to),
        part => copy_columns(from, to, part, 0),
    };
    let work = |room: MatrixMut<'_, T>| {
        let room = room.split_rows(n).0;
        let mut other = if a.view().row_stride() == 1 { room } else { room.transposed() };
        if engine.needs_tiles(n) {
            by_tiles(
                Factors { swaps, ..Factors::of(engine, form, a.view()) },
                how,
                other.view_mut(),
            )?;
            return engine.sharing::<T, _>(n * n, || copy(other.view(), a));
        }
        engine.sharing::<T, _>(n * n * n / 3, || {
            copy(a.view(), other.view_mut());
            by_strips(
                Factors { swaps, ..Factors::of(engine, form, other.view()) },
                how,
                a.view_mut(),
            );
        })
    };
    memory::catching(|| panel::with_lines([n, n], work))?
}

/// Xᵀ = U⁻¹·L⁻¹·I. All of X is written.
fn by_tiles<T: Element>(
    factors: Factors<'_, T>,
    how: Inversion,
    mut x: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (n, part) = (x.rows(), if how.part.is_some() { Part::Lower } else { Part::Whole });
    set_identity(&mut x);
    let transpose =
        if how.part == Some(Triangle::Lower) { x.view_mut() } else { x.view_mut().transposed() };
    factors.substitute(&[(how.lower, Part::Lower), (how.upper, part)], transpose)?;
    if how.part.is_some() {
        (0..n).for_each(|i| x[(i, i)] = T::from_real(x[(i, i)].re()));
        return Ok(());
    }
    let swap = |x: MatrixMut<'_, T>, _| {
        panel::swap_rows(x.transposed(), factors.swaps, 0, Order::Backwards)
    };
    factors.engine.sharing::<T, _>(n * n, || panel::for_strips(x, 0, 512, &swap))
}

fn by_strips<T: Element>(
    Factors { engine, matrix, swaps, .. }: Factors<'_, T>,
    Inversion { lower, upper, part }: Inversion,
    x: MatrixMut<'_, T>,
) {
    let (kernels, n) = (engine.kernels(), x.rows());
    // A high strip reads the triangles for more rows at once, but skips fewer zeros.
    let height = (n / 700).clamp(1, 3) * 3 * LINE / size_of::<T>();
    // A lower triangle is the upper one of the transpose.
    let x = if part == Some(Triangle::Lower) { x.transposed() } else { x };
    panel::for_strips(x, 0, height, &|mut x, top| {
        let (rows, left) = (x.rows(), if part.is_some() { top } else { 0 });
        panel::with_lines([rows, n], |mut strip| {
            for j in left..n {
                column(&mut strip, j)
                    .chunks_exact_mut(LINE / size_of::<T>())
                    .for_each(|line| line.fill(T::zero()));
            }
            (0..rows).for_each(|i| strip[(i, top + i)] = T::one());
            for (a, first) in [(lower, top), (upper, left)] {
                let a = a.of(Operand::of(a.square, matrix.block(first..n, first..n)));
                panel::solve_in_place(
                    kernels,
                    a,
                    strip.view_mut().split_cols(first).1.transposed(),
                );
            }
            if part.is_none() {
                kernels.swap_columns(strip.view_mut(), (swaps, 0), Order::Backwards);
                return kernels.copy(strip.view().block(0..rows, 0..n), x);
            }
            for j in 0..rows {
                (0..j).for_each(|i| x[(i, top + j)] = strip[(i, top + j)]);
                x[(j, top + j)] = T::from_real(strip[(j, top + j)].re());
            }
            kernels
                .copy(strip.view().block(0..rows, top + rows..n), x.block(0..rows, top + rows..n));
        });
    });
}
