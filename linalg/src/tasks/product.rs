//! Products of tiles.

use num_traits::Zero;
use tilework_dense::{MatrixMut, Op, Scalar, Triangle};
use tilework_kernels_cpu::{Kernels, Operand, PackedMatrix, Product, with_matrix};
use tilework_kernels_gpu::Operation;
use tilework_runtime::{Data, Task};

use super::packing::Packing;
use crate::Element;
use crate::panel::expand_hermitian;
use crate::tiles::{ForDevice, In, Out, TileTask, described, volume};

/// C ← C − A·B.
#[inline]
pub(crate) fn gemm<'f, T: Element>(
    a: In<'f, T>,
    b: In<'f, T>,
    c: Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    gemm_by(-T::one(), a, b, c)
}

/// C ← C + α·A·B.
#[inline]
pub(crate) fn gemm_by<'f, T: Element>(
    alpha: T,
    a: In<'f, T>,
    b: In<'f, T>,
    Out(c): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let shape @ [m, n, _] = [c.shape[0], c.shape[1], a.shape[1]];
    let (left, right) = (Packing::of(&a, n), Packing::of(&b.with(Op::TRANSPOSE), m));
    let (kernels, op) = (c.kernels, c.op);
    let task =
        Task::new("gemm", (a.data.read(), b.data.read(), c.data.write()), move |(a, b, mut c)| {
            let product =
                Product::add(alpha, left.operand(kernels, &a), right.operand(kernels, &b));
            kernels.gemm(product, op.target(c.view_mut()));
        });
    TileTask::new(described::<T>(task, shape, volume(shape)), c.at).on_device(alpha, move || {
        let [a, b, c] = [a, b, c].map(|tile| tile.on_device());
        Some(Operation::Product { a, b, c, shape, overwrites: false })
    })
}

/// C ← C − A·Aᴴ, in the lower triangle.
#[inline]
pub(crate) fn herk<'f, T: Element>(a: In<'f, T>, c: Out<'f, T>) -> TileTask<'f, impl ForDevice> {
    gram_by(-T::one(), a, Op::ADJOINT, c)
}

/// C ← C + α·A·mirror(A) in the lower triangle, where `mirror` is the transpose or the adjoint.
#[inline]
pub(crate) fn gram_by<'f, T: Element>(
    alpha: T,
    a: In<'f, T>,
    mirror: Op,
    Out(c): Out<'f, T>,
) -> TileTask<'f, impl ForDevice> {
    let shape @ [n, ..] = [c.shape[0], c.shape[1], a.shape[1]];
    let (kernels, op, packing) = (c.kernels, c.op, Packing::of(&a, n));
    let name = if T::IS_COMPLEX && mirror.conjugates { "herk" } else { "syrk" };
    let task = Task::new(name, (a.data.read(), c.data.write()), move |(a, mut c)| {
        gram(kernels, alpha, packing.operand(kernels, &a), mirror, op.target(c.view_mut()));
    });
    TileTask::new(described::<T>(task, shape, volume(shape) / 2.0), c.at).on_device(
        alpha,
        move || {
            Some(Operation::Gram {
                a: a.on_device(),
                c: c.on_device(),
                is_hermitian: mirror.conjugates,
            })
        },
    )
}

fn gram<T: Scalar>(
    kernels: &dyn Kernels<T>,
    alpha: T,
    a: Operand<'_, T>,
    mirror: Op,
    mut c: MatrixMut<'_, T>,
) {
    let b = if mirror.conjugates { a.conjugated() } else { a };
    kernels.gemm(Product::add(alpha, a, b).within(Triangle::Lower), c.view_mut());
    if mirror.conjugates {
        make_diagonal_real(c);
    }
}

/// A Hermitian diagonal is real. Multiplying keeps a NaN there for Cholesky to find.
pub(crate) fn make_diagonal_real<T: Scalar>(mut c: MatrixMut<'_, T>) {
    for i in (0..c.rows()).filter(|_| T::IS_COMPLEX) {
        c[(i, i)] = T::from_parts(c[(i, i)].re(), c[(i, i)].im() * T::Real::zero());
    }
}

/// C ← C − A·B, for the Hermitian A whose lower triangle is stored.
pub(crate) fn hemm<'f, T: Element>(a: In<'f, T>, b: In<'f, T>, Out(c): Out<'f, T>) -> TileTask<'f> {
    let (kernels, [m, n]) = (c.kernels, c.shape);
    let task =
        Task::new("hemm", (a.data.read(), b.data.read(), c.data.write()), move |(a, b, mut c)| {
            let a = a.view();
            with_matrix(m, m, |mut whole| {
                expand_hermitian(kernels, a, whole.view_mut());
                kernels.gemm(
                    Product::subtract(
                        Operand::new(whole.view()),
                        Operand::of(Op::TRANSPOSE, b.view()),
                    ),
                    c.view_mut(),
                );
            });
        });
    TileTask::new(described::<T>(task, [m, n, m], volume([m, n, m])), c.at)
}

/// C ← C − A·Bᴴ, from a row and a column of its matrix on, for operands of so many columns that an earlier task
/// packs. If that leaves them empty, it does nothing.
pub(crate) fn update_by_packed<'f, T: Element>(
    [a, b]: [Data<'f, PackedMatrix>; 2],
    Out(c): Out<'f, T>,
    (from, depth): ([usize; 2], usize),
    is_lower: bool,
) -> TileTask<'f> {
    let (kernels, [m, n], [rows, cols]) = (c.kernels, c.shape_from(from), c.shape);
    let name = if is_lower { "gemmt" } else { "gemm" };
    let task = Task::new(name, (a.read(), b.read(), c.data.write()), move |(a, b, mut c)| {
        if a.shape()[1] > 0 {
            let product = Product::subtract(a.operand(kernels), b.operand(kernels).conjugated());
            let product = if is_lower { product.within(Triangle::Lower) } else { product };
            kernels.gemm(product, c.view_mut().block(rows - m..rows, cols - n..cols));
        }
    });
    let (shape, share) = ([m, n, depth], if is_lower { 0.5 } else { 1.0 });
    TileTask::new(described::<T>(task, shape, share * volume(shape)), c.at)
}

/// C ← β·C, all of it or one triangle.
pub(crate) fn scale<T: Element>(
    beta: T,
    Out(c): Out<'_, T>,
    part: Option<Triangle>,
) -> TileTask<'_, impl ForDevice> {
    let (op, [m, n]) = (c.op, c.shape);
    let task = Task::new("scale", c.data.write(), move |mut c| {
        rescale(beta, op.target(c.view_mut()), part)
    });
    TileTask::new(described::<T>(task, [m, n, 1], volume([m, n, 1])), c.at)
        .on_device(beta, move || {
            part.is_none().then(|| Operation::Scale { c: c.on_device().stored })
        })
}

/// As in BLAS, a β of zero clears even NaN.
pub(crate) fn rescale<T: Scalar>(beta: T, mut c: MatrixMut<'_, T>, part: Option<Triangle>) {
    let scaled = |x: T| if beta.is_zero() { beta } else { beta * x };
    match part {
        _ if beta.is_one() => {}
        None => c.update(|_, _, x| scaled(x)),
        Some(triangle) => {
            for j in 0..c.cols() {
                (0..c.rows())
                    .filter(|&i| triangle.contains(i, j))
                    .for_each(|i| c[(i, j)] = scaled(c[(i, j)]));
            }
        }
    }
}
