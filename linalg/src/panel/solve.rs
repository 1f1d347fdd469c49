//! Triangular solves and products on whole matrices, which idle workers help with.

use tilework_dense::{Diagonal, MatrixMut, Op, Scalar, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand, PackedTriangle, Product, with_scratch};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::{is_work_wanted, join};

use super::{Order, half};

/// The bytes of a matrix that are worth a second core, when they are read once.
const SHARED_BYTES: usize = 192 << 10;
/// Fewer vectors than this meet a matrix one by one.
pub(crate) const FEW: usize = 4;
/// The orders up to which a kernel solves for few vectors, and for more.
const LEAVES: [usize; 2] = [144, 96];
/// Memory keeps up with a product that reads no more columns than this side by side.
const STREAMS: usize = 48;
/// With so many vectors a product no longer waits for memory.
const STREAMED_VECTORS: usize = 32;

/// B ← A⁻¹·B, which reads A once.
pub(crate) fn solve_in_place<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Triangular<Operand<'_, T>>,
    b: MatrixMut<'_, T>,
) {
    let n = b.rows();
    if n <= LEAVES[usize::from(b.cols() >= FEW)] {
        return kernels.trsm(a, b.transposed(), None);
    }
    let cut = half(n, 48);
    let (top, bottom) = b.split_rows(cut);
    let halves = ((0..cut, top), (cut..n, bottom));
    let ((first, mut solved), (second, mut rest)) =
        if a.triangle == Triangle::Lower { halves } else { (halves.1, halves.0) };
    let block = |rows, cols| a.square.map(|it| it.block(rows, cols));
    solve_in_place(kernels, a.of(block(first.clone(), first.clone())), solved.view_mut());
    add(
        kernels,
        -T::one(),
        block(second.clone(), first),
        Operand::of(Op::TRANSPOSE, solved.view()),
        rest.view_mut(),
    );
    solve_in_place(kernels, a.of(block(second.clone(), second)), rest);
}

/// B ← A·B, likewise.
pub(crate) fn multiply_in_place<T: Scalar>(
    kernels: &dyn Kernels<T>,
    a: Triangular<Operand<'_, T>>,
    mut b: MatrixMut<'_, T>,
) {
    let (n, is_lower) = (b.rows(), a.triangle == Triangle::Lower);
    // In this order, a row of B is used before it changes.
    if n <= 16 {
        let order = if is_lower { Order::Backwards } else { Order::Forwards };
        for j in 0..b.cols() {
            for i in order.indices(n) {
                let own = if a.diagonal == Diagonal::Unit {
                    b[(i, j)]
                } else {
                    a.square.at(i, i) * b[(i, j)]
                };
                b[(i, j)] = if is_lower { 0..i } else { i + 1..n }
                    .fold(own, |sum, p| sum + a.square.at(i, p) * b[(p, j)]);
            }
        }
        return;
    }
    let cut = half(n, 8);
    let (top, bottom) = b.split_rows(cut);
    let halves = ((0..cut, top), (cut..n, bottom));
    let ((first, used), (second, mut rest)) = if is_lower { halves } else { (halves.1, halves.0) };
    let block = |rows, cols| a.square.map(|it| it.block(rows, cols));
    multiply_in_place(kernels, a.of(block(second.clone(), second.clone())), rest.view_mut());
    add(
        kernels,
        T::one(),
        block(second, first.clone()),
        Operand::of(Op::TRANSPOSE, used.view()),
        rest,
    );
    multiply_in_place(kernels, a.of(block(first.clone(), first)), used);
}

/// C ← C + α·A·Xᵀ. Its rows are shared out on demand, which changes no sum.
fn add<T: Scalar>(
    kernels: &dyn Kernels<T>,
    alpha: T,
    a: Operand<'_, T>,
    x: Operand<'_, T>,
    mut c: MatrixMut<'_, T>,
) {
    let (m, depth, count) = (c.rows(), a.view().cols(), c.cols());
    if m >= 144 && m * depth * size_of::<T>() * count.div_ceil(4) > SHARED_BYTES && is_work_wanted()
    {
        let cut = half(m, 48);
        let (top, bottom) = c.split_rows(cut);
        let part = |rows, c| add(kernels, alpha, a.map(|it| it.block(rows, 0..depth)), x, c);
        join(|| part(0..cut, top), || part(cut..m, bottom));
        return;
    }
    checkpoint();
    // Memory keeps up with no more columns than this at a time.
    let step = if (FEW..STREAMED_VECTORS).contains(&count) && a.view().row_stride() == 1 {
        STREAMS
    } else {
        depth
    };
    for terms in (0..depth).step_by(step).map(|first| first..depth.min(first + step)) {
        let (a, x) =
            (a.map(|it| it.block(0..m, terms.clone())), x.map(|it| it.block(0..count, terms)));
        kernels.gemm(Product::add(alpha, a, x), c.view_mut());
    }
}

/// One or two triangles in packed form. A strip of vectors is solved with both while it is in cache.
pub(crate) type Triangles<'a, T> = [Option<PackedTriangle<'a, T>>; 2];

/// The room that each of some triangles needs, if all can be packed.
pub(crate) fn room<T: Scalar>(
    kernels: &dyn Kernels<T>,
    triangles: [Option<Triangular<Operand<'_, T>>>; 2],
) -> Option<[usize; 2]> {
    let [first, second] =
        triangles.map(|it| it.map_or(Some(0), |it| PackedTriangle::room(kernels, it)));
    Some([first?, second?])
}

/// Lends `work` the memory for [`pack`].
pub(crate) fn with_room<T: Scalar, R>(
    [first, second]: [usize; 2],
    work: impl FnOnce([&mut [T]; 2]) -> R,
) -> R {
    with_scratch(first, |first| with_scratch(second, |second| work([first, second])))
}

pub(crate) fn pack<'a, T: Scalar>(
    kernels: &dyn Kernels<T>,
    [first, second]: [Option<Triangular<Operand<'_, T>>>; 2],
    [room, other]: [&'a mut [T]; 2],
) -> Triangles<'a, T> {
    let is_large = size_of_val(other) > 2 * SHARED_BYTES;
    let first = move || first.map(move |it| PackedTriangle::new(kernels, it, room));
    let second = move || second.map(move |it| PackedTriangle::new(kernels, it, other));
    if is_large { join(first, second).into() } else { [first(), second()] }
}

/// Gives `work` the rows of X in strips of up to `height`, each with the number of its first row.
pub(crate) fn for_strips<T: Scalar>(
    x: MatrixMut<'_, T>,
    first: usize,
    height: usize,
    work: &(dyn Fn(MatrixMut<'_, T>, usize) + Sync),
) {
    if x.rows() <= height {
        checkpoint();
        return work(x, first);
    }
    let cut = x.rows().div_ceil(height) / 2 * height;
    let (top, bottom) = x.split_rows(cut);
    join(|| for_strips(top, first, height, work), || for_strips(bottom, first + cut, height, work));
}
