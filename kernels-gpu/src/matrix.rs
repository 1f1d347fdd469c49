//! A matrix in a GPU's memory, which never comes to the host.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtrMut, DriverError};
use tilework_dense::{Layout, LayoutError, Scalar};
use tilework_runtime::device::Buffer;

use crate::cuda::Address;
use crate::cuda::context::Context;
use crate::cuda::storage::Allocation;
use crate::cuda::stream::synchronise_default;
use crate::fork::is_forked;
use crate::{Gpu, GpuError};

/// A matrix in a GPU's memory, borrowed for `'a`. No work of the program's is under way on it, and
/// none of ours once a call has returned.
pub struct GpuMatrix<'a, T> {
    pub(crate) view: GpuView<'a, T>,
    gpu: Arc<Gpu>,
    /// Its memory, if that is ours.
    _owned: Option<Owned>,
}

/// Why a program's memory cannot be a [`GpuMatrix`].
#[derive(Debug)]
pub enum Refusal {
    /// The entries do not lie as a matrix that can be written must.
    Layout(String),
    /// The GPU cannot be used.
    Gpu(GpuError),
}

/// Entries of a [`GpuMatrix`].
#[derive(Clone, Copy)]
pub struct GpuView<'a, T> {
    /// That of its GPU.
    pub(crate) number: usize,
    pub(crate) origin: Address,
    pub(crate) shape: [usize; 2],
    /// In entries: down, then across.
    pub(crate) strides: [isize; 2],
    _entries: PhantomData<&'a T>,
}

struct Owned {
    memory: Option<Allocation>,
    context: Option<Context>,
}

// SAFETY: it is used only to be dropped.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget((self.memory.take(), self.context.take()));
        }
        let _bound = self.context.as_ref().map(Context::borrow_thread);
        self.memory = None;
    }
}

impl<T> GpuMatrix<'_, T> {
    /// Its rows.
    pub fn rows(&self) -> usize {
        self.view.shape[0]
    }

    /// Its columns.
    pub fn cols(&self) -> usize {
        self.view.shape[1]
    }

    /// The GPU that has it.
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }
}

impl<T> std::fmt::Debug for GpuMatrix<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a {} × {} matrix on {:?}", self.rows(), self.cols(), self.gpu)
    }
}

/// Borrows a slice of real numbers as a matrix, once `stream` has done all that it has been given.
pub fn borrow<'a, T: Scalar>(
    gpu: &Arc<Gpu>,
    slice: &'a mut impl DevicePtrMut<T::Real>,
    layout: Layout,
    stream: &CudaStream,
) -> Result<GpuMatrix<'a, T>, Refusal> {
    let refused = |error: LayoutError| Refusal::Layout(error.to_string());
    let (first, shape, strides) =
        layout.of_exclusive(slice.num_bytes() / size_of::<T>()).map_err(refused)?;
    let (own, primary) = (Arc::clone(slice.stream()), Context::retain(gpu.driver, &gpu.properties));
    let primary = primary.map_err(Refusal::Gpu)?;
    if ![&*own, stream].iter().all(|stream| primary.is(stream.context().cu_ctx())) {
        let cause =
            format!("its slice and its stream must be of GPU {}'s primary context", gpu.number());
        return Err(Refusal::Layout(cause));
    }
    let _bound = primary.borrow_thread().map_err(Refusal::Gpu)?;
    // This makes `stream` wait for any other that cudarc knows to use the slice.
    let start = slice.device_ptr_mut(stream).0;
    let failed = |DriverError(status)| GpuError::Call {
        function: "cuStreamSynchronize",
        status: format!("{status:?}"),
    };
    stream.synchronize().and_then(|()| own.synchronize()).map_err(failed).map_err(Refusal::Gpu)?;
    // SAFETY: the entries are distinct and in the slice, which is borrowed, and idle now.
    unsafe { from_raw_parts(gpu, start + (first * size_of::<T>()) as Address, shape, strides) }
}

