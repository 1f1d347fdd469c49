//! Where NVIDIA's libraries may be: in pip's wheels, on the system's path, or in a toolkit.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The places that the environment suggests. Making one touches no file.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Folders that may have a Python's `site-packages` below them.
    prefixes: Vec<PathBuf>,
    packages: Vec<PathBuf>,
    toolkits: Vec<PathBuf>,
    /// Where the outcomes of self-tests are kept.
    pub(crate) records: Option<PathBuf>,
    /// The variables that make cuBLAS round more than it is told to.
    pub(crate) warnings: Vec<String>,
}

/// The libraries of one CUDA, which may not be there.
#[derive(Debug, PartialEq)]
pub(crate) struct Toolkit {
    /// Its version, if the files' names tell.
    pub major: Option<i32>,
    /// cuBLAS, cuSOLVER and NVRTC, by path or else by a name for the system's loader.
    pub files: [PathBuf; 3],
    /// What those need, each after what it needs itself.
    pub needed: Vec<PathBuf>,
}

/// Where a system keeps things, each below some other folder.
struct Layout {
    /// The libraries of a wheel.
    wheel: &'static str,
    /// Those of the folder that all wheels of CUDA 13 share.
    shared_wheel: &'static str,
    toolkit: &'static [&'static str],
    conda: &'static str,
    /// The packages of a Python, where its version is no part of their path.
    sites: &'static [&'static str],
    /// The variable that the user's cache folder is below, and that folder.
    cache: (&'static str, &'static str),
}

const LAYOUT: Layout = if cfg!(windows) {
    Layout {
        wheel: "bin",
        shared_wheel: r"bin\x86_64",
        toolkit: &[r"bin\x64", "bin"],
        conda: r"Library\bin",
        sites: &[r"Lib\site-packages"],
        cache: ("LOCALAPPDATA", ""),
    }
} else {
    Layout {
        wheel: "lib",
        shared_wheel: "lib",
        toolkit: &["lib64"],
        conda: "lib",
        sites: &[],
        cache: ("HOME", ".cache"),
    }
};

static PYTHON_PATH: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Says that the process is a Python with this `sys.path`, so that only its own wheels count.
pub fn use_python_path(folders: Vec<PathBuf>) {
    _ = PYTHON_PATH.set(folders.into_iter().filter(|folder| folder.is_absolute()).collect());
}

impl Search {
    /// Follows the variables that `variable` gives.
    pub fn new(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        // A relative path would load code from wherever the program happens to be started.
        let paths = |name: &str| -> Vec<PathBuf> {
            variable(name)
                .iter()
                .flat_map(std::env::split_paths)
                .filter(|path| path.is_absolute())
                .collect()
        };
        let mut prefixes = [paths("VIRTUAL_ENV"), paths("CONDA_PREFIX")].concat();
        prefixes.extend(paths("HOME").iter().map(|home| home.join(".local")));
        prefixes.extend(paths("PATH").iter().filter_map(|bin| bin.parent()).map(Path::to_owned));
        let toolkits =
            [paths("CUDA_HOME"), paths("CUDA_PATH"), vec!["/usr/local/cuda".into()]].concat();
        let toolkits =
            toolkits.iter().flat_map(|home| LAYOUT.toolkit.iter().map(|it| home.join(it)));
        let conda = paths("CONDA_PREFIX").into_iter().map(|prefix| prefix.join(LAYOUT.conda));
        let overrides = [
            "NVIDIA_TF32_OVERRIDE",
            "CUBLAS_EMULATE_SINGLE_PRECISION",
            "CUBLAS_EMULATE_DOUBLE_PRECISION",
        ];
        let set =
            overrides.into_iter().filter(|name| variable(name).is_some_and(|value| value == "1"));
        let warnings = set
            .map(|name| format!("{name}=1 changes cuBLAS's arithmetic, and may cost digits"))
            .collect();
        let home = paths(LAYOUT.cache.0).into_iter().map(|home| home.join(LAYOUT.cache.1));
        let cache = paths("XDG_CACHE_HOME").into_iter().chain(home).next();
        Self {
            records: cache.map(|cache| cache.join("tilework").join("gpu-self-tests")),
            prefixes,
            packages: paths("PYTHONPATH"),
            toolkits: toolkits.chain(conda).collect(),
            warnings,
        }
    }

