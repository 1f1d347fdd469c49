//! MKL and OpenBLAS, loaded at run time and called through LAPACK's 32-bit interface.

use std::ffi::{CStr, c_char, c_int};
use std::path::Path;

use libloading::Library;
use serde::{Deserialize, Serialize};
use tilework::{Precision, Real, Scalar, Triangle};

use super::{Contender, Job, Number, Problem, Result, permutation};
use crate::support::peers::Vendor;

/// The driver for least squares. Both take the same arguments.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Fit {
    Gels,
    /// By the tall-and-skinny QR.
    Getsls,
}

/// The last argument is the length of the first, which Fortran passes unseen.
type Potrf<T> = unsafe extern "C" fn(&u8, &c_int, *mut T, &c_int, &mut c_int, usize);

type Getrf<T> = unsafe extern "C" fn(&c_int, &c_int, *mut T, &c_int, *mut c_int, &mut c_int);
type Geqrf<T> =
    unsafe extern "C" fn(&c_int, &c_int, *mut T, &c_int, *mut T, *mut T, &c_int, &mut c_int);
#[rustfmt::skip]
type Gels<T> = unsafe extern "C" fn(
    &u8, &c_int, &c_int, &c_int, *mut T, &c_int, *mut T, &c_int, *mut T, &c_int, &mut c_int, usize,
);
#[rustfmt::skip]
type Hesv<T> = unsafe extern "C" fn(
    &u8, &c_int, &c_int, *mut T, &c_int, *mut c_int, *mut T, &c_int, *mut T, &c_int, &mut c_int, usize,
);

/// `MKLVersion`.
#[repr(C)]
struct MklVersion {
    major: c_int,
    minor: c_int,
    update: c_int,
    patch: c_int,
    status: *const c_char,
    build: *const c_char,
    processor: *const c_char,
    platform: *const c_char,
}

pub struct Lapack<T> {
    vendor: Vendor,
    library: &'static Library,
    potrf: Potrf<T>,
    getrf: Getrf<T>,
    geqrf: Geqrf<T>,
    gels: Gels<T>,
    hesv: Hesv<T>,
    swaps: Vec<c_int>,
    tau: Vec<T>,
    /// As large as the library asks for.
    workspace: Vec<T>,
}

impl<T: Number> Lapack<T> {
    pub fn open(vendor: Vendor, path: &Path, fit: Fit, problem: Problem) -> Result<Self> {
        // SAFETY: the file is a peer that `get-peers` installed, whose initialisers are trusted.
        // It is never unloaded, since its threads outlive every call.
        let library = &*Box::leak(Box::new(unsafe { Library::new(path) }?));
        let fit = match fit {
            Fit::Gels => "gels",
            Fit::Getsls => "getsls",
        };
        let letter = match T::PRECISION {
            Precision::F32 => 's',
            Precision::F64 => 'd',
            Precision::C32 => 'c',
            Precision::C64 => 'z',
            other => return Err(format!("LAPACK has no precision {other}").into()),
        };
        let name = |routine| format!("{}{letter}{routine}_", vendor.prefix());
        // SAFETY: these are the routines' signatures for the precision of `T`.
        let mut lapack = unsafe {
            let (potrf, getrf) = (*library.get(name("potrf"))?, *library.get(name("getrf"))?);
            let (geqrf, gels) = (*library.get(name("geqrf"))?, *library.get(name(fit))?);
            let hesv = *library.get(name(if T::IS_COMPLEX { "hesv" } else { "sysv" }))?;
            let (swaps, tau) = (vec![0; problem.cols()], vec![T::from_f64(0.0); problem.cols()]);
            Self {
                vendor,
                library,
                potrf,
                getrf,
                geqrf,
                gels,
                hesv,
                swaps,
                tau,
                workspace: Vec::new(),
            }
        };
        let (m, n, mut info) = (c_int::try_from(problem.n)?, c_int::try_from(problem.cols())?, 0);
        let (mut wanted, mut unused) = (T::from_f64(1.0), T::from_f64(0.0));
        let (none, hesv) = (&raw mut unused, lapack.hesv);
        // SAFETY: a query for the workspace writes one element of it, and touches no other array.
        unsafe {
            match problem.job {
                Job::Qr => (lapack.geqrf)(&m, &n, none, &m, none, &mut wanted, &-1, &mut info),
                Job::LeastSquares => (lapack.gels)(
                    &b'N',
                    &m,
                    &n,
                    &1,
                    none,
                    &m,
                    none,
                    &m,
                    &mut wanted,
                    &-1,
                    &mut info,
                    1,
                ),
                Job::Ldl => {
                    let ipiv = lapack.swaps.as_mut_ptr();
                    hesv(&b'L', &n, &1, none, &n, ipiv, none, &n, &mut wanted, &-1, &mut info, 1);
                }
                _ => {}
            }
        }
        lapack.workspace = vec![T::from_f64(1.0); Scalar::re(wanted).widen() as usize];
        succeeded("the workspace query", info).map(|()| lapack)
    }

    /// Calls a function that has no arguments.
    ///
    /// # Safety
    /// It must return an `R`.
    unsafe fn ask<R>(&self, name: &str) -> Result<R> {
        // SAFETY: the caller vouches for the signature.
        Ok(unsafe { self.library.get::<unsafe extern "C" fn() -> R>(name.as_bytes())?() })
    }

