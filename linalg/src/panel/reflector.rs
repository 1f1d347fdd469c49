//! Blocks of Householder reflectors, Q = I − V·T·Vᴴ.

use tilework_dense::Diagonal::{Stored, Unit};
use tilework_dense::Triangle::{Lower, Upper};
use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, Product, is_small_for_qr, with_matrix};
use tilework_runtime::join;

use super::{Order, PanelKernels, for_strips, project, rows_of, subtract};

/// What a product with Q may assume of the other matrix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Target {
    Any,
    /// It is the identity, or its first columns, so reflector k changes none of the first k.
    Identity,
}

/// Makes the `t` of [`geqrf`](super::geqrf) again, from the reflectors below the diagonal of `v`.
///
/// With D = diag(τ) and S the strict upper triangle of Vᴴ·V, T = (I + D·S)⁻¹·D, also where τ = 0.
pub(crate) fn larft<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    v: MatrixRef<'_, T>,
    tau: &[T],
    mut t: MatrixMut<'_, T>,
) {
    let (m, k, width) = (v.rows(), t.cols(), t.rows());
    if width == 1 {
        return t.update(|_, j, _| tau[j]);
    } else if k > width {
        let cut = k.div_ceil(width) / 2 * width;
        let (left, right) = t.split_cols(cut);
        join(
            || larft(kernels, v.block(0..m, 0..cut), &tau[..cut], left),
            || larft(kernels, v.block(cut..m, cut..k), &tau[cut..], right),
        );
        return;
    }
    with_matrix(k, 2 * k, |both| {
        let (mut top, mut s) = both.split_cols(k);
        top.update(|i, j, _| if i > j { v[(i, j)] } else { T::from_f64((i == j).into()) });
        project(kernels, rows_of(v, k..m), rows_of(v, k..m), s.view_mut());
        let (left, right) =
            (Operand::of(Op::ADJOINT, top.view()), Operand::of(Op::TRANSPOSE, top.view()));
        kernels.gemm(Product::add(T::one(), left, right), s.view_mut());
        s.update(|i, _, sum| tau[i] * sum);
        t.update(|i, j, _| if i == j { tau[i] } else { T::zero() });
        let unit = Triangular::upper(Operand::new(s.view())).unit();
        kernels.trsm(unit, t.block(0..k, 0..k).transposed(), None);
    });
}

/// Whether the reflectors of `v` are best applied to so many vectors one at a time: if a few columns
/// stay in the first cache, or if making T would cost as much as using it. A small matrix has no T.
#[inline]
pub(crate) fn suits_reflectors<T: Scalar>(v: MatrixRef<'_, T>, vectors: usize) -> bool {
    /// The most terms that are summed without a cut.
    const LONGEST: usize = 4096;
    const SHORT_BYTES: usize = 4096;
    const FEW_VECTORS: usize = 48;
    let is_short = v.rows() * size_of::<T::Real>() <= SHORT_BYTES;
    let suits = v.rows() <= LONGEST && (is_short || vectors.min(v.cols()) <= FEW_VECTORS);
    (suits && v.row_stride() == 1) || is_small_for_qr::<T>([v.rows(), v.cols()])
}