    /// The folders that exist: those of wheels, and those of toolkits.
    pub(crate) fn folders(&self) -> [Vec<PathBuf>; 2] {
        let sites = PYTHON_PATH.get().cloned().unwrap_or_else(|| {
            let libs = self.prefixes.iter().flat_map(|it| ["lib", "lib64"].map(|lib| it.join(lib)));
            let pythons = libs.flat_map(|lib| named(&lib, "python3"));
            let sites =
                pythons.flat_map(|it| ["site-packages", "dist-packages"].map(|site| it.join(site)));
            let plain =
                self.prefixes.iter().flat_map(|it| LAYOUT.sites.iter().map(|site| it.join(site)));
            self.packages.iter().cloned().chain(sites).chain(plain).collect()
        });
        let wheels = sites.iter().map(|site| site.join("nvidia")).collect();
        [wheels, self.toolkits.clone()].map(|all: Vec<PathBuf>| {
            let is_new = |&(index, folder): &(usize, &PathBuf)| !all[..index].contains(folder);
            all.iter()
                .enumerate()
                .filter(is_new)
                .map(|it| it.1.clone())
                .filter(|it| it.is_dir())
                .collect()
        })
    }
}

impl Toolkit {
    /// In the order in which they are tried. Wheels come first, since they are installed for one
    /// program, and a toolkit for the whole machine.
    pub fn all(folders @ [wheels, toolkits]: &[Vec<PathBuf>; 2]) -> Vec<Self> {
        let others = &folders.concat();
        let within = |folders: &[PathBuf]| {
            let each = folders.iter().flat_map(|folder| [13, 12].map(|major| (folder, major)));
            Vec::from_iter(each.filter_map(|(folder, major)| Self::within(folder, major, others)))
        };
        within(wheels).into_iter().chain(Self::of_the_system()).chain(within(toolkits)).collect()
    }

    pub fn of_the_system() -> impl Iterator<Item = Self> {
        // On Windows every name has a version.
        let majors = [None, Some(13), Some(12)].into_iter();
        majors.filter(|major| major.is_some() || !cfg!(windows)).map(|major| {
            let file = |(name, lag): (&str, i32)| match major {
                Some(major) => file_name(name, major - lag),
                None => format!("lib{name}.so"),
            };
            let files = [("cublas", 0), ("cusolver", 1), ("nvrtc", 0)].map(file).map(PathBuf::from);
            Self { major, files, needed: Vec::new() }
        })
    }

    /// The one whose cuBLAS is in `folder`. The rest may be in the `others`, or be the system's.
    fn within(folder: &Path, major: i32, others: &[PathBuf]) -> Option<Self> {
        let find = |folder: &Path, (package, name, version): (&str, &str, i32)| {
            let places = [
                folder.join(format!("cu{major}")).join(LAYOUT.shared_wheel),
                folder.join(package).join(LAYOUT.wheel),
                folder.to_owned(),
            ];
            let name = file_name(name, version);
            places.iter().find_map(|place| named(place, &name).into_iter().next())
        };
        let anywhere = |library| {
            find(folder, library).or_else(|| others.iter().find_map(|it| find(it, library)))
        };
        let [_, solver, nvrtc] = Self::of_the_system().find(|it| it.major == Some(major))?.files;
        let files = [
            find(folder, ("cublas", "cublas", major))?,
            anywhere(("cusolver", "cusolver", major - 1)).unwrap_or(solver),
            anywhere(("cuda_nvrtc", "nvrtc", major)).unwrap_or(nvrtc),
        ];
        let needed = [
            ("nvjitlink", "nvJitLink", major),
            ("cublas", "cublasLt", major),
            ("cusparse", "cusparse", 12),
            ("cuda_nvrtc", "nvrtc-builtins", major),
        ];
        Some(Self {
            major: Some(major),
            files,
            needed: needed.into_iter().filter_map(anywhere).collect(),
        })
    }
}

