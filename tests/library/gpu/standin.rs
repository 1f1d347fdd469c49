//! Running a test again in a process that has the stand-in for CUDA.

use std::ffi::{CString, c_char};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use libloading::Library;
use tempfile::TempDir;

use super::{MODE, is_on_hardware};
use crate::process::{expect_success, rerun, this_program};

/// The libraries that a process finds, and the stand-in's settings.
pub struct Standin {
    folder: TempDir,
    settings: Vec<(String, String)>,
}

impl Standin {
    pub fn new() -> Self {
        Self::only(&["cuda", "cublas", "cusolver", "nvrtc"])
    }

    pub fn only(libraries: &[&str]) -> Self {
        let standin = Self { folder: tempfile::tempdir().unwrap(), settings: Vec::new() };
        libraries.iter().fold(standin, |standin, name| standin.link(name, &file()))
    }

    pub fn link(self, name: &str, file: &Path) -> Self {
        std::os::unix::fs::symlink(file, self.folder.path().join(format!("lib{name}.so"))).unwrap();
        self
    }

    /// A variable that is not the stand-in's own.
    pub fn variable(mut self, name: &str, value: &Path) -> Self {
        self.settings.push((name.to_owned(), value.display().to_string()));
        self
    }

    pub fn set(mut self, setting: &str, value: impl ToString) -> Self {
        self.settings.push((format!("CUDA_STANDIN_{setting}"), value.to_string()));
        self
    }

    /// This test program, on these libraries, or on the machine's own if it is testing those.
    pub fn command(&self) -> Command {
        if is_on_hardware() {
            return Command::new(std::env::current_exe().unwrap());
        }
        let mut command = this_program();
        command.env(MODE, "standin").env("LD_LIBRARY_PATH", self.folder.path());
        command.envs(self.settings.clone());
        command
    }

    /// Runs `test` on GPUs of either kind.
    pub fn run(self, test: impl FnOnce()) {
        self.run_afresh(|| {
            if !is_on_hardware() {
                pass_self_tests();
            }
            test()
        })
    }

    /// The same in a process that has not started CUDA.
    pub fn run_afresh(self, test: impl FnOnce()) {
        if std::env::var_os(MODE).is_some() { test() } else { expect_success(&self.rerun()) }
    }

    /// Runs a test that needs the stand-in itself.
    pub fn run_strictly(self, test: impl FnOnce()) {
        if !is_skipped() {
            self.run(test)
        }
    }

    /// Both of those.
    pub fn run_strictly_afresh(self, test: impl FnOnce()) {
        if !is_skipped() {
            self.run_afresh(test)
        }
    }

    /// The calling test, in a process of its own.
    pub fn rerun(&self) -> Output {
        rerun(&mut self.command())
    }
}

/// Whether a test that needs the stand-in cannot run, which it then says.
pub fn is_skipped() -> bool {
    is_on_hardware().then(|| eprintln!("skipped: it needs the stand-in")).is_some()
}

/// Gets the self-tests over with, so that counts and failures are those of the test's own calls.
pub fn pass_self_tests() {
    let context = tilework::Context::builder().build().unwrap();
    context.plan(tilework::Routine::Lu, tilework::Precision::F64, 50_000);
    reset();
}

/// Cargo builds it beside this program, as a development dependency.
pub fn file() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libtilework_cuda_standin.so")
}

fn library() -> &'static Library {
    static LIBRARY: std::sync::OnceLock<Library> = std::sync::OnceLock::new();
    // SAFETY: it is our own library.
    LIBRARY.get_or_init(|| unsafe { Library::new(file()) }.unwrap())
}

/// One of the stand-in's counters.
pub fn count(name: &str) -> usize {
    let name = CString::new(name).unwrap();
    // SAFETY: this is the function's signature.
    unsafe {
        library().get::<unsafe extern "C" fn(*const c_char) -> u64>("standin_count").unwrap()(
            name.as_ptr(),
        ) as usize
    }
}

/// Starts the counts of work, of copies and of allocations afresh.
pub fn reset() {
    // SAFETY: this is the function's signature.
    unsafe { library().get::<unsafe extern "C" fn()>("standin_reset").unwrap()() }
}

/// Makes the `k`-th call from now fail, and all later ones too if the fault is sticky. 0 clears it.
pub fn fail_at(k: u64, is_sticky: bool) {
    // SAFETY: this is the function's signature.
    unsafe {
        library().get::<unsafe extern "C" fn(u64, bool)>("standin_fail_at").unwrap()(k, is_sticky)
    }
}
