//! cuSOLVER on one GPU, between an upload and a download of the whole matrix.
//!
//! Its handle and device memory are made beforehand. The 32-bit interface holds up to an order of
//! about 46000, where LU's workspace of n² entries outgrows it.

use std::ptr::null_mut;
use std::time::Instant;

use cudarc::cusolver::sys as solver;
use cudarc::driver::sys as driver;
use solver::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use tilework::gpu::Gpu;
use tilework::{Matrix, Routine};

use crate::Result;
use crate::contender::Contender;
use crate::problem::Extra;

const LARGEST_ORDER: usize = 46_000;

/// Calls a function of either library, and names it if it fails.
macro_rules! call {
    ($library:ident::$function:ident $arguments:tt) => {
        match $library::$function $arguments {
            status if status as u32 == 0 => Ok(()),
            status => Err(format!("{} failed: {status:?}", stringify!($function))),
        }
    };
}

/// A GPU's primary context, current on this thread, with a stream and a handle.
struct Session {
    device: driver::CUdevice,
    stream: driver::CUstream,
    handle: solver::cusolverDnHandle_t,
}

impl Session {
    fn open(gpu: &Gpu) -> Result<Self> {
        let (mut device, mut context) = (0, null_mut());
        let flags = driver::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: there is a `Gpu` only once the libraries are loaded and the driver is started,
        // and each object is used after it has been made.
        unsafe {
            call!(driver::cuDeviceGet(&mut device, gpu.number() as i32))?;
            call!(driver::cuDevicePrimaryCtxRetain(&mut context, device))?;
            let mut session = Self { device, stream: null_mut(), handle: null_mut() };
            call!(driver::cuCtxSetCurrent(context))?;
            call!(driver::cuStreamCreateWithPriority(&mut session.stream, flags, 0))?;
            call!(solver::cusolverDnCreate(&mut session.handle))?;
            call!(solver::cusolverDnSetStream(session.handle, session.stream.cast()))?;
            Ok(session)
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: these are ours, and each goes before what it uses.
        unsafe {
            if !self.handle.is_null() {
                solver::cusolverDnDestroy(self.handle);
            }
            if !self.stream.is_null() {
                driver::cuStreamDestroy_v2(self.stream);
            }
            driver::cuCtxSetCurrent(null_mut());
            driver::cuDevicePrimaryCtxRelease_v2(self.device);
        }
    }
}

/// Device memory. It is idle whenever the host copies or frees it.
struct Buffer {
    address: driver::CUdeviceptr,
    bytes: usize,
}

impl Buffer {
    fn new<T>(_: &Session, len: usize) -> Result<Self> {
        let (mut address, bytes) = (0, len.max(1) * size_of::<T>());
        // SAFETY: the session's context is current.
        unsafe { call!(driver::cuMemAlloc_v2(&mut address, bytes)) }?;
        Ok(Self { address, bytes })
    }

    fn pointer<T>(&self) -> *mut T {
        self.address as *mut T
    }

    fn upload(&self, from: &[f64]) -> Result {
        assert_eq!(size_of_val(from), self.bytes);
        // SAFETY: both sides have this size.
        unsafe { call!(driver::cuMemcpyHtoD_v2(self.address, from.as_ptr().cast(), self.bytes)) }?;
        // An upload from pageable memory may return while its end is on the way, and our stream
        // would not wait for it. A download follows it in order, and returns only when complete.
        self.download(&mut [0.0])
    }

    /// Fills `to` from the start of the buffer.
    fn download<T: Number>(&self, to: &mut [T]) -> Result {
        let bytes = size_of_val(to);
        assert!(bytes <= self.bytes);
        // SAFETY: both sides have this size, and any bits are a `Number`.
        Ok(unsafe { call!(driver::cuMemcpyDtoH_v2(to.as_mut_ptr().cast(), self.address, bytes)) }?)
    }
}

trait Number {}
impl Number for f64 {}
impl Number for i32 {}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and is dropped before its session.
        unsafe { driver::cuMemFree_v2(self.address) };
    }
}

pub struct Cusolver {
    routine: Routine,
    n: i32,
    matrix: Buffer,
    /// LU's pivots or QR's τ.
    vector: Buffer,
    info: Buffer,
    workspace: Buffer,
    workspace_len: i32,
    gpu_name: String,
    /// The seconds of the latest call's upload, factorisation and download.
    phases: [f64; 3],
    /// The last field, so that it outlives the buffers.
    session: Session,
}

