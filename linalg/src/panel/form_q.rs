//! The first columns of Q, in place of their reflectors.

use tilework_dense::{MatrixMut, Op, Scalar};
use tilework_kernels_cpu::with_matrix;

use super::qr::apply_block;
use super::{PanelKernels, for_strips, larft, multiply, with_lines};
use crate::Element;

/// The reflectors of a block. Its own columns take work in proportion.
const WIDTH: usize = 32;
/// The rows of V that are copied at a time.
const STRIP: usize = 96;

/// For a matrix with no fewer rows than columns, the first of which have a τ each.
pub(crate) fn form_q<T: Element>(kernels: PanelKernels<'_, T>, a: MatrixMut<'_, T>, tau: &[T]) {
    kernels.with_columns(a, |mut a| {
        if kernels.small().and_then(|small| small.form_q(a.view_mut(), tau)).is_some() {
            return;
        }
        let (m, n, count) = (a.rows(), a.cols(), tau.len());
        a.view_mut().split_cols(count).1.update(|i, j, _| T::from_f64((i == count + j).into()));
        let width = count.div_ceil(count.div_ceil(WIDTH).max(1)).max(1).next_multiple_of(8);
        for first in (0..count).step_by(width).rev() {
            let len = width.min(count - first);
            a.view_mut().block(0..first, first..first + len).fill(T::zero());
            let (mut v, later) = a.view_mut().block(first..m, first..n).split_cols(len);
            with_matrix(len, len, |mut t| {
                larft(kernels, v.view(), &tau[first..first + len], t.view_mut());
                let mut top = v.view_mut().split_rows(len).0;
                top.update(|i, j, x| if i > j { x } else { T::from_f64((i == j).into()) });
                if later.cols() > 0 {
                    apply_block(kernels, v.view(), (Op::NONE, t.view()), later);
                }
                own_columns(kernels, v, t);
            });
        }
    });
}

/// V ← (I − V·T·Vᴴ)·E = E − V·(T·V₁ᴴ), where E has the first columns of I, and V₁ the first rows of V.
fn own_columns<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    mut v: MatrixMut<'_, T>,
    t: MatrixMut<'_, T>,
) {
    let (len, kernels) = (v.cols(), kernels.kernels);
    with_matrix(len, 2 * len, |both| {
        let (mut adjoint, mut w) = both.split_cols(len);
        adjoint.update(|i, j, _| v[(j, i)].conjugate());
        multiply(kernels, T::one(), (Op::NONE, t.view()), adjoint.view(), w.view_mut());
        for_strips(v.view_mut(), 0, 8 * STRIP, &|mut part, _| {
            with_lines([STRIP, len], |mut room| {
                for top in (0..part.rows()).step_by(STRIP) {
                    let rows = STRIP.min(part.rows() - top);
                    let (mut copy, strip) = (
                        room.view_mut().split_rows(rows).0,
                        part.view_mut().block(top..top + rows, 0..len),
                    );
                    copy.copy_from(strip.view());
                    multiply(kernels, -T::one(), (Op::NONE, copy.view()), w.view(), strip);
                }
            });
        });
    });
    (0..len).for_each(|j| v[(j, j)] += T::one());
}
