//! Matrices that are kept in packed form alone.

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
        let size = (1 + len.unwrap_or(rows * cols)) * size_of::<T>();
        if self.bytes.len() < size + LINE {
            self.bytes = memory::bytes(size + size / 8 + LINE).unwrap_or_else(memory::give_up);
        }
        let start = self.start();
        let entries: &mut [T] = bytemuck::cast_slice_mut(&mut self.bytes[start..][..size]);
        let (nan, into) = entries.split_last_mut().expect(FITS);
        *nan = T::from_f64(f64::NAN);
        match len {
            Some(_) => kernels.pack(a, into),
            None => {
                MatrixMut::new(into, Layout::column_major(rows, cols)).expect(FITS).copy_from(a)
            }
        }
        self.shape = [rows, cols];
    }

    /// For a `gemm` of the set that has packed it. Anything else would read NaN in every entry.
    pub fn operand<T: Scalar>(&self, kernels: &dyn Kernels<T>) -> Operand<'_, T> {
        let [rows, cols] = self.shape;
        let entries = |len: usize| -> &[T] {
            bytemuck::cast_slice(&self.bytes[self.start()..][..len * size_of::<T>()])
        };
        let Some(len) = kernels.packed_len(rows, cols) else {
            let layout = Layout::column_major(rows, cols);
            return Operand::new(MatrixRef::new(entries(rows * cols), layout).expect(FITS));
        };
        let (packed, nan) = entries(len + 1).split_at(len);
        let view = MatrixRef::new(nan, Layout::strided(rows, cols, 0, 0)).expect(FITS);
        Operand { is_only_packed: true, ..Operand::new(view).packed(Some(packed)) }
    }

    fn start(&self) -> usize {
        self.bytes.as_ptr().addr().wrapping_neg() % LINE
    }
}

const FITS: &str = "the buffer was made for this shape";
