//! Factoring and solving a matrix that is already on a GPU.

use std::sync::Arc;

use tilework_autotune::gpu_tile_size;
use tilework_kernels_gpu::Column;
use tilework_kernels_gpu::cudarc::driver::{CudaStream, DevicePtrMut};
use tilework_kernels_gpu::matrix::{Refusal, borrow};
use tilework_kernels_gpu::self_test::Memory;
use tilework_linalg::resident::ResidentFactor;
use tilework_linalg::{Engine, Form, cholesky, gpu_error, lu, qr, verify_gpu};
use tilework_models::tuning::MAX_BATCH;
use tilework_runtime::MIXED_POLICY;

use super::{Gpu, GpuMatrix};
use crate::{Context, Determinant, Element, Error, Layout, Op, Routine, Triangle};

/// The Cholesky, LU or QR factors of a matrix A on a GPU, stored in its place as LAPACK stores them.
///
/// ```no_run
/// # use tilework::gpu::cudarc::driver::CudaContext;
/// # use tilework::{Context, Layout};
/// # let (context, stream) = (Context::shared()?, CudaContext::new(0)?.default_stream());
/// # let (mut a, mut b) = (stream.alloc_zeros::<f64>(100 * 100)?, stream.alloc_zeros(100)?);
/// let a = context.gpu_matrix(&mut a, Layout::column_major(100, 100), &stream)?;
/// let mut b = context.gpu_matrix(&mut b, Layout::column_major(100, 1), &stream)?;
/// context.gpu_lu(a)?.solve(&mut b)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct GpuFactor<'a, T: 'static>(ResidentFactor<'a, T>);

impl<'a, T: Element> GpuFactor<'a, T> {
    /// Replaces B, on the same GPU, with the X of A·X = B. After QR, A may be tall: the first rows of B
    /// then get the X that minimises ‖A·X − B‖.
    ///
    /// # Errors
    /// As for a factor on the host: if A is singular, or B or X is not finite.
    pub fn solve(&self, b: &mut GpuMatrix<'_, T>) -> Result<(), Error> {
        self.0.solve(Op::NONE, b)
    }

    /// The same for op(A)·X = B, with a square A.
    pub fn solve_with(&self, op: Op, b: &mut GpuMatrix<'_, T>) -> Result<(), Error> {
        self.0.solve(op, b)
    }

    /// The determinant of a square A.
    pub fn determinant(&self) -> Result<Determinant<T>, Error> {
        self.0.determinant()
    }

    /// After LU, row `i` was exchanged with row `swaps[i]`, for `i` from 0 up. Other factors have none.
    pub fn swaps(&self) -> &[usize] {
        self.0.swaps()
    }

    /// After QR, LAPACK's τ. Other factors have none.
    pub fn tau(&self) -> Result<Vec<T>, Error> {
        self.0.scalars()
    }

    /// The same factor, which solves unless a pivot is exactly zero.
    pub fn without_pivot_check(mut self) -> Result<Self, Error> {
        self.0.skip_pivot_check().map(|()| self)
    }

    /// Gives the matrix back.
    pub fn into_inner(self) -> GpuMatrix<'a, T> {
        self.0.into_inner()
    }
}

