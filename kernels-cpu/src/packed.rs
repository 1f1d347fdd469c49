//! A matrix that is kept in packed form alone.

use tilework_dense::{Layout, MatrixMut, MatrixRef, Scalar, memory};

use crate::kernels::{Kernels, Operand};
use crate::scratch::LINE;

/// An operand of many products, whose entries nothing else needs. It keeps its memory from one value
/// to the next.
#[derive(Default)]
pub struct PackedMatrix {
    bytes: Vec<u8>,
    shape: [usize; 2],
}

impl PackedMatrix {
    /// Its rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Replaces it with `a`. If the system has no room for that, this [gives up](memory::give_up).
    pub fn set<T: Scalar>(&mut self, kernels: &dyn Kernels<T>, a: MatrixRef<'_, T>) {
        let [rows, cols] = [a.rows(), a.cols()];
        let len = kernels.packed_len(rows, cols);
        let size = len.unwrap_or(rows * cols) * size_of::<T>();
        if self.bytes.len() < size + LINE {
            self.bytes = memory::bytes(size + size / 8 + LINE).unwrap_or_else(memory::give_up);
        }
        let start = self.start();
        let into = bytemuck::cast_slice_mut(&mut self.bytes[start..][..size]);
        match len {
            Some(_) => kernels.pack(a, into),
            None => {
                MatrixMut::new(into, Layout::column_major(rows, cols)).expect(FITS).copy_from(a)
            }
        }
        self.shape = [rows, cols];
    }

    /// For a `gemm` of the set that has packed it, whose other operand is one of these too.
    pub fn operand<T: Scalar>(&self, kernels: &dyn Kernels<T>) -> Operand<'_, T> {
        let [rows, cols] = self.shape;
        let len = kernels.packed_len(rows, cols);
        let size = len.unwrap_or(rows * cols) * size_of::<T>();
        let entries = bytemuck::cast_slice(&self.bytes[self.start()..][..size]);
        let view = MatrixRef::new(entries, Layout::column_major(rows, cols)).expect(FITS);
        let operand = Operand::new(view).packed(len.map(|_| entries));
        Operand { is_only_packed: len.is_some(), ..operand }
    }

    fn start(&self) -> usize {
        self.bytes.as_ptr().addr().wrapping_neg() % LINE
    }
}

const FITS: &str = "a packed form is no shorter than its matrix";
