//! The `install-tune` program, run in a temporary folder with its own configuration folder.

mod bad_files;
mod confirmation;
#[cfg(target_os = "linux")]
mod mishaps;
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod restraints;
mod runs;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use tilework_testing::RESIDUAL_BOUND;

/// The order of the matrices that are factored.
const ORDER: usize = 140;
const PLATFORM: &str = "platform.json";
const CALIBRATE: &str =
    "calibrate --routine cholesky --precision f64 --gpus none --budget 1 --output";
const LOCAL: &str = "install-tuning.json";
const INSTALLED: &str = match cfg!(windows) {
    true => r"config\tilework\install-tuning.json",
    false => "config/tilework/install-tuning.json",
};

struct Sandbox(TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One that has [`PLATFORM`], and a temporary folder.
    fn with_platform() -> Self {
        let sandbox = Self::new();
        sandbox.write(PLATFORM, platform().to_string());
        fs::create_dir(sandbox.path("tmp")).unwrap();
        sandbox
    }

    fn make_cluster(&self) {
        let mut cluster = platform();
        cluster["cluster"] =
            json!({"nodes": 2, "network": {"bytes_per_second": 1e9, "latency": 0}});
        self.write(PLATFORM, cluster.to_string());
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn tilework(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_tilework"), arguments)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_install-tune"), arguments)
    }

    fn program(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace()).current_dir(&self.0).env_clear();
        command
            .env("XDG_CONFIG_HOME", self.path("config"))
            .env("TMPDIR", self.path("tmp"))
            .env("TMP", self.path("tmp"))
            .env("XDG_CONFIG_DIRS", self.path("etc"));
        command
    }

    fn succeed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The plan that the installed tuning gives.
    fn query(&self, n: usize, settings: &[(&str, &str)]) -> Value {
        let mut query = self.tilework(&format!("query --json --n {n}"));
        serde_json::from_slice(&query.envs(settings.iter().copied()).output().unwrap().stdout)
            .unwrap()
    }

    /// Factors a matrix under the installed file, checks the result, and gives the plan with its notes.
    fn factor(&self, routine: &str) -> String {
        let mut bench =
            self.tilework(&format!("bench --routine {routine} --n {ORDER} --repeats 1 --json"));
        let output = bench.env("TILEWORK_VERBOSE", "1").output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(report["residual"].as_f64().unwrap() < RESIDUAL_BOUND, "{report}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// The exit code and the message.
    fn fail(&self, arguments: &str) -> (i32, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(stdout.is_empty());
        (status.code().unwrap(), String::from_utf8(stderr).unwrap())
    }

    fn read(&self, name: &str) -> Value {
        serde_json::from_slice(&self.bytes(name)).unwrap()
    }

    fn tables(&self, name: &str) -> Value {
        self.read(name)["machines"][0]["tables"].take()
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

/// What a successful run says on standard error.
fn remarks(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

/// The exit code and the message of a run.
fn ending(command: &mut Command) -> (Option<i32>, String) {
    let Output { status, stderr, .. } = command.output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

/// A run that simulates one size on [`PLATFORM`], and so always stores the same.
fn simulated(n: usize) -> String {
    format!(
        "--platform {PLATFORM} --routine cholesky --strategy s3 --tile-sizes 96 --raw --sizes {n}"
    )
}

/// A machine of two cores, each of which multiplies at 20 GF/s.
fn platform() -> Value {
    let gemm = json!({"kernel": "gemm", "precision": "f64", "samples": [[100, 100, 100, 1e-4]]});
    json!({"format": 1, "fingerprint": {"cpu": "remote", "cores": 2}, "cores": 2, "timings": [gemm]})
}
