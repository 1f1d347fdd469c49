//! Tiles as data that travels to GPUs and other ranks, where a tile is its columns, end to end.

use std::ops::Range;

use tilework_dense::{Layout, MatrixMut, MatrixRef, Scalar, Triangle};
use tilework_runtime::device::{Buffer, Lines, Movable, Pitched};
use tilework_runtime::distributed::Payload;
use tilework_runtime::{Data, join};

use super::{Entries, Tile};
use crate::Element;

/// A copy of this many bytes takes far longer than handing half of it over.
const FORK_BYTES: usize = 512 << 10;

// SAFETY: a tile's shape is fixed, and `pitched` describes its own view, whose pointer is good for
// writing unless the tile is shared, and so never written. A resident one is part of a matrix that
// the graph borrows.
unsafe impl<T: Element> Movable for Tile<'_, T> {
    fn lines(&self) -> Lines {
        let [rows, cols] = self.shape();
        Lines { count: cols, len: rows * size_of::<T>() }
    }

    fn gather(&self, lines: Range<usize>, into: &mut [u8]) {
        let (rows, left) = (self.view().rows(), lines.start);
        let layout = Layout::column_major(rows, lines.len());
        let mut to = MatrixMut::new(bytemuck::cast_slice_mut(into), layout)
            .expect("the bytes are the lines'");
        if self.part.is_some() {
            to.fill(T::zero());
        }
        (T::routines().copy_columns)(self.view().block(0..rows, lines), to, self.part, left);
    }

    fn scatter(&mut self, lines: Range<usize>, from: &[u8]) {
        let (rows, left, part) = (self.view().rows(), lines.start, self.part);
        let layout = Layout::column_major(rows, lines.len());
        let from =
            MatrixRef::new(bytemuck::cast_slice(from), layout).expect("the bytes are the lines'");
        (T::routines().copy_columns)(from, self.view_mut().block(0..rows, lines), part, left);
    }

    fn pitched(&self) -> Option<Pitched> {
        let a = self.view();
        let is_plain =
            self.part.is_none() && a.row_stride() == 1 && a.col_stride() >= a.rows() as isize;
        let pitch = a.col_stride().unsigned_abs() * size_of::<T>();
        (is_plain && self.is_result())
            .then(|| Pitched { start: a.as_ptr().cast_mut().cast(), pitch })
    }

    fn resident(&self) -> Option<(usize, Buffer)> {
        if let Entries::Resident { gpu, buffer, .. } = self.entries {
            Some((gpu, buffer))
        } else {
            None
        }
    }

    fn is_used(&self) -> bool {
        !self.is_outside
    }

    fn is_result(&self) -> bool {
        !matches!(
            self.entries,
            Entries::Owned(_)
                | Entries::Received { .. }
                | Entries::Blank { is_workspace: true, .. }
        )
    }

    fn allocate(&mut self) {
        if let Entries::Blank { shape, .. } = self.entries {
            self.entries = Entries::zeros(shape);
        }
    }

    fn free(&mut self) {
        self.entries = Entries::Blank { shape: self.shape(), is_workspace: true };
    }

    /// A copy of another rank's tile stays in its payload.
    fn arrive(&mut self, payload: Payload) {
        if self.is_result() {
            let lines = self.lines();
            self.scatter(0..lines.count, &bytemuck::cast_slice(&payload)[..lines.bytes()]);
        } else {
            self.entries = Entries::Received { payload, shape: self.shape() };
        }
    }
}

/// Copies some columns of a tile, from column `left` on, within `part` if it has one. Idle cores
/// help, since one alone fills a fifth of a PCIe link.
pub(crate) fn copy_columns<T: Scalar>(
    from: MatrixRef<'_, T>,
    mut to: MatrixMut<'_, T>,
    part: Option<Triangle>,
    left: usize,
) {
    let (m, n) = (to.rows(), to.cols());
    if n > 1 && m * n * size_of::<T>() > FORK_BYTES {
        let (first, second) = to.split_cols(n / 2);
        let half = |cols: Range<usize>, to: MatrixMut<'_, T>| {
            copy_columns(from.block(0..m, cols.clone()), to, part, left + cols.start)
        };
        join(|| half(0..n / 2, first), || half(n / 2..n, second));
        return;
    }
    let Some(triangle) = part else { return to.copy_from(from) };
    for j in 0..n {
        let rows =
            if triangle == Triangle::Lower { m.min(left + j)..m } else { 0..m.min(left + j + 1) };
        to.view_mut().block(rows.clone(), j..j + 1).copy_from(from.block(rows, j..j + 1));
    }
}

/// The row swaps of one panel, as rows of the whole matrix.
pub(crate) struct SwapList(pub Box<[usize]>);

/// Those as data of a graph, and how many they are.
#[derive(Clone, Copy)]
pub(crate) struct Swaps<'f> {
    pub data: Data<'f, SwapList>,
    pub count: usize,
}

// SAFETY: tasks change the rows, and never their number.
unsafe impl Movable for SwapList {
    fn lines(&self) -> Lines {
        Lines { count: 1, len: size_of_val(&*self.0) }
    }

    fn gather(&self, _: Range<usize>, into: &mut [u8]) {
        into.copy_from_slice(bytemuck::cast_slice(&self.0));
    }

    fn scatter(&mut self, _: Range<usize>, from: &[u8]) {
        self.0.copy_from_slice(bytemuck::cast_slice(from));
    }

    /// A task copies them out if they are wanted.
    fn is_result(&self) -> bool {
        false
    }
}
