//! Loading cuBLAS, cuSOLVER and NVRTC, and refusing those that would fail later.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::api::{self, Result, Symbols, blas, call, solver, unfit};
use crate::GpuError;
use crate::search::Toolkit;

pub(super) const OLDEST: i32 = 12;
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

/// Loads the first of the toolkits that is whole, and whose CUDA is at most the major version
/// `newest`. The process then keeps that one. Of those that fail, the first that is there says why,
/// in the `warnings` if a later one serves.
pub fn load_toolkit(
    toolkits: &[Toolkit],
    newest: i32,
    warnings: &mut Vec<String>,
) -> Result<Vec<Library>> {
    static CHOSEN: Mutex<Vec<Library>> = Mutex::new(Vec::new());
    let (chosen, mut errors) =
        (&mut *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner), vec![]);
    for toolkit in toolkits.iter().filter(|it| it.major.is_none_or(|major| major <= newest)) {
        if chosen.is_empty() {
            *chosen = load(toolkit, newest).map_err(|error| errors.push(error)).unwrap_or_default();
        }
    }
    let is_absent =
        |error: &GpuError| matches!(error, GpuError::Missing { library: "libcublas", .. });
    match errors.into_iter().min_by_key(is_absent) {
        Some(error) if chosen.is_empty() => return Err(error),
        Some(error) if !is_absent(&error) => warnings.push(format!("passed over: {error}")),
        _ => {}
    }
    Ok(chosen.clone())
}

fn load(Toolkit { needed, files, .. }: &Toolkit, newest: i32) -> Result<Vec<Library>> {
    // The loader takes a library that is open for any of its name. One that does not load is
    // reported through what needs it.
    let needed = Vec::from_iter(needed.iter().filter_map(|file| dlopen(file).ok()));
    let all = [&api::BLAS, &api::SOLVER, &api::NVRTC];
    let opened = all.into_iter().zip(files).map(|(symbols, file)| open(symbols, file));
    let (loaded, found): (Vec<_>, Vec<_>) = opened.collect::<Result<_>>()?;
    let [of_blas, of_solver, of_nvrtc] = [0, 1, 2].map(|index| found[index].version[0]);
    for (library, major) in [("libcublas", of_blas), ("libnvrtc", of_nvrtc)] {
        if !(OLDEST..=newest).contains(&major) {
            let needed = format!("must be of {OLDEST} to {newest}, the driver's");
            return unfit(library, format!("it is of CUDA {major}, and {needed}"));
        }
    }
    // cuSOLVER's major version is one less than that of its CUDA.
    if of_solver + 1 != of_blas {
        let cause = format!("it is of CUDA {}, and libcublas of CUDA {of_blas}", of_solver + 1);
        return unfit("libcusolver", cause);
    }
    std::mem::forget(needed);
    all.into_iter().zip(loaded).for_each(|(symbols, loaded)| keep(symbols, loaded));
    Ok(found)
}

/// Loads the system's NVRTC, unless a toolkit has been loaded.
pub(super) fn load_nvrtc() -> Result {
    if api::NVRTC.loaded.get().is_none() {
        let tries = Toolkit::of_the_system().map(|toolkit| open(&api::NVRTC, &toolkit.files[2]));
        keep(&api::NVRTC, tries.reduce(Result::or).expect("it has several names")?.0);
    }
    Ok(())
}

fn keep(symbols: &Symbols, loaded: libloading::Library) {
    symbols.loaded.get_or_init(|| Box::leak(Box::new(loaded)));
}

fn dlopen(file: &Path) -> std::result::Result<libloading::Library, libloading::Error> {
    // SAFETY: it is one of NVIDIA's libraries, whose initialisers are trusted.
    unsafe { libloading::Library::new(file) }
}

fn open(symbols: &Symbols, file: &Path) -> Result<(libloading::Library, Library)> {
    let name = symbols.library;
    let loaded = match dlopen(file) {
        Ok(loaded) => loaded,
        Err(error) if file.is_absolute() => {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            return unfit(name, format!("it does not load: {cause}"));
        }
        Err(_) => return Err(GpuError::Missing { library: name, cure: PIP }),
    };
    let path = check(symbols, &loaded)?;
    let path = if file.is_absolute() { Some(file.to_owned()) } else { path };
    let at = |function| api::address_in(&loaded, function).expect("it has been checked");
    let [mut major, mut minor] = [0; 2];
    // SAFETY: each address is that of the function that is called.
    unsafe {
        if name == api::BLAS.library {
            use blas::libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION};
            call!(cublasGetProperty(MAJOR_VERSION, &mut major) at at("cublasGetProperty"))?;
            call!(cublasGetProperty(MINOR_VERSION, &mut minor) at at("cublasGetProperty"))?;
        } else if name == api::SOLVER.library {
            use solver::libraryPropertyType::{MAJOR_VERSION, MINOR_VERSION};
            call!(cusolverGetProperty(MAJOR_VERSION, &mut major) at at("cusolverGetProperty"))?;
            call!(cusolverGetProperty(MINOR_VERSION, &mut minor) at at("cusolverGetProperty"))?;
        } else {
            call!(nvrtcVersion(&mut major, &mut minor) at at("nvrtcVersion"))?;
        }
    }
    Ok((loaded, Library { name, version: [major, minor], path }))
}

/// Fails unless a library has all of its functions. Gives its file, where the system tells.
pub(super) fn check(symbols: &Symbols, loaded: &libloading::Library) -> Result<Option<PathBuf>> {
    let address = |function: &&str| api::address_in(loaded, function);
    if let Some(function) = symbols.functions.iter().find(|function| address(function).is_none()) {
        return unfit(symbols.library, format!("it lacks {function}, so it is a stub or too old"));
    }
    Ok(address(&symbols.functions[0]).map(std::ptr::with_exposed_provenance).and_then(file_of))
}

#[cfg(unix)]
fn file_of(address: *const u8) -> Option<PathBuf> {
    // SAFETY: `dladdr` takes any address, and on success names a file that stays loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_known = libc::dladdr(address.cast(), &mut found) != 0 && !found.dli_fname.is_null();
        is_known.then(|| {
            std::ffi::CStr::from_ptr(found.dli_fname).to_string_lossy().into_owned().into()
        })
    }
}

#[cfg(not(unix))]
fn file_of(_: *const u8) -> Option<PathBuf> {
    None
}
