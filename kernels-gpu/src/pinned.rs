//! Matrices that GPUs copy from and to directly.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tilework_dense::{AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef, Scalar};
use tilework_runtime::device::{Lines, Pitched};

use crate::cuda::api::{self, call, driver};
use crate::cuda::context::Context;
use crate::fork::is_forked;
use crate::{Gpu, GpuError};

/// The addresses of every pinned matrix.
static REGISTERED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

fn registered<R>(with: impl FnOnce(&mut Vec<Range<usize>>) -> R) -> R {
    with(&mut REGISTERED.lock().unwrap_or_else(PoisonError::into_inner))
}

pub(crate) fn is_registered(place: Pitched, lines: Lines) -> bool {
    let start = place.start.addr();
    let end = start + (lines.count - 1) * place.pitch + lines.len;
    registered(|all| all.iter().any(|range| range.start <= start && end <= range.end))
}

/// A matrix in page-locked memory, whose tiles travel to and from GPUs without a staging copy.
///
/// Pinning takes longer than one factorisation, so it pays only for a matrix that is refilled and
/// used many times.
pub struct PinnedMatrix<T> {
    /// Dropped before the memory is.
    _registration: Option<Registration>,
    matrix: Matrix<T>,
}

struct Registration {
    context: Option<Context>,
    start: usize,
}

impl<T: Scalar> PinnedMatrix<T> {
    /// Pins a matrix for all GPUs, through one of them.
    #[doc(hidden)]
    pub fn new(gpu: &Gpu, mut matrix: Matrix<T>) -> Result<Self, GpuError> {
        let (bytes, start) = (size_of_val(matrix.as_slice()), matrix.as_mut_slice().as_mut_ptr());
        if bytes == 0 {
            return Ok(Self { _registration: None, matrix });
        }
        let context = Context::retain(gpu.driver, &gpu.properties)?;
        let bound = context.borrow_thread()?;
        // SAFETY: the matrix's memory stays in place until the registration is dropped.
        unsafe {
            call!(cuMemHostRegister_v2(start.cast(), bytes, driver::CU_MEMHOSTREGISTER_PORTABLE))
        }?;
        drop(bound);
        registered(|all| all.push(start.addr()..start.addr() + bytes));
        let registration =
            Registration { context: Some(context), start: start.expose_provenance() };
        Ok(Self { _registration: Some(registration), matrix })
    }

    /// Unpins it.
    pub fn into_inner(self) -> Matrix<T> {
        self.matrix
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if is_forked() {
            return std::mem::forget(self.context.take());
        }
        registered(|all| all.retain(|range| range.start != self.start));
        let _bound = self.context.as_ref().map(Context::borrow_thread);
        // SAFETY: this is the address that was registered, and no flow borrows the matrix now.
        unsafe { api::cuMemHostUnregister(std::ptr::with_exposed_provenance_mut(self.start)) };
    }
}

impl<T: Scalar> AsMatrix for PinnedMatrix<T> {
    type Entry = T;

    fn as_matrix(&self) -> MatrixRef<'_, T> {
        self.matrix.view()
    }
}

impl<T: Scalar> AsMatrixMut for PinnedMatrix<T> {
    fn as_matrix_mut(&mut self) -> MatrixMut<'_, T> {
        self.matrix.view_mut()
    }
}

impl<T: Scalar> std::fmt::Debug for PinnedMatrix<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.matrix.fmt(f)
    }
}
