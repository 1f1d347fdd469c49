//! The ways in which each contender can be run.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use tilework::{Precision, Triangle};

use super::{Fit, Job, Library, Problem, Vendor};
use crate::support::report::OURS;

const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");
/// Compiled from `benches/mkl_vendor.rs`.
const VENDOR_ANSWER: &str = "libmkl_vendor.so";
/// Up to this order a peer may be faster on one thread.
const SMALL: usize = 256;
const TILE_SIZES: [usize; 9] = [64, 96, 128, 192, 256, 384, 512, 768, 1024];

type Environment = Vec<(&'static str, OsString)>;

/// A library with its settings.
#[derive(Clone)]
pub struct Setup {
    pub(super) library: Library,
    /// What sets it apart that the library does not itself report.
    pub label: &'static str,
    pub triangle: Triangle,
    pub(super) environment: Environment,
}

impl Setup {
    /// tilework as it comes.
    pub fn ours() -> Self {
        Self::new(Library::Tilework)
    }

    /// The same, held to AVX2. faer cannot be.
    pub fn held_to_avx2(&self) -> Option<Self> {
        let has = |name| self.environment.iter().any(|entry| entry.0 == name);
        match self.library {
            Library::Tilework | Library::Unmixed => Some(self.with("TILEWORK_KERNELS", "avx2")),
            // MKL obeys only if it takes the processor for Intel's.
            Library::Lapack { vendor: Vendor::Mkl, .. } => {
                has("LD_PRELOAD").then(|| self.with("MKL_ENABLE_INSTRUCTIONS", "AVX2"))
            }
            _ => has("OPENBLAS_CORETYPE").then(|| self.clone()),
        }
    }

    /// tilework in the problem's own precision throughout.
    pub fn unmixed() -> Self {
        Self::new(Library::Unmixed)
    }

    /// The contender's name in reports.
    pub fn name(&self) -> &'static str {
        match &self.library {
            Library::Tiled { runtime, .. } if runtime == "starpu" => "starpu",
            Library::Tiled { .. } => "openmp",
            Library::Tilework => OURS,
            Library::Unmixed => "unmixed",
            Library::Lapack { vendor: Vendor::Mkl, .. } => "mkl",
            Library::Lapack { vendor: Vendor::OpenBlas, .. } => "openblas",
            Library::Faer { .. } => "faer",
        }
    }

    /// If it is a BLAS: its file, the prefix of its symbols, and the environment that it needs.
    #[allow(dead_code, reason = "only the fusion benchmark calls a BLAS")]
    pub fn blas(&self) -> Option<(&Path, &'static str, &Environment)> {
        let Library::Lapack { vendor, path, .. } = &self.library else { return None };
        Some((path, vendor.prefix(), &self.environment))
    }

    /// This setup with each choice that depends on the problem.
    pub fn variants(&self, Problem { job, precision, n, .. }: Problem) -> Vec<Self> {
        let mut variants = vec![self.clone()];
        if let Library::Tiled { runtime, path, .. } = &self.library {
            let suits =
                |&nb: &usize| nb == TILE_SIZES[0] && n <= 2048 || (3..=32).contains(&(n / nb));
            let library = |nb| Library::Tiled { runtime: runtime.clone(), path: path.clone(), nb };
            let sizes = TILE_SIZES.into_iter().filter(suits);
            return sizes.map(|nb| Self { library: library(nb), ..self.clone() }).collect();
        }
        if n <= SMALL {
            let mut serial =
                self.with("MKL_THREADING_LAYER", "SEQUENTIAL").with("OPENBLAS_NUM_THREADS", "1");
            if let Library::Faer { threads } = &mut serial.library {
                *threads = 1;
            }
            variants.push(serial);
        }
        if let (Job::LeastSquares, Library::Lapack { vendor, path, .. }) = (job, &self.library) {
            let library = Library::Lapack { vendor: *vendor, path: path.clone(), fit: Fit::Getsls };
            variants.push(Self { library, ..self.clone() });
        }
        let is_real = [Precision::F32, Precision::F64].contains(&precision);
        if matches!(job, Job::Cholesky | Job::Ldl) || job == Job::CholeskySolve && is_real {
            let upper = |setup| Self { triangle: Triangle::Upper, ..setup };
            variants.extend(variants.clone().into_iter().map(upper));
        }
        variants
    }

    fn new(library: Library) -> Self {
        Self { library, label: "", triangle: Triangle::Lower, environment: Vec::new() }
    }

    fn with(&self, variable: &'static str, value: impl Into<OsString>) -> Self {
        let mut setup = self.clone();
        setup.environment.push((variable, value.into()));
        setup
    }

    fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        if let Library::Lapack { fit: Fit::Getsls, .. } = self.library {
            f.write_str(" getsls")?;
        }
        if self.label.is_empty() { Ok(()) } else { write!(f, " ({})", self.label) }
    }
}

