//! Copying a matrix into one whose lines run the other way.

use tilework_dense::{Matrix, MatrixMut, MatrixRef};
use tilework_grains::{Recurse, Recursion};
use tilework_kernels_cpu::{KernelChoice, Kernels};
use tilework_runtime::interrupt::checkpoint;

use crate::{Element, Engine, Error, Grains, OwnGrain};

/// A few cache lines.
const STEP: usize = 32;
/// The entries of a copy that looks out for an interruption.
const LONG: usize = 1 << 16;

/// `to` ← `from`, for any strides. Idle workers help with a large matrix.
pub(crate) fn copy<T: Element>(
    kernels: &dyn Kernels<T>,
    grains: &Grains,
    from: MatrixRef<'_, T>,
    to: MatrixMut<'_, T>,
) {
    if from.rows() * from.cols() <= LONG / 4 {
        kernels.copy(from, to);
    } else if from.row_stride() == 1 && to.view().row_stride() == 1 {
        (T::routines().copy_columns)(from, to, None, 0);
    } else {
        grains.of(OwnGrain::Transposition).recurse(Transposition { from, to, checks: false });
    }
}

/// `to` ← `from`, by halving the longer side, so that both are used in whole cache lines. It tells
/// whether all that it copied is finite, if it `checks`.
pub(crate) struct Transposition<'a, T> {
    pub from: MatrixRef<'a, T>,
    pub to: MatrixMut<'a, T>,
    pub checks: bool,
}

impl<T: Element> Recursion for Transposition<'_, T> {
    type Output = bool;
    const HAS_LOOP: bool = true;

    fn solve(self, recurse: impl Recurse) -> bool {
        let (m, n) = (self.from.rows(), self.from.cols());
        if m.max(n) <= STEP {
            return self.by_loop();
        }
        if m * n > LONG {
            checkpoint();
        }
        let (Self { from, to, checks }, cut) = (self, (m.max(n) / 2).next_multiple_of(STEP));
        let ((first, second), sources) = if m > n {
            (to.split_rows(cut), [0..cut, cut..m].map(|rows| from.block(rows, 0..n)))
        } else {
            (to.split_cols(cut), [0..cut, cut..n].map(|cols| from.block(0..m, cols)))
        };
        let part = |from, to| Self { from, to, checks };
        recurse.join(part(sources[0], first), part(sources[1], second)) == (true, true)
    }

    fn height(&self) -> Option<u32> {
        Some((self.from.rows() * self.from.cols() / (STEP * STEP)).max(1).ilog2())
    }

    fn by_loop(self) -> bool {
        let Self { from, mut to, checks } = self;
        KernelChoice::best().kernels().copy(from, to.view_mut());
        !checks || (T::routines().first_not_finite)(to.view()).is_none()
    }
}

impl Engine {
    /// A copy with contiguous columns, which the workers share if it is large.
    pub(crate) fn copy_of<T: Element>(&self, a: MatrixRef<'_, T>) -> Result<Matrix<T>, Error> {
        let mut to = Matrix::try_zeros(a.rows(), a.cols())?;
        // Moving an entry takes as long as a few multiply-adds.
        let work = || copy(self.kernels(), self.grains(), a, to.view_mut());
        self.untraced().sharing::<T, _>(4 * a.rows() * a.cols(), work).map(|()| to)
    }
}