/// The name of a library's file, or its start if a minor version follows.
fn file_name(library: &str, version: i32) -> String {
    match library {
        _ if !cfg!(windows) => format!("lib{library}.so.{version}"),
        "nvrtc" => format!("nvrtc64_{version}0_0.dll"),
        "nvrtc-builtins" => format!("nvrtc-builtins64_{version}"),
        "nvJitLink" => format!("nvJitLink_{version}0_0.dll"),
        _ => format!("{library}64_{version}.dll"),
    }
}

/// The entries of a folder whose names start so, in order.
fn named(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    found.sort();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(windows)]
    #[test]
    fn dlls_are_found_in_the_wheels_of_both_versions_and_in_a_toolkit() {
        let home = tempfile::tempdir().unwrap();
        let make = |folder: &str, name: &str| {
            let folder = home.path().join(folder);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(name), "").unwrap();
            folder.join(name)
        };
        let wheel = |folder, name| make(&format!("Lib/site-packages/nvidia/{folder}"), name);
        let new = |name| wheel("cu13/bin/x86_64", name);
        let files = ["cublas64_13.dll", "cusolver64_12.dll", "nvrtc64_130_0.dll"].map(new);
        let needed = [
            "nvJitLink_130_0.dll",
            "cublasLt64_13.dll",
            "cusparse64_12.dll",
            "nvrtc-builtins64_135.dll",
        ];
        let needed = needed.map(new).to_vec();
        let old = [
            wheel("cublas/bin", "cublas64_12.dll"),
            "cusolver64_11.dll".into(),
            wheel("cuda_nvrtc/bin", "nvrtc64_120_0.dll"),
        ];
        wheel("cuda_nvrtc/bin", "nvrtc64_120_0.alt.dll");
        let installed = make("bin/x64", "cublas64_13.dll");
        let is_set = |name: &str| ["VIRTUAL_ENV", "CUDA_PATH", "LOCALAPPDATA"].contains(&name);
        let search = Search::new(|name| is_set(name).then(|| home.path().into()));
        let all = Toolkit::all(&search.folders());
        assert_eq!(all[0], Toolkit { major: Some(13), files, needed });
        assert_eq!(all[1].files, old);
        assert_eq!(all[2..4], Vec::from_iter(Toolkit::of_the_system()));
        assert_eq!(all[4].files[0], installed);
        assert_eq!(search.records, Some(home.path().join("tilework/gpu-self-tests")));
    }

    #[cfg(not(windows))]
    #[test]
    fn wheels_come_before_the_systems_libraries_and_the_newest_first() {
        let home = tempfile::tempdir().unwrap();
        let nvidia = home.path().join("lib/python3.12/site-packages/nvidia");
        let new = [
            "libcublasLt.so.13",
            "libcublas.so.13",
            "libcusolver.so.12",
            "libnvrtc-builtins.so.13.0",
        ];
        let new = new.map(|name| nvidia.join("cu13/lib").join(name));
        let old = ["cublas/lib/libcublas.so.12", "cusolver/lib/libcusolver.so.11"]
            .map(|name| nvidia.join(name));
        for file in new.iter().chain(&old) {
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, "").unwrap();
        }
        let search = Search::new(|name| (name == "PATH").then(|| home.path().join("bin").into()));
        let all = Toolkit::all(&[search.folders()[0].clone(), Vec::new()]);
        assert_eq!(all[0].files, [new[1].clone(), new[2].clone(), "libnvrtc.so.13".into()]);
        assert_eq!(all[0].needed, [new[0].clone(), new[3].clone()]);
        assert_eq!((all[1].major, &all[1].files[..2]), (Some(12), &old[..]));
        assert_eq!(all[2..], Vec::from_iter(Toolkit::of_the_system()));
    }
}
