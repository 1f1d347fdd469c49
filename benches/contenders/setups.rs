//! The ways in which each contender can be run.

use std::ffi::OsString;
use std::fmt;

use tilework::Triangle;

use super::{Fit, Job, Library, Problem};
use crate::support::peers::{self, Environment, Peer, installed, openblas_kernels};
use crate::support::report::OURS;

/// Up to this order a peer may be faster on one thread.
const SMALL: usize = 256;
const TILE_SIZES: [usize; 9] = [64, 96, 128, 192, 256, 384, 512, 768, 1024];

/// A library with its settings.
#[derive(Clone)]
pub struct Setup {
    pub(super) library: Library,
    /// What sets it apart that the library does not itself report.
    pub label: String,
    pub triangle: Triangle,
    pub(super) environment: Environment,
}

impl Setup {
    /// tilework as it comes.
    pub fn ours() -> Self {
        Self::new(Library::Tilework)
    }

    /// The same, held to AVX2.
    pub fn held_to_avx2(&self) -> Self {
        self.with("TILEWORK_KERNELS", "avx2")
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
            Library::Lapack { vendor, .. } => vendor.name(),
            Library::Faer { .. } => "faer",
        }
    }

    /// This setup with each choice that depends on the problem.
    pub fn variants(&self, Problem { job, n, .. }: Problem) -> Vec<Self> {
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
        if matches!(job, Job::Cholesky | Job::Ldl) {
            let upper = |setup| Self { triangle: Triangle::Upper, ..setup };
            variants.extend(variants.clone().into_iter().map(upper));
        }
        variants
    }

    fn new(library: Library) -> Self {
        Self { library, label: String::new(), triangle: Triangle::Lower, environment: Vec::new() }
    }

    fn with(&self, variable: &'static str, value: impl Into<OsString>) -> Self {
        let mut setup = self.clone();
        setup.environment.push((variable, value.into()));
        setup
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

/// The setups worth trying of every peer. faer cannot be held to AVX2.
pub fn peer_setups(threads: usize, is_avx2: bool) -> Vec<Setup> {
    let held = |peer: Peer| if is_avx2 { peer.held_to_avx2() } else { Some(peer) };
    let setup = |Peer { vendor, path, label, environment }| Setup {
        label,
        environment,
        ..Setup::new(Library::Lapack { vendor, path, fit: Fit::Gels })
    };
    let faer = Setup::new(Library::Faer { threads }).with("RAYON_NUM_THREADS", threads.to_string());
    let libraries = Peer::all(threads).into_iter().filter_map(held).map(setup);
    libraries.chain((!is_avx2).then_some(faer)).collect()
}

/// The same for the tile Cholesky on other runtimes, over OpenBLAS on one thread.
pub fn tiled_setups(threads: usize, is_avx2: bool) -> Vec<Setup> {
    let on = |runtime: &str| {
        let path = installed(runtime, "tiled", &format!("lib{runtime}.so"))?;
        let library = Library::Tiled { runtime: runtime.to_owned(), path, nb: TILE_SIZES[0] };
        Some(Setup::new(library).with("OPENBLAS_NUM_THREADS", "1"))
    };
    let starpu = on("starpu").map(|setup| {
        let setup = setup.with("STARPU_NCPU", threads.to_string()).with("STARPU_SCHED", "lws");
        setup
            .with("STARPU_HOME", peers::FOLDER)
            .with("STARPU_NOPENCL", "0")
            .with("STARPU_NCUDA", "0")
    });
    let openmp = on("openmp").map(|setup| {
        let setup = setup.with("OMP_PLACES", "cores").with("OMP_PROC_BIND", "close");
        setup.with("OMP_NUM_THREADS", threads.to_string()).with("OMP_MAX_TASK_PRIORITY", "3")
    });
    let with_each_kernel_set = |setup: Setup| {
        let forced = Vec::from_iter(
            openblas_kernels().into_iter().map(|core| setup.with("OPENBLAS_CORETYPE", core)),
        );
        if is_avx2 {
            Vec::from_iter(forced.into_iter().take(1))
        } else {
            [vec![setup], forced].concat()
        }
    };
    starpu.into_iter().chain(openmp).flat_map(with_each_kernel_set).collect()
}
