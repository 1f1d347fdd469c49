//! Cutting a matrix into parts that need nothing of each other, which idle workers take.

use tilework_dense::{MatrixMut, Scalar};
use tilework_kernels_cpu::{Kernels, LINE, column, with_matrix, with_scratch};
use tilework_runtime::interrupt::checkpoint;
use tilework_runtime::join;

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

/// Lends `work` a matrix with any values, whose columns are whole cache lines. Their number is odd, which
/// spreads a row over the cache's sets.
#[inline]
pub(crate) fn with_lines<T: Scalar, R>(
    [rows, cols]: [usize; 2],
    work: impl FnOnce(MatrixMut<'_, T>) -> R,
) -> R {
    let line = LINE / size_of::<T>();
    with_matrix((rows.div_ceil(line) | 1) * line, cols, |room| {
        work(room.split_rows(rows.next_multiple_of(line)).0)
    })
}

/// Lends `work` some vectors of zeros, each of which starts on a cache line.
#[inline]
pub(crate) fn with_vectors<T: Scalar, R, const N: usize>(
    len: usize,
    work: impl FnOnce([&mut [T]; N]) -> R,
) -> R {
    let stride = len.next_multiple_of(LINE / size_of::<T>());
    with_scratch(N * stride, |mut room| {
        room.fill(T::zero());
        work(std::array::from_fn(|_| {
            &mut room.split_off_mut(..stride).expect("there are so many")[..len]
        }))
    })
}

/// How many of the right-hand sides of a solve go through its factors together, given so many workers.
pub(crate) fn group_size<T>([order, count]: [usize; 2], workers: usize) -> usize {
    /// A group of a small system stays in the L1 cache.
    const CACHED_LINES: usize = 384;
    /// A larger system is read from further away, and so for more vectors at a time.
    const LEAST_LINES: usize = 9;
    /// Such a system has too few blocks to keep a pipeline full.
    const SHORT: usize = 512;
    let line = LINE / size_of::<T>();
    let lines = count.div_ceil(line);
    if workers == 1 && lines <= LEAST_LINES {
        return count;
    }
    let groups = lines.div_ceil((CACHED_LINES / order.max(1)).max(LEAST_LINES));
    let is_split = order <= SHORT || lines >= 3 * workers;
    lines.div_ceil(if is_split { groups.next_multiple_of(workers) } else { groups }) * line
}

/// Lends `solve` the transpose of each group of `size` columns of B, in which a column has a lane to itself.
/// Zeros fill the last vector, so the kernels give a column the same bits in any group. The size depends on the
/// workers, so `solve` must not order its sums by it.
pub(crate) fn in_groups<T: Scalar>(
    kernels: &dyn Kernels<T>,
    b: MatrixMut<'_, T>,
    size: usize,
    solve: &(dyn Fn(MatrixMut<'_, T>) + Sync),
) {
    for_strips(b.transposed(), 0, size, &|x, _| {
        let (count, n) = (x.rows(), x.cols());
        with_lines([count, n], |mut copy| {
            if copy.rows() > count {
                let (top, line) = (copy.rows() - LINE / size_of::<T>(), LINE / size_of::<T>());
                (0..n).for_each(|j| column(&mut copy, j)[top..][..line].fill(T::zero()));
            }
            kernels.copy(x.view(), copy.view_mut().split_rows(count).0);
            solve(copy.view_mut());
            kernels.copy(copy.view().block(0..count, 0..n), x);
        });
    });
}
