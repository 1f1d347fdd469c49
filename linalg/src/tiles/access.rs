//! One tile: what the flow holds, and how a task names it.

use tilework_dense::{Layout, Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle, memory};
use tilework_kernels_cpu::Kernels;
use tilework_kernels_gpu::StoredTile;
use tilework_runtime::Data;
use tilework_runtime::device::Buffer;
use tilework_runtime::distributed::Payload;

pub(crate) struct Tile<'a, T> {
    pub entries: Entries<'a, T>,
    /// For a diagonal tile of a triangle: what may be touched, even by a copy.
    pub part: Option<Triangle>,
    /// Whether it lies wholly outside that triangle.
    pub is_outside: bool,
}

/// A view into the caller's matrix, or a piece of a workspace.
pub(crate) enum Entries<'a, T> {
    Shared(MatrixRef<'a, T>),
    Exclusive(MatrixMut<'a, T>),
    Owned(Matrix<T>),
    /// Another rank's, with its columns end to end.
    Received {
        payload: Payload,
        shape: [usize; 2],
    },
    /// In the memory of the GPU of this number, and nowhere else.
    Resident {
        gpu: usize,
        buffer: Buffer,
        shape: [usize; 2],
    },
    /// Only the shape of one of those, in a flow whose tasks do not run.
    Blank {
        shape: [usize; 2],
        is_workspace: bool,
    },
}

impl<T: Scalar> Entries<'_, T> {
    /// Within a flow, which fails if the memory cannot be had.
    pub fn zeros([rows, cols]: [usize; 2]) -> Self {
        Self::Owned(Matrix::try_zeros(rows, cols).unwrap_or_else(memory::give_up))
    }
}

impl<T: Scalar> Tile<'_, T> {
    pub fn shape(&self) -> [usize; 2] {
        match self.entries {
            Entries::Blank { shape, .. } | Entries::Resident { shape, .. } => shape,
            _ => [self.view().rows(), self.view().cols()],
        }
    }

    #[inline]
    pub fn view(&self) -> MatrixRef<'_, T> {
        match &self.entries {
            Entries::Shared(a) => *a,
            Entries::Exclusive(a) => a.view(),
            Entries::Owned(a) => a.view(),
            &Entries::Received { ref payload, shape: [rows, cols] } => {
                MatrixRef::new(bytemuck::cast_slice(payload), Layout::column_major(rows, cols))
                    .expect("the payload has the tile")
            }
            Entries::Blank { .. } | Entries::Resident { .. } => unreachable!("no core gets it"),
        }
    }

    #[inline]
    pub fn view_mut(&mut self) -> MatrixMut<'_, T> {
        match &mut self.entries {
            Entries::Shared(_) | Entries::Blank { .. } | Entries::Resident { .. } => {
                unreachable!("only a `TilesMut` gives out writes")
            }
            Entries::Exclusive(a) => a.view_mut(),
            Entries::Owned(a) => a.view_mut(),
            &mut Entries::Received { ref mut payload, shape: [rows, cols] } => {
                MatrixMut::new(bytemuck::cast_slice_mut(payload), Layout::column_major(rows, cols))
                    .expect("the payload has the tile")
            }
        }
    }
}

/// A tile that a task will read.
#[derive(Clone, Copy)]
pub(crate) struct In<'f, T: 'static> {
    pub data: Data<'f, Tile<'f, T>>,
    /// What the task sees of the stored entries.
    pub op: Op,
    /// The shape that it sees.
    pub shape: [usize; 2],
    /// Its row and column among the tiles, and those of its first entry, before any [`In::with`].
    pub at: [usize; 2],
    pub corner: [usize; 2],
    /// Whether other tasks will want it packed the same way.
    pub is_reused: bool,
    pub kernels: &'static dyn Kernels<T>,
}

/// A tile that a task will write.
pub(crate) struct Out<'f, T: 'static>(pub In<'f, T>);

impl<T> In<'_, T> {
    #[inline]
    pub fn with(self, op: Op) -> Self {
        Self { op: self.op.then(op), shape: op.pair(self.shape), ..self }
    }

    #[inline]
    pub fn adjoint(self) -> Self {
        self.with(Op::ADJOINT)
    }

    /// The shape of its part that is not before this row and this column of its matrix.
    #[inline]
    pub fn shape_from(&self, from: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.shape[axis] - from[axis].saturating_sub(self.corner[axis]))
    }

    /// What a GPU is told of it.
    pub fn on_device(&self) -> StoredTile {
        StoredTile { stored: self.op.pair(self.shape), op: self.op }
    }

    /// Says whether other tasks read the tile as this one does.
    #[inline]
    pub fn reused(self, is_reused: bool) -> Self {
        Self { is_reused, ..self }
    }
}
