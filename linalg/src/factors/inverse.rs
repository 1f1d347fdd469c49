//! Inverses that are two triangular solves.
//!
//! Unless it is large, each strip of the inverse's rows is two solves with those of the identity, X = I·L⁻ᵀ·U⁻ᵀ, which skip
//! the zeros of I·L⁻ᵀ. The triangles are packed first, so the strips are free to overwrite them, and
//! none waits for another.

use tilework_dense::{Matrix, MatrixMut, Op, Triangle, Triangular};
use tilework_kernels_cpu::{Operand, column, with_matrix};

use super::untiled::strip_height;
use super::{Factors, Form, set_identity};
use crate::blas::Part;
use crate::checks::{self, shape};
use crate::panel::{self, Order};
use crate::tiles::copy_columns;
use crate::{Element, Engine, Error};

/// Each strip reads both triangles, which pays as long as they stay in the last cache.
const MOST_BYTES: usize = 8 << 20;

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
        (T::routines().invert_over)(engine, self, how, a, swaps)
    }
}

/// Sets X to A⁻¹, or at least a triangle of it.
pub(crate) fn invert<T: Element>(
    factors: Factors<'_, T>,
    how: Inversion,
    mut x: MatrixMut<'_, T>,
) -> Result<(), Error> {
    let (Factors { engine, matrix, swaps, .. }, n) = (factors, x.rows());
    if suits::<T>(engine, n) {
        copy_columns(matrix, x.view_mut(), how.part, 0);
        if by_strips(engine, how, x.view_mut(), swaps)? {
            return Ok(());
        }
    }
    by_tiles(factors, how, x)
}

/// The same over the factors. Tiles need a second matrix for that.
pub(crate) fn invert_over<T: Element>(
    engine: &Engine,
    form: &'static Form,
    how: Inversion,
    mut a: MatrixMut<'_, T>,
    swaps: &[usize],
) -> Result<(), Error> {
    if by_strips(engine, how, a.view_mut(), swaps)? {
        return Ok(());
    }
    let mut x = Matrix::try_zeros(a.rows(), a.rows())?;
    by_tiles(Factors { swaps, ..Factors::of(engine, form, a.view()) }, how, x.view_mut())?;
    engine.sharing::<T, _>(x.as_slice().len(), || copy_columns(x.view(), a, how.part, 0))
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

fn suits<T>(engine: &Engine, order: usize) -> bool {
    !engine.needs_tiles(order) && order.saturating_mul(order) <= MOST_BYTES / size_of::<T>()
}

/// Tells whether it has replaced the factors, which it does unless tiles are the better way.
fn by_strips<T: Element>(
    engine: &Engine,
    Inversion { lower, upper, part }: Inversion,
    a: MatrixMut<'_, T>,
    swaps: &[usize],
) -> Result<bool, Error> {
    let (kernels, n) = (engine.kernels(), a.rows());
    let triangles = |a| [lower, upper].map(|it| Some(it.of(Operand::of(it.square, a))));
    let Some(room) =
        suits::<T>(engine, n).then(|| panel::room(kernels, triangles(a.view()))).flatten()
    else {
        return Ok(false);
    };
    let work = |room: [&mut [T]; 2]| {
        let triangles = [lower, upper].map(|it| Some(it.of(Operand::of(it.square, a.view()))));
        let [Some(lower), Some(upper)] = panel::pack(kernels, triangles, room) else {
            unreachable!("both were given")
        };
        // A lower triangle is the upper one of the transpose.
        let (x, height) = (
            if part == Some(Triangle::Lower) { a.transposed() } else { a },
            strip_height::<T>(n, 1),
        );
        panel::for_strips(x, 0, height, &|mut x, top| {
            let (rows, left) = (x.rows(), if part.is_some() { top } else { 0 });
            with_matrix(height, n, |strip| {
                let mut strip = strip.block(0..rows, 0..n);
                (left..n).for_each(|j| column(&mut strip, j).fill(T::zero()));
                (0..rows).for_each(|i| strip[(i, top + i)] = T::one());
                kernels.solve_packed(lower, top..n, strip.view_mut().block(0..rows, top..n));
                kernels.solve_packed(upper, left..n, strip.view_mut().block(0..rows, left..n));
                if part.is_none() {
                    panel::swap_rows(strip.view_mut().transposed(), swaps, 0, Order::Backwards);
                    return kernels.copy(strip.view(), x);
                }
                for j in 0..rows {
                    (0..j).for_each(|i| x[(i, top + j)] = strip[(i, top + j)]);
                    x[(j, top + j)] = T::from_real(strip[(j, top + j)].re());
                }
                kernels.copy(
                    strip.view().block(0..rows, top + rows..n),
                    x.block(0..rows, top + rows..n),
                );
            });
        });
    };
    engine.sharing::<T, _>(n * n * n / 3, || panel::with_room(room, work)).map(|()| true)
}
