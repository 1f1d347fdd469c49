//! Every function that is called, and the way to it.
//!
//! cudarc gives the signatures. It would open the first library of each name that the system finds,
//! so all but the driver are ours to load, and a call goes through the address that ours has.

use std::fmt::Debug;
use std::sync::OnceLock;

pub use cudarc::cublas::sys as blas;
pub use cudarc::cusolver::sys as solver;
pub use cudarc::driver::sys as driver;
pub use cudarc::nvrtc::sys as nvrtc;

use crate::GpuError;

/// A library, and what is needed of it.
pub struct Symbols {
    pub(super) library: &'static str,
    pub(super) functions: &'static [&'static str],
    /// It has all those.
    pub(super) loaded: OnceLock<&'static libloading::Library>,
}

macro_rules! functions {
    ($list:ident in $module:ident, $library:literal: $($name:ident)+) => {
        pub use $module::{$($name),+};
        pub static $list: Symbols = Symbols {
            library: $library,
            functions: &[$(stringify!($name)),+],
            loaded: OnceLock::new(),
        };
    };
}

functions!(DRIVER in driver, "libcuda":
    cuInit cuDriverGetVersion cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetAttribute
    cuDeviceGetUuid_v2 cuDeviceTotalMem_v2 cuDeviceCanAccessPeer cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2
    cuCtxGetCurrent cuCtxSetCurrent cuCtxGetStreamPriorityRange cuCtxEnablePeerAccess
    cuStreamCreateWithPriority cuStreamWaitEvent cuStreamSynchronize cuStreamDestroy_v2
    cuEventCreate cuEventRecord cuEventQuery cuEventDestroy_v2
    cuMemGetInfo_v2 cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemFreeHost
    cuMemHostRegister_v2 cuMemHostUnregister cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2
    cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemcpy2DAsync_v2 cuMemcpyPeerAsync cuMemsetD8Async
    cuModuleLoadData cuModuleGetFunction cuModuleUnload cuLaunchKernel);

functions!(BLAS in blas, "libcublas":
    cublasGetProperty cublasCreate_v2 cublasDestroy_v2 cublasSetStream_v2 cublasSetMathMode
    cublasSgemm_v2 cublasDgemm_v2 cublasCgemm_v2 cublasZgemm_v2
    cublasSgemmBatched cublasDgemmBatched cublasCgemmBatched cublasZgemmBatched
    cublasSsyrk_v2 cublasDsyrk_v2 cublasCsyrk_v2 cublasZsyrk_v2 cublasCherk_v2 cublasZherk_v2
    cublasStrsm_v2 cublasDtrsm_v2 cublasCtrsm_v2 cublasZtrsm_v2
    cublasStrmm_v2 cublasDtrmm_v2 cublasCtrmm_v2 cublasZtrmm_v2
    cublasSgeam cublasDgeam cublasCgeam cublasZgeam
    cublasSdgmm cublasDdgmm cublasCdgmm cublasZdgmm);

functions!(SOLVER in solver, "libcusolver":
    cusolverGetProperty cusolverDnCreate cusolverDnDestroy cusolverDnSetStream
    cusolverDnSpotrf cusolverDnDpotrf cusolverDnCpotrf cusolverDnZpotrf
    cusolverDnSgetrf cusolverDnDgetrf cusolverDnCgetrf cusolverDnZgetrf
    cusolverDnSgeqrf cusolverDnDgeqrf cusolverDnCgeqrf cusolverDnZgeqrf
    cusolverDnSpotrf_bufferSize cusolverDnDpotrf_bufferSize
    cusolverDnCpotrf_bufferSize cusolverDnZpotrf_bufferSize
    cusolverDnSgetrf_bufferSize cusolverDnDgetrf_bufferSize
    cusolverDnCgetrf_bufferSize cusolverDnZgetrf_bufferSize
    cusolverDnSgeqrf_bufferSize cusolverDnDgeqrf_bufferSize
    cusolverDnCgeqrf_bufferSize cusolverDnZgeqrf_bufferSize);

