//! Whether factors on a GPU can be solved with, by the same evidence as those on the host.

use num_traits::Float;
use tilework_dense::{Matrix, MatrixRef, Op, Real, Triangle};
use tilework_kernels_gpu::{GpuView, passes};

use super::{ResidentFactor, download, on};
use crate::error::not_finite;
use crate::verdict::{ErrorModel, Evidence, growth, has_short_entries};
use crate::{Element, Error, Operators, Refusal, Trust};

/// The columns that come to the host at once.
const STRIP: usize = 256;

impl<T: Element> ResidentFactor<'_, T> {
    /// Fails if the factors cannot be solved with.
    pub fn judge(&self, refusal: Refusal) -> Result<Trust, Error> {
        self.ask(|evidence| {
            let (n, can_grow) =
                (evidence.pivots.len(), self.form.errors == ErrorModel::Elimination);
            let top = download(
                self.gpu(),
                self.upper().block(0..n.min(3), 0..if can_grow { n } else { 0 }),
            )?;
            evidence.judge(&growth::suspects(top.view(), evidence.lengths), refusal)
        })
    }

    pub(super) fn check_solution(&self, x: MatrixRef<'_, T>) -> Result<(), Error> {
        self.ask(|evidence| evidence.check_solution(x))
    }

    fn upper(&self) -> GpuView<'_, T> {
        let square = self.stored().block(0..self.matrix.cols(), 0..self.matrix.cols());
        if self.form.kind.part == Some(Triangle::Lower) { square.transposed() } else { square }
    }

    fn ask<R>(
        &self,
        question: impl FnOnce(&Evidence<'_, T, Error>) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let (gpu, upper, form, [rows, n]) =
            (self.gpu(), self.upper(), self.form, self.stored().shape());
        let mut lengths = on(gpu, passes::column_lengths(gpu, upper, true))?;
        for (j, length) in lengths.iter_mut().enumerate().filter(|it| !it.1.is_finite()) {
            if download(gpu, upper.block(0..j + 1, j..j + 1))?
                .as_slice()
                .iter()
                .any(|x| !x.all_finite())
            {
                return Err(not_finite(j));
            }
            *length = T::Real::max_value().widen();
        }
        let diagonal = download(gpu, upper.diagonal())?;
        let is_exact = || {
            for first in (0..n).step_by(STRIP) {
                let strip = download(gpu, upper.block(0..n, first..n.min(first + STRIP)))?;
                let rows = |j: usize| 0..if form.kind.part.is_some() { first + j + 1 } else { n };
                if !(0..strip.cols())
                    .all(|j| has_short_entries(strip.view().block(rows(j), j..j + 1)))
                {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let apply = |operators, x: &mut Matrix<T>| {
            self.engine.run(None, |flow| {
                self.lend(flow, x.rows())?.apply(flow, operators, &flow.tiles_mut(x.view_mut())?)
            })
        };
        let reflect = |op: Op, x: &mut Matrix<T>| apply(Operators::OWN.adjoint_if(op), x);
        question(&Evidence {
            errors: if rows > n { ErrorModel::Triangle } else { form.errors },
            lower: form.lower,
            upper: form.upper,
            pivots: &Vec::from_iter(diagonal.as_slice().iter().map(|x| x.modulus().widen())),
            lengths: &lengths,
            apply: &apply,
            is_exact: &is_exact,
            swaps: &self.swaps,
            reflectors: (form.errors == ErrorModel::Reflection).then_some((rows, &reflect)),
        })
    }
}
