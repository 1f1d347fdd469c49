//! Packed tiles, as replicas that tasks share.

use tilework_dense::{Diagonal, MatrixMut, Op, Scalar, Triangle, Triangular};
use tilework_kernels_cpu::{Kernels, Operand};
use tilework_runtime::replica::{PackedAs, publish, shared};
use tilework_runtime::{Mut, Ref};

use crate::tiles::{In, RangeIn, Tile, joined};

/// A product with fewer vectors than this costs less than packing the matrix.
const FEWEST_VECTORS: usize = 8;

/// How a task reads a tile: from a packed form that it shares with others, or not.
#[derive(Clone, Copy)]
pub(crate) struct Packing {
    op: Op,
    shares: bool,
}

impl Packing {
    /// For a kernel that applies the tile to this many vectors.
    #[inline]
    pub fn of<T>(tile: &In<'_, T>, vectors: usize) -> Self {
        Self { op: tile.op, shares: tile.is_reused && vectors >= FEWEST_VECTORS }
    }

    pub fn of_range<T>(range: &RangeIn<'_, T>, op: Op, vectors: usize) -> Self {
        Self { op, shares: range.is_reused && vectors >= FEWEST_VECTORS }
    }

    #[inline]
    pub fn operand<'t, T: Scalar>(
        self,
        kernels: &dyn Kernels<T>,
        tile: &'t Ref<'_, Tile<'_, T>>,
    ) -> Operand<'t, T> {
        self.range(kernels, std::slice::from_ref(tile))
    }

    pub fn range<'t, T: Scalar>(
        self,
        kernels: &dyn Kernels<T>,
        tiles: &'t [Ref<'_, Tile<'_, T>>],
    ) -> Operand<'t, T> {
        let operand = Operand::of(self.op, joined(tiles));
        let view = operand.view();
        let len = kernels.packed_len(view.rows(), view.cols()).filter(|_| self.shares);
        let pack = |into: &mut [T]| kernels.pack(view, into);
        operand.packed(len.and_then(|len| shared(tiles, operand_form(self.op), len, pack)))
    }

    /// The triangle of the largest leading square.
    pub fn triangular<'t, T: Scalar>(
        self,
        kernels: &dyn Kernels<T>,
        tile: Triangular<&'t Ref<'_, Tile<'_, T>>>,
    ) -> Triangular<Operand<'t, T>> {
        let (view, form) = (tile.square.view(), triangular_form(tile.of(self.op)));
        let order = view.rows().min(view.cols());
        let entries = Operand::of(self.op, view.block(0..order, 0..order));
        let len = kernels.packed_triangular_len(order).filter(|_| self.shares);
        let pack = |into: &mut [T]| kernels.pack_triangular(tile.of(entries), into);
        let packed = len.and_then(|len| shared(&[*tile.square], form, len, pack));
        tile.of(entries.packed(packed))
    }
}

/// Products conjugate as they go, so only the orientation tells packed operands apart.
pub(super) fn operand_form(op: Op) -> PackedAs {
    PackedAs(op.transposes.into())
}

pub(super) fn triangular_form(
    Triangular { square: op, triangle, diagonal }: Triangular<Op>,
) -> PackedAs {
    let traits =
        [op.transposes, op.conjugates, triangle == Triangle::Upper, diagonal == Diagonal::Unit];
    PackedAs(traits.into_iter().fold(1, |form, has| 2 * form + u64::from(has)))
}

/// Runs a kernel that can leave its result packed too, in `len` elements if that is wanted.
pub(super) fn write_and_keep<T: Scalar>(
    mut tile: Mut<'_, Tile<'_, T>>,
    form: PackedAs,
    len: Option<usize>,
    kernel: impl FnOnce(MatrixMut<'_, T>, Option<&mut [T]>),
) {
    match len {
        Some(len) => publish(tile, form, len, |tile, keep| kernel(tile.view_mut(), keep)),
        None => kernel(tile.view_mut(), None),
    }
}