impl Context {
    /// Borrows a slice on a GPU as a matrix, once `stream` has done all that it has been given.
    ///
    /// # Errors
    /// If the layout does not fit the slice, or the GPU cannot be used.
    pub fn gpu_matrix<'a, T: Element<Real = T>>(
        &self,
        slice: &'a mut impl DevicePtrMut<T>,
        layout: Layout,
        stream: &CudaStream,
    ) -> Result<GpuMatrix<'a, T>, Error> {
        self.gpu_matrix_of(slice, layout, stream)
    }

    /// The same for any type of entry. A complex one is two of the slice's numbers, the real part
    /// first, and the layout counts whole entries.
    pub fn gpu_matrix_of<'a, T: Element>(
        &self,
        slice: &'a mut impl DevicePtrMut<T::Real>,
        layout: Layout,
        stream: &CudaStream,
    ) -> Result<GpuMatrix<'a, T>, Error> {
        let gpu = self.verified_gpu(slice.stream().context().ordinal())?;
        borrow(gpu, slice, layout, stream).map_err(|refusal| refused(gpu, refusal))
    }

    /// Replaces one triangle of A = L·Lᴴ = Uᴴ·U with its factor. The other is not touched.
    pub fn gpu_cholesky<'a, T: Element>(
        &self,
        a: GpuMatrix<'a, T>,
        triangle: Triangle,
    ) -> Result<GpuFactor<'a, T>, Error> {
        self.factor_on_gpu(cholesky::form(triangle), a).map(GpuFactor)
    }

    /// Replaces A = P·L·U with L and U. Unless A is stored by columns, the factor keeps a copy that is.
    pub fn gpu_lu<'a, T: Element>(&self, a: GpuMatrix<'a, T>) -> Result<GpuFactor<'a, T>, Error> {
        self.factor_on_gpu(&lu::FORM, a).map(GpuFactor)
    }

    /// Replaces A = Q·R with R and the reflectors of Q, likewise.
    pub fn gpu_qr<'a, T: Element>(&self, a: GpuMatrix<'a, T>) -> Result<GpuFactor<'a, T>, Error> {
        self.factor_on_gpu(&qr::FORM, a).map(GpuFactor)
    }

    pub(crate) fn verified_gpu(&self, number: usize) -> Result<&Arc<Gpu>, Error> {
        let gpu = self.survey_gpus().gpu(number).and_then(|gpu| {
            gpu.fault().map_or_else(|| verify_gpu(gpu, Memory::Trusted), Err).map(|()| gpu)
        });
        gpu.map_err(|source| gpu_error(number, source))
    }

    fn factor_on_gpu<'a, T: Element>(
        &self,
        form: &'static Form,
        a: GpuMatrix<'a, T>,
    ) -> Result<ResidentFactor<'a, T>, Error> {
        ResidentFactor::new(self.resident_engine(form.routine, &a)?, form, a)
    }

    /// The matrix's GPU does all the work, whatever the settings say of GPUs and threads.
    pub(crate) fn resident_engine<T: Element>(
        &self,
        routine: Routine,
        a: &GpuMatrix<'_, T>,
    ) -> Result<Engine, Error> {
        /// With no copies to overlap, smaller tiles would only make more launches.
        const LEAST: usize = 512;
        let (settings, order) = (self.settings(), a.rows().min(a.cols()));
        let usual = gpu_tile_size(routine, order).unwrap_or(0).max(LEAST);
        let nb = settings.tile_size.unwrap_or(usual).max(a.rows().div_ceil(Column::MOST_TILES));
        let policy = settings.policy.as_ref().map_or(MIXED_POLICY, |policy| policy.name());
        let plan =
            crate::Plan::new(nb, 0, policy, tilework_kernels_cpu::KernelChoice::best().name());
        let (batch, name) = (settings.batch.unwrap_or(MAX_BATCH), a.gpu().name().to_owned());
        let plan = plan.with(|plan| (plan.batch, plan.gpus) = (batch, vec![name]));
        let gpus = vec![Arc::clone(self.verified_gpu(a.gpu().number())?)];
        let resources = self.resources(&plan, gpus, true);
        Engine::new(&plan, tilework_linalg::Resources { needs_gpus: true, ..resources })
    }
}

/// The error for memory that cannot be a matrix on this GPU.
pub fn refused(gpu: &Gpu, refusal: Refusal) -> Error {
    match refusal {
        Refusal::Layout(cause) => Error::Setting { name: "matrix on a GPU", cause },
        Refusal::Gpu(source) => gpu_error(gpu.number(), source),
    }
}
