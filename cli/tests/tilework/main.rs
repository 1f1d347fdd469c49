//! The `tilework` program, run as its users run it.

mod bench;
mod cluster;
mod collection;
mod files;
#[cfg(target_os = "linux")]
mod gpu;
mod help;
mod methods;
mod outputs;
mod pairs;
mod query;
mod regression;
mod simulate;
mod solve;
mod spectra;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A working folder and an environment that no installed tuning or setting reaches.
struct Sandbox {
    folder: TempDir,
    settings: Vec<(&'static str, &'static str)>,
}

struct Outcome {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Sandbox {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), settings: Vec::new() }
    }

    fn with(mut self, setting: &'static str, value: &'static str) -> Self {
        self.settings.push((setting, value));
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a Matrix Market file from the rest of its banner and its lines, separated by ` / `.
    fn market(&self, name: &str, lines: &str) {
        let text = format!("%%MatrixMarket matrix {}\n", lines.replace(" / ", "\n"));
        std::fs::write(self.path(name), text).unwrap();
    }

    fn run(&self, arguments: &str) -> Outcome {
        self.run_program(env!("CARGO_BIN_EXE_tilework"), arguments)
    }

    fn tune(&self, arguments: &str) -> Outcome {
        self.run_program(env!("CARGO_BIN_EXE_install-tune"), arguments)
    }

    fn run_program(&self, program: &str, arguments: &str) -> Outcome {
        let output = Command::new(program)
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .envs(std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path)))
            // Windows has no usable temporary folder without it.
            .env("TMP", std::env::temp_dir())
            .env("XDG_CONFIG_HOME", self.path("user"))
            .env("XDG_CONFIG_DIRS", self.path("system"))
            .envs(self.settings.iter().copied())
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// The standard output of a run that succeeds without a warning.
    #[track_caller]
    fn text(&self, arguments: &str) -> String {
        let Outcome { code, out, err } = self.run(arguments);
        assert_eq!((code, err.as_str()), (Some(0), ""), "{arguments}");
        out
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{arguments} --json"))).unwrap()
    }

    /// The report of a run that succeeds, and what it says on standard error.
    #[track_caller]
    fn json_and_remarks(&self, arguments: &str) -> (Value, String) {
        let Outcome { code, out, err } = self.run(&format!("{arguments} --json"));
        assert_eq!(code, Some(0), "{arguments}: {err}");
        (serde_json::from_str(&out).unwrap(), err)
    }

    #[track_caller]
    fn fails(&self, arguments: &str, expected_code: i32, message: &str) {
        let Outcome { code, out, err } = self.run(arguments);
        assert_eq!((code, out.as_str()), (Some(expected_code), ""), "{arguments}: {err}");
        assert!(err.contains(message), "{arguments}: {err}");
    }
}

#[track_caller]
fn number(report: &Value, field: &str) -> f64 {
    report[field].as_f64().unwrap_or_else(|| panic!("no number `{field}` in {report}"))
}

#[test]
fn a_bad_command_line_exits_with_2_and_names_the_fault() {
    let sandbox = Sandbox::new();
    for (arguments, message) in [
        ("", "Usage"),
        ("query", "--n"),
        ("query --n ten", "ten"),
        ("query --n 9 --precision f16", "the choices are f32, f64, c32, c64"),
        ("bench --n 9 --routine schur", "unknown routine `schur`"),
        ("bench --n 9 --policy fair", "lws"),
        ("bench --n 9 --nb 0", "--nb"),
        ("bench --n 9 --cores 0", "--cores"),
        ("bench --n 9 --nb 99999999", "--nb"),
        ("bench --n 9 --cores 5000", "--cores"),
        ("bench --n 3000 --nb 1 --precision f32", "--nb"),
        ("bench --n 9 --repeats 0", "--repeats"),
        ("solve", "<A>"),
        ("solve a.mtx --method guess", "auto, cholesky, ldl, lu, qr"),
    ] {
        sandbox.fails(arguments, 2, message);
    }
}

#[test]
fn a_bad_setting_is_named_by_every_command() {
    for (setting, value) in [("TILEWORK_NB", "big"), ("TILEWORK_TUNING", "typo.json")] {
        let sandbox = Sandbox::new().with(setting, value);
        sandbox.market("a.mtx", "array real general / 1 1 / 4");
        for arguments in ["query --n 9", "bench --n 9", "solve a.mtx"] {
            sandbox.fails(arguments, 1, setting);
        }
    }
}
