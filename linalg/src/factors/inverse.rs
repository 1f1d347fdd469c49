//! Inverses that replace their factors.
//!
//! Each strip of the inverse's rows is two solves with those of the identity, X = I·L⁻ᵀ·U⁻ᵀ, which skip
//! the zeros of I·L⁻ᵀ. The triangles are packed first, so the strips are free to overwrite them, and
//! none waits for another.

use tilework_dense::{Matrix, MatrixMut, Op, Triangle, Triangular};
use tilework_kernels_cpu::{Operand, column, with_matrix};

use super::untiled::strip_height;
use super::{Factors, Form, set_identity};
use crate::checks::{self, shape};
use crate::panel::{self, Order};
use crate::{Element, Engine, Error, Symmetry};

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
    /// Replaces factors that have no scalars with A⁻¹, or with its triangle if they are stored in one.
    /// It has LAPACK's manners.
    pub fn invert_in_place<T: Element>(
        &'static self,
        engine: &Engine,
        mut a: MatrixMut<'_, T>,
        swaps: &[usize],
    ) -> Result<(), Error> {
        let n = checks::square(shape(a.view()))?;
        checks::size("the pivots", swaps.len(), if self.kind.has_swaps { n } else { 0 })?;
        checks::size("the scalars", 0, if self.kind.has_scalars { n } else { 0 })?;
        if let Some(how) = self.algorithm::<T>().inversion(self)
            && (T::routines().invert_in_place)(engine, how, a.view_mut(), swaps)?
        {
            return Ok(());
        }
        let mut other = Matrix::try_zeros(n, n)?;
        let factors = |matrix| Factors { swaps, ..Factors::of(engine, self, matrix) };
        set_identity(&mut other.view_mut());
        self.algorithm().invert(factors(a.view()), other.view_mut())?;
        (T::routines().copy_columns)(other.view(), a, self.kind.part, 0);
        Ok(())
    }
}

impl<T: Element> Factors<'_, T> {
    /// Sets all of X to A⁻¹, unless tiles are the better way, and tells whether it has.
    pub(super) fn invert_untiled(self, mut x: MatrixMut<'_, T>) -> Result<bool, Error> {
        let how = self.form.algorithm::<T>().inversion(self.form);
        let Some(how) = how.filter(|_| suits::<T>(self.engine, x.rows())) else { return Ok(false) };
        (T::routines().copy_columns)(self.matrix, x.view_mut(), how.part, 0);
        let is_done = (T::routines().invert_in_place)(self.engine, how, x.view_mut(), self.swaps)?;
        if is_done && how.part.is_some() {
            Symmetry::Hermitian.mirror(self.form.as_lower(x), |x, _| x);
        }
        Ok(is_done)
    }
}

fn suits<T>(engine: &Engine, order: usize) -> bool {
    !engine.needs_tiles(order) && order.saturating_mul(order) <= MOST_BYTES / size_of::<T>()
}

/// Tells whether it has done so, which it does unless tiles are the better way.
pub(crate) fn invert_in_place<T: Element>(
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
