//! Loading the libraries, and refusing those that would fail later.

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};

use super::api::{self, Result, Symbols, blas, call, driver, nvrtc, solver, unfit};
use crate::GpuError;

const OLDEST: i32 = 12;
const PIP: &str = "install the CUDA toolkit, or run `pip install nvidia-cublas nvidia-cusolver nvidia-cuda-nvrtc`; \
    a driver for CUDA 12 cannot use those, and needs the same names ending in -cu12";

/// One of NVIDIA's libraries, as it was loaded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Library {
    /// Its file's name, without the version.
    pub name: &'static str,
    /// Its major and minor version.
    pub version: [i32; 2],
    /// Its file, where the system tells.
    pub path: Option<PathBuf>,
}

/// Proof that the driver is loaded and started.
#[derive(Clone, Copy, Debug)]
pub struct Driver(());

/// What the driver says of a device.
#[derive(Clone, Debug)]
pub struct Properties {
    pub handle: driver::CUdevice,
    pub name: String,
    pub bytes: usize,
    /// As in `sm_90`.
    pub architecture: i32,
    /// The peak in single and in double precision, without tensor cores.
    pub flops_per_second: [f64; 2],
    pub max_pitch: usize,
}

/// Checks that a library has all of its functions, and only then asks for its `version`.
fn open(
    Symbols { library, is_present, get, functions }: Symbols,
    cure: &'static str,
    version: impl FnOnce(&mut [i32; 2]) -> Result,
) -> Result<Library> {
    // SAFETY: NVIDIA's initialisers are trusted, and `get` is called only for a library that loads.
    let loaded =
        unsafe { is_present().then(|| get()) }.ok_or(GpuError::Missing { library, cure })?;
    let mut address = None;
    for &function in functions {
        // SAFETY: the symbol is only an address here.
        address = unsafe { loaded.get::<*const u8>(function) }.ok().map(|symbol| *symbol);
        if address.is_none() {
            return unfit(library, format!("it lacks {function}, so it is a stub or too old"));
        }
    }
    let mut found = Library { name: library, version: [0; 2], path: address.and_then(file_of) };
    version(&mut found.version).map(|()| found)
}

#[cfg(unix)]
fn file_of(address: *const u8) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address, and on success names a file that stays loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address.cast(), &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned().into())
    }
}

#[cfg(not(unix))]
fn file_of(_: *const u8) -> Option<PathBuf> {
    None
}

impl Driver {
    pub fn load(found: &mut Vec<Library>) -> Result<Self> {
        // SAFETY: each function is called after it has been seen to be there.
        unsafe {
            let library = open(api::DRIVER, "it comes with NVIDIA's driver", |version| {
                let mut both = 0;
                call!(cuDriverGetVersion(&mut both))?;
                *version = [both / 1000, both % 1000 / 10];
                Ok(())
            })?;
            let Library { name, version: [major, _], .. } = library;
            found.push(library);
            if major < OLDEST || super::stream::elapsed_function().is_none() {
                return unfit(
                    name,
                    format!("the driver is too old; it must support CUDA {OLDEST}"),
                );
            }
            match api::cuInit(0) {
                driver::CUresult::CUDA_ERROR_NO_DEVICE => Err(GpuError::NoDevice { count: 0 }),
                status => {
                    api::checked("cuInit of libcuda", status as u32, status).map(|()| Self(()))
                }
            }
        }
    }

    pub fn devices(self) -> Result<Vec<Properties>> {
        let mut count = 0;
        // SAFETY: the driver is started.
        unsafe { call!(cuDeviceGetCount(&mut count)) }?;
        (0..count).map(|number| self.properties(number)).collect()
    }

    pub fn can_access(self, device: &Properties, peer: &Properties) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the driver is started.
        unsafe { call!(cuDeviceCanAccessPeer(&mut can, device.handle, peer.handle)) }
            .map(|()| can == 1)
    }

    fn properties(self, number: i32) -> Result<Properties> {
        use driver::CUdevice_attribute::*;
        let (mut handle, mut bytes, mut name) = (0, 0, [0u8; 256]);
        // SAFETY: the driver is started, and the name's last byte stays zero.
        unsafe {
            call!(cuDeviceGet(&mut handle, number))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast::<c_char>(), 255, handle))?;
            call!(cuDeviceTotalMem_v2(&mut bytes, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the driver is started.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, handle)) }.map(|()| value)
        };
        // A multiprocessor has up to 128 lanes, and the clock is in kHz.
        let single = 256e3
            * f64::from(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?)
            * f64::from(attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?);
        let ratio = attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?.max(1);
        Ok(Properties {
            handle,
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            bytes,
            architecture: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            flops_per_second: [single, single / f64::from(ratio)],
            max_pitch: attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?.unsigned_abs() as usize,
        })
    }
}

/// Whether the system's loader finds cuBLAS, cuSOLVER and NVRTC by itself.
pub fn are_on_the_path() -> bool {
    // SAFETY: NVIDIA's initialisers are trusted.
    unsafe { blas::is_culib_present() && solver::is_culib_present() && nvrtc::is_culib_present() }
}

/// Loads a library for good, so that the loader finds it by its name. If it does not load, what
/// needs it is reported as missing.
pub fn preload(file: &Path) {
    // SAFETY: the file is in a folder of NVIDIA's libraries that the user has installed.
    std::mem::forget(unsafe { libloading::Library::new(file) });
}

pub fn load_nvrtc() -> Result<Library> {
    // SAFETY: the function is called after it has been seen to be there.
    open(api::NVRTC, PIP, |[major, minor]| unsafe { call!(nvrtcVersion(major, minor)) })
}

/// Loads the libraries other than the driver, which supports CUDA up to major version `newest`.
pub fn load_toolkit(newest: i32, found: &mut Vec<Library>) -> Result {
    let mut add = |library: Library| {
        let [major, _] = library.version;
        found.push(library);
        major
    };
    // SAFETY: the function is called after it has been seen to be there.
    let of_blas = add(open(api::BLAS, PIP, |[major, minor]| unsafe {
        call!(cublasGetProperty(blas::libraryPropertyType::MAJOR_VERSION, major))?;
        call!(cublasGetProperty(blas::libraryPropertyType::MINOR_VERSION, minor))
    })?);
    // SAFETY: as above.
    let of_solver = add(open(api::SOLVER, PIP, |[major, minor]| unsafe {
        call!(cusolverGetProperty(solver::libraryPropertyType::MAJOR_VERSION, major))?;
        call!(cusolverGetProperty(solver::libraryPropertyType::MINOR_VERSION, minor))
    })?);
    for (library, major) in [("libcublas", of_blas), ("libnvrtc", add(load_nvrtc()?))] {
        if !(OLDEST..=newest).contains(&major) {
            let needed = format!("must be of {OLDEST} to {newest}, the driver's");
            return unfit(library, format!("it is of CUDA {major}, and {needed}"));
        }
    }
    // cuSOLVER's major version is one less than that of its CUDA.
    match of_solver + 1 {
        major if major == of_blas => Ok(()),
        major => {
            unfit("libcusolver", format!("it is of CUDA {major}, and libcublas of CUDA {of_blas}"))
        }
    }
}
