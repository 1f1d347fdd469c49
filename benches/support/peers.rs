//! MKL and OpenBLAS as `get-peers` installs them, in each way that may be their fastest.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");
/// Compiled from `benches/mkl_vendor.rs`.
const VENDOR_ANSWER: &str = "libmkl_vendor.so";
pub const FAER_THREADS: &str = "RAYON_NUM_THREADS";
const AS_SHIPPED: &str = "as shipped";

pub type Environment = Vec<(&'static str, OsString)>;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Vendor {
    Mkl,
    OpenBlas,
    /// It is linked in, and has no LAPACK symbols.
    Faer,
}

impl Vendor {
    pub fn name(self) -> &'static str {
        ["mkl", "openblas", "faer"][self as usize]
    }

    /// What the names of its symbols start with.
    pub fn prefix(self) -> &'static str {
        if self == Self::Mkl { "" } else { "scipy_" }
    }
}

/// A library with its settings, of which a later one overrides an earlier.
#[derive(Clone)]
pub struct Peer {
    pub vendor: Vendor,
    pub path: PathBuf,
    pub label: String,
    pub environment: Environment,
}

impl Peer {
    /// Those worth trying. A library that is not installed is named and left out.
    pub fn all(threads: usize) -> Vec<Self> {
        let shipped =
            |vendor, path| Self { vendor, path, label: AS_SHIPPED.into(), environment: vec![] };
        let mut peers = Vec::new();
        if let Some(path) = installed("mkl", "mkl", "libmkl_rt.so") {
            peers.extend(shipped(Vendor::Mkl, path).with_each_layer(threads));
        }
        if let Some(path) = installed("openblas", "scipy-openblas32", "libscipy_openblas.") {
            let peer =
                shipped(Vendor::OpenBlas, path).with("OPENBLAS_NUM_THREADS", threads.to_string());
            let forced =
                |core| peer.with("OPENBLAS_CORETYPE", core).labelled(format!("{core} kernels"));
            peers.extend(
                [peer.clone()].into_iter().chain(openblas_kernels().into_iter().map(forced)),
            );
        }
        peers
    }

    pub fn faer(threads: usize) -> Self {
        let peer = Self {
            vendor: Vendor::Faer,
            path: PathBuf::new(),
            label: "rayon".into(),
            environment: vec![],
        };
        peer.with(FAER_THREADS, threads.to_string())
    }

    /// Whether a user gets it without any setting.
    pub fn is_as_shipped(&self) -> bool {
        self.label == AS_SHIPPED
    }

    /// The same on one thread, which may be faster for a small problem.
    pub fn serial(&self) -> Self {
        let serial = self
            .with("MKL_THREADING_LAYER", "SEQUENTIAL")
            .with("OPENBLAS_NUM_THREADS", "1")
            .with(FAER_THREADS, "1");
        serial.labelled(format!("{}, one thread", self.label))
    }

    /// The same with AVX2 kernels, if it can be held to those.
    pub fn held_to_avx2(&self) -> Option<Self> {
        let value = |name| self.environment.iter().find(|it| it.0 == name).map(|it| &it.1);
        match self.vendor {
            // MKL obeys only if it takes the processor for Intel's.
            Vendor::Mkl => {
                value("LD_PRELOAD").map(|_| self.with("MKL_ENABLE_INSTRUCTIONS", "AVX2"))
            }
            Vendor::Faer => None,
            Vendor::OpenBlas => {
                value("OPENBLAS_CORETYPE").filter(|it| *it == "Haswell").map(|_| self.clone())
            }
        }
    }

    fn with(&self, variable: &'static str, value: impl Into<OsString>) -> Self {
        let mut peer = self.clone();
        peer.environment.push((variable, value.into()));
        peer
    }

    fn labelled(&self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self.clone() }
    }

    fn with_each_layer(self, threads: usize) -> Vec<Self> {
        let answer = installed("mkl with its vendor check answered", "mkl", VENDOR_ANSWER);
        let folders =
            [Some(&self.path), answer.as_ref()].into_iter().filter_map(|file| file?.parent());
        let shipped = self
            .with("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap_or_default())
            .with("MKL_NUM_THREADS", threads.to_string())
            .with("MKL_INTERFACE_LAYER", "LP64")
            .with("MKL_THREADING_LAYER", "INTEL");
        if answer.is_none() {
            return vec![shipped];
        }
        let answered = shipped.with("LD_PRELOAD", VENDOR_ANSWER);
        let bound = answered.with("OMP_PLACES", "cores").with("OMP_PROC_BIND", "close");
        let gnu = bound
            .with("MKL_THREADING_LAYER", "GNU")
            .with("LD_PRELOAD", format!("{VENDOR_ANSWER}:libgomp.so.1"));
        vec![
            shipped,
            answered.labelled("vendor check answered, Intel OpenMP"),
            bound.labelled("vendor check answered, Intel OpenMP, bound"),
            gnu.labelled("vendor check answered, GNU OpenMP, bound"),
            answered.with("MKL_THREADING_LAYER", "TBB").labelled("vendor check answered, TBB"),
        ]
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.vendor.name(), self.label)
    }
}

/// The kernel sets of OpenBLAS that this processor can run. On a model that it does not know, its own
/// choice has half the speed of the best.
pub fn openblas_kernels() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    return [
        ("Haswell", is_x86_feature_detected!("avx2")),
        ("SkylakeX", is_x86_feature_detected!("avx512vl")),
    ]
    .into_iter()
    .filter_map(|(name, runs)| runs.then_some(name))
    .collect();
    #[cfg(not(target_arch = "x86_64"))]
    Vec::new()
}

/// The file of a package whose name starts with `file`. If there is none, it says that `name` is skipped.
pub fn installed(name: &str, package: &str, file: &str) -> Option<PathBuf> {
    let found = find(&Path::new(FOLDER).join(package), file);
    if found.is_none() {
        println!("{name}: skipped, not installed; run benches/get-peers");
    }
    found
}

/// A file's place depends on the Python version.
fn find(folder: &Path, start: &str) -> Option<PathBuf> {
    folder.read_dir().ok()?.flatten().find_map(|entry| {
        let is_wanted = entry.file_name().to_string_lossy().starts_with(start);
        if is_wanted { Some(entry.path()) } else { find(&entry.path(), start) }
    })
}
