//! The copy that a solver factors.

use tilework_dense::{AsMatrix, AsMatrixMut, Layout, Matrix, MatrixMut, MatrixRef};

use crate::{Element, Error};

/// A square matrix that starts on a cache line.
pub(super) struct Workspace<T> {
    entries: Vec<T>,
    order: usize,
}

impl<T: Element> Workspace<T> {
    const LINE: usize = 64;

    pub fn new(order: usize) -> Result<Self, Error> {
        // One more column leaves the room to choose the start, unless the matrix is too small to gain.
        let spare = usize::from(order * size_of::<T>() >= Self::LINE);
        Ok(Self { entries: Matrix::try_zeros(order, order + spare)?.into_vec(), order })
    }

    fn start(&self) -> usize {
        let to_line = self.entries.as_ptr().addr().wrapping_neg() % Self::LINE / size_of::<T>();
        to_line.min(self.entries.len() - self.order * self.order)
    }
}

impl<T: Element> AsMatrix for Workspace<T> {
    type Entry = T;

    fn as_matrix(&self) -> MatrixRef<'_, T> {
        let layout = Layout::column_major(self.order, self.order);
        MatrixRef::new(&self.entries[self.start()..], layout).expect("it has the room")
    }
}

impl<T: Element> AsMatrixMut for Workspace<T> {
    fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
        let (layout, start) = (Layout::column_major(self.order, self.order), self.start());
        MatrixMut::new(&mut self.entries[start..], layout).expect("it has the room")
    }
}