/// C ← Q·C or Qᴴ·C in that way. If C is the identity, column j needs no reflector after the j-th.
pub(crate) fn reflect_each<T: Scalar>(
    kernels: &dyn Kernels<T>,
    (v, tau): (MatrixRef<'_, T>, &[T]),
    op: Op,
    (c, target): (MatrixMut<'_, T>, Target),
) {
    let v = v.block(0..v.rows(), 0..tau.len());
    if v.row_stride() != 1 {
        return with_matrix(v.rows(), v.cols(), |mut copy| {
            kernels.copy(v, copy.view_mut());
            reflect_each(kernels, (copy.view(), tau), op, (c, target));
        });
    }
    // Short columns are taken across the lanes of the widest vectors.
    let height = if v.rows() <= 128 && target == Target::Any { 1024 / size_of::<T>() } else { 8 };
    for_strips(c.transposed(), 0, height, &|strip, first| {
        let count = if target == Target::Identity {
            tau.len().min(first + strip.rows())
        } else {
            tau.len()
        };
        kernels.reflect_each(v.block(0..v.rows(), 0..count), &tau[..count], op, strip.transposed());
    });
}

/// The top of a product with Q or Qᴴ, as `op` says, where `v` is stored below its diagonal.
///
/// `w` comes as the part of Vᴴ·C from any further rows. It leaves as op(T)·Vᴴ·C, which times V is
/// what those rows have to lose.
///
/// If there are no further rows, `t` may be wider than it is high: the T of each block of columns.
pub(crate) fn reflect<T: Scalar>(
    kernels: &dyn Kernels<T>,
    v: MatrixRef<'_, T>,
    (op, t): (Op, MatrixRef<'_, T>),
    mut c: MatrixMut<'_, T>,
    mut w: MatrixMut<'_, T>,
) {
    let ([m, n], (width, count)) = ([c.rows(), c.cols()], (t.rows(), t.cols()));
    if width == count {
        return reflect_once(kernels, v, (op, t), c, w);
    }
    // Q = Q₀·Q₁·…, so its last block acts first.
    let order = if op.transposes { Order::Forwards } else { Order::Backwards };
    for first in order.indices(count.div_ceil(width)).map(|block| block * width) {
        let cols = first..count.min(first + width);
        let (t, mut w) =
            (t.block(0..cols.len(), cols.clone()), w.view_mut().block(0..cols.len(), 0..n));
        w.fill(T::zero());
        reflect_once(
            kernels,
            v.block(first..m, cols),
            (op, t),
            c.view_mut().block(first..m, 0..n),
            w,
        );
    }
}

/// C ← Q·C or Qᴴ·C, where `t` has the T of each block of columns. Idle workers help with long ones.
pub(crate) fn reflect_blocks<T: Scalar>(
    kernels: PanelKernels<'_, T>,
    v: MatrixRef<'_, T>,
    (op, t): (Op, MatrixRef<'_, T>),
    mut c: MatrixMut<'_, T>,
) {
    let ([m, n], (width, count)) = ([c.rows(), c.cols()], (t.rows().max(1), t.cols()));
    let order = if op.transposes { Order::Forwards } else { Order::Backwards };
    for first in order.indices(count.div_ceil(width)).map(|block| block * width) {
        let cols = first..count.min(first + width);
        let [square, below] = [cols.clone(), cols.end..m].map(|rows| v.block(rows, cols.clone()));
        let (top, rest) = c.view_mut().split_rows(first).1.split_rows(cols.len());
        with_matrix(cols.len(), n, |mut w| {
            project(kernels, below, rest.view(), w.view_mut());
            reflect_once(
                kernels.kernels,
                square,
                (op, t.block(0..cols.len(), cols)),
                top,
                w.view_mut(),
            );
            subtract(kernels, below, w.view(), rest);
        });
    }
}

fn reflect_once<T: Scalar>(
    kernels: &dyn Kernels<T>,
    v: MatrixRef<'_, T>,
    (op, t): (Op, MatrixRef<'_, T>),
    c: MatrixMut<'_, T>,
    mut w: MatrixMut<'_, T>,
) {
    with_matrix(w.rows(), w.cols(), |mut sums| {
        sums.copy_from(w.view());
        let of_c = Product::add(
            T::one(),
            Operand::of(Op::ADJOINT, v),
            Operand::of(Op::TRANSPOSE, c.view()),
        );
        kernels.trmm(of_c, (Upper, Unit), sums.view_mut());
        let by_t =
            Product::assign(T::one(), Operand::of(op, t), Operand::of(Op::TRANSPOSE, sums.view()));
        kernels.trmm(by_t, (if op.transposes { Lower } else { Upper }, Stored), w.view_mut());
    });
    kernels.trmm(
        Product::subtract(Operand::of(Op::NONE, v), Operand::of(Op::TRANSPOSE, w.view())),
        (Lower, Unit),
        c,
    );
}