/// The setups worth trying of every peer. One that is not installed is named and left out.
pub fn peer_setups(threads: usize) -> Vec<Setup> {
    let mut setups = Vec::new();
    if let Some(path) = installed("mkl", "mkl", "libmkl_rt.so") {
        let answer = installed("mkl with its vendor check answered", "mkl", VENDOR_ANSWER);
        setups.extend(mkl(path, answer, threads));
    }
    if let Some(path) = installed("openblas", "scipy-openblas32", "libscipy_openblas.") {
        let shipped =
            Setup::new(Library::Lapack { vendor: Vendor::OpenBlas, path, fit: Fit::Gels });
        setups.extend(with_each_kernel_set(
            shipped.with("OPENBLAS_NUM_THREADS", threads.to_string()),
        ));
    }
    let faer = Setup::new(Library::Faer { threads });
    setups.push(faer.with("RAYON_NUM_THREADS", threads.to_string()));
    setups
}

/// The same for the tile Cholesky on other runtimes, over OpenBLAS on one thread.
pub fn tiled_setups(threads: usize) -> Vec<Setup> {
    let on = |runtime: &str| {
        let path = installed(runtime, "tiled", &format!("lib{runtime}.so"))?;
        let library = Library::Tiled { runtime: runtime.to_owned(), path, nb: TILE_SIZES[0] };
        Some(Setup::new(library).with("OPENBLAS_NUM_THREADS", "1"))
    };
    let starpu = on("starpu").map(|setup| {
        let setup = setup.with("STARPU_NCPU", threads.to_string()).with("STARPU_SCHED", "lws");
        setup.with("STARPU_HOME", PEERS).with("STARPU_NOPENCL", "0").with("STARPU_NCUDA", "0")
    });
    let openmp = on("openmp").map(|setup| {
        let setup = setup.with("OMP_PLACES", "cores").with("OMP_PROC_BIND", "close");
        setup.with("OMP_NUM_THREADS", threads.to_string()).with("OMP_MAX_TASK_PRIORITY", "3")
    });
    starpu.into_iter().chain(openmp).flat_map(with_each_kernel_set).collect()
}

fn installed(name: &str, package: &str, file: &str) -> Option<PathBuf> {
    let found = find(&Path::new(PEERS).join(package), file);
    if found.is_none() {
        println!("{name}: skipped, not installed; run benches/get-peers");
    }
    found
}

fn mkl(path: PathBuf, answer: Option<PathBuf>, threads: usize) -> Vec<Setup> {
    let folders = [Some(&path), answer.as_ref()].into_iter().filter_map(|file| file?.parent());
    let shipped =
        Setup::new(Library::Lapack { vendor: Vendor::Mkl, path: path.clone(), fit: Fit::Gels })
            .with("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap_or_default())
            .with("MKL_NUM_THREADS", threads.to_string())
            .with("MKL_INTERFACE_LAYER", "LP64")
            .with("MKL_THREADING_LAYER", "INTEL")
            .labelled("as shipped");
    if answer.is_none() {
        return vec![shipped];
    }
    let answered = shipped.with("LD_PRELOAD", VENDOR_ANSWER);
    let bound = answered.with("OMP_PLACES", "cores").with("OMP_PROC_BIND", "close");
    let gnu = bound
        .with("MKL_THREADING_LAYER", "GNU")
        .with("LD_PRELOAD", format!("{VENDOR_ANSWER}:libgomp.so.1"));
    let tbb = answered.with("MKL_THREADING_LAYER", "TBB");
    vec![
        shipped,
        answered.labelled("vendor check answered, Intel OpenMP"),
        bound.labelled("vendor check answered, Intel OpenMP, bound"),
        gnu.labelled("vendor check answered, GNU OpenMP, bound"),
        tbb.labelled("vendor check answered, TBB"),
    ]
}

/// OpenBLAS's AVX2 kernels can beat its own choice, most of all on a model that it does not know.
fn with_each_kernel_set(shipped: Setup) -> Vec<Setup> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        let forced = |core| shipped.with("OPENBLAS_CORETYPE", core);
        return vec![shipped.clone(), forced("Zen"), forced("Haswell")];
    }
    vec![shipped]
}

/// A file under `folder` whose name starts with `start`. Its place depends on the Python version.
fn find(folder: &Path, start: &str) -> Option<PathBuf> {
    folder.read_dir().ok()?.flatten().find_map(|entry| {
        let is_wanted = entry.file_name().to_string_lossy().starts_with(start);
        if is_wanted { Some(entry.path()) } else { find(&entry.path(), start) }
    })
}