functions!(NVRTC in nvrtc, "libnvrtc":
    nvrtcVersion nvrtcCreateProgram nvrtcCompileProgram nvrtcGetProgramLogSize nvrtcGetProgramLog
    nvrtcGetCUBINSize nvrtcGetCUBIN nvrtcDestroyProgram);

pub type Result<T = (), E = GpuError> = std::result::Result<T, E>;

/// Every library's status is 0 for success. Newer libraries have codes that cudarc's enums lack,
/// so only old and common ones are looked up by name.
pub fn checked(function: &'static str, code: u32, status: impl Debug) -> Result {
    let status = match code {
        0 => return Ok(()),
        1..=8 | 13..=15 | 100 | 209 | 222 | 700..=702 | 709..=719 | 802..=804 | 999 => {
            format!("{status:?}")
        }
        _ => format!("status {code}"),
    };
    Err(GpuError::Call { function, status })
}

/// Where a library has a function.
pub fn address_in(library: &libloading::Library, function: &str) -> Option<usize> {
    // SAFETY: the symbol is only an address here.
    unsafe { library.get::<*const u8>(function) }.ok().map(|symbol| symbol.expose_provenance())
}

/// The same for a function of the lists, whose library has been loaded.
pub fn address(function: &str) -> usize {
    let all = [&DRIVER, &BLAS, &SOLVER, &NVRTC];
    let symbols = all.into_iter().find(|symbols| symbols.functions.contains(&function));
    let library = symbols.and_then(|symbols| symbols.loaded.get());
    library.and_then(|library| address_in(library, function)).expect("its library is loaded")
}

/// The type of one of cudarc's wrappers.
pub trait Signature: Sized {
    /// That of the function that it wraps.
    type Foreign;

    /// # Safety
    /// That function is at this address.
    unsafe fn at(self, address: usize) -> Self::Foreign {
        // SAFETY: the caller's promise, and `Foreign` is a function pointer.
        unsafe { std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<u8>(address)) }
    }
}

macro_rules! signatures {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<Status, $first, $($rest),*> Signature for unsafe fn($first, $($rest),*) -> Status {
            type Foreign = unsafe extern "C" fn($first, $($rest),*) -> Status;
        }
        signatures!($($rest)*);
    };
}
signatures!(A B C D E F G H I J K L M N O);

/// Calls one of the functions above, and names it if it fails. It is that of the library that was
/// chosen, unless an address is given.
macro_rules! call {
    (@type_of $argument:expr) => { _ };
    ($function:ident($($argument:expr),* $(,)?) at $address:expr) => {{
        use $crate::cuda::api;
        let wrapper: unsafe fn($(api::call!(@type_of $argument)),*) -> _ = api::$function;
        let status = api::Signature::at(wrapper, $address)($($argument),*);
        api::checked(stringify!($function), status as u32, status)
    }};
    ($function:ident $arguments:tt) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        let address = *ADDRESS.get_or_init(|| $crate::cuda::api::address(stringify!($function)));
        $crate::cuda::api::call!($function $arguments at address)
    }};
}
pub(crate) use call;

/// Calls the one of four functions that has this precision.
macro_rules! call_for {
    ($precision:expr, [$s:ident $d:ident $c:ident $z:ident] $arguments:tt) => {
        match $precision {
            Precision::F32 => call!($s $arguments),
            Precision::F64 => call!($d $arguments),
            Precision::C32 => call!($c $arguments),
            _ => call!($z $arguments),
        }
    };
}
pub(crate) use call_for;

/// A size as the libraries take it.
pub fn int(size: usize) -> Result<i32> {
    size.try_into().or_else(|_| unfit("libcublas", format!("the size {size} exceeds its 32 bits")))
}

pub fn unfit<T>(library: &'static str, cause: String) -> Result<T> {
    Err(GpuError::Unfit { library, cause })
}