/// The matrix whose first entry is at `origin`.
///
/// # Safety
/// For `'a` the entries are in the GPU's primary context, and nothing else writes them. If the matrix
/// is ever written, they are distinct and nothing else reads them.
pub unsafe fn from_raw_parts<'a, T: Scalar>(
    gpu: &Arc<Gpu>,
    origin: Address,
    shape: [usize; 2],
    strides: [isize; 2],
) -> Result<GpuMatrix<'a, T>, Refusal> {
    if !origin.is_multiple_of(size_of::<T>() as Address) {
        return Err(Refusal::Layout(format!("it is not aligned to {} bytes", size_of::<T>())));
    }
    let view = GpuView { number: gpu.number(), origin, shape, strides, _entries: PhantomData };
    Ok(GpuMatrix { view, gpu: Arc::clone(gpu), _owned: None })
}

/// Waits for all that a GPU's default stream has been given.
pub fn wait_for_default_stream(gpu: &Gpu) -> Result<(), GpuError> {
    let context = Context::retain(gpu.driver, &gpu.properties)?;
    context.borrow_thread().and_then(|_bound| synchronise_default(&context))
}

/// A matrix with any entries, whose columns lie end to end.
pub fn allocate<T: Scalar>(
    gpu: &Arc<Gpu>,
    shape: [usize; 2],
) -> Result<GpuMatrix<'static, T>, GpuError> {
    if is_forked() {
        return Err(GpuError::Forked);
    }
    let bytes = shape[0].saturating_mul(shape[1]).saturating_mul(size_of::<T>()).max(1);
    let context = Context::retain(gpu.driver, &gpu.properties)?;
    let bound = context.borrow_thread()?;
    let mut memory = Allocation::new(&context, bytes)?;
    if memory.is_none() {
        crate::turn::close(gpu);
        memory = Allocation::new(&context, bytes)?;
    }
    drop(bound);
    let origin = *memory.as_ref().ok_or(GpuError::Full)?.address;
    let strides = [1, shape[0] as isize];
    let view = GpuView { number: gpu.number(), origin, shape, strides, _entries: PhantomData };
    Ok(GpuMatrix {
        view,
        gpu: Arc::clone(gpu),
        _owned: Some(Owned { memory, context: Some(context) }),
    })
}

/// All of a matrix.
pub fn view<'a, T: Copy>(matrix: &'a GpuMatrix<'_, T>) -> GpuView<'a, T> {
    matrix.view
}

/// The part of a matrix that `choose` makes of all of it, to be written.
pub fn part<'a, T: Copy>(
    matrix: &'a mut GpuMatrix<'_, T>,
    choose: impl for<'v> FnOnce(GpuView<'v, T>) -> GpuView<'v, T>,
) -> GpuMatrix<'a, T> {
    GpuMatrix { view: choose(matrix.view), gpu: Arc::clone(&matrix.gpu), _owned: None }
}

impl<T> GpuView<'_, T> {
    /// One of the same shape at `origin`, whose columns lie end to end.
    pub(crate) fn like(self, origin: Address) -> Self {
        Self { origin, strides: [1, self.shape[0] as isize], ..self }
    }

    /// The number of its GPU.
    pub fn gpu_number(&self) -> usize {
        self.number
    }

    /// Its rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The address of its first entry.
    pub fn origin(&self) -> Address {
        self.origin
    }

    /// Its transpose.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    /// Some of its rows and columns.
    #[must_use]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(rows.end <= self.shape[0] && cols.end <= self.shape[1]);
        let offset = rows.start as isize * self.strides[0] + cols.start as isize * self.strides[1];
        let origin = self.origin.wrapping_add_signed((offset * size_of::<T>() as isize) as i64);
        Self { origin, shape: [rows.len(), cols.len()], ..self }
    }

    /// Its diagonal, as a column.
    #[must_use]
    pub fn diagonal(self) -> Self {
        let (len, stride) = (self.shape[0].min(self.shape[1]), self.strides[0] + self.strides[1]);
        Self { shape: [len, 1], strides: [stride, 0], ..self }
    }

    /// It as a tile, if it is stored by columns as the libraries need.
    pub fn as_buffer(&self) -> Option<Buffer> {
        let ([rows, cols], [down, across]) = (self.shape, self.strides);
        let stride = if cols > 1 { usize::try_from(across).ok()? } else { rows };
        let is_plain = (down == 1 || rows <= 1) && (rows..=i32::MAX as usize).contains(&stride);
        let pitch = (stride > rows).then(|| stride * size_of::<T>());
        is_plain.then_some(Buffer {
            address: self.origin,
            bytes: rows * cols * size_of::<T>(),
            pitch,
        })
    }
}