    fn describe_mkl(&self) -> Result<String> {
        // SAFETY: the signatures are those of `mkl_service.h`. `MKL_Get_Version` fills every
        // field, with strings that last as long as the library.
        unsafe {
            let mut version: MklVersion = std::mem::zeroed();
            let get = self.library.get::<unsafe extern "C" fn(&mut MklVersion)>(b"MKL_Get_Version");
            get?(&mut version);
            let MklVersion { major, update, patch, .. } = version;
            let target =
                CStr::from_ptr(version.processor).to_string_lossy().replace("Intel(R) ", "");
            let threads: c_int = self.ask("MKL_Get_Max_Threads")?;
            Ok(format!("{major}.{update}.{patch}, kernels for \"{target}\", {threads} threads"))
        }
    }

    fn describe_openblas(&self) -> Result<String> {
        // SAFETY: the signatures are those of `cblas.h`, and both strings are static.
        unsafe {
            let text = |name| Result::Ok(CStr::from_ptr(self.ask(name)?).to_string_lossy());
            let config = text("scipy_openblas_get_config")?;
            let version = config.split(' ').nth(1).unwrap_or(&config);
            let core = text("scipy_openblas_get_corename")?;
            let threads: c_int = self.ask("scipy_openblas_get_num_threads")?;
            Ok(format!("{version}, {core} kernels, {threads} threads"))
        }
    }
}

impl<T: Number> Contender<T> for Lapack<T> {
    fn describe(&self) -> Result<String> {
        match self.vendor {
            Vendor::Mkl => self.describe_mkl(),
            Vendor::OpenBlas => self.describe_openblas(),
            Vendor::Faer => Err("faer has no LAPACK symbols".into()),
        }
    }

    fn cholesky(&mut self, a: &mut [T], n: usize, triangle: Triangle) -> Result<()> {
        assert_eq!(a.len(), n * n);
        let (n, mut info) = (c_int::try_from(n)?, 0);
        // SAFETY: `a` holds the n × n matrix that the arguments describe.
        unsafe { (self.potrf)(&uplo(triangle), &n, a.as_mut_ptr(), &n, &mut info, 1) };
        succeeded("potrf", info)
    }

    fn lu(&mut self, a: &mut [T], n: usize) -> Result<()> {
        assert_eq!(a.len(), n * n);
        let swaps = &mut self.swaps[..n];
        let (n, mut info) = (c_int::try_from(n)?, 0);
        // SAFETY: the arrays have the sizes that the arguments describe.
        unsafe { (self.getrf)(&n, &n, a.as_mut_ptr(), &n, swaps.as_mut_ptr(), &mut info) };
        succeeded("getrf", info)
    }

    fn permutation(&self) -> Vec<usize> {
        permutation(self.swaps.iter().map(|&row| row as usize - 1))
    }

    fn tau(&self) -> Vec<T> {
        self.tau.clone()
    }

    fn qr(&mut self, a: &mut [T], n: usize) -> Result<()> {
        assert_eq!(a.len(), n * n);
        let (tau, work) = (&mut self.tau[..n], &mut self.workspace);
        let (n, len, mut info) = (c_int::try_from(n)?, c_int::try_from(work.len())?, 0);
        // SAFETY: the arrays have the sizes that the arguments describe.
        unsafe {
            (self.geqrf)(
                &n,
                &n,
                a.as_mut_ptr(),
                &n,
                tau.as_mut_ptr(),
                work.as_mut_ptr(),
                &len,
                &mut info,
            )
        };
        succeeded("geqrf", info)
    }

    fn hesv(&mut self, a: &mut [T], b: &mut [T], triangle: Triangle) -> Result<Vec<T>> {
        assert!(a.len() == b.len() * b.len() && b.len() <= self.swaps.len());
        let (n, len, mut info) =
            (c_int::try_from(b.len())?, c_int::try_from(self.workspace.len())?, 0);
        let (a, x, work) = (a.as_mut_ptr(), b.as_mut_ptr(), self.workspace.as_mut_ptr());
        let (uplo, ipiv) = (uplo(triangle), self.swaps.as_mut_ptr());
        // SAFETY: the arrays have the sizes that the arguments describe.
        unsafe { (self.hesv)(&uplo, &n, &1, a, &n, ipiv, x, &n, work, &len, &mut info, 1) };
        succeeded("hesv", info).map(|()| b.to_vec())
    }

    fn fit(&mut self, a: &mut [T], b: &mut [T]) -> Result<Vec<T>> {
        let (m, n) = (c_int::try_from(b.len())?, c_int::try_from(a.len() / b.len())?);
        assert!(m >= n);
        let (len, mut info) = (c_int::try_from(self.workspace.len())?, 0);
        let (a, x, work) = (a.as_mut_ptr(), b.as_mut_ptr(), self.workspace.as_mut_ptr());
        // SAFETY: the arrays have the sizes that the arguments describe.
        unsafe { (self.gels)(&b'N', &m, &n, &1, a, &m, x, &m, work, &len, &mut info, 1) };
        succeeded("gels", info).map(|()| b[..n as usize].to_vec())
    }
}

fn uplo(triangle: Triangle) -> u8 {
    if triangle == Triangle::Upper { b'U' } else { b'L' }
}

fn succeeded(routine: &str, info: c_int) -> Result<()> {
    if info == 0 { Ok(()) } else { Err(format!("{routine} gave info = {info}").into()) }
}