impl Cusolver {
    pub fn new(gpu: &Gpu, routine: Routine, order: usize) -> Result<Self> {
        if order > LARGEST_ORDER {
            return Err(format!("cuSOLVER is raced up to an order of {LARGEST_ORDER}").into());
        }
        let session = Session::open(gpu)?;
        let matrix = Buffer::new::<f64>(&session, order * order)?;
        let (handle, n, a, mut len) = (session.handle, order as i32, matrix.pointer(), 0);
        // SAFETY: the matrix has this shape, and a query writes only `len`.
        unsafe {
            match routine {
                Routine::Cholesky => {
                    call!(solver::cusolverDnDpotrf_bufferSize(handle, LOWER, n, a, n, &mut len))
                }
                Routine::Lu => {
                    call!(solver::cusolverDnDgetrf_bufferSize(handle, n, n, a, n, &mut len))
                }
                Routine::Qr => {
                    call!(solver::cusolverDnDgeqrf_bufferSize(handle, n, n, a, n, &mut len))
                }
                other => return Err(format!("cuSOLVER is not raced at {other}").into()),
            }
        }?;
        let entries = len.try_into().map_err(|_| "cuSOLVER's workspace exceeds its 32 bits")?;
        let workspace = Buffer::new::<f64>(&session, entries)?;
        let vector = Buffer::new::<f64>(&session, order)?;
        let info = Buffer::new::<i32>(&session, 1)?;
        Ok(Self {
            routine,
            n,
            matrix,
            vector,
            info,
            workspace,
            workspace_len: len,
            gpu_name: gpu.name().to_owned(),
            phases: [0.0; 3],
            session,
        })
    }

    fn factor_on_the_device(&self) -> Result {
        let (handle, n, len) = (self.session.handle, self.n, self.workspace_len);
        let (a, work, info) =
            (self.matrix.pointer(), self.workspace.pointer(), self.info.pointer());
        let (pivots, tau) = (self.vector.pointer(), self.vector.pointer());
        // SAFETY: the buffers have the sizes that were asked for, and the stream is idle on return.
        unsafe {
            let queued = match self.routine {
                Routine::Cholesky => {
                    call!(solver::cusolverDnDpotrf(handle, LOWER, n, a, n, work, len, info))
                }
                Routine::Lu => {
                    call!(solver::cusolverDnDgetrf(handle, n, n, a, n, work, pivots, info))
                }
                _ => call!(solver::cusolverDnDgeqrf(handle, n, n, a, n, tau, work, len, info)),
            };
            Ok(queued.and(call!(driver::cuStreamSynchronize(self.session.stream)))?)
        }
    }

    fn download_extra(&self) -> Result<Extra> {
        let (n, mut info) = (self.n as usize, [0]);
        self.info.download(&mut info)?;
        match (info, self.routine) {
            ([0], Routine::Cholesky) => Ok(Extra::Cholesky),
            ([0], Routine::Lu) => {
                let (mut pivots, mut permutation) = (vec![0; n], Vec::from_iter(0..n));
                self.vector.download::<i32>(&mut pivots)?;
                (0..n).for_each(|i| permutation.swap(i, pivots[i] as usize - 1));
                Ok(Extra::Lu { permutation })
            }
            ([0], _) => {
                let mut tau = vec![0.0; n];
                self.vector.download(&mut tau).map(|()| Extra::Qr { tau })
            }
            ([info], _) => Err(format!("its `info` is {info}").into()),
        }
    }
}

impl Contender for Cusolver {
    fn factor(&mut self, a: &mut Matrix<f64>) -> Result<(f64, Extra)> {
        let start = Instant::now();
        let now = || start.elapsed().as_secs_f64();
        let uploaded = self.matrix.upload(a.as_slice()).map(|()| now())?;
        let factored = self.factor_on_the_device().map(|()| now())?;
        self.matrix.download(a.as_mut_slice())?;
        let (extra, end) = (self.download_extra()?, now());
        self.phases = [uploaded, factored - uploaded, end - factored];
        Ok((end, extra))
    }

    fn details(&self) -> String {
        let ([up, factor, down], gpu) = (self.phases, &self.gpu_name);
        format!("{gpu}; upload {up:.4} s, factorisation {factor:.4} s, download {down:.4} s")
    }
}
