//! The product of a tile with a [thin](super::thin) matrix. That is the left operand, so the tile is read where
//! it lies, whichever way its lines run.

use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};
use tilework_kernels_cpu::{Kernels, Operand, Product};
use tilework_runtime::Task;

use super::thin::Term;
use crate::Element;
use crate::panel::{expand_hermitian, with_lines};
use crate::tiles::{In, TileTask, described, volume};

/// Which product of A and V it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// A·V.
    Across,
    /// Aᴴ·V.
    Down,
    /// A·V, for the Hermitian A whose lower triangle is stored.
    Mirrored,
}

/// Adds a term, from the rows and columns of the matrix that are not before `from`.
pub(super) fn multiply<'f, T: Element>(
    a: In<'f, T>,
    from: [usize; 2],
    direction: Direction,
    (v, sum): (In<'f, T>, Term<'f, T>),
) -> TileTask<'f> {
    let (kernels, part @ [m, n], starts) = (a.kernels, a.shape_from(from), sum.starts);
    let name = if direction == Direction::Mirrored { "hemm" } else { "gemm-thin" };
    let task = Task::new(
        name,
        (a.data.read(), v.data.read(), sum.tile.data.write()),
        move |(a, v, mut sum)| {
            add(kernels, (last(a.view(), part), direction), v.view(), (sum.view_mut(), starts));
        },
    );
    let shape = [m, n, v.shape[0]];
    TileTask::new(described::<T>(task, shape, volume(shape)), a.at)
}

/// The same across and down, for a tile that also stands for its mirror image.
pub(super) fn multiply_both_ways<'f, T: Element>(
    a: In<'f, T>,
    from: [usize; 2],
    [(v, across), (u, down)]: [(In<'f, T>, Term<'f, T>); 2],
) -> TileTask<'f> {
    let (kernels, part @ [m, n], starts) =
        (a.kernels, a.shape_from(from), [across.starts, down.starts]);
    let accesses = (
        a.data.read(),
        (v.data.read(), u.data.read()),
        across.tile.data.write(),
        down.tile.data.write(),
    );
    let task = Task::new("gemm-thin-twice", accesses, move |(a, (v, u), mut across, mut down)| {
        let a = last(a.view(), part);
        // The first waits for memory, and starts sooner if its sums run along the lines.
        let mut both = [
            (Direction::Down, u.view(), (down.view_mut(), starts[1])),
            (Direction::Across, v.view(), (across.view_mut(), starts[0])),
        ];
        if a.row_stride() != 1 {
            both.reverse();
        }
        for (direction, v, sum) in both {
            add(kernels, (a, direction), v, sum);
        }
    });
    let shape = [m, n, v.shape[0]];
    TileTask::new(described::<T>(task, shape, 2.0 * volume(shape)), a.at)
}

fn last<T: Scalar>(a: MatrixRef<'_, T>, [m, n]: [usize; 2]) -> MatrixRef<'_, T> {
    a.block(a.rows() - m..a.rows(), a.cols() - n..a.cols())
}

fn add<T: Scalar>(
    kernels: &dyn Kernels<T>,
    (a, direction): (MatrixRef<'_, T>, Direction),
    v: MatrixRef<'_, T>,
    (sum, starts): (MatrixMut<'_, T>, bool),
) {
    if direction == Direction::Mirrored {
        return with_lines([a.rows(); 2], |room| {
            let mut whole = room.split_rows(a.rows()).0;
            expand_hermitian(kernels, a, whole.view_mut());
            add(kernels, (whole.view(), Direction::Down), v, (sum, starts));
        });
    }
    let a = Operand::of(if direction == Direction::Down { Op::ADJOINT } else { Op::NONE }, a);
    let (v, before) = (last(v, [v.rows(), a.view().cols()]), sum.cols() - a.view().rows());
    let product = if starts { Product::assign } else { Product::add };
    kernels
        .reductions()
        .thin_product(product(T::one(), Operand::new(v), a), sum.split_cols(before).1);
}
