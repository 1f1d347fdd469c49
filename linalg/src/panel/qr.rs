//! Recursive Householder QR (Elmroth and Gustavson, 2000).
//!
//! While it runs, R is kept apart and V has its ones and zeros written out, so that every step is
//! a plain product.

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::with_matrix;

use super::{
    LEAF, PanelKernels, STRIP, Target, column, for_strips, half, join, multiply, project,
    reflect_blocks, reflect_each, rows_of, subtract,
};
use crate::{Element, Short};

/// The most rows for which reflectors are applied faster one at a time than in blocks.
const SHORT: usize = 128;
/// The most rows for which a leaf's reflectors are applied by one core, in one pass.
const FUSED: usize = 640;

/// Replaces A with R and V. `t` has min(rows, cols) columns, and gets the T of Q = I − V·T·Vᴴ for
/// each block of as many columns as it has rows.
pub(crate) fn geqrf<T: Element>(
    kernels: PanelKernels<'_, T>,
    a: MatrixMut<'_, T>,
    mut t: MatrixMut<'_, T>,
) {
    let ([m, n], width, count) = ([a.rows(), a.cols()], t.rows(), t.cols());
    // The last columns of a wide matrix meet all the reflectors at the end, in strips.
    let n = if (n - count >= 2 * LEAF || width == 1) && (m <= SHORT || width < count) {
        count
    } else {
        n
    };
    kernels.with_columns(a, |a| {
        let (mut a, later) = a.split_cols(n);
        match t.view_mut().transposed() {
            mut tau if width == 1 && n == count && tau.view().row_stride() == 1 => {
                without_t(kernels, a.view_mut(), column(&mut tau, 0))
            }
            t => by_blocks(kernels, a.view_mut(), t.transposed()),
        }
        if later.cols() > 0 && m > SHORT {
            for_strips(later.transposed(), 0, STRIP, &|strip, _| {
                reflect_blocks(kernels, a.view(), (Op::ADJOINT, t.view()), strip.transposed());
            });
        } else if later.cols() > 0 {
            let tau = Short::from_iter((0..width).cycle().zip(0..count).map(|at| t[at]));
            reflect_each(kernels.kernels, (a.view(), &tau), Op::ADJOINT, (later, Target::Any));
        }
    });
}

#[inline]
fn without_t<T: Scalar>(kernels: PanelKernels<'_, T>, mut a: MatrixMut<'_, T>, tau: &mut [T]) {
    if kernels.small().and_then(|small| small.qr(a.view_mut(), tau)).is_none() {
        with_matrix(LEAF.min(tau.len()), tau.len(), |mut t| {
            by_blocks(kernels, a, t.view_mut());
            tau.iter_mut().enumerate().for_each(|(j, tau)| *tau = t[(j % LEAF, j)]);
        });
    }
}

fn by_blocks<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    mut a: MatrixMut<'_, T>,
    mut t: MatrixMut<'_, T>,
) {
    let ([m, n], width, count) = ([a.rows(), a.cols()], t.rows(), t.cols());
    t.fill(T::zero());
    with_matrix(width, width, |mut r| {
        for first in (0..count).step_by(width.max(1)) {
            let len = width.min(count - first);
            let (mut v, beyond) = a.view_mut().block(first..m, first..n).split_cols(len);
            let (mut r, mut t) = (
                r.view_mut().block(0..len, 0..len),
                t.view_mut().block(0..len, first..first + len),
            );
            factor(kernels, v.view_mut(), r.view_mut(), t.view_mut(), Wanted::All);
            if beyond.cols() > 0 {
                apply_block(kernels, v.view(), (Op::ADJOINT, t.view()), beyond);
            }
            (0..len)
                .for_each(|j| column(&mut v, j)[..=j].copy_from_slice(&column(&mut r, j)[..=j]));
        }
    });
}

/// Sets the upper triangle of `r` to the R of a tall matrix with contiguous columns, which it spoils.
pub(crate) fn triangularise<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    mut a: MatrixMut<'_, T>,
    mut r: MatrixMut<'_, T>,
) {
    with_matrix(a.cols(), a.cols(), |mut t| {
        if kernels.small().and_then(|small| small.qr(a.view_mut(), column(&mut t, 0))).is_some() {
            return r.update(|i, j, x| if i <= j { a[(i, j)] } else { x });
        }
        t.fill(T::zero());
        factor(kernels, a, r, t, Wanted::OnlyR);
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    All,
    OnlyR,
}

/// The top left, top right and bottom right blocks of a square.
fn upper_blocks<T: Scalar>(a: MatrixMut<'_, T>, cut: usize) -> [MatrixMut<'_, T>; 3] {
    let (left, right) = a.split_cols(cut);
    let (corner, last) = right.split_rows(cut);
    [left.split_rows(cut).0, corner, last]
}

fn factor<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    a: MatrixMut<'_, T>,
    r: MatrixMut<'_, T>,
    t: MatrixMut<'_, T>,
    wanted: Wanted,
) {
    let (m, n) = (a.rows(), a.cols());
    if n <= LEAF {
        return kernels.narrow_qr([a, r, t], join);
    }
    let cut = half(n, LEAF);
    let (mut v1, mut right) = a.split_cols(cut);
    let ([r1, mut r12, r2], [mut t1, mut t12, mut t2]) =
        (upper_blocks(r, cut), upper_blocks(t, cut));
    factor(kernels, v1.view_mut(), r1, t1.view_mut(), Wanted::All);
    apply_block(kernels, v1.view(), (Op::ADJOINT, t1.view()), right.view_mut());
    let (mut top, mut v2) = right.split_rows(cut);
    r12.copy_from(top.view());
    top.fill(T::zero());
    factor(kernels, v2.view_mut(), r2, t2.view_mut(), wanted);
    if wanted == Wanted::All {
        // T₁₂ = −T₁ · V₁ᴴ·V₂ · T₂
        project(kernels, rows_of(v1.view(), cut..m), v2.view(), t12.view_mut());
        with_matrix(cut, n - cut, |mut partial| {
            multiply(
                kernels.kernels,
                T::one(),
                (Op::NONE, t1.view()),
                t12.view(),
                partial.view_mut(),
            );
            multiply(kernels.kernels, -T::one(), (Op::NONE, partial.view()), t2.view(), t12);
        });
    }
}

/// C ← C − V · op(T) · Vᴴ·C.
pub(super) fn apply_block<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    v: MatrixRef<'_, T>,
    (op, t): (Op, MatrixRef<'_, T>),
    c: MatrixMut<'_, T>,
) {
    let n = c.cols();
    if v.cols() == LEAF && op.transposes && v.rows() <= FUSED {
        return kernels.narrow_reflect(v, t, c);
    }
    with_matrix(v.cols(), 2 * n, |both| {
        let (mut sums, mut w) = both.split_cols(n);
        project(kernels, v, c.view(), sums.view_mut());
        multiply(kernels.kernels, T::one(), (op, t), sums.view(), w.view_mut());
        subtract(kernels, v, w.view(), c);
    });
}
